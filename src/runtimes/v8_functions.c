#include "runtimes/v8_functions.h"

#include "base/text.h"

#include <ctype.h>

#define LONGEST_SOURCE (256 * MIB)
/* A larger object has pages of its own. */
#define LARGEST_MOVED (128 * KIB)
#define REPLACEMENT 0xfffd

bool v8_join_pieces(const struct probe_facts *facts, u64 owner, enum v8_part part, u64 size,
		    struct output *out)
{
	for (u64 number = 0; number * V8_PIECE < size; number++) {
		const struct probe_fact *piece =
			probe_facts_find(facts, v8_piece_key(owner, part, number));

		if (!piece || piece->size != MIN(size - number * V8_PIECE, V8_PIECE))
			return false;
		output_bytes(out, piece->bytes, piece->size);
	}
	return true;
}

static void add_utf8(struct output *out, u32 point)
{
	static const u8 leads[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);

	output_char(out, (char)(leads[more] | point >> 6 * more));
	while (more--)
		output_char(out, (char)(0x80 | (point >> 6 * more & 0x3f)));
}

/* A run is in Latin-1 or UTF-16. */
static void add_run(struct output *out, struct cursor run, bool is_wide)
{
	while (run.left > is_wide) {
		u32 point = is_wide ? cursor_u16(&run) : *(const u8 *)cursor_bytes(&run, 1);
		struct cursor ahead = run;
		u32 next = cursor_u16(&ahead);

		if (point >> 10 == 0x36 && next >> 10 == 0x37) {
			point = 0x10000 + ((point & 0x3ff) << 10) + (next & 0x3ff);
			run = ahead;
		}
		add_utf8(out, !point || point >> 11 == 0x1b ? REPLACEMENT : point);
	}
}

/* The name that follows so many bytes of a fact. */
static char *name_in(const struct probe_fact *fact, size_t skipped)
{
	struct cursor runs = cursor_over(fact->bytes + skipped, fact->size - skipped, false);
	char *name = copy_text("");

	while (runs.left) {
		AUTO_OUTPUT struct output longer = { 0 };
		u32 head = cursor_u32(&runs);

		add_run(&longer, cursor_part(&runs, head & ~V8_WIDE_RUN), head & V8_WIDE_RUN);
		output_text(&longer, name);
		free(name);
		name = copy_text(output_string(&longer));
	}
	return name;
}

/* A module of ECMAScript is named by a URL, which may end in a query. */
static char *path_of(const char *name)
{
	AUTO_OUTPUT struct output path = { 0 };

	if (!text_starts(name, "file:///"))
		return copy_text(*name ? name : "[eval]");
	for (const char *at = name + strlen("file://"); *at && *at != '?' && *at != '#'; at++) {
		bool is_escape = *at == '%' && isxdigit((u8)at[1]) && isxdigit((u8)at[2]);
		long byte = is_escape ? strtol((char[]){ at[1], at[2], 0 }, NULL, 16) : 0;

		output_char(&path, (char)(byte ?: *at));
		at += byte ? 2 : 0;
	}
	return text_as_utf8(output_string(&path));
}

static void count_lines(struct v8_script *script, const u8 *text, size_t size, u32 width)
{
	for (const u8 *at = text; size && (at = memchr(at, '\n', size - (size_t)(at - text)));
	     at++) {
		size_t place = (size_t)(at - text);

		if (width == 1 || (place % 2 == 0 && place + 1 < size && !at[1]))
			vector_add(&script->line_ends, (u32)(place / width));
	}
	script->length = (u32)(size / width);
}

/* Whether the script is where it was, and its source with it. V8 may fill in a string's hash. */
static bool still_lives(const struct runtime_process *process, const struct v8_script_fact *fact)
{
	u64 id, map, head[ARRAY_SIZE(fact->source_head)];

	return runtime_read(process, fact->address - 1, &map, sizeof(map)) && map & 1 &&
	       runtime_read(process, fact->address - 1 + V8_SCRIPT_ID, &id, sizeof(id)) &&
	       id == fact->id &&
	       runtime_read(process, fact->source.string - 1 + V8_WORD, head, sizeof(head)) &&
	       head[0] >> 32 == fact->source_head[0] >> 32 && head[1] == fact->source_head[1] &&
	       head[2] == fact->source_head[2];
}

