#include "runtimes/v8_code.h"

/* Each table begins here, which stands for the function's entry. */
#define ENTRY_OFFSET (-1)
#define NO_POSITION 0
#define FIRST_UNPREFIXED 4
#define MAGLEV_HEADER 16U

/* Both fields are one more than their value, so that 0 is none. */
static s64 place_in_script(u64 position)
{
	return position & 1 ? -1 : (s64)(position >> 1 & (BIT(30) - 1)) - 1;
}

static u64 inlining_number(u64 position)
{
	return position >> 31 & (BIT(16) - 1);
}

/* Seven bits to a byte, the lowest first. */
static u64 read_number(struct cursor *table)
{
	u64 value = 0;

	for (u32 shift = 0; shift < 64; shift += 7) {
		const u8 *byte = cursor_bytes(table, 1);

		value |= byte ? (u64)(*byte & 0x7f) << shift : 0;
		if (!byte || *byte < 0x80)
			return value;
	}
	table->overrun = true;
	return 0;
}

/* Each entry has two steps from the one before. The step in the code has one flag in its lowest
 * bit, or in newer versions two. The step in the position has its sign there. */
static bool read_positions(const struct v8_layout *layout, struct cursor table,
			   struct v8_code *code)
{
	struct v8_mark mark = { ENTRY_OFFSET };

	while (table.left && !table.overrun) {
		mark.offset += (u32)read_number(&table) >> (1 + layout->has_flagged_positions);

		u64 step = read_number(&table);
		mark.position += step >> 1 ^ -(step & 1);
		vector_add(&code->marks, mark);
	}
	return !table.overrun;
}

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
	u64 at = 0, offset = (u32)read_number(&lengths);

	vector_foreach(mark, &code->marks) {
		if (mark->offset == ENTRY_OFFSET)
			continue;
		/* A mark may be at a prefix, or just after it. */
		for (u64 size; (size = bytecode_size(layout, bytecodes, at)) &&
			       (s64)(at + size) <= mark->offset;
		     at += size)
			offset += (u32)read_number(&lengths);
		if ((u64)mark->offset - at > 1)
			return false;
		mark->offset = (s64)offset;
	}
	return !lengths.overrun && offset <= code->size;
}

static u64 position_at(const struct v8_code *code, s64 offset)
{
	size_t count = vector_partition_point(&code->marks, mark, mark->offset <= offset);

	return count ? vector_at(&code->marks, count - 1)->position : NO_POSITION;
}

static u64 read_field(struct cursor *table, u32 size)
{
	const u8 *bytes = cursor_bytes(table, size);
	u64 value = 0;

	for (u32 i = 0; bytes && i < size; i++)
		value |= (u64)bytes[i] << 8 * i;
	return value;
}

static int compare_marks(const void *a, const void *b)
{
	return COMPARE(((const struct v8_mark *)a)->offset, ((const struct v8_mark *)b)->offset);
}

/* Optimized code ends in slow paths that have no marks, so the last mark holds only up to its call.
 * There too is an exit for each call, to which V8 turns the return address when it gives the code
 * up. The table of safepoints pairs the two. */
static bool mark_exits(const struct v8_layout *layout, struct cursor table, struct v8_code *code)
{
	AUTO_VECTOR(struct v8_mark) added = { 0 };
	s64 last = code->marks.count ? vector_last(&code->marks)->offset : 0, end = 0;

	cursor_bytes(&table, layout->safepoint_count);

	u32 count = cursor_u32(&table), form = cursor_u32(&table);
	u32 registers_size = form >> 1 & 7, offset_size = form >> 4 & 7, index_size = form >> 7 & 7;

	if (code->tier == V8_MAGLEV)
		cursor_bytes(&table, MAGLEV_HEADER - layout->safepoint_count - 2 * sizeof(u32));
	for (u32 i = 0; i < count && offset_size && !table.overrun; i++) {
		s64 returns_to = (s64)read_field(&table, offset_size), way_out = 0;

		if (form & 1) {
			cursor_bytes(&table, index_size);
			way_out = (s64)read_field(&table, offset_size) - 1;
		}
		cursor_bytes(&table, registers_size + (code->tier == V8_MAGLEV));
		if (returns_to > (s64)code->size || way_out > (s64)code->size)
			return false;
		end = end ?: returns_to > last ? returns_to : 0;
		if (way_out > last)
			vector_add(&added, (struct v8_mark){ way_out - 1,
							     position_at(code, returns_to - 1) });
	}
	vector_add(&added, (struct v8_mark){ end ?: last + 1, NO_POSITION });
	vector_sort(&added, compare_marks);
	vector_foreach(mark, &added)
		vector_add(&code->marks, *mark);
	return !table.overrun;
}

static const struct v8_function *inlined_function(struct v8_codes *codes, u64 key, u32 index)
{
	const struct probe_fact *told = probe_facts_find(codes->functions.process->facts,
							 v8_piece_key(key, V8_INLINED, index));

	return told && told->size == sizeof(u64) ?
		       v8_function_of(&codes->functions, *(const raw_u64 *)told->bytes) :
		       NULL;
}

/* A call can only lie in a call that was inlined before it. */
static bool read_inlinings(struct v8_codes *codes, u64 key, struct cursor table,
			   struct v8_code *code)
{
	while (table.left) {
		struct v8_inlining inlining = { cursor_u64(&table) };
		u32 index = (u32)cursor_u64(&table);

		inlining.function =
			index == UINT32_MAX ? code->function : inlined_function(codes, key, index);
		if (table.overrun || !inlining.function ||
		    inlining_number(inlining.position) > code->inlinings.count)
			return false;
		vector_add(&code->inlinings, inlining);
	}
	vector_foreach(mark, &code->marks)
		if (inlining_number(mark->position) > code->inlinings.count)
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

	bool has_positions = read_positions(process->layout, parts[V8_POSITIONS], code);
	if (code->tier > V8_BASELINE)
		return has_positions && read_inlinings(codes, key, parts[V8_INLININGS], code) &&
		       mark_exits(process->layout, parts[V8_SAFEPOINTS], code);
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
				  v8_function_of(&codes->functions, fact->function) };
	if (code->tier != V8_REGEXP && (!code->function || !read_tables(codes, key, fact, code))) {
		free_code(code);
		return NULL;
	}
	pair_map_set_pointer(&codes->by_key, key, 0, code);
	return code;
}

void v8_code_weave(const struct v8_code *code, s64 offset, struct weave *weave, size_t native)
{
	u64 position = position_at(code, offset);
	bool is_in_prologue =
		code->marks.count && offset >= ENTRY_OFFSET && offset < code->marks.items->offset;

	while (inlining_number(position)) {
		const struct v8_inlining *inlining =
			vector_at(&code->inlinings, inlining_number(position) - 1);

		weave_add(weave, native,
			  v8_function_frame(inlining->function, place_in_script(position)));
		position = inlining->position;
	}

	weave_add(weave, native,
		  is_in_prologue ?
			  language_frame(code->function->address, code->function->first_line) :
			  v8_function_frame(code->function, place_in_script(position)));
}

void v8_codes_clear(struct v8_codes *codes)
{
	pair_map_foreach(slot, &codes->by_key)
		free_code(slot->value.pointer);
	pair_map_free(&codes->by_key);
	v8_functions_clear(&codes->functions);
}
