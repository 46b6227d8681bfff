#include "runtimes/v8_calls.h"

#define MAGLEV_HEADER 16U
/* Among the data for deoptimization: the exits' entries follow three words after the inlinings. */
#define FIRST_ENTRY 4
#define ENTRY_WORDS 3
#define ENTRY_TRANSLATION 1

/* The first operations are frames of JavaScript: two forms of an interpreted one, and two of a
 * built-in one. The last stands for a run of those of an earlier translation. */
#define INTERPRETED_FRAMES 2
#define SCRIPT_FRAMES 4
#define LEAST_FRAME_OPERANDS 5
#define MOST_OPERANDS 8
#define MOST_INLININGS 65536
/* So many operations are read for one function's code. */
#define MOST_WORK (16 * MIB)

struct translated {
	u8 code;
	u64 operands[MOST_OPERANDS];
};

struct translation {
	struct cursor own, basis;
	u64 borrowed; /* so many of the next operations are those of the basis */
	u64 behind; /* the basis has to pass so many, to be in step */
};

struct reading {
	struct v8_functions *functions;
	const struct v8_layout *layout;
	u64 key, work;
	const struct cursor *parts;
	struct v8_code *code;
	struct pair_map marks; /* of each function's bytecode */
	struct pair_map loops; /* the positions among those at which a loop jumps back */
};

const struct v8_function *v8_inlined_function(struct v8_functions *functions, u64 key, u32 index,
					      struct v8_inlined_fact *fact)
{
	const struct probe_fact *told =
		probe_facts_find(functions->process->facts, v8_piece_key(key, V8_INLINED, index));
	const struct v8_inlined_fact *found = told ? (const void *)told->bytes : NULL;

	if (!told || told->size != sizeof(*found))
		return NULL;
	if (fact)
		*fact = *found;
	return v8_function_of(functions, found->function);
}

static u64 read_field(struct cursor *table, u32 size)
{
	const u8 *bytes = cursor_bytes(table, size);
	u64 value = 0;

	for (u32 i = 0; bytes && i < size; i++)
		value |= (u64)bytes[i] << 8 * i;
	return value;
}

static bool read_operation(struct reading *reading, struct cursor *from, struct translated *next)
{
	const struct v8_layout *layout = reading->layout;
	u64 code = read_field(from, 1), last = layout->operation_count - 1;

	*next = (struct translated){ (u8)MIN(code, last) };
	/* A short run has its length in the code. */
	if (code > last)
		next->operands[0] = code - layout->operation_count;
	for (u32 i = 0; code <= last && i < MIN(layout->operand_counts[code], MOST_OPERANDS); i++)
		next->operands[i] = v8_read_number(from);
	return !from->overrun && reading->work++ < MOST_WORK;
}

static bool next_operation(struct reading *reading, struct translation *translation,
			   struct translated *next)
{
	if (!translation->borrowed) {
		if (!read_operation(reading, &translation->own, next))
			return false;
		if (next->code != reading->layout->operation_count - 1) {
			translation->behind++;
			return true;
		}
		translation->borrowed = next->operands[0];
	}
	for (; translation->behind; translation->behind--)
		if (!read_operation(reading, &translation->basis, next))
			return false;
	return translation->borrowed-- && read_operation(reading, &translation->basis, next);
}

/* The sign is in the lowest bit. */
static s64 as_signed(u64 operand)
{
	return operand & 1 ? -(s64)(operand >> 1) : (s64)(operand >> 1);
}

/* Only the jump back to the start of a loop lies before two statements that come before it. */
static void find_loops(struct reading *reading, u64 owner, const v8_marks *marks)
{
	u64 last = 0, before_last = 0;

	vector_foreach(mark, marks) {
		if (mark->is_statement) {
			before_last = last;
			last = mark->position;
		} else if (mark->position < MIN(last, before_last)) {
			pair_map_set(&reading->loops, owner, mark->position, true);
		}
	}
}

static const v8_marks *bytecode_marks(struct reading *reading, const struct v8_inlined_fact *fact)
{
	v8_marks *marks = pair_map_get(&reading->marks, fact->positions, 0).pointer;
	AUTO_OUTPUT struct output table = { 0 };

	if (marks)
		return marks;
	pair_map_set_pointer(&reading->marks, fact->positions, 0, marks = NEW(v8_marks));
	if (!v8_join_pieces(reading->functions->process->facts, fact->positions, V8_POSITIONS,
			    fact->positions_size, &table) ||
	    !v8_read_positions(reading->layout, cursor_over(table.data, table.length, false),
			       marks))
		marks->count = 0;
	find_loops(reading, fact->positions, marks);
	return marks;
}

/* Maglev compiles a loop's first turn apart, and gives all the other turns the position of the jump
 * back. So that position says nothing of the line. */
static void forget_if_loop(struct reading *reading, u64 *position)
{
	u64 number = v8_inlining_number(*position), place = *position % BIT(V8_INLINING_SHIFT);
	u32 index = number ? vector_at(&reading->code->inlinings, number - 1)->index : V8_OUTERMOST;
	struct v8_inlined_fact fact;

	if (v8_inlined_function(reading->functions, reading->key, index, &fact) &&
	    bytecode_marks(reading, &fact)->count &&
	    pair_map_get(&reading->loops, fact.positions, place).number)
		*position -= place;
}

/* The frames come from the outermost on. A function is named by its place among the code's
 * literals, of which the inlined functions are the first. */
