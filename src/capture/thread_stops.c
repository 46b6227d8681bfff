#include "capture/thread_stops.h"

#include "base/clock.h"
#include "capture/tracer.h"
#include "kernel/memory_access.h"

#include <errno.h>
#include <unistd.h>

/* A debugger may have left by then. */
#define RETRY_PAUSE NS_PER_SECOND
/* Most children start another program within this time. A tracer could be in their way. */
#define HURRIED_TIME (20 * NS_PER_MS)
/* A refusal still explains the samples that the pipeline has not reached. */
#define KEPT_TIME (10 * NS_PER_SECOND)

struct process {
	s32 pid;
	struct tracer *tracer; /* or NULL */
	u64 next_try; /* only a later sample gets it a tracer */
	u64 due; /* when it gets one even without a sample, or 0 */
	const char *refusal;
};

struct thread_stops {
	struct tracing tracing;
	const struct host *host;
	const struct target *target;
	const char *why_none; /* then nothing is ever stopped */
	char *with_bpf;
	struct pair_map explanations; /* on the heap, by their cause */
	pthread_mutex_t mutex; /* for the rest */
	VECTOR(struct process) processes;
	u64 hurried_until;
	bool enabled, holds_suspension;
};

static const char *explain_none(const struct sampler *sampler)
{
	const struct capture_options *options = sampler->options;

	if (capture_probes_heap(options))
		return "With --alloc, sear reads them only in a command that it starts.";
	if (options->no_ptrace)
		return "Leave out --no-ptrace.";
	if (!tracee_is_supported())
		return "sear reads them under ptrace only on x86-64.";
	if (sampler->samples.target->whole_cpus || options->target.cpus || options->target.user)
		return "sear reads them under ptrace for a command or -p, not with -a, -C or -u.";
	if (host_clocks_are_shifted(&options->sources->host))
		return "sear cannot time its stops in a time namespace. Record from outside it.";
	return NULL;
}

struct thread_stops *thread_stops_new(const struct sampler *sampler, const struct header *live,
				      struct probe_settings *settings, char *with_bpf)
{
	struct thread_stops *stops = NEW(struct thread_stops);
	const struct capture_options *options = sampler->options;

