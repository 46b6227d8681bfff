#include "kernel/interrupted_call.h"

#include "base/clock.h"
#include "kernel/target.h"

#include <errno.h>

#define CALL_INSTRUCTION_SIZE 2
#define RESTART_CALL 219
/* The kernel's ERESTARTSYS, which becomes EINTR unless the handler has SA_RESTART. */
#define RESTART_IF_WANTED 512
/* Beneath the part of the stack that a function may use without moving its stack pointer. */
#define SCRATCH_DEPTH (128 + sizeof(struct timespec))

enum rest { REST_SAME, REST_MILLISECONDS, REST_TIMESPEC, REST_BYTES };

/* The calls that the kernel does not start again by itself. Those on sockets fail only if the
 * socket has a timeout, which then starts anew. */
static const struct known_call {
	s64 number;
	enum rest rest;
	size_t argument; /* that has the timeout */
} known_calls[] = {
	{ 0, REST_SAME }, /* read */
	{ 1, REST_BYTES }, /* write */
	{ 19, REST_SAME }, /* readv */
	{ 20, REST_SAME }, /* writev */
	{ 43, REST_SAME }, /* accept */
	{ 44, REST_BYTES }, /* sendto */
	{ 45, REST_SAME }, /* recvfrom */
	{ 46, REST_SAME }, /* sendmsg */
	{ 47, REST_SAME }, /* recvmsg */
	{ 65, REST_SAME }, /* semop */
	{ 128, REST_TIMESPEC, 2 }, /* rt_sigtimedwait */
	{ 208, REST_TIMESPEC, 4 }, /* io_getevents */
	{ 220, REST_TIMESPEC, 3 }, /* semtimedop */
	{ 232, REST_MILLISECONDS, 3 }, /* epoll_wait */
	{ 281, REST_MILLISECONDS, 3 }, /* epoll_pwait */
	{ 288, REST_SAME }, /* accept4 */
	{ 441, REST_TIMESPEC, 3 }, /* epoll_pwait2 */
};

static const struct known_call *find_call(const struct tracee_registers *registers)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_calls); i++)
		if (known_calls[i].number == registers->call)
			return &known_calls[i];
	return NULL;
}

static u64 *argument(struct tracee_registers *registers, size_t index)
{
	return (u64 *[]){ &registers->di, &registers->si, &registers->dx, &registers->r10,
			  &registers->r8 }[index];
}

static u64 bytes_done(const struct tracee_registers *registers)
{
	return (u64)MAX((s64)registers->ax, 0);
}

bool interrupted_call_is_seen(const struct tracee_registers *registers)
{
	const struct known_call *known = find_call(registers);

	return known && ((s64)registers->ax == -EINTR ||
			 (known->rest == REST_BYTES && bytes_done(registers) &&
			  bytes_done(registers) < registers->dx));
}

/* Takes the time that has passed off the call's timeout. False if that time is not known. */
static bool shorten(struct interrupted_call *call, int tid, struct tracee_registers *registers,
		    const struct switch_log *log)
{
	const struct known_call *known = find_call(registers);
	u64 *timeout = argument(registers, known->argument);
	struct timespec left;

	if (known->rest == REST_MILLISECONDS ? (s32)*timeout <= 0 : !*timeout)
		return true;
	call->began = call->began ?: switch_log_sleep_start(log);
	if (!call->began)
		return false;

	u64 passed = clock_now() - call->began;
	if (known->rest == REST_MILLISECONDS) {
		*timeout = (u32)*timeout - MIN((u32)*timeout, passed / NS_PER_MS);
		return true;
	}
	if (process_read(tid, *timeout, &left, sizeof(left)) != sizeof(left))
		return false;
	if (left.tv_sec > INT32_MAX)
		return true;

	u64 rest = timespec_ns(left) - MIN(timespec_ns(left), passed);
	left = timespec_of(rest);
	*timeout = (registers->sp - SCRATCH_DEPTH) & -sizeof(u64);
	return tracee_write(tid, *timeout, &left, sizeof(left));
}

void interrupted_call_prepare(struct interrupted_call *call, int tid,
			      const struct tracee_registers *registers,
			      const struct switch_log *log)
{
	enum rest rest = find_call(registers)->rest;
	struct tracee_registers again = *registers;

	if (rest == REST_BYTES) {
		again.si += bytes_done(registers);
		again.dx -= bytes_done(registers);
	} else if (rest != REST_SAME && !shorten(call, tid, &again, log)) {
		return;
	}
	again.ax = (u64)again.call;
	again.ip -= CALL_INSTRUCTION_SIZE;
	call->cut_short = *registers;
	call->phase = tracee_set(tid, &again) ? CALL_PREPARED : CALL_NONE;
}

void interrupted_call_undo(struct interrupted_call *call, int tid,
			   struct tracee_registers *registers)
{
	if (call->phase == CALL_PREPARED && tracee_set(tid, &call->cut_short))
		*registers = call->cut_short;
	else
		call->began = 0;
	call->phase = CALL_NONE;
}

void interrupted_call_follow(struct interrupted_call *call, int tid, const struct switch_log *log)
{
	struct tracee_registers now, whole = call->cut_short;
	bool has_ended = call->phase == CALL_ENTERED;

	call->phase = call->phase == CALL_PREPARED ? CALL_ENTERED : CALL_NONE;
	if (!has_ended || !tracee_get(tid, &now))
		return;
	whole.ax = bytes_done(&whole) ? whole.ax + bytes_done(&now) : now.ax;
	/* Whichever signal has woken it this time makes a stop next, and may undo this. */
	if (tracee_set(tid, &whole) && (s64)whole.ax == -EINTR)
		interrupted_call_prepare(call, tid, &whole, log);
}

static bool may_sleep(u64 number)
{
	/* poll, select, pause, nanosleep, wait4, futex, restart_syscall, clock_nanosleep, waitid,
	 * pselect6, ppoll */
	static const u64 others[] = { 7, 23, 34, 35, 61, 202, RESTART_CALL, 230, 247, 270, 271 };

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (others[i] == number)
			return true;
	return find_call(&(struct tracee_registers){ .call = (s64)number });
}

void interrupted_call_reopen(int tid)
{
	struct tracee_registers registers;
	u8 code[CALL_INSTRUCTION_SIZE];

	/* The instruction leaves the address that follows it in a register. */
	if (!tracee_get(tid, &registers) || registers.cx != registers.ip + sizeof(code) ||
	    !may_sleep(registers.ax) ||
	    process_read(tid, registers.ip, code, sizeof(code)) != sizeof(code) ||
	    code[0] != 0x0f || code[1] != 0x05)
		return;
	registers.call = (s64)registers.ax;
	registers.ax = (u64)(registers.call == RESTART_CALL ? -EINTR : -RESTART_IF_WANTED);
	registers.ip = registers.cx;
	tracee_set(tid, &registers);
}

bool interrupted_call_owes_count(const struct interrupted_call *call)
{
	return call->phase && bytes_done(&call->cut_short);
}
