/* This machine's system calls: their names from the build's headers, and their arguments from
 * tracefs. */
#pragma once

#include "base/vector.h"

#define MAX_SYSCALLS 1024
#define MAX_SYSCALL_ARGUMENTS 6

/* NULL for one that is newer than the headers. */
const char *syscall_name(s64 number);

struct syscall_argument {
	char name[32];
	bool is_pointer, is_narrow, is_unsigned;
};

struct syscall_signature {
	bool known;
	bool gives_path; /* its own tracepoint has the text of its `filename` */
	u32 count;
	struct syscall_argument arguments[MAX_SYSCALL_ARGUMENTS];
};

struct syscall_signature syscall_signature(const char *tracefs, const char *name);
