#include "disasm/arch.h"

#include <elf.h>

#define END_BRANCH "\xf3\x0f\x1e"
#define END_BRANCH_SIZE 4
#define PUSH_FRAME_POINTER 0x55
#define RETURN 0xc3
/* Compilers may put a few other instructions between the two that link a frame. */
#define PROLOGUE_REACH 32

static bool starts_with(struct cursor code, u64 at, const char *bytes)
{
	return at + strlen(bytes) <= code.left && !memcmp(code.at + at, bytes, strlen(bytes));
}

/* mov %rsp,%rbp in its two encodings, without the prefix that makes it 64 bits wide. */
static bool links_frame(struct cursor code, u64 at)
{
	return starts_with(code, at, "\x89\xe5") || starts_with(code, at, "\x8b\xec");
}

static struct frame_guess shape_in_function(struct cursor code, u64 at, bool is_return_address)
{
	u64 first = starts_with(code, 0, END_BRANCH) ? END_BRANCH_SIZE : 0;

	if (at >= code.left)
		return (struct frame_guess){ SHAPE_UNKNOWN };
	if (!is_return_address && (at <= first || code.at[at] == RETURN))
		return (struct frame_guess){ SHAPE_BARE };
	if (at <= first || code.at[first] != PUSH_FRAME_POINTER)
		return (struct frame_guess){ SHAPE_UNKNOWN };
	if (at == first + 1)
		return (struct frame_guess){ SHAPE_BARE, 1 };
	for (u64 link = first + 1; link + 2 <= MIN(at, PROLOGUE_REACH); link++)
		if (links_frame(code, link))
			return (struct frame_guess){ SHAPE_LINKED };
	return (struct frame_guess){ SHAPE_UNKNOWN };
}

static struct frame_guess shape_in_stub(struct cursor code, u64 at, bool is_first)
{
	static const struct {
		const char *start;
		u8 size, pushes;
	} instructions[] = {
		{ END_BRANCH, END_BRANCH_SIZE, 0 },
		{ "\xff\x25", 6, 0 }, /* jmp *slot */
		{ "\xff\xa3", 6, 0 }, /* jmp *slot(%ebx) */
		{ "\x41\xbb", 6, 0 }, /* mov $index, %r11d */
		{ "\x66\x90", 2, 0 }, /* padding */
		{ "\x68", 5, 1 }, /* push $index */
		{ "\x41\x53", 2, 1 }, /* push %r11 */
		{ "\xff\x35", 6, 1 }, /* push slot */
		{ "\xff\xb3", 6, 1 }, /* push slot(%ebx) */
	};
	/* The first entry is reached from the others, which have usually pushed their index. */
	u32 pushed =
		is_first && (starts_with(code, 0, "\xff\x35") || starts_with(code, 0, "\xff\xb3"));
	u64 next = 0;

	for (size_t i = 0; next < at && i < ARRAY_SIZE(instructions); i++) {
		if (starts_with(code, next, instructions[i].start)) {
			next += instructions[i].size;
			pushed += instructions[i].pushes;
			i = (size_t)-1;
		}
	}
	return (struct frame_guess){ next == at ? SHAPE_BARE : SHAPE_UNKNOWN, pushed };
}

/* syscall; test %rax, %rax; jl failed; je child; ret */
static bool is_in_clone(struct cursor code)
{
	for (u64 at = 1; at <= CLONE_REACH; at++)
		if (starts_with(code, at, "\x0f\x05\x48\x85\xc0\x7c") &&
		    starts_with(code, at + 7, "\x74\x01\xc3"))
			return true;
	return false;
}

const struct arch arch_x86_64 = {
	.elf_machine = EM_X86_64,
	.word_size = 8,
	.stack_pointer = 7,
	.frame_pointer = 6,
	.program_counter = 16,
	.register_count = 17,
	.sample_bits = { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 },
	.address_mask = ~0ULL,
	.preserved = BIT(3) | BIT(6) | BIT(12) | BIT(13) | BIT(14) | BIT(15),
	.arguments = BIT(5) | BIT(4) | BIT(1) | BIT(2) | BIT(8) | BIT(9),
	.final_system_calls = { 60, 231, 15 },
	.signal_return = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", /* mov $15, %rax; syscall */
	.signal_return_size = 9,
	.signal_words = { 18, 17, 19, 16, 14, 13, 15, 20, 5, 6, 7, 8, 9, 10, 11, 12, 21 },
	.signal_segment = 0x33,
	.signal_segment_word = 23,
	.shape_in_function = shape_in_function,
	.shape_in_stub = shape_in_stub,
	.is_in_clone = is_in_clone,
};

const struct arch arch_i386 = {
	.elf_machine = EM_386,
	.word_size = 4,
	.stack_pointer = 4,
	.frame_pointer = 5,
	.program_counter = 8,
	.register_count = 9,
	.sample_bits = { 0, 2, 3, 1, 7, 6, 4, 5, 8 },
	.address_mask = UINT32_MAX,
	.shape_in_function = shape_in_function,
	.shape_in_stub = shape_in_stub,
};
