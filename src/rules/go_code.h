/*
 * What Go's table does not say of a function, from its instructions: where its assembly moves the
 * stack pointer on its own, and where it keeps what leads to the caller.
 */
#pragma once

#include "binary/go_table.h"
#include "disasm/arch.h"

/* Places are offsets into the function. */
struct go_code {
	const struct arch *arch;
	const struct go_table *table;
	struct go_function function;
	struct cursor bytes;
};

/* The changes of the stack pointer that the table's frame sizes leave out. */
struct go_moves {
	u32 count, passed;
	u64 first;
};

/* The frame's size at a place, without the return address on x86; negative if it is unknown. */
s32 go_frame_size(const struct go_code *code, u64 at);
struct go_moves go_find_moves(const struct go_code *code, u64 at);
/* arm64: whether the instruction before a place is such a change, as the first half of a large one
 * is. */
bool go_has_just_moved(const struct go_code *code, u64 at);

/* The last copy of the stack pointer before `limit` into a register that C code preserves. */
bool go_find_kept_stack_pointer(const struct go_code *code, u64 limit, u8 *number, u64 *at);
/* Whether the instruction at a place loads a word of the frame, and from which offset. */
bool go_loads_from_frame(const struct go_code *code, u64 at, s64 *offset);

/* arm64: the offset in the frame at which the link register has been saved before a place. */
bool go_find_link_slot(const struct go_code *code, u64 at, s64 *offset);
/* arm64: whether a call comes before a place. */
bool go_has_called(const struct go_code *code, u64 at);

/* The ends of the function's first system call and of the return after it. */
bool go_find_system_call(const struct go_code *code, u64 *call_end, u64 *return_end);
