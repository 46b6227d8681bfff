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
	return vendor_load(invocation->vendor_events, &sources->host, &sources->pmus,
			   &sources->metrics);
}

static struct error *add_filter(selector_vector *selectors, size_t first, const char *filter)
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
			TRY(add_filter(selectors, first, words->items[i + 1]));
			continue;
		}
		first = selectors->count;
		TRY(events_parse(sources, words->items[i + 1], selectors));
	}
	return NULL;
}
