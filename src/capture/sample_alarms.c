#include "capture/sample_alarms.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/workers.h"
#include "capture/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The tracer reads the stack. This much serves a sample at which the thread did not stop. */
#define COPY_SIZE 1024
/* The event may take a sample in the same interrupt as its alarm. */
#define SAME_INTERRUPT (100 * NS_PER_US)
#define NEVER (~0ULL)
/* Alarms may take this part of our descriptors. */
#define FILE_PARTS 4

struct stretch {
	u64 from, until;
};

struct alarm {
	const struct event *event;
	struct ring ring;
	int refusal; /* errno */
	u64 opened, closed;
	VECTOR(struct stretch) stretches; /* in which it stands in for the event */
	struct output unanswered; /* its first sample since the thread last stopped */
	u64 unanswered_time;
};

struct sample_alarms {
	const struct sampler *sampler;
	const struct header *live;
	VECTOR(const struct event *) events;
	pthread_mutex_t mutex; /* for the rest */
	struct pair_map by_thread; /* and event */
	struct output drained;
	u64 open_count, next_sweep;
};

#define alarm_foreach(alarm, alarms, tid)                              \
	vector_foreach(event_, &(alarms)->events)                      \
		for (struct alarm *alarm = find(alarms, tid, *event_); \
		     (alarm) && (alarm)->ring.page; (alarm) = NULL)

static bool can_have_alarms(const struct capture_options *options, const struct selector *selector)
{
	const struct perf_event_attr *attr = &selector->attr;

	return plan_stack_method(options, selector) == STACKS_UNWIND && !selector->runs_bpf &&
	       selector->members == 1 && !(attr->sample_type & PERF_SAMPLE_READ) &&
	       !attr->exclude_user && !attr->precise_ip && attr->type != PERF_TYPE_TRACEPOINT &&
	       (attr->type <= PERF_TYPE_RAW || options->alloc_interval) &&
	       !attr_is(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
}

struct sample_alarms *sample_alarms_new(const struct sampler *sampler, const struct header *live)
{
	struct sample_alarms *alarms = NEW(struct sample_alarms);
	const selector_vector *selectors = sampler->options->selectors;

	*alarms = (struct sample_alarms){ sampler, live };
	for (size_t i = 0; i < selectors->count; i++)
		if (can_have_alarms(sampler->options, &selectors->items[i]))
			vector_add(&alarms->events, live->events.items[i]);
	if (alarms->events.count)
		return alarms;
	free(alarms);
	return NULL;
}

static void free_alarm(struct alarm *alarm)
{
	vector_free(&alarm->stretches);
	output_free(&alarm->unanswered);
	free(alarm);
}

void sample_alarms_free(struct sample_alarms *alarms)
{
	if (!alarms)
		return;
	pair_map_foreach(slot, &alarms->by_thread)
		free_alarm(slot->value.pointer);
	pair_map_free(&alarms->by_thread);
	vector_free(&alarms->events);
	output_free(&alarms->drained);
	free(alarms);
}

bool sample_alarms_suit(const struct sample_alarms *alarms, const struct event *event)
{
	vector_foreach(each, &alarms->events)
		if (*each == event)
			return true;
	return false;
}

static struct alarm *find(const struct sample_alarms *alarms, s32 tid, const struct event *event)
{
	return pair_map_get(&alarms->by_thread, (u32)tid, event->index).pointer;
}

static u64 now(const struct sample_alarms *alarms)
{
	return clock_ns(alarms->sampler->options->clock);
}

static bool stands_in(const struct alarm *alarm)
{
	return alarm->stretches.count && vector_last(&alarm->stretches)->until == NEVER;
}

static void end_stretch(struct alarm *alarm, u64 time)
{
	if (stands_in(alarm))
		vector_last(&alarm->stretches)->until =
			alarm->unanswered.length ?
				MIN(alarm->unanswered_time + SAME_INTERRUPT, time) :
				time;
}

static void set_running(struct sample_alarms *alarms, struct alarm *alarm, bool runs)
{
	if (runs == stands_in(alarm))
		return;
	ioctl(alarm->ring.fd, runs ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);

	u64 time = now(alarms);
	if (runs)
		vector_add(&alarm->stretches, (struct stretch){ time, NEVER });
	else
		end_stretch(alarm, time);
}

static bool is_sampled(const struct target *target, const struct event *event, s32 tid)
{
	vector_foreach(thread, &target->threads)
		if (thread->tid == tid)
			return true;
	return event->attr.inherit;
}

/* Gives errno, or 0. */
static int open_ring(struct ring *ring, struct perf_event_attr attr, s32 tid)
{
	attr.inherit = attr.inherit_stat = attr.enable_on_exec = 0;
	attr.disabled = attr.exclude_kernel = attr.exclude_hv = 1;
	attr.sample_stack_user = COPY_SIZE;

	int fd = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
	if (fd >= 0 && !fcntl(fd, F_SETSIG, ALARM_SIGNAL) &&
	    !fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, tid }) &&
	    !fcntl(fd, F_SETFL, O_ASYNC) && ring_attach(ring, fd, ring_page_size()))
		return 0;

	int refusal = errno;
	close_scoped(&fd);
	return refusal;
}

