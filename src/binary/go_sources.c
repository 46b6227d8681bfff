#include "binary/go_sources.h"

#include "base/intern.h"
#include "binary/go_table.h"

/* The module's pointer to the functions' data is word 38 in Go 1.18, and word 40 in Go 1.20. A
 * release may move it and keep the table's format, so each word nearby is put to the test. */
#define FIRST_DATA_WORD 38
#define LAST_DATA_WORD 53
#define TESTED_FUNCTIONS 32
#define MAX_INLINE_DEPTH 256

struct go_sources {
	const struct image *image;
	struct go_table table;
	u64 data; /* what the places of inlined calls count from, or 0 */
	struct intern_pool pool;
};

/* A function, and what was inlined into it. */
struct inliner {
	struct go_function function;
	u32 list;
	struct cursor calls;
};

static bool read_inlining(const struct go_sources *sources, struct inliner *inliner)
{
	const struct go_table *table = &sources->table;
	struct go_inlining inlining;

	if (!go_table_inlining(table, &inliner->function, &inlining))
		return false;
	inliner->list = inlining.list;
	if (table->format == GO_FORMAT_1_16)
		inliner->calls = image_data_at(
			sources->image, go_pointer_at(sources->image, table, inlining.place));
	else if (sources->data)
		inliner->calls = image_data_at(sources->image, sources->data + inlining.place);
	return true;
}

/* The number of the innermost inlined call at an address, or a negative one. */
static s32 call_at(const struct go_table *table, const struct inliner *inliner, u64 address)
{
	s32 number;

	return go_table_value(table, &inliner->function, inliner->list, address, &number) ? number :
											    -1;
}

/* Gives the callee, and an address that has the line of the call. NULL if the call is not sound:
 * its caller must have a lower number. */
static const char *read_call(const struct go_table *table, const struct inliner *inliner,
			     s32 number, u64 *address)
{
	bool is_short = table->format == GO_FORMAT_1_20;
	const struct go_function *function = &inliner->function;
	struct cursor fields = inliner->calls;

	cursor_array(&fields, (u64)number * (is_short ? 4 : 5) + (is_short ? 1 : 3), sizeof(u32));
	const char *name = go_table_name(table, cursor_u32(&fields));
	*address = function->start + cursor_u32(&fields);
	return !fields.overrun && name && *name && *address < function->end &&
			       call_at(table, inliner, *address) < number ?
		       name :
		       NULL;
}

/* Zeros would pass for a call of the first function, so the callees must differ too. */
static bool has_sound_calls(const struct go_sources *sources)
{
	const struct go_table *table = &sources->table;
	const char *first = NULL;
	bool differ = false;

	for (u64 i = 0, tested = 0, address; i < table->function_count && tested < TESTED_FUNCTIONS;
	     i++) {
		struct inliner inliner = { 0 };

		if (!go_table_function(table, i, &inliner.function) ||
		    !read_inlining(sources, &inliner))
			continue;
		const char *name = read_call(table, &inliner, 0, &address);

		if (!name)
			return false;
		first = first ?: name;
		differ |= name != first;
		tested++;
	}
	return differ;
}

static void find_data(struct go_sources *sources)
{
	u64 module = go_module_of(sources->image, &sources->table);

	for (u64 word = FIRST_DATA_WORD; module && word <= LAST_DATA_WORD; word++) {
		sources->data = go_pointer_at(sources->image, &sources->table,
					      module + word * sources->table.word_size);
		if (sources->data && has_sound_calls(sources))
			return;
	}
	sources->data = 0;
}

static struct go_sources *sources_of(struct binary *binary)
{
	if (binary->go_sources)
		return binary->go_sources;
	struct go_sources *sources = binary->go_sources = NEW(struct go_sources);

	sources->image = binary->layout;
	sources->table = go_table_of(binary->layout);
	if (sources->table.format > GO_FORMAT_1_16)
		find_data(sources);
	return sources;
}

void go_sources_free(struct go_sources *sources)
{
	if (sources)
		intern_pool_free(&sources->pool);
	free(sources);
}

static struct source_frame line_at(struct go_sources *sources, const struct go_function *function,
				   u64 address)
{
	const char *file = go_table_file(&sources->table, function, address);
	s32 line;

	if (!file || !go_table_value(&sources->table, function, function->lines, address, &line) ||
	    line < 0)
		return (struct source_frame){ 0 };
	return (struct source_frame){ .file = intern_printable(&sources->pool, file),
				      .line = (u32)line };
}

void go_sources_locate(struct binary *binary, struct site *site, u64 address, unsigned wanted)
{
	struct go_sources *sources = sources_of(binary);
	const struct go_table *table = &sources->table;
	struct inliner inliner = { 0 };

	/* The linker also lists C functions, without lines. */
	if (!go_table_find(table, address, &inliner.function) || !inliner.function.lines)
		return;
	if (wanted & WANT_INLINES)
		read_inlining(sources, &inliner);

	struct source_frame frames[MAX_INLINE_DEPTH + 1];
	u32 count = 0;

	for (bool is_known = true;; count++) {
		s32 number = is_known ? call_at(table, &inliner, address) : -1;

		frames[count] = is_known && wanted & WANT_LINES ?
					line_at(sources, &inliner.function, address) :
					(struct source_frame){ 0 };
		if (number < 0)
			break;
		const char *name = count + 1 < MAX_INLINE_DEPTH ?
					   read_call(table, &inliner, number, &address) :
					   NULL;

		is_known = name;
		frames[count].function = name ? intern_printable(&sources->pool, name) : "??";
	}
	site->inline_count = count;
	site->sources = arena_copy(&sources->pool.arena, frames, (count + 1) * sizeof(*frames));
}
