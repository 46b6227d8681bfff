#include "cmd/event_choice.h"

#include "base/text.h"
#include "replay/notes.h"

static bool has_samples(const struct profile *profile, const struct event *event)
{
	return record_counts_of(&profile->counts, event).samples ||
	       event->attr.sample_type & PERF_SAMPLE_READ;
}

const struct event *find_like_event(const struct header *header, const char *name,
				    const struct perf_event_attr *attr)
{
	const struct event *found = NULL;

	vector_foreach(each, &header->events) {
		const struct event *event = *each;
		/* The numbers of tracepoints and of most PMUs differ from boot to boot. */
		bool alike = attr ? attr->type != PERF_TYPE_TRACEPOINT &&
					     attr->type < PERF_TYPE_MAX &&
					     attr_is(&event->attr, attr->type, attr->config) :
				    text_starts(event->name, name) &&
					     (strchr(":/", event->name[strlen(name)]) ||
					      text_ends(name, "/"));

		if (attr && event_is_wall(event) != text_starts(name, WALL_EVENT_NAME))
			continue;
		if (text_equal(event->name, name))
			return event;
		/* Those that a recorder makes up have one attr. */
		if (attr && attr_is(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT))
			continue;
		found = found ?: alike ? event : NULL;
	}
	return found;
}

struct error *choose_event(const struct profile *profile, const char *name,
			   const struct event *earlier, struct notices *notices,
			   const struct event **event)
{
	AUTO_OUTPUT struct output names = { 0 };
	size_t count = 0;

	name = earlier ? earlier->name : name;
	*event = name ? find_like_event(&profile->header, name, earlier ? &earlier->attr : NULL) :
			NULL;
	vector_foreach(each, &profile->header.events) {
		if (!has_samples(profile, *each))
			continue;
		output_printf(&names, "%s%s", count++ ? ", " : "", (*each)->name);
		*event = *event ?: name ? NULL : *each;
	}
	if (!count || (!name && !*event))
		return error_new("%s has no samples. %s.", profile->header.path,
				 advice_for_no_samples(&profile->counts));
	if (!*event)
		return error_new("%s has no event %s. It has %s; choose with -e.",
				 profile->header.path, name, output_string(&names));
	if (*event && !has_samples(profile, *event) && event_of_heap(*event) == HEAP_LIVE_BYTES &&
	    !earlier)
		return error_new(
			"no sampled block was live at the end, so %s shows no leak. Record "
			"with a shorter --alloc=SIZE to find smaller ones.",
			profile->header.path);
	if (!name && count > 1)
		notice(notices, "Note: this is %s alone. Choose another with -e: %s.",
		       (*event)->name, output_string(&names));
	return NULL;
}