	stops->host = &options->sources->host;
	stops->target = sampler->samples.target;
	stops->with_bpf = with_bpf;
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

static const char *explain_refusal(const struct host *host, s32 pid, int refusal)
{
	enum memory_access access = memory_access_to(host, pid);

	if (refusal == ESRCH || access == MEMORY_GONE)
		return NULL;
	if (procfs_status_number(host, pid, "TracerPid") > 0)
		return "sear needs ptrace for that, and a debugger or another tracer had the "
		       "process. Detach that first.";
	if (access == MEMORY_READABLE || access == MEMORY_FILTERED)
		return "sear needs ptrace for that, which a seccomp filter or a security module "
		       "refuses. In a container, add --cap-add SYS_PTRACE.";
	if (access == MEMORY_KEPT_BY_YAMA)
		return "sear needs ptrace for that, which kernel.yama.ptrace_scope forbids for "
		       "this process. Set that to 0 with sysctl.";
	return "sear needs ptrace for that, and the process has made itself undumpable or changed "
	       "its user.";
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
	pair_map_foreach(slot, &stops->explanations)
		free(slot->value.pointer);
	pair_map_free(&stops->explanations);
	free(stops->with_bpf);
	free(stops);
}

static struct process *find_process(const struct thread_stops *stops, s32 pid)
{
	vector_foreach(process, &stops->processes)
		if (process->pid == pid)
			return process;
	return NULL;
}

static struct process *process_for(struct thread_stops *stops, s32 pid)
{
	if (!find_process(stops, pid))
		vector_add(&stops->processes, (struct process){ pid });
	return find_process(stops, pid);
}

static void expect(struct thread_stops *stops, s32 pid)
{
	stops->hurried_until = now(stops) + HURRIED_TIME;
	process_for(stops, pid)->due = stops->hurried_until;
}

void thread_stops_enable(struct thread_stops *stops, bool enable)
{
	if (!is_at_work(stops))
		return;

	LOCK(&stops->mutex);
	stops->enabled = enable;
	if (enable)
		vector_foreach(thread, &stops->target->threads)
			expect(stops, thread->pid);
	else
		end_tracers(stops);
}

static void consider(struct thread_stops *stops, s32 pid, u64 time)
{
	struct process *process = find_process(stops, pid);

	if (!stops->enabled || (process && (process->tracer || time < process->next_try)) ||
	    pid == getpid() ||
	    !probe_settings_get(stops->tracing.settings, pid, &(struct probe_setting){ 0 }))
		return;
	process = process_for(stops, pid);
	process->tracer = tracer_start(&stops->tracing, pid);
	if (process->tracer)
		return;
	process->refusal = "sear needs a thread of its own for each process. Raise `ulimit -u`.";
	process->next_try = time + RETRY_PAUSE;
}

static bool is_replaced(struct thread_stops *stops, const struct record *record)
{
	const struct task_record *task = (const void *)record;
	struct sample sample;

	if ((record->type == PERF_RECORD_FORK && task->pid == task->tid) ||
	    (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC))
		expect(stops, task->pid);
	if (record->type != PERF_RECORD_SAMPLE ||
	    sample_parse(stops->tracing.samples.live, record, &sample) ||
	    !sample_alarms_suit(stops->tracing.alarms, sample.event))
		return false;
	consider(stops, sample.pid, sample.time);
	return sample_alarms_replace(stops->tracing.alarms, &sample);
}

static void review_processes(struct thread_stops *stops)
{
	size_t kept = 0;
	u64 time = now(stops);

	vector_foreach(process, &stops->processes) {
		if (process->tracer && tracer_has_left(process->tracer)) {
			end_tracer(stops, process);
			stops->hurried_until = time + HURRIED_TIME;
		}
		if (process->due && process->due <= time) {
			process->due = 0;
			consider(stops, process->pid, time);
		}
		if (process->tracer || process->due ||
		    time < process->next_try + (process->refusal ? KEPT_TIME : RETRY_PAUSE))
			stops->processes.items[kept++] = *process;
	}
	stops->processes.count = kept;
}

void thread_stops_take_out(struct thread_stops *stops, struct output *records)
{
	size_t kept = 0;

	if (!is_at_work(stops))
		return;

	LOCK(&stops->mutex);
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
}

void thread_stops_look(struct thread_stops *stops, struct output *records)
{
	if (!is_at_work(stops))
		return;
	thread_stops_take_out(stops, records);

	LOCK(&stops->mutex);
	review_processes(stops);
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

static const char *find_cause(struct thread_stops *stops, const struct sample *sample)
{
	const struct process *process = find_process(stops, sample->pid);

	if (stops->why_none)
		return stops->why_none;
	if (!stops->tracing.alarms || !sample_alarms_suit(stops->tracing.alarms, sample->event))
		return "sear stops a thread for them only at a timer or a counter that is not "
		       "precise and in no group. Choose such an event.";
	if (sample->cpumode != PERF_RECORD_MISC_USER)
		return "They were taken in the kernel, where a stop would interrupt a system call. "
		       "Add :u to the event to leave those out.";

	const char *cause = sample_alarms_explain(stops->tracing.alarms, sample);
	return !cause && process ? process->refusal : cause;
}

const char *thread_stops_explain(struct thread_stops *stops, const struct sample *sample)
{
	LOCK(&stops->mutex);
	const char *cause = find_cause(stops, sample);

	if (!cause)
		return "They were taken in the few milliseconds before sear had attached to their "
		       "process. That matters less in a longer run.";
	if (!pair_map_get(&stops->explanations, KEY(cause), 0).pointer)
		pair_map_set_pointer(&stops->explanations, KEY(cause), 0,
				     format_text("%s %s", cause, stops->with_bpf));
	return pair_map_get(&stops->explanations, KEY(cause), 0).pointer;
}
