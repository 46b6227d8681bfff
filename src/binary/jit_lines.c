#include "binary/jit_lines.h"

#include "base/text.h"

#define ROW_SIZE 16 /* without its file */
#define MOST_PADDING 8
#define MOST_SPACES 8
#define SAME_FILE "\xff"
#define FILE_URL "file://"

/* Bytes that stand for a file's name in a table, up to a NUL. */
struct alias {
	struct cursor bytes;
	const char *file;
};

static bool is_plain(const char *text)
{
	AUTO_FREE char *printable = text_printable(text), *valid = text_as_utf8(text);

	return text_equal(text, printable) && text_equal(text, valid);
}

/* NULL for what cannot be a name. */
static const char *read_file(struct jit_dump *dump, struct cursor *rows, const struct alias *alias,
			     const char *last)
{
	const char *text = alias->file;

	if (text && rows->left >= alias->bytes.left &&
	    !memcmp(rows->at, alias->bytes.at, alias->bytes.left))
		cursor_bytes(rows, alias->bytes.left);
	else
		text = cursor_text(rows);
	if (text_starts(text, FILE_URL "/"))
		text += strlen(FILE_URL);
	if (last && (text_equal(text, SAME_FILE) || text_equal(text, last)))
		return last;
	return is_plain(text) ? intern_text(&dump->pool, text) : NULL;
}

static bool read_rows(struct jit_dump *dump, struct jit_code *code, const struct alias *alias)
{
	AUTO_VECTOR(struct jit_line) lines = { 0 };
	struct cursor rows = jit_dump_part(dump, code->line_table);
	const char *file = NULL;

	for (u64 count = cursor_u64(&rows); count; count--) {
		u64 distance = cursor_u64(&rows) - code->address;
		u32 line = cursor_u32(&rows);

		cursor_u32(&rows); /* the column */
		file = read_file(dump, &rows, alias, file);
		if (!file || rows.overrun ||
		    distance > code->symbol.end - code->symbol.start + JIT_LINE_SHIFT)
			return false;
		vector_add(&lines, (struct jit_line){ distance, file, line });
	}
	if (rows.left >= MOST_PADDING)
		return false;
	code->lines =
		arena_copy(&dump->pool.arena, lines.items, lines.count * sizeof(*lines.items));
	code->line_count = lines.count;
	return true;
}

/* Node 20 often writes other memory in place of a script's name, though of the right length. The
 * first row is of the function's own script, which its name gives: "JS:*hot /src/a.js:1:13". */
static void read_rows_of_v8(struct jit_dump *dump, struct jit_code *code)
{
	AUTO_FREE char *name = copy_text(code->symbol.raw_name);
	const char *space = name;

	for (int numbers = 0; numbers < 2 && strrchr(name, ':'); numbers++)
		*strrchr(name, ':') = '\0';
	for (int tries = 0; tries < MOST_SPACES && (space = strchr(space, ' ')); tries++) {
		struct cursor rows = jit_dump_part(dump, code->line_table);
		const char *script = ++space;

		cursor_bytes(&rows, sizeof(u64) + ROW_SIZE);

		struct alias alias = { cursor_part(&rows, strlen(script) + 1), script };
		if (!rows.overrun && !alias.bytes.at[strlen(script)] &&
		    read_rows(dump, code, &alias))
			return;
	}
}

const struct jit_line *jit_line_at(struct jit_dump *dump, u64 offset)
{
	struct jit_code *code = jit_dump_code_at(dump, offset);
	const struct jit_line *found = NULL;

	if (!code)
		return NULL;
	if (code->line_table.size && !read_rows(dump, code, &(struct alias){ 0 }) && dump->is_of_v8)
		read_rows_of_v8(dump, code);
	code->line_table.size = 0;

	u64 distance = offset - code->symbol.start + (dump->has_exact_lines ? 0 : JIT_LINE_SHIFT);
	for (size_t i = 0; i < code->line_count; i++)
		if (code->lines[i].distance <= distance &&
		    (!found || code->lines[i].distance >= found->distance))
			found = &code->lines[i];
	return found && *found->file && found->line && found->line <= INT32_MAX ? found : NULL;
}