static void add_alarm(struct sample_alarms *alarms, s32 tid, const struct event *event)
{
	struct ring ring = { 0 };
	int refusal = open_ring(&ring, event->attr, tid);
	LOCK(&alarms->mutex);
	struct alarm *alarm = find(alarms, tid, event);

	if (!alarm) {
		alarm = NEW(struct alarm);
		pair_map_set_pointer(&alarms->by_thread, (u32)tid, event->index, alarm);
	}
	*alarm = (struct alarm){
		event, ring, refusal, now(alarms), NEVER, alarm->stretches, alarm->unanswered
	};
	alarm->unanswered.length = 0;
	if (!refusal && ++alarms->open_count > file_limit() / FILE_PARTS) {
		alarms->open_count--;
		alarm->refusal = EMFILE;
		ring_unmap(&alarm->ring);
		close(ring.fd);
	}
	if (!alarm->refusal)
		set_running(alarms, alarm, true);
}

void sample_alarms_open(struct sample_alarms *alarms, s32 tid)
{
	vector_foreach(event, &alarms->events)
		if (is_sampled(alarms->sampler->samples.target, *event, tid))
			add_alarm(alarms, tid, *event);
}

/* The ring that the alarm had, which is slow to close. */
static struct ring end_alarm(struct sample_alarms *alarms, s32 tid, const struct event *event)
{
	LOCK(&alarms->mutex);
	struct alarm *alarm = find(alarms, tid, event);

	if (!alarm)
		return (struct ring){ 0 };

	struct ring ring = alarm->ring;
	alarm->closed = now(alarms);
	alarm->ring.page = NULL;
	alarms->open_count -= !!ring.page;
	end_stretch(alarm, alarm->closed);
	return ring;
}

void sample_alarms_close(struct sample_alarms *alarms, s32 tid)
{
	vector_foreach(event, &alarms->events) {
		struct ring ring = end_alarm(alarms, tid, *event);

		if (ring.page)
			close(ring.fd);
		ring_unmap(&ring);
	}
}

static void rename_sample(struct record *record, const struct event *event)
{
	u64 fields = event->attr.sample_type, *words = (u64 *)(record + 1);
	u64 before_id = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;

	if (fields & PERF_SAMPLE_IDENTIFIER)
		words[0] = event->ids.items[0];
	if (fields & PERF_SAMPLE_ID)
		words[__builtin_popcountll(fields & before_id)] = event->ids.items[0];
}

/* Any sample after the first was taken while the signal was blocked. */
static void collect(struct sample_alarms *alarms, struct alarm *alarm)
{
	alarms->drained.length = 0;
	ring_drain(&alarm->ring, &alarms->drained, NULL);

	struct block drained = { (const u8 *)alarms->drained.data, alarms->drained.length };
	block_foreach(record, &drained) {
		if (record->type != PERF_RECORD_SAMPLE || alarm->unanswered.length)
			continue;
		rename_sample((struct record *)record, alarm->event);
		output_bytes(&alarm->unanswered, record, record->size);
		alarm->unanswered_time = record_time(alarms->live, record);
	}
}

