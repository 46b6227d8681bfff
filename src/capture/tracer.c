#include "capture/tracer.h"

#include "base/clock.h"
#include "base/file.h"
#include "kernel/interrupted_call.h"
#include "kernel/privileged_exec.h"
#include "kernel/signal_masks.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

/* In a process's `stat`, counted from its state. */
#define START_STACK_FIELD 25
#define LEAVING_PAUSE_US 200
/* How long we stay for a signal that is under way, and for a write that we have to finish. */
#define SIGNAL_PATIENCE (20 * NS_PER_MS)
#define WRITE_PATIENCE (5 * NS_PER_SECOND)
#define USUAL_SIGNALS 32

struct traced_thread {
	s32 tid;
	struct switch_log log;
	struct interrupted_call call;
};

struct tracer {
	struct tracing *tracing;
	const struct host *host;
	s32 pid;
	pthread_t thread;
	s32 own_tid;
	atomic_bool has_seized, is_leaving, has_left;
	int refusal;
	VECTOR(struct traced_thread) threads;
	struct sample_reader reader;
	struct output samples;
	siginfo_t redirected[USUAL_SIGNALS];
};

static struct traced_thread *find_thread(const struct tracer *tracer, s32 tid)
{
	vector_foreach(thread, &tracer->threads)
		if (thread->tid == tid)
			return thread;
	return NULL;
}

static struct traced_thread *add_thread(struct tracer *tracer, s32 tid)
{
	vector_add(&tracer->threads, (struct traced_thread){ tid });
	if (!tracer->is_leaving) {
		sample_alarms_open(tracer->tracing->alarms, tid);
		switch_log_open(&vector_last(&tracer->threads)->log, tid);
	}
	return vector_last(&tracer->threads);
}

static void drop_thread(struct tracer *tracer, struct traced_thread *thread)
{
	sample_alarms_close(tracer->tracing->alarms, thread->tid);
	switch_log_close(&thread->log);
	*thread = tracer->threads.items[--tracer->threads.count];
}

static int_vector list_threads(const struct tracer *tracer)
{
	AUTO_FREE char *directory = format_text("%s/%d/task", tracer->host->procfs, tracer->pid);
	int_vector tids = { 0 };

	procfs_list_ids(directory, &tids);
	return tids;
}

/* A thread that we have not seized yet may start another. */
static void seize_threads(struct tracer *tracer)
{
	size_t known;
	int refusal = ESRCH;

	do {
		SCOPED(free_scoped) int_vector tids = list_threads(tracer);

		known = tracer->threads.count;
		vector_foreach(tid, &tids) {
			if (find_thread(tracer, *tid))
				continue;
			if (tracee_seize(*tid))
				add_thread(tracer, *tid);
			else
				refusal = errno;
		}
	} while (tracer->threads.count > known);
	tracer->refusal = known ? 0 : refusal;
}

static u64 find_stack_start(const struct tracer *tracer)
{
	AUTO_FREE char *line = file_read_value("%s/%d/stat", tracer->host->procfs, tracer->pid);
	const char *field = line ? strrchr(line, ')') : NULL;

	for (int i = 0; field && i <= START_STACK_FIELD; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : 0;
}

static void take_samples(struct tracer *tracer, s32 tid, const struct tracee_registers *registers)
{
	tracer->samples.length = 0;
	sample_alarms_take(tracer->tracing->alarms, tid, registers, &tracer->samples);

	struct block samples = { (const u8 *)tracer->samples.data, tracer->samples.length };
	block_foreach(record, &samples)
		if (!stopped_samples_add(&tracer->tracing->samples, &tracer->reader, record,
					 registers))
			tracer->is_leaving = true;
}

static bool is_for_whole_process(const siginfo_t *signal)
{
	switch (signal->si_signo) {
	case SIGHUP:
	case SIGINT:
	case SIGQUIT:
	case SIGALRM:
	case SIGTSTP:
	case SIGWINCH:
		return signal->si_code == SI_KERNEL || signal->si_code == SI_USER;
	default:
		return signal->si_code == SI_USER && signal->si_signo < USUAL_SIGNALS &&
		       signal->si_signo != SIGPIPE && signal->si_signo != SIGXFSZ;
	}
}

/* The kernel means such a signal for the first thread, but a thread that comes out of a stop may
 * take it first. Python runs its handlers on the first thread only, which would sleep on. */
static bool redirect(struct tracer *tracer, s32 tid, const siginfo_t *signal)
{
	struct signal_masks masks;

	if (tid == tracer->pid || tracer->is_leaving || !is_for_whole_process(signal) ||
	    !find_thread(tracer, tracer->pid) ||
	    !signal_masks_read(tracer->host, tracer->pid, &masks) ||
	    !signal_masks_catch(&masks, signal->si_signo) ||
	    tgkill(tracer->pid, tracer->pid, signal->si_signo))
		return false;
	tracer->redirected[signal->si_signo] = *signal;
	return true;
}

static void finish_redirection(struct tracer *tracer, const struct traced_thread *thread,
			       const siginfo_t *signal)
{
	s32 tid = thread->tid;

	if (signal->si_code == SI_TKILL && signal->si_signo < USUAL_SIGNALS && tid == tracer->pid &&
	    tracer->redirected[signal->si_signo].si_signo) {
		ptrace(PTRACE_SETSIGINFO, tid, NULL, &tracer->redirected[signal->si_signo]);
		tracer->redirected[signal->si_signo].si_signo = 0;
		if (!thread->call.phase)
			interrupted_call_reopen(tid);
	}
}

/* Gives the signal to deliver. */
static int take_signal(struct tracer *tracer, const struct traced_thread *thread, int number)
{
	s32 tid = thread->tid;
	siginfo_t signal;

	if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &signal))
		return number;
	if (sample_alarms_raised(tracer->tracing->alarms, tid, &signal) ||
	    redirect(tracer, tid, &signal))
		return 0;
	finish_redirection(tracer, thread, &signal);
	return number;
}

