/*
 * The kernel drops a signal that a process ignores, unless the process is traced. Then the signal
 * wakes it, and some system calls fail with EINTR or write only a part. This has such a call go on
 * for the rest of its time or its bytes, and gives the program the result of the whole.
 */
#pragma once

#include "kernel/switch_log.h"
#include "kernel/tracee.h"

enum call_phase { CALL_NONE, CALL_PREPARED, CALL_ENTERED };

/* A thread's. Unless the phase is CALL_NONE, resume the thread until its next system call. */
struct interrupted_call {
	enum call_phase phase;
	struct tracee_registers cut_short; /* as the program would have found them */
	u64 began; /* on the switch log's clock; 0 if the call has no timeout */
};

/* At a stop for a signal. Undoes what an earlier stop has prepared, in `registers` too. */
void interrupted_call_undo(struct interrupted_call *call, int tid,
			   struct tracee_registers *registers);
/* Whether the registers show a call that may have been cut short. */
bool interrupted_call_is_seen(const struct tracee_registers *registers);
/* After those two, if the signal has no effect. */
void interrupted_call_prepare(struct interrupted_call *call, int tid,
			      const struct tracee_registers *registers,
			      const struct switch_log *log);
/* At a stop for a system call. */
void interrupted_call_follow(struct interrupted_call *call, int tid, const struct switch_log *log);
/* At the stop for a signal that comes late, because another thread had taken it. If this thread was
 * woken for it and is about to sleep again, has the signal interrupt that call after all. */
void interrupted_call_reopen(int tid);
/* Whether the program would get a wrong count of bytes if we left now. */
bool interrupted_call_owes_count(const struct interrupted_call *call);
