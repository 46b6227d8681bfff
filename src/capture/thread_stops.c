#include "capture/thread_stops.h"

#include "base/clock.h"
#include "capture/tracer.h"

#include <errno.h>
#include <unistd.h>

/* A debugger may have left by then. */
#define RETRY_PAUSE NS_PER_SECOND
#define HURRIED_TIME (20 * NS_PER_MS)
/* A refusal still explains the samples that the pipeline has not reached. */
#define KEPT_TIME (3 * NS_PER_SECOND)

struct process {
	s32 pid;
	struct tracer *tracer; /* or NULL */
	u64 next_try; /* only a later sample gets it a tracer */
	const char *refusal;
};

struct thread_stops {
	struct tracing tracing;
	const struct host *host;
	const char *why_none; /* then nothing is ever stopped */
	pthread_mutex_t mutex; /* for the rest */
	VECTOR(struct process) processes;
	u64 hurried_until;
	bool enabled, holds_suspension;
};

static const char *explain_none(const struct sampler *sampler)
{
	const struct capture_options *options = sampler->options;

	if (options->no_ptrace)
		return "Without BPF, sear reads them under ptrace. Leave out --no-ptrace, or run "
		       "as "
		       "root.";
	if (!tracee_is_supported())
		return "On this architecture only BPF reads them. Run as root.";
	if (sampler->samples.target->whole_cpus || options->target.cpus || options->target.user)
		return "With -a, -C or -u only BPF reads them. Record a command or use -p, or run "
		       "as "
		       "root.";
	if (host_clocks_are_shifted(&options->sources->host))
		return "In a time namespace only BPF reads them. Record from outside it, or run as "
		       "root.";
	return NULL;
}

struct thread_stops *thread_stops_new(const struct sampler *sampler, const struct header *live,
				      struct probe_settings *settings)
{
	struct thread_stops *stops = NEW(struct thread_stops);
	const struct capture_options *options = sampler->options;

	stops->host = &options->sources->host;
	stops->why_none = explain_none(sampler);
	stops->tracing =
		(struct tracing){ options,
				  settings,
				  stops->why_none ? NULL : sample_alarms_new(sampler, live),
				  { live, capture_counts_waits(options) } };
	return stops;
}

static bool is_at_work(const struct thread_stops *stops)
{
	return stops && stops->tracing.alarms;
}

static u64 now(const struct thread_stops *stops)
{
	return clock_ns(stops->tracing.options->clock);
}

/* Reading a process's memory takes the same right as ptrace. Gives errno, or 0. */
static int refusal_to_read(s32 pid)
{
	return process_read(pid, 0, &(char){ 0 }, 1) < 0 && errno != EFAULT ? errno : 0;
}

static const char *explain_refusal(const struct host *host, s32 pid, int refusal)
{
	int scope = host_setting(host, "yama/ptrace_scope", 0);
	int cause = refusal_to_read(pid);

	if (refusal == ESRCH || cause == ESRCH)
		return NULL;
	if (procfs_status_number(host, pid, "TracerPid") > 0)
		return "Without BPF, sear reads them under ptrace, and a debugger or another "
		       "tracer "
		       "had the process. Detach that, or run as root.";
	if (!cause || refusal_to_read(getpid()))
		return "Without BPF, sear reads them under ptrace, which a seccomp filter or a "
		       "security module refuses. In a container, add --cap-add SYS_PTRACE.";
	if (scope > 1 || (scope && procfs_status_number(host, pid, "PPid") != getpid()))
		return "Without BPF, sear reads them under ptrace, which kernel.yama.ptrace_scope "
		       "forbids for this process. Set that to 0 with sysctl, or run as root.";
	return "Without BPF, sear reads them under ptrace, and the process has made itself "
	       "undumpable or changed its user, so it cannot be debugged. Run as root.";
}

static void end_tracer(struct thread_stops *stops, struct process *process)
{
	int refusal = tracer_end(process->tracer);

	process->tracer = NULL;
	process->refusal = refusal ? explain_refusal(stops->host, process->pid, refusal) : NULL;
	process->next_try = now(stops) + (process->refusal ? RETRY_PAUSE : 0);
}

static void end_tracers(struct thread_stops *stops)
{
	vector_foreach(process, &stops->processes)
		if (process->tracer)
			end_tracer(stops, process);
}

void thread_stops_free(struct thread_stops *stops)
{
	if (!stops)
		return;
	thread_stops_enable(stops, false);
	thread_stops_allow_suspension(stops);
	sample_alarms_free(stops->tracing.alarms);
	output_free(&stops->tracing.samples.records);
	vector_free(&stops->processes);
	free(stops);
}

