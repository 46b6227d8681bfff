/* This machine's system calls: their names from the build's headers, and their arguments from
 * tracefs. */
#pragma once

#include "base/vector.h"

/* A 32-bit process on a 64-bit kernel has numbers of its own. We add this to them. */
#define FIRST_32_BIT_SYSCALL 1024
#define MAX_SYSCALLS (2 * FIRST_32_BIT_SYSCALL)
#define MAX_SYSCALL_ARGUMENTS 6

/* NULL for one that is newer than the headers. */
const char *syscall_name(s64 number);

struct syscall_argument {
	char name[32];
	bool is_pointer, is_narrow, is_unsigned;
};

bool syscall_argument_is_descriptor(const struct syscall_argument *argument);

struct syscall_signature {
	bool known;
	bool gives_path; /* its own tracepoint has the text of its `filename` */
	bool has_wide_argument; /* which a 32-bit process passes in two parts */
	u32 count;
	struct syscall_argument arguments[MAX_SYSCALL_ARGUMENTS];
};

struct syscall_signature syscall_signature(const char *tracefs, const char *name);
/* The same by number. That of a 32-bit call is known only if it is that of the 64-bit one. */
struct syscall_signature syscall_signature_of(const char *tracefs, s64 number);
