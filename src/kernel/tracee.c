#include "kernel/tracee.h"

#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

bool tracee_is_supported(void)
{
#if defined(__x86_64__)
	return true;
#else
	return false;
#endif
}

bool tracee_seize(int tid)
{
	long options = PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;

	return !ptrace(PTRACE_SEIZE, tid, NULL, options);
}

bool tracee_interrupt(int tid)
{
	return !ptrace(PTRACE_INTERRUPT, tid, NULL, 0L);
}

bool tracee_has_ended(int tid)
{
	siginfo_t report = { 0 };

	return !waitid(P_PID, (id_t)tid, &report, WEXITED | WNOHANG | WNOWAIT | __WALL) &&
	       report.si_pid && report.si_code != CLD_TRAPPED;
}

bool tracee_get(int tid, struct tracee_registers *registers)
{
	struct iovec room = { registers, sizeof(*registers) };

	return !ptrace(PTRACE_GETREGSET, tid, (long)NT_PRSTATUS, &room) &&
	       room.iov_len == sizeof(*registers);
}

bool tracee_set(int tid, const struct tracee_registers *registers)
{
	return !ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS,
		       &(struct iovec){ (void *)registers, sizeof(*registers) });
}

bool tracee_write(int tid, u64 address, const void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += sizeof(u64))
		if (ptrace(PTRACE_POKEDATA, tid, address + at,
			   *(const raw_u64 *)((const u8 *)bytes + at)))
			return false;
	return true;
}

bool tracee_sees_shared_signal(int tid)
{
	siginfo_t pending[8];
	struct __ptrace_peeksiginfo_args wanted = { 0, PTRACE_PEEKSIGINFO_SHARED,
						    ARRAY_SIZE(pending) };
	long count = ptrace(PTRACE_PEEKSIGINFO, tid, &wanted, pending);
	u64 blocked = 0;

	if (count > 0)
		ptrace(PTRACE_GETSIGMASK, tid, sizeof(blocked), &blocked);
	for (long i = 0; i < count; i++)
		if (!(blocked & BIT(pending[i].si_signo - 1)))
			return true;
	return false;
}

void tracee_resume(int tid, int signal, bool until_call)
{
	ptrace(until_call ? PTRACE_SYSCALL : PTRACE_CONT, tid, NULL, (long)signal);
}

void tracee_detach(int tid)
{
	ptrace(PTRACE_DETACH, tid, NULL, 0L);
}

bool tracee_is_at(const struct tracee_registers *registers, const raw_u64 *sampled, u64 mask)
{
	/* By perf's numbers. The flags and the segments are left out. */
	const u64 *const places[] = {
		&registers->ax,	 &registers->bx,	&registers->cx,	 &registers->dx,
		&registers->si,	 &registers->di,	&registers->bp,	 &registers->sp,
		&registers->ip,	 [16] = &registers->r8, &registers->r9,	 &registers->r10,
		&registers->r11, &registers->r12,	&registers->r13, &registers->r14,
		&registers->r15
	};

	if (!sampled || registers->call >= 0)
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		if (places[i] && (!(mask & BIT(i)) || *places[i] != *sampled))
			return false;
		sampled += !!(mask & BIT(i));
	}
	return true;
}
