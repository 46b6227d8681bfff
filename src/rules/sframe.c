#include "rules/sframe.h"

#include <dwarf.h>

#define MAGIC 0xdee2
#define MAX_WORDS 15

enum { TABLE_SORTED = 1, TABLE_COUNTS_FROM_FIELD = 4 };
enum { ABI_ARM64 = 2, ABI_X86_64 = 3 };
enum { FUNCTION_START_SIZE = 0xf, FUNCTION_REPEATS = 0x10, FUNCTION_SIGNAL = 0x80 };
enum { KIND_DEFAULT, KIND_FLEXIBLE, KIND_MASK = 0x1f };
enum { CONTROL_REGISTER = 1, CONTROL_LOADS = 2, CONTROL_NUMBER_SHIFT = 3 };

struct table {
	u8 version, flags;
	s64 frame_pointer_offset, return_offset; /* from the CFA, if they are always the same */
	u32 function_count;
	u64 address, functions_address;
	struct cursor functions, rows;
};

struct function {
	u64 start;
	u32 size, row_count;
	u8 flags, kind, repeat_size;
	struct cursor rows;
};

struct row {
	bool from_stack_pointer;
	u8 word_size, word_count;
	s64 words[MAX_WORDS];
};

static u64 take_unsigned(struct cursor *cursor, u8 size)
{
	if (size != 1)
		return size == 2 ? cursor_u16(cursor) : cursor_u32(cursor);
	const u8 *byte = cursor_bytes(cursor, 1);
	return byte ? *byte : 0;
}

static s64 take_signed(struct cursor *cursor, u8 size)
{
	u64 sign = BIT(8 * size - 1);

	return (s64)((take_unsigned(cursor, size) ^ sign) - sign);
}

static u8 take_byte(struct cursor *cursor)
{
	return (u8)take_unsigned(cursor, 1);
}

static u64 entry_size(const struct table *table)
{
	return table->version == 1 ? 17 : table->version == 2 ? 20 : 16;
}

static bool read_table(const struct image *image, const struct arch *arch, struct table *table)
{
	GElf_Shdr header;

	if (!image_section(image, ".sframe", &header))
		return false;
	struct cursor bytes = image_section_bytes(image, ".sframe");
	size_t size = bytes.left;
	u16 magic = cursor_u16(&bytes);

	table->version = take_byte(&bytes);
	table->flags = take_byte(&bytes);
	u8 abi = take_byte(&bytes);
	table->frame_pointer_offset = take_signed(&bytes, 1);
	table->return_offset = take_signed(&bytes, 1);
	u8 extra = take_byte(&bytes);
	table->function_count = cursor_u32(&bytes);
	cursor_u32(&bytes);
	u32 rows_size = cursor_u32(&bytes), functions_at = cursor_u32(&bytes),
	    rows_at = cursor_u32(&bytes);
	cursor_bytes(&bytes, extra);

	table->functions = table->rows = bytes;
	cursor_bytes(&table->functions, functions_at);
	table->address = header.sh_addr;
	table->functions_address = header.sh_addr + (size - table->functions.left);
	table->functions =
		cursor_part(&table->functions, table->function_count * entry_size(table));
	cursor_bytes(&table->rows, rows_at);
	table->rows = cursor_part(&table->rows, rows_size);
	return magic == MAGIC && table->version >= 1 && table->version <= 3 && !bytes.overrun &&
	       !table->functions.overrun && !table->rows.overrun &&
	       arch->elf_machine == (abi == ABI_ARM64  ? EM_AARCH64 :
				     abi == ABI_X86_64 ? EM_X86_64 :
							 EM_NONE);
}

/* Version 3 has moved the second half of an entry to the front of its rows. */
static struct function function_at(const struct table *table, u32 index)
{
	struct cursor entry = table->functions;
	struct function function = { .rows = table->rows };
	bool is_split = table->version == 3;

	cursor_bytes(&entry, index * entry_size(table));
	function.start = table->flags & TABLE_COUNTS_FROM_FIELD ?
				 table->functions_address + index * entry_size(table) :
				 table->address;
	function.start += is_split ? cursor_u64(&entry) : (u64)take_signed(&entry, sizeof(u32));
	function.size = cursor_u32(&entry);
	cursor_bytes(&function.rows, cursor_u32(&entry));

	struct cursor *rest = is_split ? &function.rows : &entry;
	function.row_count = is_split ? cursor_u16(rest) : cursor_u32(rest);
	function.flags = take_byte(rest);
	function.kind = is_split ? take_byte(rest) & KIND_MASK : KIND_DEFAULT;
	function.repeat_size = table->version == 1 ? 0 : take_byte(rest);
	return function;
}

static bool find_function(const struct table *table, u64 address, struct function *function)
{
	u32 low = 0, high = table->function_count;

	while (low < high) {
		u32 tried = table->flags & TABLE_SORTED ? low + (high - low) / 2 : low;

		*function = function_at(table, tried);
		if (address - function->start < function->size)
			return !function->rows.overrun;
		if (table->flags & TABLE_SORTED && function->start > address)
			high = tried;
		else
			low = tried + 1;
	}
	return false;
}

