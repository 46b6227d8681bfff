/* A system call's arguments and result as text. */
#pragma once

#include "analysis/system_call.h"
#include "base/output.h"

/* As in perf, most zeros are left out. */
void syscall_print_arguments(struct output *out, const char *call,
			     const struct syscall_signature *signature,
			     const struct system_call *made);
void syscall_print_result(struct output *out, const char *call, s64 result);
