/*
 * Finishes stacks that are deeper than the kernel's copy, without privilege and without stopping
 * the thread.
 *
 * A guard is a hardware watchpoint on the place of one frame's return address, and a copy of all
 * that lies above that frame, read once the watchpoint is set. Any later call that makes a frame
 * there writes to that place. So if a later sample has a frame there, and the watchpoint has not
 * fired, that frame has been there all along, and its callers are those in the guard's copy.
 */
#pragma once

#include "kernel/host.h"
#include "unwind/unwinder.h"

struct stack_guards;

/* `clock` is that of the samples. */
struct stack_guards *stack_guards_new(const struct host *host, clockid_t clock);
void stack_guards_free(struct stack_guards *guards);

/* For a sample that has run out of stack in unwinder->stack. Unwinds it to the end if a guard
 * proves the rest, and else sets one for the samples to come. Returns why the stack is cut, in case
 * it still is. */
enum cut_cause stack_guards_finish(struct stack_guards *guards, struct unwinder *unwinder,
				   const struct sample *sample, const struct space *space);
void stack_guards_forget_thread(struct stack_guards *guards, s32 tid);
/* Asks the watchpoints, and drops the guards that are of no more use. A guard proves nothing after
 * the last time that it was asked and had not fired. */
void stack_guards_check(struct stack_guards *guards);

/* Whether any thread has lately run out of stack, so that rounds should be short. */
bool stack_guards_are_busy(const struct stack_guards *guards);
/* The errno with which the kernel last refused a watchpoint or a read, or 0. */
int stack_guards_refusal(const struct stack_guards *guards);
