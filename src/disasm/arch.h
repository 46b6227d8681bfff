/* What unwinding needs to know of each instruction set. Registers have their DWARF numbers. */
#pragma once

#include "base/cursor.h"

#define MAX_REGISTERS 33
#define CLONE_REACH 10
#define STACK_ALIGNMENT 16

/* What can be told of a function's frame from its instructions, where there is no unwind table. */
enum frame_shape {
	SHAPE_UNKNOWN,
	SHAPE_BARE, /* nothing is on the stack but what `pushed` counts, and on x86 the return
		       address */
	SHAPE_LINKED, /* the frame pointer points at the caller's, with the return address after it
		       */
};

struct frame_guess {
	enum frame_shape shape;
	u32 pushed; /* words */
};

struct arch {
	u16 elf_machine;
	u8 word_size;
	u8 stack_pointer, frame_pointer, program_counter;
	u8 link_register; /* 0 where a call pushes the return address */
	/* The bit of each register in a sample's mask. */
	u8 register_count, sample_bits[MAX_REGISTERS];
	u64 address_mask; /* removes the signature from a return address */

	/* For deriving rules from instructions, which is done where `preserved` is set. */
	u64 preserved,
		arguments; /* a bit for each register that a call keeps, and that it passes */
	u8 system_call_register;
	u8 final_system_calls[3]; /* exit, exit_group and rt_sigreturn */

	/* The code through which a signal handler returns, and each register's word in the frame
	 * under it. */
	const char *signal_return;
	u8 signal_return_size;
	u8 signal_words[MAX_REGISTERS];
	u8 signal_segment,
		signal_segment_word; /* the code segment, by which such a frame is known */

	/* `code` starts with a function or a PLT entry, and `at` is the offset in it. */
	struct frame_guess (*shape_in_function)(struct cursor code, u64 at, bool is_return_address);
	struct frame_guess (*shape_in_stub)(struct cursor code, u64 at, bool is_first);
	/* Whether the middle of the code, which reaches CLONE_REACH bytes to each side, lies
	 * between glibc's clone system call and its return. NULL where glibc has rules for that. */
	bool (*is_in_clone)(struct cursor code);
};

extern const struct arch arch_x86_64, arch_i386, arch_arm64;

static inline s64 arch_pushed_by_call(const struct arch *arch)
{
	return arch->link_register ? 0 : arch->word_size;
}

/* By the name that uname gives, and whether the process is 32-bit. NULL if it is not supported. */
const struct arch *arch_find(const char *name, bool narrow);
const struct arch *arch_of_machine(u16 elf_machine);