static bool add_frame(struct reading *reading, const struct translated *frame, bool is_first,
		      u64 *position)
{
	struct v8_code *code = reading->code;
	struct v8_inlined_fact fact;
	u32 index = is_first ? V8_OUTERMOST : (u32)as_signed(frame->operands[1]);
	const struct v8_function *function =
		v8_inlined_function(reading->functions, reading->key,
				    index < code->inlined_count ? index : V8_OUTERMOST, &fact);

	if (!function)
		return false;
	if (!is_first)
		vector_add(&code->inlinings, (struct v8_inlining){ *position, function });
	*position = v8_position_at(bytecode_marks(reading, &fact), as_signed(frame->operands[0])) %
			    BIT(V8_INLINING_SHIFT) |
		    (is_first ? 0 : (u64)code->inlinings.count << V8_INLINING_SHIFT);
	return code->inlinings.count < MOST_INLININGS;
}

/* A translation begins with the distance back to its basis, and the numbers of all its frames and
 * of those of JavaScript. */
static bool translate(struct reading *reading, u64 exit_number, u64 *position)
{
	struct cursor data = reading->parts[V8_DEOPTIMIZATION],
		      all = reading->parts[V8_TRANSLATIONS];
	struct translation translation = { all, all };
	struct translated next;
	bool is_first = true;

	cursor_array(&data,
		     (u64)reading->layout->setting.inlinings_index + FIRST_ENTRY +
			     ENTRY_TRANSLATION + exit_number * ENTRY_WORDS,
		     V8_WORD);

	u64 start = cursor_u64(&data) >> 32;
	cursor_bytes(&translation.own, start);
	if (data.overrun || !next_operation(reading, &translation, &next))
		return false;
	cursor_bytes(&translation.basis, start - next.operands[0]);
	for (s64 left = as_signed(next.operands[2]); left > 0; left -= next.code < SCRIPT_FRAMES) {
		if (!next_operation(reading, &translation, &next))
			return false;
		if (next.code >= INTERPRETED_FRAMES)
			continue;
		if (!add_frame(reading, &next, is_first, position))
			return false;
		is_first = false;
	}
	return true;
}

static int compare_marks(const void *a, const void *b)
{
	return COMPARE(((const struct v8_mark *)a)->offset, ((const struct v8_mark *)b)->offset);
}

/* The exit's number and offset are one more than their value, and 0 if there is none. */
static bool add_call(struct reading *reading, s64 returns_to, u64 exit_number, s64 way_out)
{
	struct v8_code *code = reading->code;
	u64 position = v8_position_at(&code->marks, returns_to - 1);

	if (returns_to > (s64)code->size || way_out > (s64)code->size + 1)
		return false;
	if (!exit_number)
		return true;
	if (reading->parts[V8_TRANSLATIONS].left &&
	    reading->layout->operand_counts[0] >= LEAST_FRAME_OPERANDS &&
	    !translate(reading, exit_number - 1, &position))
		return false;
	vector_add(&code->calls, (struct v8_mark){ returns_to - 1, position });
	vector_add(&code->calls, (struct v8_mark){ way_out - 2, position });
	return true;
}

/* The code ends in slow paths that have no marks, so the last mark holds only up to its call. */
static bool read_safepoints(struct reading *reading, struct cursor table)
{
	struct v8_code *code = reading->code;
	s64 last = code->marks.count ? vector_last(&code->marks)->offset : 0, end = 0;
	u8 skipped = reading->layout->safepoint_count;

	cursor_bytes(&table, skipped);

	u32 count = cursor_u32(&table), form = cursor_u32(&table);
	u32 registers_size = form >> 1 & 7, offset_size = form >> 4 & 7,
	    number_size = form >> 7 & 7;

	if (code->tier == V8_MAGLEV)
		cursor_bytes(&table, MAGLEV_HEADER - skipped - 2 * sizeof(u32));
	for (u32 i = 0; i < count && offset_size && !table.overrun; i++) {
		s64 returns_to = (s64)read_field(&table, offset_size);
		u64 exit_number = form & 1 ? read_field(&table, number_size) : 0;
		s64 way_out = form & 1 ? (s64)read_field(&table, offset_size) : 0;

		cursor_bytes(&table, registers_size + (code->tier == V8_MAGLEV));
		if (!add_call(reading, returns_to, exit_number, way_out))
			return false;
		if (!end && returns_to > last)
			end = returns_to;
	}
	vector_add(&code->marks, (struct v8_mark){ end ?: last + 1, V8_NO_POSITION });
	vector_sort(&code->calls, compare_marks);
	return !table.overrun;
}

bool v8_read_calls(struct v8_functions *functions, u64 key, const struct cursor *parts,
		   struct v8_code *code)
{
	struct reading reading = { functions, functions->process->layout, key, 0, parts, code };

	if (code->tier == V8_MAGLEV) {
		vector_foreach(mark, &code->marks)
			forget_if_loop(&reading, &mark->position);
		vector_foreach(inlining, &code->inlinings)
			forget_if_loop(&reading, &inlining->position);
	}

	bool is_sound = read_safepoints(&reading, parts[V8_SAFEPOINTS]);

	pair_map_foreach(slot, &reading.marks) {
		vector_free((v8_marks *)slot->value.pointer);
		free(slot->value.pointer);
	}
	pair_map_free(&reading.marks);
	pair_map_free(&reading.loops);
	return is_sound;
}
