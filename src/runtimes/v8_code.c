#include "runtimes/v8_code.h"

#include "runtimes/v8_calls.h"

#define FIRST_UNPREFIXED 4

/* 0 if there is none. A prefix widens the operands; there are two more for a debugger. */
static u64 bytecode_size(const struct v8_layout *layout, struct cursor bytecodes, u64 at)
{
	if (at >= bytecodes.left)
		return 0;

	u8 first = bytecodes.at[at];
	if (first >= FIRST_UNPREFIXED)
		return layout->bytecode_sizes[0][first];
	return at + 1 < bytecodes.left ?
		       1U + layout->bytecode_sizes[1 + first % 2][bytecodes.at[at + 1]] :
		       0;
}

/* Baseline code has the size of its prologue, and then that of each bytecode's instructions. This
 * moves the marks from the bytecodes to those. */
static bool move_marks(const struct v8_layout *layout, struct cursor bytecodes,
		       struct cursor lengths, struct v8_code *code)
{
	u64 at = 0, offset = (u32)v8_read_number(&lengths);

	vector_foreach(mark, &code->marks) {
		if (mark->offset == V8_ENTRY_OFFSET)
			continue;
		/* A mark may be at a prefix, or just after it. */
		for (u64 size; (size = bytecode_size(layout, bytecodes, at)) &&
			       (s64)(at + size) <= mark->offset;
		     at += size)
			offset += (u32)v8_read_number(&lengths);
		if ((u64)mark->offset - at > 1)
			return false;
		mark->offset = (s64)offset;
	}
	return !lengths.overrun && offset <= code->size;
}

/* A call can only lie in a call that was inlined before it. */
static bool read_inlinings(struct v8_codes *codes, u64 key, struct cursor table,
			   struct v8_code *code)
{
	while (table.left) {
		struct v8_inlining inlining = { cursor_u64(&table) };

		inlining.index = (u32)cursor_u64(&table);

		inlining.function =
			v8_inlined_function(&codes->functions, key, inlining.index, NULL);
		if (table.overrun || !inlining.function ||
		    v8_inlining_number(inlining.position) > code->inlinings.count)
			return false;
		vector_add(&code->inlinings, inlining);
	}
	vector_foreach(mark, &code->marks)
		if (v8_inlining_number(mark->position) > code->inlinings.count)
			return false;
	return true;
}

static bool read_tables(struct v8_codes *codes, u64 key, const struct v8_code_fact *fact,
			struct v8_code *code)
{
	const struct runtime_process *process = codes->functions.process;
	AUTO_OUTPUT struct output bytes = { 0 };
	struct cursor parts[V8_PARTS];

	for (enum v8_part part = 0; part < V8_PARTS; part++)
		if (!v8_join_pieces(process->facts, key, part, fact->sizes[part], &bytes))
			return false;

	struct cursor all = cursor_over(output_string(&bytes), bytes.length, false);
	for (enum v8_part part = 0; part < V8_PARTS; part++)
		parts[part] = cursor_part(&all, fact->sizes[part]);

	bool has_positions = v8_read_positions(process->layout, parts[V8_POSITIONS], &code->marks);
	if (code->tier > V8_BASELINE)
		return has_positions && read_inlinings(codes, key, parts[V8_INLININGS], code) &&
		       v8_read_calls(&codes->functions, key, parts, code);
	/* Where nothing is inlined, the function is known without its lines. */
	if (!has_positions || !read_inlinings(codes, key, (struct cursor){ 0 }, code) ||
	    (code->tier == V8_BASELINE &&
	     !move_marks(process->layout, parts[V8_BYTECODES], parts[V8_LENGTHS], code)))
		code->marks.count = 0;
	return true;
}

static void free_code(struct v8_code *code)
{
	vector_free(&code->marks);
	vector_free(&code->calls);
	vector_free(&code->inlinings);
	free(code);
}

const struct v8_code *v8_code_of(struct v8_codes *codes, u64 key)
{
	struct v8_code *code = pair_map_get(&codes->by_key, key, 0).pointer;

	if (code)
		return code;

	const struct probe_fact *told = probe_facts_find(codes->functions.process->facts, key);
	if (!told || told->size != sizeof(struct v8_code_fact))
		return NULL;

	const struct v8_code_fact *fact = (const void *)told->bytes;
	code = NEW(struct v8_code);
	*code = (struct v8_code){ fact->tier, fact->start, fact->size,
				  v8_function_of(&codes->functions, fact->function),
				  fact->inlined_count };
	if (code->tier != V8_REGEXP && code->tier != V8_ENTRY_COPY &&
	    (!code->function || !read_tables(codes, key, fact, code))) {
		free_code(code);
		return NULL;
	}
	pair_map_set_pointer(&codes->by_key, key, 0, code);
	return code;
}

void v8_code_weave(const struct v8_code *code, s64 offset, struct weave *weave, size_t native)
{
	size_t calls = vector_partition_point(&code->calls, call, call->offset < offset);
	u64 position = calls < code->calls.count && code->calls.items[calls].offset == offset ?
			       code->calls.items[calls].position :
			       v8_position_at(&code->marks, offset);
	bool is_in_prologue = code->marks.count && offset >= V8_ENTRY_OFFSET &&
			      offset < code->marks.items->offset;

	while (v8_inlining_number(position)) {
		const struct v8_inlining *inlining =
			vector_at(&code->inlinings, v8_inlining_number(position) - 1);

		weave_add(weave, native,
			  v8_function_frame(inlining->function, v8_place_in_script(position)));
		position = inlining->position;
	}

	weave_add(weave, native,
		  is_in_prologue ?
			  language_frame(code->function->address, code->function->first_line) :
			  v8_function_frame(code->function, v8_place_in_script(position)));
}

void v8_codes_clear(struct v8_codes *codes)
{
	pair_map_foreach(slot, &codes->by_key)
		free_code(slot->value.pointer);
	pair_map_free(&codes->by_key);
	v8_functions_clear(&codes->functions);
}