void thread_stops_enable(struct thread_stops *stops, bool enable)
{
	if (!is_at_work(stops))
		return;

	LOCK(&stops->mutex);
	stops->enabled = enable;
	if (enable)
		stops->hurried_until = now(stops) + HURRIED_TIME;
	else
		end_tracers(stops);
}

static struct process *find_process(const struct thread_stops *stops, s32 pid)
{
	vector_foreach(process, &stops->processes)
		if (process->pid == pid)
			return process;
	return NULL;
}

/* A child is left alone until it has a sample, since most children only start another program. */
static void consider(struct thread_stops *stops, const struct sample *sample)
{
	struct process *process = find_process(stops, sample->pid);

	if (!stops->enabled || (process && (process->tracer || sample->time < process->next_try)) ||
	    sample->pid == getpid() ||
	    !probe_settings_get(stops->tracing.settings, sample->pid, &(struct probe_setting){ 0 }))
		return;
	if (!process) {
		vector_add(&stops->processes, (struct process){ sample->pid });
		process = vector_last(&stops->processes);
	}
	process->tracer = tracer_start(&stops->tracing, sample->pid);
	if (process->tracer)
		return;
	process->refusal = "Without BPF, sear needs a thread for each process. Raise `ulimit -u`.";
	process->next_try = sample->time + RETRY_PAUSE;
}

static bool is_replaced(struct thread_stops *stops, const struct record *record)
{
	const struct task_record *task = (const void *)record;
	struct sample sample;

	if ((record->type == PERF_RECORD_FORK && task->pid == task->tid) ||
	    (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC))
		stops->hurried_until = now(stops) + HURRIED_TIME;
	if (record->type != PERF_RECORD_SAMPLE ||
	    sample_parse(stops->tracing.samples.live, record, &sample) ||
	    !sample_alarms_suit(stops->tracing.alarms, sample.event))
		return false;
	consider(stops, &sample);
	return stops->processes.count && sample_alarms_replace(stops->tracing.alarms, &sample);
}

static void review_processes(struct thread_stops *stops)
{
	size_t kept = 0;
	u64 time = now(stops);

	vector_foreach(process, &stops->processes) {
		if (process->tracer && tracer_has_left(process->tracer)) {
			end_tracer(stops, process);
			stops->hurried_until = process->refusal ? 0 : time + HURRIED_TIME;
		}
		if (process->tracer || time < process->next_try + KEPT_TIME)
			stops->processes.items[kept++] = *process;
	}
	stops->processes.count = kept;
}

void thread_stops_look(struct thread_stops *stops, struct output *records)
{
	size_t kept = 0;

	if (!is_at_work(stops))
		return;

	LOCK(&stops->mutex);
	review_processes(stops);
	for (size_t at = 0, size; at < records->length; at += size) {
		const struct record *record = (const void *)(records->data + at);

		size = record->size;
		if (is_replaced(stops, record))
			continue;
		if (kept != at)
			memmove(records->data + kept, record, size);
		kept += size;
	}
	records->length = kept;
	stopped_samples_take(&stops->tracing.samples, records, now(stops));
	sample_alarms_forget(stops->tracing.alarms, MAX(now(stops), KEPT_TIME) - KEPT_TIME);
}

bool thread_stops_are_in_a_hurry(struct thread_stops *stops)
{
	if (!is_at_work(stops))
		return false;

	LOCK(&stops->mutex);
	return now(stops) < stops->hurried_until;
}

void thread_stops_allow_suspension(struct thread_stops *stops)
{
	bool traces = false;
	sigset_t pending;

	if (!is_at_work(stops))
		return;

	LOCK(&stops->mutex);
	if (stops->holds_suspension && !sigpending(&pending) && sigismember(&pending, SIGTSTP))
		end_tracers(stops);
	vector_foreach(process, &stops->processes)
		traces |= !!process->tracer;
	if (traces != stops->holds_suspension)
		stops->tracing.options->hold_suspension(traces);
	stops->holds_suspension = traces;
}

const char *thread_stops_explain(struct thread_stops *stops, const struct sample *sample)
{
	if (stops->why_none)
		return stops->why_none;
	if (!stops->tracing.alarms || !sample_alarms_suit(stops->tracing.alarms, sample->event))
		return "Without BPF, sear reads them only for a timer or a counter that is not "
		       "precise and in no group. Choose such an event, or run as root.";
	if (sample->cpumode != PERF_RECORD_MISC_USER)
		return "They were taken in the kernel, where only BPF reads them. Add :u to the "
		       "event, or run as root.";

	LOCK(&stops->mutex);
	const struct process *process = find_process(stops, sample->pid);
	const char *cause = sample_alarms_explain(stops->tracing.alarms, sample);
	if (!cause && process)
		cause = process->refusal;
	return cause ?:
		       "They were taken in the few milliseconds before sear had attached to their "
		       "process. That matters less in a longer run.";
}
