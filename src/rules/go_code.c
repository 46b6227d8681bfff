#include "rules/go_code.h"

#define ARM64_UNIT 4
#define ARM64_RETURN 0xd65f03c0
#define ARM64_SYSTEM_CALL 0xd4000001
#define ARM64_COPY_STACK_POINTER 0x910003e0 /* mov x0, sp */
#define PROLOGUE_REACH 128
#define X86_STACK_POINTER 4 /* as instructions number it */
#define X86_RETURN 0xc3

static bool is_arm64(const struct go_code *code)
{
	return code->arch->elf_machine == EM_AARCH64;
}

static u64 unit_of(const struct go_code *code)
{
	return is_arm64(code) ? ARM64_UNIT : 1;
}

static u8 byte_at(const struct go_code *code, u64 at)
{
	return at < code->bytes.left ? code->bytes.at[at] : 0;
}

static u32 word_at(const struct go_code *code, u64 at)
{
	struct cursor bytes = code->bytes;

	cursor_bytes(&bytes, at);
	return cursor_u32(&bytes);
}

s32 go_frame_size(const struct go_code *code, u64 at)
{
	s32 size;

	return go_table_value(code->table, &code->function, code->function.frame_sizes,
			      code->function.start + at, &size) ?
		       size :
		       -1;
}

/* Of the operand that starts with a ModRM byte. */
static u8 x86_operand_size(const struct go_code *code, u64 at)
{
	u8 mode = byte_at(code, at) >> 6, base = byte_at(code, at) & 7;
	bool has_index = mode != 3 && base == X86_STACK_POINTER;

	if (has_index)
		base = byte_at(code, at + 1) & 7;
	return (u8)(1 + has_index + (mode == 1 ? 1 : mode == 2 || (!mode && base == 5) ? 4 : 0));
}

/*
 * The size of the instruction at a place if it writes rsp, or 0. Every place is tried, so bytes
 * inside another instruction may pass for one. That costs a stack its callers, and no more.
 */
static u8 x86_move_size(const struct go_code *code, u64 at)
{
	u8 prefix = byte_at(code, at), operation = byte_at(code, at + 1),
	   operands = byte_at(code, at + 2);
	bool is_operand = !(prefix & 1) && (operands & 0xc7) == (0xc0 | X86_STACK_POINTER),
	     is_register = !(prefix & 4) && (operands >> 3 & 7) == X86_STACK_POINTER;

	if ((prefix & 0xf8) != 0x48)
		return 0;
	if (operation == 0x83 || operation == 0x81) /* with a constant, but not cmp */
		return is_operand && operands != 0xfc ? (operation == 0x83 ? 4 : 7) : 0;
	if (is_operand && operation && strchr("\x01\x21\x29\x87\x89", operation))
		return 3;
	if (is_register && operation && strchr("\x03\x23\x2b\x87\x8b\x8d", operation))
		return 2 + x86_operand_size(code, at + 2);
	return 0;
}

static bool arm64_moves(u32 instruction)
{
	return instruction != (ARM64_COPY_STACK_POINTER | 31) &&
	       ((instruction & 0xbf80001f) == 0x9100001f || /* add or sub with a constant */
		(instruction & 0xbfe0001f) == 0x8b20001f || /* with a register */
		(instruction & 0xff80001f) == 0x9200001f || /* and */
		(instruction & 0x3b2007e0) == 0x380007e0 || /* a load or store that updates sp */
		(instruction & 0x3a8003e0) == 0x288003e0); /* of a pair */
}

static u8 untracked_move_size(const struct go_code *code, u64 at)
{
	u8 size = is_arm64(code) ? ARM64_UNIT * arm64_moves(word_at(code, at)) :
				   x86_move_size(code, at);

	return size && go_frame_size(code, at) == go_frame_size(code, at + size) ? size : 0;
}

struct go_moves go_find_moves(const struct go_code *code, u64 at)
{
	struct go_moves moves = { 0 };

	for (u64 place = 0; place < code->bytes.left; place += unit_of(code)) {
		u8 size = untracked_move_size(code, place);

		if (!size)
			continue;
		if (!moves.count++)
			moves.first = place;
		moves.passed += place + size <= at;
	}
	return moves;
}

bool go_has_just_moved(const struct go_code *code, u64 at)
{
	return at >= ARM64_UNIT && untracked_move_size(code, at - ARM64_UNIT);
}

/* The register's number, or 0. */
static u8 copy_of_stack_pointer(const struct go_code *code, u64 at)
{
	u32 instruction = word_at(code, at), number = instruction - ARM64_COPY_STACK_POINTER;

	if (is_arm64(code))
		return number >= 19 && number <= 28 ? (u8)number : 0;
	instruction &= 0xffffff;
	return instruction == 0xe38948 ? 3 : /* rbx */
	       instruction == 0xe58948 ? 6 : /* rbp */
	       instruction == 0xe48949 ? 12 :
					 0;
}

bool go_find_kept_stack_pointer(const struct go_code *code, u64 limit, u8 *number, u64 *at)
{
	for (*at = limit; *at >= unit_of(code);) {
		*at -= unit_of(code);
		*number = copy_of_stack_pointer(code, *at);
		if (*number)
			return true;
	}
	return false;
}

bool go_loads_from_frame(const struct go_code *code, u64 at, s64 *offset)
{
	u32 instruction = word_at(code, at);

	if (is_arm64(code)) {
		*offset = (s64)(instruction >> 10 & 0xfff) * 8;
		return (instruction & 0xffc003e0) == 0xf94003e0;
	}
	*offset = instruction & BIT(22) ? byte_at(code, at + 4) : 0;
	return (instruction & 0xff87ffff) == 0x24048b48;
}

/* The usual prologue saves it first, where the new frame will end. Some assembly makes room first.
 */
bool go_find_link_slot(const struct go_code *code, u64 at, s64 *offset)
{
	for (u64 place = 0; place < MIN(at, PROLOGUE_REACH); place += ARM64_UNIT) {
		u32 instruction = word_at(code, place);
		bool alone = (instruction & 0xfec0001f) == 0xf800001e, /* str x30 */
			paired = (instruction & 0xffc07c1f) == 0xa900781d; /* stp x29, x30 */

		if (!alone && !paired)
			continue;
		s64 words = (s64)(instruction >> 15 & 0x3f) - (s64)(instruction >> 15 & 0x40);
		*offset = paired ? (words + 1) * 8 : 0;
		return go_frame_size(code, place) ? paired && (instruction >> 5 & 31) == 31 :
						    !*offset;
	}
	return false;
}

bool go_has_called(const struct go_code *code, u64 at)
{
	for (u64 place = 0; place < at; place += ARM64_UNIT)
		if (word_at(code, place) >> 26 == 0x25 ||
		    (word_at(code, place) & 0xfffffc1f) == 0xd63f0000)
			return true;
	return false;
}

bool go_find_system_call(const struct go_code *code, u64 *call_end, u64 *return_end)
{
	*call_end = 0;
	for (u64 at = 0; at < code->bytes.left; at += unit_of(code)) {
		u32 word = word_at(code, at);

		if (!*call_end) {
			if (is_arm64(code) ? word == ARM64_SYSTEM_CALL : (u16)word == 0x050f)
				*call_end = at + (is_arm64(code) ? ARM64_UNIT : 2);
		} else if (is_arm64(code) ? word == ARM64_RETURN :
					    byte_at(code, at) == X86_RETURN) {
			*return_end = at + unit_of(code);
			return true;
		}
	}
	return false;
}
