#include "disasm/arch.h"

#include <elf.h>

#define INSTRUCTION_SIZE 4
#define RETURN 0xd65f03c0
#define LINK_FRAME 0x910003fd /* mov x29, sp */
#define PROLOGUE_REACH 32

static u32 instruction_at(struct cursor code, u64 at)
{
	cursor_bytes(&code, at);
	return cursor_u32(&code);
}

static struct frame_guess shape_in_function(struct cursor code, u64 at, bool is_return_address)
{
	if (!is_return_address && (!at || instruction_at(code, at) == RETURN))
		return (struct frame_guess){ SHAPE_BARE };
	for (u64 link = 0; link + INSTRUCTION_SIZE <= MIN(at, PROLOGUE_REACH);
	     link += INSTRUCTION_SIZE)
		if (instruction_at(code, link) == LINK_FRAME)
			return (struct frame_guess){ SHAPE_LINKED };
	return (struct frame_guess){ SHAPE_UNKNOWN };
}

/* The first entry starts by pushing x16 and the link register, and runs on into the next 16 bytes.
 */
static struct frame_guess shape_in_stub(UNUSED struct cursor code, u64 at, bool is_first)
{
	return (struct frame_guess){ SHAPE_BARE, is_first && at ? 2 : 0 };
}

const struct arch arch_arm64 = {
	.elf_machine = EM_AARCH64,
	.word_size = 8,
	.stack_pointer = 31,
	.frame_pointer = 29,
	.link_register = 30,
	.program_counter = 32,
	.register_count = 33,
	.sample_bits = { 0,  1,	 2,  3,	 4,  5,	 6,  7,	 8,  9,	 10, 11, 12, 13, 14, 15, 16,
			 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 },
	.address_mask = BIT(48) - 1,
	.preserved = BIT(30) - BIT(19),
	.arguments = BIT(8) - 1,
	.system_call_register = 8,
	.final_system_calls = { 93, 94, 139 },
	.signal_return = "\x68\x11\x80\xd2\x01\x00\x00\xd4", /* mov x8, 139; svc 0 */
	.signal_return_size = 8,
	.signal_words = { 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53, 54, 55,
			  56, 57, 58, 59, 60, 61, 62, 63, 64, 65, 66, 67, 68, 69, 70, 71 },
	.shape_in_function = shape_in_function,
	.shape_in_stub = shape_in_stub,
};