bool sample_alarms_silence(struct sample_alarms *alarms, s32 tid)
{
	bool is_under_way = false;
	LOCK(&alarms->mutex);

	alarm_foreach(alarm, alarms, tid)
	{
		set_running(alarms, alarm, false);
		collect(alarms, alarm);
		is_under_way |= !!alarm->unanswered.length;
	}
	return is_under_way;
}

bool sample_alarms_raised(struct sample_alarms *alarms, s32 tid, const siginfo_t *signal)
{
	LOCK(&alarms->mutex);
	alarm_foreach(alarm, alarms, tid) if (signal->si_signo == ALARM_SIGNAL &&
					      signal->si_code == POLL_IN &&
					      signal->si_fd == alarm->ring.fd) return true;
	return false;
}

void sample_alarms_take(struct sample_alarms *alarms, s32 tid,
			const struct tracee_registers *registers, struct output *samples)
{
	struct sample sample;
	LOCK(&alarms->mutex);

	alarm_foreach(alarm, alarms, tid)
	{
		collect(alarms, alarm);
		if (!alarm->unanswered.length ||
		    sample_parse(alarms->live, (const void *)alarm->unanswered.data, &sample))
			continue;
		if (stands_in(alarm) && !tracee_is_at(registers, sample.extra.user_registers.values,
						      sample.extra.user_registers.mask)) {
			u64 time = now(alarms);

			end_stretch(alarm, time);
			vector_add(&alarm->stretches, (struct stretch){ time, NEVER });
		}
		output_bytes(samples, alarm->unanswered.data, alarm->unanswered.length);
		alarm->unanswered.length = 0;
	}
}

bool sample_alarms_replace(struct sample_alarms *alarms, const struct sample *sample)
{
	LOCK(&alarms->mutex);
	struct alarm *alarm = find(alarms, sample->tid, sample->event);

	if (!alarm || sample->cpumode != PERF_RECORD_MISC_USER)
		return false;
	collect(alarms, alarm);
	if (alarm->unanswered.length && sample->time > alarm->unanswered_time + SAME_INTERRUPT)
		return false;
	vector_foreach(stretch, &alarm->stretches)
		if (stretch->from <= sample->time && sample->time < stretch->until)
			return true;
	return false;
}

void sample_alarms_forget(struct sample_alarms *alarms, u64 time)
{
	LOCK(&alarms->mutex);
	if (time < alarms->next_sweep)
		return;

	SCOPED(pair_map_free) struct pair_map old = alarms->by_thread;
	alarms->by_thread = (struct pair_map){ 0 };
	alarms->next_sweep = time + NS_PER_SECOND;
	pair_map_foreach(slot, &old) {
		struct alarm *alarm = slot->value.pointer;
		size_t past =
			vector_partition_point(&alarm->stretches, stretch, stretch->until < time);

		vector_drop_front(&alarm->stretches, past);
		if (alarm->closed < time)
			free_alarm(alarm);
		else
			pair_map_set_pointer(&alarms->by_thread, slot->first, slot->second, alarm);
	}
}

const char *sample_alarms_explain(struct sample_alarms *alarms, const struct sample *sample)
{
	LOCK(&alarms->mutex);
	const struct alarm *alarm = find(alarms, sample->tid, sample->event);

	if (!alarm || sample->time < alarm->opened || sample->time > alarm->closed ||
	    alarm->refusal == ESRCH)
		return NULL;
	if (alarm->refusal == EMFILE || alarm->refusal == ENFILE)
		return "sear needs a descriptor for each thread that it stops. Raise `ulimit -n`.";
	if (alarm->refusal == EPERM || alarm->refusal == ENOMEM)
		return "sear locks 16 KiB for each thread that it stops. Raise `ulimit -l`, or "
		       "record with a smaller -m.";
	if (alarm->refusal)
		return "The kernel refused the event by which sear stops a thread.";
	return "sear stops a thread for them by SIGURG, and these threads had blocked that signal. "
	       "Leave it unblocked.";
}
