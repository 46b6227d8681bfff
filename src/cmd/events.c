#include "cmd/events.h"

#include "base/text.h"

const struct option event_options[] = {
	{ OPTION_SEQUENCE, 'e', "event", 0, "EVENTS", "the events; `sear list` shows them", NULL },
	{ OPTION_SEQUENCE, 0, "filter", 0, "FILTER",
	  "a condition on the fields of the tracepoints in the last -e", NULL },
	{ 0 },
};

struct error *open_event_sources(const struct invocation *invocation, struct event_sources *sources)
{
	*sources = (struct event_sources){ .host = invocation->host };
	if (!invocation->vendor_events)
		return NULL;
	event_sources_pmus(sources);
	sources->names = NAMES_OF_TABLES;
	return vendor_load(invocation->vendor_events, &sources->host, &sources->pmus,
			   &sources->metrics);
}

struct error *filter_tracepoints(selector_vector *selectors, size_t first, const char *filter)
{
	bool applied = false;

	for (size_t i = first; i < selectors->count; i++) {
		struct selector *selector = &selectors->items[i];

		if (selector->attr.type != PERF_TYPE_TRACEPOINT)
			continue;
		AUTO_FREE char *old = selector->filter;
		selector->filter =
			old ? format_text("(%s) && (%s)", old, filter) : copy_text(filter);
		applied = true;
	}
	return applied ? NULL : error_usage("--filter must follow an -e that names a tracepoint");
}

struct error *parse_event_options(struct event_sources *sources, const word_list *words,
				  selector_vector *selectors)
{
	for (size_t i = 0, first = 0; i < words->count; i += 2) {
		if (text_equal(words->items[i], "filter")) {
			TRY(filter_tracepoints(selectors, first, words->items[i + 1]));
			continue;
		}
		first = selectors->count;
		TRY(events_parse(sources, words->items[i + 1], selectors));
	}
	return NULL;
}

void set_cgroup(struct selector *selector, const char *root, const char *name)
{
	if (!*name || selector->tool)
		return;
	selector->cgroup = copy_text(name);
	selector->cgroup_path = format_text("%s/%s", root, name);
}

/* The same event for another kind of core, if one comes before this one. */
static const struct selector *earlier_twin(const selector_vector *selectors,
					   const struct selector *event)
{
	for (const struct selector *each = selectors->items; each < event; each++)
		if (event->cpus.count && !event->uncore && each->origin == event->origin)
			return each;
	return NULL;
}

bool names_one_cgroup(const word_list *lists)
{
	return lists->count == 1 && !strchr(*lists->items, ',');
}

struct error *assign_cgroups(const word_list *lists, const char *root, selector_vector *selectors)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	size_t taken = 0;

	vector_foreach(list, lists) {
		AUTO_FREE char *copy = copy_text(*list);

		for (char *rest = copy, *name; (name = strsep(&rest, ","));)
			vector_add(&names, copy_text(text_trim(name)));
	}
	vector_foreach(selector, selectors) {
		const struct selector *twin = earlier_twin(selectors, selector);

		if (twin)
			set_cgroup(selector, root, twin->cgroup ?: "");
		else if (names.count == 1 || taken < names.count)
			set_cgroup(selector, root, names.items[MIN(taken, names.count - 1)]);
		taken += !twin;
	}
	return names.count > taken ?
		       error_usage("-G names more cgroups than there are events. Name "
				   "one for each, or one for all.") :
		       NULL;
}

void keep_to_level(struct selector *selector, bool user, bool kernel)
{
	if (!user && !kernel)
		return;
	selector->attr.exclude_kernel = user;
	selector->attr.exclude_user = kernel;
	selector->levels_given = true;
}
