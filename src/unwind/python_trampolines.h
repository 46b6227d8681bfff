/*
 * Under -X perf and -X perf_jit, CPython enters its interpreter through a copy of one short
 * trampoline for each function. On x86-64, that of 3.12 and early 3.13 keeps no frame pointer.
 *
 * A copy is told by the stack alone, so also in a process that is gone: it is the generated code
 * that has called the interpreter's loop, in a binary that holds the trampoline.
 */
#pragma once

#include "unwind/unwinder.h"

/* The rule for the last frame of a stack, which is in generated code; or NULL if that is no such
 * trampoline. */
const struct unwind_rule *python_trampoline_rule(struct unwinder *unwinder,
						 const struct space *space,
						 const struct unwound *stack);