/* For a source that was too long to tell, or was not in memory. It must be one that never moves. */
static bool read_source(const struct runtime_process *process, const struct v8_script_fact *fact,
			struct output *text)
{
	const struct v8_characters *source = &fact->source;
	bool is_in_heap = source->address - source->string < LARGEST_MOVED + source->size;

	if (source->size > LONGEST_SOURCE || (is_in_heap && source->size <= LARGEST_MOVED))
		return false;
	text->length = 0;
	if (!runtime_read(process, source->address, output_room(text, source->size), source->size))
		return false;
	text->length = source->size;
	return still_lives(process, fact);
}

static void study_source(const struct runtime_process *process, u64 key,
			 const struct v8_script_fact *fact, struct v8_script *script)
{
	const struct v8_characters *source = &fact->source;
	AUTO_OUTPUT struct output text = { 0 };

	if (source->width != 1 && source->width != 2)
		return;
	if (!(fact->source_is_told &&
	      v8_join_pieces(process->facts, key, V8_SOURCE, source->size, &text)) &&
	    !read_source(process, fact, &text))
		return;
	count_lines(script, (const u8 *)text.data, text.length, source->width);
	v8_classes_read(&script->classes, (const u8 *)text.data, script->length, source->width);
}

static const struct v8_script *script_of(struct v8_functions *functions, u64 key)
{
	struct v8_script *script = pair_map_get(&functions->scripts, key, 0).pointer;
	const struct probe_fact *told = probe_facts_find(functions->process->facts, key);

	if (script || !told || told->size < sizeof(struct v8_script_fact))
		return script;

	const struct v8_script_fact *fact = (const void *)told->bytes;
	AUTO_FREE char *name = name_in(told, sizeof(*fact));

	script = NEW(struct v8_script);
	script->file = path_of(name);
	script->first_line = 1LL + fact->line_offset;
	study_source(functions->process, key, fact, script);
	pair_map_set_pointer(&functions->scripts, key, 0, script);
	return script;
}

static u32 line_at(const struct v8_script *script, s64 position)
{
	if (position < 0 || position > script->length || !script->length)
		return 0;

	s64 line = script->first_line +
		   (s64)vector_partition_point(&script->line_ends, end, *end < position);
	return (u32)MAX(line, 0);
}

/* Reports count by name, so nameless functions are told apart by their line. */
static char *name_nameless(const struct v8_function_fact *fact, const struct v8_function *function)
{
	if (!fact->start &&
	    (!function->script->length || (u32)fact->end >= function->script->length))
		return copy_text("(top level)");
	return function->first_line ? format_text("(anonymous:%u)", function->first_line) :
				      copy_text("(anonymous)");
}

const struct v8_function *v8_function_of(struct v8_functions *functions, u64 key)
{
	struct v8_function *function = pair_map_get(&functions->functions, key, 0).pointer;
	const struct probe_fact *told = probe_facts_find(functions->process->facts, key);

	if (function || !told || told->size < sizeof(struct v8_function_fact))
		return function;

	const struct v8_function_fact *fact = (const void *)told->bytes;
	const struct v8_script *script = script_of(functions, fact->script);
	if (!script)
		return NULL;
	function = NEW(struct v8_function);
	function->script = script;
	function->first_line = line_at(script, fact->start);

	AUTO_FREE char *name = name_in(told, sizeof(*fact));
	const char *owner = v8_class_at(&script->classes, fact->start);
	AUTO_FREE char *made_up = !*name ? name_nameless(fact, function) :
				  owner	 ? format_text("%s.%s", owner, name) :
					   NULL;
	function->address = language_function_add(functions->process->functions, made_up ?: name,
						  script->file, function->first_line);
	pair_map_set_pointer(&functions->functions, key, 0, function);
	return function;
}

u64 v8_function_frame(const struct v8_function *function, s64 position)
{
	return language_frame(function->address, line_at(function->script, position));
}

void v8_functions_clear(struct v8_functions *functions)
{
	pair_map_foreach(slot, &functions->scripts) {
		struct v8_script *script = slot->value.pointer;

		vector_free(&script->line_ends);
		v8_classes_free(&script->classes);
		free(script->file);
		free(script);
	}
	pair_map_foreach(slot, &functions->functions)
		free(slot->value.pointer);
	pair_map_free(&functions->scripts);
	pair_map_free(&functions->functions);
}
