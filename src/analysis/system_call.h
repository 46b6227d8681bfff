/* One system call, from its entry to its exit. */
#pragma once

#include "kernel/syscalls.h"
#include "replay/pairing.h"

struct system_call {
	struct span span; /* its kind is the call's number */
	s32 tid;
	const char *comm;
	const u64 *arguments; /* if the span has a start */
	const char *path; /* the text of the argument `filename`, or NULL */
	s64 result; /* 0 if the span has no end */
	const char *stack; /* as it was described at the entry, or NULL */
	char *const *files; /* by argument: the file that it would be the descriptor of, or NULL */
};

static inline bool syscall_failed(s64 result)
{
	return result < 0 && result > -4096;
}
