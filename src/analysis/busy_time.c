#include "analysis/busy_time.h"

#include "base/text.h"

#define USUAL_TIMER_PERIOD NS_PER_MS

double timer_period_of(const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;

	if (!attr->sample_period || (!attr->freq && !attr_is_clock(attr)))
		return USUAL_TIMER_PERIOD;
	return attr->freq ? NS_PER_SECOND / (double)attr->sample_freq : (double)attr->sample_period;
}

/* Only its command line tells that a recorder may have paused, or has kept a part of its samples.
 */
static bool may_have_gaps(const struct header *header)
{
	struct cursor words = header->features[FEATURE_CMDLINE];
	u32 count = cursor_u32(&words);

	for (u32 i = 0; i < count && !words.overrun; i++) {
		const char *word = cursor_sized_text(&words);

		if (word && text_equal(word, "--"))
			break;
		if (word &&
		    text_matches_any((const char *const[]){ "--cont*", "--overw*", NULL }, word))
			return true;
	}
	return false;
}

static u64 elapsed_time(const struct profile *profile, const struct event *event)
{
	struct cursor span = profile->header.features[FEATURE_SAMPLE_TIME];
	u64 first = cursor_u64(&span), last = cursor_u64(&span);

	/* Else sampling may have begun long after the program did. */
	if (event->attr.enable_on_exec && profile->counts.first_change)
		first = MIN(first ?: UINT64_MAX, profile->counts.first_change);
	last = last ? MAX(last, profile->counts.last_exit) : 0;
	return first && first < last ? last - first : 0;
}

static bool counts_cycles(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE && (u32)attr->config == PERF_COUNT_HW_CPU_CYCLES;
}

struct busy_time busy_time_of(const struct selection *selection, u64 idle_samples)
{
	const struct profile *profile = selection->profile;
	const struct event *event = profile->header.events.items[selection->events.first];
	const struct filter *filter = profile->options.filter;
	struct event_counts counts = record_counts_of(&profile->counts, event);
	bool is_clock = attr_is_clock(&event->attr);
	u64 period = 0, samples = 0;

	vector_foreach(index, &selection->tallies) {
		period += selected_tally(selection, *index)->period;
		samples += selected_tally(selection, *index)->samples;
	}
	/* Then the samples are not all of the time on a CPU. */
	if (samples != counts.samples || filter->times.count || filter->has_calls ||
	    event->attr.exclude_user || profile->counts.by_type[PERF_RECORD_THROTTLE] ||
	    may_have_gaps(&profile->header))
		return (struct busy_time){ 0 };

	struct busy_time time = { elapsed_time(profile, event) };
	if (event_is_wall(event) || !samples ||
	    !(is_clock || (counts_cycles(&event->attr) && event->attr.freq)))
		return time;

	/* How many samples each that was kept stands for. */
	double kept = 1 + (double)profile->counts.thinned /
				  (double)MAX(profile->counts.by_type[PERF_RECORD_SAMPLE], 1),
	       each = is_clock ? (double)period / (double)samples / kept : timer_period_of(event),
	       missed = (double)counts.missed.period / (double)MAX(period, 1) * (double)samples;
	time.on_cpu = (u64)(each * (((double)(samples - idle_samples) + missed) * kept +
				    (double)record_counts_lost(&profile->counts)));
	return time;
}
