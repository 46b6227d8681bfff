/* The samples inside marked calls of some length. */
#include "base/clock.h"
#include "base/text.h"
#include "profile/filter.h"

/* A bare number would be nanoseconds, which nobody means. */
static struct error *parse_length(const char *text, const char *option, u64 *length)
{
	if (text && text_equal(text, "0"))
		*length = 0;
	else if (text && (!strpbrk(text, "sS") || !duration_parse(text, length)))
		return error_usage(
			"%s takes a length of time with its unit, such as 10ms; not '%s'", option,
			text);
	return NULL;
}

static int compare_calls(const void *left, const void *right)
{
	const struct marked_call *a = left, *b = right;

	return COMPARE(a->tid, b->tid) ?: COMPARE(a->start, b->start);
}

struct error *filter_find_calls(struct filter *filter, const struct filter_options *options,
				struct recording *recording)
{
	marked_call_vector *calls = &filter->calls;
	size_t kept = 0;

	filter->has_calls = true;
	filter->slower_than = 0;
	filter->faster_than = UINT64_MAX;
	TRY(parse_length(options->slower_than, "--slower-than", &filter->slower_than));
	TRY(parse_length(options->faster_than, "--faster-than", &filter->faster_than));
	TRY(recording_read_calls(recording));
	vector_foreach(call, &recording->counts.calls.list)
		if (filter_passes_length(filter, marked_call_length(call)))
			vector_add(calls, *call);
	if (!calls->count)
		return error_new("%s has no call of %s of that length. `sear report --spans` shows "
				 "how long they took.",
				 recording->header->path, recording->counts.calls.name);
	vector_sort(calls, compare_calls);
	vector_foreach(call, calls) {
		struct marked_call *last = kept ? &calls->items[kept - 1] : NULL;

		if (last && last->tid == call->tid && last->end >= call->start)
			last->end = MAX(last->end, call->end);
		else
			calls->items[kept++] = *call;
	}
	calls->count = kept;
	return NULL;
}

/* A thread runs at both ends of a call, so a wait lies inside of it or outside. */
bool filter_passes_calls(const struct filter *filter, const struct sample *sample)
{
	size_t at = vector_partition_point(
		&filter->calls, call,
		call->tid < sample->tid || (call->tid == sample->tid && call->end < sample->time));

	return at < filter->calls.count && filter->calls.items[at].tid == sample->tid &&
	       filter->calls.items[at].start <= sample->time;
}