static bool find_row(struct function function, u64 at, struct row *row)
{
	u8 start_size = function.flags & FUNCTION_START_SIZE;
	bool found = false;

	if (start_size > 2 || (function.flags & FUNCTION_REPEATS && !function.repeat_size))
		return false;
	if (function.flags & FUNCTION_REPEATS)
		at %= function.repeat_size;
	for (u32 i = 0; i < function.row_count; i++) {
		if (take_unsigned(&function.rows, (u8)BIT(start_size)) > at)
			break;
		u8 shape = take_byte(&function.rows);

		*row = (struct row){ shape & 1, (u8)BIT(shape >> 5 & 3), shape >> 1 & MAX_WORDS };
		for (u8 word = 0; word < row->word_count; word++)
			row->words[word] = take_signed(&function.rows, row->word_size);
		if (function.rows.overrun || row->word_size > sizeof(u32))
			return false;
		found = true;
	}
	return found;
}

static void restore(struct draft *draft, u8 target, s64 offset)
{
	if (offset)
		draft->room[draft->rule.count++] = (struct unwind_formula){ .base = BASE_CFA,
									    .offset = offset,
									    .target = target };
}

/* The offset of the CFA, then of the return address unless it is fixed, then of the frame pointer.
 */
static void draft_default(const struct table *table, const struct arch *arch, const struct row *row,
			  struct draft *draft)
{
	const s64 *next = row->words + 1;

	draft->rule.cfa =
		(struct unwind_formula){ .base = row->from_stack_pointer ? arch->stack_pointer :
									   arch->frame_pointer,
					 .offset = row->words[0] };
	restore(draft, draft->rule.return_register, table->return_offset ?: *next++);
	restore(draft, arch->frame_pointer, table->frame_pointer_offset ?: *next);
}

/* Two words: what to add to and whether to load from there, and what to add. */
static bool flexible_formula(const struct arch *arch, const struct row *row, u8 at,
			     struct unwind_formula *formula)
{
	u64 control = (u64)row->words[at] & (BIT(8 * row->word_size) - 1),
	    number = control >> CONTROL_NUMBER_SHIFT;

	formula->base = control & CONTROL_REGISTER ? (u8)number : BASE_CFA;
	formula->offset = row->words[at + 1];
	formula->is_value = !(control & CONTROL_LOADS);
	return at + 2 <= row->word_count && number < arch->register_count;
}

static bool draft_flexible(const struct table *table, const struct arch *arch,
			   const struct row *row, struct arena *arena, struct draft *draft)
{
	const u8 targets[] = { draft->rule.return_register, arch->frame_pointer };
	const s64 fixed[] = { table->return_offset, table->frame_pointer_offset };
	struct unwind_formula *cfa = &draft->rule.cfa;
	u8 at = 2;

	if (!flexible_formula(arch, row, 0, cfa) || cfa->base == BASE_CFA)
		return false;
	if (!cfa->is_value) {
		Dwarf_Op load[] = {
			{ .atom = DW_OP_bregx, .number = cfa->base, .number2 = (u64)cfa->offset },
			{ .atom = DW_OP_deref },
		};

		*cfa = (struct unwind_formula){ .operations = arena_copy(arena, load, sizeof(load)),
						.operation_count = ARRAY_SIZE(load) };
	}
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		if (!row->words[at]) {
			restore(draft, targets[i], fixed[i]);
			at++;
			continue;
		}
		draft->room[draft->rule.count].target = targets[i];
		if (!flexible_formula(arch, row, at, &draft->room[draft->rule.count++]))
			return false;
		at += 2;
	}
	return true;
}

bool sframe_draft(const struct image *image, const struct arch *arch, u64 address,
		  struct arena *arena, struct draft *draft)
{
	struct table table;
	struct function function;
	struct row row = { 0 };

	/* The table cannot say where a signal frame has all the registers. */
	if (!read_table(image, arch, &table) || !find_function(&table, address, &function) ||
	    function.flags & FUNCTION_SIGNAL || function.kind > KIND_FLEXIBLE)
		return false;
	bool is_empty = table.version == 3 && !function.row_count && function.kind == KIND_DEFAULT;
	if (!is_empty && !find_row(function, address - function.start, &row))
		return false;
	if (!row.word_count) {
		draft->rule.kind = table.version == 1 ? RULE_NONE : RULE_OUTERMOST;
		return true;
	}
	draft->rule.kind = RULE_STEP;
	draft->rule.return_register = arch->link_register ?: arch->program_counter;
	draft->rule.lost = ~(BIT(arch->stack_pointer) | BIT(arch->frame_pointer) |
			     BIT(draft->rule.return_register));
	if (function.kind == KIND_DEFAULT)
		draft_default(&table, arch, &row, draft);
	else if (!draft_flexible(&table, arch, &row, arena, draft))
		*draft = (struct draft){ 0 };
	return true;
}
