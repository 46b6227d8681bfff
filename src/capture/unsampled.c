#include "capture/unsampled.h"

#include "base/clock.h"
#include "perfdata/counts.h"

#include <unistd.h>

/* Less than either is no fault of the profile's, or too little to be sure of. */
#define LEAST_SHARE 0.1
#define LEAST_PERIODS 20
/* The period that we advise is so many times less than a task's mean count. */
#define PERIODS_IN_TASK 10

void unsampled_see(struct unsampled *seen, const struct record *record, const struct sample *sample)
{
	if (sample) {
		while (seen->by_event.count <= sample->event->index)
			vector_add(&seen->by_event, (struct sampled_weight){ 0 });

		struct sampled_weight *own = vector_at(&seen->by_event, sample->event->index);
		/* A wall-clock profile also has waits, and stand-ins for time in the kernel. */
		if (record_state(record) == STATE_RUNNING &&
		    !(sample->event->attr.exclude_kernel &&
		      sample->cpumode == PERF_RECORD_MISC_KERNEL)) {
			own->samples++;
			own->period += sample->period;
		}
	} else if (record->type == PERF_RECORD_LOST_SAMPLES) {
		seen->lost += record_word(record, 0);
	} else if (record->type == PERF_RECORD_LOST) {
		seen->lost_in_rings += record_word(record, 1);
	}
	seen->ended_tasks += record->type == PERF_RECORD_EXIT;
	seen->throttled |= record->type == PERF_RECORD_THROTTLE;
}

void unsampled_free(struct unsampled *seen)
{
	vector_free(&seen->by_event);
}

static u64 total_count(const struct counter *counter, size_t members)
{
	size_t size = (3 * members + 3) * sizeof(u64);
	AUTO_FREE void *buffer = allocate(size, 1);
	u64 total = 0;

	counter_foreach_fd(fd, counter) {
		ssize_t got = read(*fd, buffer, size);
		struct count_reader reader =
			count_reader_over(cursor_over(buffer, got > 0 ? (size_t)got : 0, false),
					  counter->selector->attr.read_format);
		u64 id = counter_id(*fd);

		while (count_reader_next(&reader))
			total += reader.count.id == id ? reader.count.value : 0;
	}
	return total;
}

/* A clock counts time in the kernel even where it may not sample there. We know of that time only
 * for the tasks that were waited for, and for their whole lives. */
static double without_kernel(double count, const struct workload *workload)
{
	double reaped = (double)(workload->user_time + workload->system_time);

	return count - (double)workload->system_time * (reaped > count ? count / reaped : 1);
}

static double usual_period(const struct perf_event_attr *attr, struct sampled_weight sampled)
{
	if (!attr->freq)
		return (double)attr->sample_period;
	if (attr_is_clock(attr))
		return (double)NS_PER_SECOND / (double)attr->sample_freq;
	/* At a frequency, the periods of other software events are too rough to add up. */
	return sampled.samples && attr->type != PERF_TYPE_SOFTWARE &&
			       attr->type != PERF_TYPE_TRACEPOINT ?
		       (double)sampled.period / (double)sampled.samples :
		       0;
}

/* What to give to -F or -c so that the period shrinks by a factor; or 0 if the kernel's limit is in
 * the way. */
static u64 faster_rate(const struct capture *capture, const struct perf_event_attr *attr,
		       double factor)
{
	double most = (double)capture->options->most_frequency, unit = 1;
	double rate = attr->freq ? (double)attr->sample_freq * factor :
				   MAX((double)attr->sample_period / factor, 1);

	if (attr->freq ? rate > most : attr_is_clock(attr) && rate * most < (double)NS_PER_SECOND)
		return 0;
	while (unit * 10 <= rate)
		unit *= 10;
	return (u64)(attr->freq ? MIN((double)(u64)(rate / unit + 1) * unit, most) :
				  (double)(u64)(rate / unit) * unit);
}

static struct missed_weight find_missed(const struct unsampled *seen, const struct capture *capture,
					size_t index)
{
	const struct counter *counter = &capture->sampler.samples.counters.items[index];
	const struct perf_event_attr *attr = &counter->selector->attr;
	struct sampled_weight sampled = index < seen->by_event.count ? seen->by_event.items[index] :
								       (struct sampled_weight){ 0 };
	double period = usual_period(attr, sampled), tasks = (double)seen->ended_tasks;
	bool user_only = attr_is_clock(attr) && attr->exclude_kernel;

	if (!attr->inherit || period <= 1 || (attr_is_clock(attr) && attr->exclude_user))
		return (struct missed_weight){ 0 };

	double count = (double)total_count(counter, capture->sampler.samples.counters.count);
	double whole = user_only && !capture->target.attached ?
			       without_kernel(count, &capture->workload) :
			       count;
	/* Without the field, a sample at a frequency does not say what it stands for. */
	double shown = attr->sample_type & PERF_SAMPLE_PERIOD ? (double)sampled.period :
								(double)sampled.samples * period;
	double missed = whole - shown - (double)MAX(seen->lost, seen->lost_in_rings) * period;

	/* A task drops less than a period on each CPU. More than that has another cause, such as
	 * time in the kernel that we know nothing of. */
	missed = MIN(missed, tasks * period * (user_only ? 1 : (double)counter->cpu_count));
	if (tasks < LEAST_PERIODS || missed < LEAST_PERIODS * period ||
	    missed < LEAST_SHARE * whole)
		return (struct missed_weight){ 0 };
	return (struct missed_weight){
		(u64)missed, (u64)whole, seen->ended_tasks,
		faster_rate(capture, attr, MAX(period * PERIODS_IN_TASK * tasks / whole, 2))
	};
}

void unsampled_add_records(const struct unsampled *seen, const struct capture *capture,
			   struct output *records)
{
	size_t count = capture_plain_events(capture->options);

	/* The events of whole CPUs never start afresh. Throttling has a warning of its own. */
	if (capture->target.whole_cpus || capture->sampler.tracing || capture->allocations ||
	    seen->throttled)
		return;
	for (size_t i = 0; i < count; i++) {
		const struct event *event = capture->header.events.items[i];
		struct missed_weight missed = find_missed(seen, capture, i);

		if (missed.period && event->ids.count)
			record_add_missed(records, event, &missed);
	}
}

u64 unsampled_take(struct unsampled *seen, const struct capture *capture)
{
	const struct ring_set *set = &capture->sampler.samples;
	const struct counter *timer = vector_at(&set->counters, 0);
	struct unsampled last = *seen;
	u64 shown = last.by_event.count ? last.by_event.items->period : 0;

	unsampled_free(seen);
	*seen = (struct unsampled){ 0 };
	if (capture->target.whole_cpus)
		return 0;
	seen->counted = total_count(timer, set->counters.count);

	double period = usual_period(&timer->selector->attr, (struct sampled_weight){ 0 });
	double whole = (double)seen->counted - (double)last.counted;
	double missed = MIN(whole - (double)shown - (double)last.lost_in_rings * period,
			    (double)last.ended_tasks * period);
	return last.ended_tasks > 1 && missed > period && missed >= LEAST_SHARE * whole ?
		       (u64)missed :
		       0;
}
