/*
 * A thread under ptrace. All but the first four calls are for a thread that is stopped, and must
 * come from the thread that seized it. They fail once it has been killed. Only x86-64 is known.
 */
#pragma once

#include "base/types.h"

#include <signal.h>

/* In the order of the kernel's pt_regs. */
struct tracee_registers {
	u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	s64 call; /* the number of the system call that it is in, or negative */
	u64 ip, cs, flags, sp, ss, thread_pointer, rest[5];
};

#define TRACEE_64_BIT_CODE 0x33
#define TRACEE_CALL_STOP (SIGTRAP | 0x80)

bool tracee_is_supported(void);
/* It does not stop, or wake up. Its new threads are seized too, but not its children. Sets errno.
 */
bool tracee_seize(int tid);
/* Has it stop soon. That wakes it as a signal would. */
bool tracee_interrupt(int tid);
/* Whether a child or a traced thread is there to be reaped. wait() would also take its stops. */
bool tracee_has_ended(int tid);

bool tracee_get(int tid, struct tracee_registers *registers);
bool tracee_set(int tid, const struct tracee_registers *registers);
/* The size is a multiple of eight. It works on code too. */
bool tracee_write(int tid, u64 address, const void *bytes, size_t size);
/* Whether it would take a signal that has been sent to its whole process, if it went on. */
bool tracee_sees_shared_signal(int tid);
/* `signal` is the one to deliver, or 0. */
void tracee_resume(int tid, int signal, bool until_call);
void tracee_detach(int tid);

/* Whether the thread is outside any system call, and has the user registers of a sample. */
bool tracee_is_at(const struct tracee_registers *registers, const raw_u64 *sampled, u64 mask);