static bool has_no_effect(const struct tracer *tracer, s32 tid, int signal)
{
	struct signal_masks masks;

	return !signal || (signal_masks_read(tracer->host, tid, &masks) &&
			   signal_masks_ignore(&masks, signal));
}

/* The thread was on its way to its program. `signal` is the one that it is about to get, or 0. */
static void take_interruption(struct tracer *tracer, struct traced_thread *thread, int signal)
{
	struct tracee_registers registers;

	if (!tracee_get(thread->tid, &registers))
		return;
	take_samples(tracer, thread->tid, &registers);
	interrupted_call_undo(&thread->call, thread->tid, &registers);
	if (interrupted_call_is_seen(&registers) && !tracer->is_leaving &&
	    has_no_effect(tracer, thread->tid, signal))
		interrupted_call_prepare(&thread->call, thread->tid, &registers, &thread->log);
}

/* If this thread takes a signal that has woken another, the other returns without a stop, and its
 * call stays cut short. Which one that is we cannot tell. */
static void catch_woken_thread(const struct tracer *tracer, s32 tid)
{
	if (tracer->threads.count < 2 || tracer->is_leaving || !tracee_sees_shared_signal(tid))
		return;
	vector_foreach(thread, &tracer->threads)
		if (thread->tid != tid && !thread->call.phase)
			tracee_interrupt(thread->tid);
}

static void take_exec(struct tracer *tracer)
{
	/* A thread that has taken over the first one's id answers only once this stop is read. */
	waitid(P_PID, (id_t)tracer->pid, &(siginfo_t){ 0 }, WSTOPPED | WNOHANG | __WALL);
	while (tracer->threads.count)
		drop_thread(tracer, tracer->threads.items);
	if (!privileged_exec_repeat(tracer->host, tracer->pid))
		notice(tracer->host->notices,
		       "Warning: process %d started a program that sear cannot look into, while it "
		       "was under ptrace. If that is a set-user-ID program, it runs without its "
		       "privileges. Record with --no-ptrace.",
		       tracer->pid);
	tracee_detach(tracer->pid);
	tracer->is_leaving = true;
}

static void take_stop(struct tracer *tracer, s32 tid, int signal, int event)
{
	struct traced_thread *thread = find_thread(tracer, tid);
	int delivered = 0;

	if (event == PTRACE_EVENT_EXEC && tid == tracer->pid) {
		take_exec(tracer);
		return;
	}
	/* clone() makes processes too. */
	if (!thread && tgkill(tracer->pid, tid, 0)) {
		tracee_detach(tid);
		return;
	}
	thread = thread ?: add_thread(tracer, tid);
	if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
		/* It stays stopped, and a debugger can have it. */
		tracer->is_leaving = true;
		take_interruption(tracer, thread, signal);
		drop_thread(tracer, thread);
		tracee_detach(tid);
		return;
	}
	if (signal == TRACEE_CALL_STOP) {
		interrupted_call_follow(&thread->call, tid, &thread->log);
	} else if (!event || event == PTRACE_EVENT_STOP) {
		delivered = event ? 0 : take_signal(tracer, thread, signal);
		take_interruption(tracer, thread, delivered);
	}
	if (signal != TRACEE_CALL_STOP && event != PTRACE_EVENT_STOP)
		catch_woken_thread(tracer, tid);
	tracee_resume(tid, delivered, thread->call.phase);
}

