/* A system call's arguments and result as text. */
#pragma once

#include "analysis/system_call.h"
#include "base/output.h"

/* `path` is the text of the argument `filename`, or NULL. As in perf, most zeros are left out. */
void syscall_print_arguments(struct output *out, const char *call,
			     const struct syscall_signature *signature, const u64 *values,
			     const char *path);
void syscall_print_result(struct output *out, const char *call, s64 result);