static void take_end(struct tracer *tracer, s32 tid)
{
	struct traced_thread *thread = find_thread(tracer, tid);

	if (thread)
		drop_thread(tracer, thread);
	/* The first thread's status is for its parent, which may be our main thread. */
	if (tid == tracer->pid)
		tracer->is_leaving = true;
	else
		waitpid(tid, NULL, __WALL | __WNOTHREAD | WNOHANG);
}

/* False if there was nothing. A stop is left unread, so that its signal is delivered if we die. */
static bool take_report(struct tracer *tracer, int options)
{
	siginfo_t report = { 0 };

	if (waitid(P_ALL, 0, &report, WEXITED | WNOWAIT | __WALL | __WNOTHREAD | options) &&
	    errno != EINTR)
		tracer->is_leaving = true;
	if (report.si_pid && report.si_code == CLD_TRAPPED)
		take_stop(tracer, report.si_pid, report.si_status & 0xff, report.si_status >> 8);
	else if (report.si_pid)
		take_end(tracer, report.si_pid);
	return report.si_pid && (report.si_code == CLD_TRAPPED || report.si_pid != tracer->pid);
}

/* Whether the process would notice if we left now, after we have waited so long. */
static bool is_needed(struct tracer *tracer, u64 waited)
{
	bool needed = false;

	vector_foreach(thread, &tracer->threads) {
		needed |= sample_alarms_silence(tracer->tracing->alarms, thread->tid) &&
			  waited < SIGNAL_PATIENCE;
		if (interrupted_call_owes_count(&thread->call) && waited < WRITE_PATIENCE)
			needed |= tracee_interrupt(thread->tid);
	}
	return needed;
}

static void leave(struct tracer *tracer)
{
	for (u64 began = clock_now();; usleep(LEAVING_PAUSE_US)) {
		for (size_t left = 2 * tracer->threads.count + 1;
		     left && take_report(tracer, WNOHANG);)
			left--;
		if (!is_needed(tracer, clock_now() - began))
			break;
	}
	while (tracer->threads.count)
		drop_thread(tracer, tracer->threads.items);
}

static void *run(void *context)
{
	struct tracer *tracer = context;

	tracer->own_tid = gettid();
	tracer->tracing->options->prepare_tracer(ALARM_SIGNAL);
	tracer->reader.stack_start = find_stack_start(tracer);
	seize_threads(tracer);
	tracer->has_seized = true;
	while (!tracer->is_leaving)
		take_report(tracer, 0);
	leave(tracer);
	tracer->has_left = true;
	return NULL;
}

static void free_tracer(struct tracer *tracer)
{
	vector_free(&tracer->threads);
	sample_reader_free(&tracer->reader);
	output_free(&tracer->samples);
	free(tracer);
}

struct tracer *tracer_start(struct tracing *tracing, s32 pid)
{
	struct tracer *tracer = NEW(struct tracer);

	tracer->tracing = tracing;
	tracer->host = &tracing->options->sources->host;
	tracer->pid = pid;
	tracer->reader.runner = probe_runner_new(tracing->settings);
	if (thread_start(&tracer->thread, run, tracer))
		return tracer;
	free_tracer(tracer);
	return NULL;
}

/* Seizing waits for an exec to finish, which waits until the threads seized before are reaped. */
static void reap_threads(const struct tracer *tracer)
{
	SCOPED(free_scoped) int_vector tids = list_threads(tracer);

	vector_foreach(tid, &tids)
		if (*tid != tracer->pid && tracee_has_ended(*tid))
			waitpid(*tid, NULL, __WALL | WNOHANG);
}

bool tracer_has_left(const struct tracer *tracer)
{
	if (!tracer->has_seized)
		reap_threads(tracer);
	return tracer->has_left;
}

int tracer_end(struct tracer *tracer)
{
	tracer->is_leaving = true;
	/* The signal may come just before it waits. */
	for (; !tracer_has_left(tracer); usleep(LEAVING_PAUSE_US))
		pthread_kill(tracer->thread, ALARM_SIGNAL);
	pthread_join(tracer->thread, NULL);
	/* The kernel detaches its tracees only after that, and until then refuses a new tracer. */
	while (!tgkill(getpid(), tracer->own_tid, 0))
		usleep(LEAVING_PAUSE_US);

	int refusal = tracer->refusal;
	free_tracer(tracer);
	return refusal;
}
