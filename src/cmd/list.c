#include "base/file.h"
#include "base/text.h"
#include "cmd/events.h"
#include "count/built_in_metrics.h"
#include "kernel/counter.h"
#include "kernel/event_terms.h"
#include "perfdata/file_claim.h"
#include "render/json.h"

#include <fcntl.h>
#include <fnmatch.h>

struct list_settings {
	const char *output;
	enum choice descriptions;
	bool json, raw, details;
};

#define SETTINGS struct list_settings

static const struct option options[] = {
	CHOICE('d', "desc", descriptions, "describe each entry (default)"),
	FLAG(0, "details", details, "show the terms of events and the expressions of metrics"),
	FLAG('j', "json", json, "print a JSON array"),
	FLAG(0, "raw-dump", raw, "print only the names, on one line"),
	TEXT('o', "output", output, "FILE", "print to this file"),
	{ 0 },
};

/* Fields that an entry lacks are NULL or empty. */
struct entry {
	const char *name, *alias, *kind, *pmu, *description, *details, *groups, *unit;
	double scale;
	bool is_metric;
};

struct lister {
	const struct list_settings *settings;
	struct event_sources *sources;
	struct output *out;
	const char *pattern; /* or NULL */
	size_t count;
	struct json json;
};

static void print_json(struct json *json, const struct entry *entry)
{
	AUTO_FREE char *scale =
		entry->unit && *entry->unit ? format_text("%g%s", entry->scale, entry->unit) : NULL;
	const char *fields[][2] = {
		{ !entry->is_metric ? "EventName" :
		  entry->details    ? "MetricName" :
				      "MetricGroup",
		  entry->name },
		{ "EventAlias", entry->alias },
		{ "EventType", entry->is_metric ? NULL : entry->kind },
		{ "Unit", entry->pmu },
		{ "MetricGroup", entry->groups },
		{ "ScaleUnit", scale },
		{ "BriefDescription", entry->description },
		{ entry->is_metric ? "MetricExpr" : "Encoding", entry->details },
	};

	json_gap(json, "\n");
	json_begin_object(json, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		if (!fields[i][1] || !*fields[i][1])
			continue;
		json_gap(json, "\n\t");
		json_text(json, fields[i][0], fields[i][1]);
	}
	json_gap(json, "\n");
	json_end_object(json);
}

static bool matches(const char *pattern, const char *text)
{
	return text && (strpbrk(pattern, "*?[") ? !fnmatch(pattern, text, FNM_CASEFOLD) :
						  !!strcasestr(text, pattern));
}

static void print_entry(struct lister *lister, struct entry entry)
{
	const struct list_settings *settings = lister->settings;
	const char *pattern = lister->pattern;
	struct output *out = lister->out;

	if (pattern && !matches(pattern, entry.name) && !matches(pattern, entry.alias) &&
	    !matches(pattern, entry.groups))
		return;
	if (settings->json) {
		print_json(&lister->json, &entry);
	} else if (settings->raw) {
		output_printf(out, "%s ", entry.name);
	} else {
		AUTO_FREE char *names = format_text("%s%s%s", entry.name, entry.alias ? " OR " : "",
						    entry.alias ?: "");

		output_printf(out, "  %-50s [%s]\n", names, entry.kind);
		if (settings->descriptions != CHOICE_NO && entry.description && *entry.description)
			output_printf(out, "       [%s]\n", entry.description);
		if (settings->details && entry.details)
			output_printf(out, "        %s\n", entry.details);
	}
	lister->count++;
}

/* Only the kernel knows which generic events a PMU has. A refusal says nothing about that. */
static bool is_supported(struct lister *lister, const char *name)
{
	SCOPED(selectors_free) selector_vector selectors = { 0 };
	struct counter counter = { 0 };
	struct error *error = events_parse(lister->sources, name, &selectors) ?:
				      counter_open(&counter, &lister->sources->host, &own_thread,
						   selectors.items, NULL);
	bool supported = !error || (!counter_is_unsupported(error) &&
				    pmus_count_cores(event_sources_pmus(lister->sources)));

	counter_close(&counter);
	error_free(error);
	return supported;
}

static void list_generic(struct lister *lister, u32 type, const char *kind)
{
	for (const struct generic_event *event = generic_events; event->name; event++)
		if (event->type == type &&
		    (type == PERF_TYPE_SOFTWARE || is_supported(lister, event->name)))
			print_entry(lister, (struct entry){ event->name, event->alias, kind,
							    .description = event->description });
}

static struct error *list_hardware(struct lister *lister)
{
	list_generic(lister, PERF_TYPE_HARDWARE, "Hardware event");
	return NULL;
}

static struct error *list_software(struct lister *lister)
{
	list_generic(lister, PERF_TYPE_SOFTWARE, "Software event");
	for (enum tool_event tool = TOOL_DURATION; tool <= TOOL_SYSTEM; tool++)
		print_entry(lister, (struct entry){ tool_events[tool].name, NULL, "Tool event",
						    .description = tool_events[tool].description });
	return NULL;
}

static struct error *list_cache(struct lister *lister)
{
	SCOPED(text_vector_free) text_vector names = { 0 };

	event_cache_names(&names);
	vector_foreach(name, &names)
		if (is_supported(lister, *name))
			print_entry(lister, (struct entry){ *name, NULL, "Hardware cache event" });
	return NULL;
}

static struct error *list_pmus(struct lister *lister)
{
	struct error *missing = event_sources_add_vendor_names(lister->sources);

	if (missing)
		notice(lister->sources->host.notices, "Note: the vendor's events are left out: %s",
		       missing->message);
	error_free(missing);
	vector_foreach(pmu, event_sources_pmus(lister->sources)) {
		SCOPED(text_vector_free) text_vector names = { 0 };
		struct pmu_alias alias;

		pmu_alias_names(pmu, &names);
		vector_foreach(name, &names) {
			if (!pmu_find_alias(pmu, *name, &alias))
				continue;
			AUTO_FREE char *full = format_text("%s/%s/", pmu->name, *name);
			AUTO_FREE char *encoding = format_text("%s/%s/", pmu->name, alias.terms);

			print_entry(lister,
				    (struct entry){ alias.description ? *name : full, NULL,
						    alias.description ? "Vendor event" :
									"Kernel PMU event",
						    pmu->name, alias.description, encoding,
						    .unit = alias.unit, .scale = alias.scale });
			pmu_alias_free(&alias);
		}
	}
	return NULL;
}

static struct error *list_tracepoints(struct lister *lister)
{
	SCOPED(text_vector_free) text_vector names = { 0 };

	TRY(event_sources_tracepoints(lister->sources, "*", "*", &names));
	vector_foreach(name, &names)
		print_entry(lister, (struct entry){ *name, NULL, "Tracepoint event" });
	return NULL;
}

static struct error *list_metrics(struct lister *lister)
{
	vector_foreach(metric, &lister->sources->metrics)
		print_entry(lister,
			    (struct entry){ metric->name, NULL, "Metric", metric->pmu,
					    metric->description, metric->expression, metric->groups,
					    metric->unit, metric->scale, true });
	return NULL;
}

static struct error *list_metric_groups(struct lister *lister)
{
	SCOPED(text_vector_free) text_vector all = { 0 }, seen = { 0 };

	vector_foreach(metric, &lister->sources->metrics)
		text_split(metric->groups, ";", &all);
	vector_foreach(group, &all) {
		if (text_vector_has(&seen, *group))
			continue;
		vector_add(&seen, copy_text(*group));
		print_entry(lister,
			    (struct entry){ *group, NULL, "Metric group", .is_metric = true });
	}
	return NULL;
}

static const struct {
	const char *name, *other_name;
	struct error *(*list)(struct lister *lister);
} kinds[] = {
	{ "hw", "hardware", list_hardware },
	{ "sw", "software", list_software },
	{ "cache", "hwcache", list_cache },
	{ "pmu", "pmu", list_pmus },
	{ "tracepoint", "tracepoints", list_tracepoints },
	{ "metric", "metrics", list_metrics },
	{ "metricgroup", "metricgroups", list_metric_groups },
};

/* `word` is a kind, a pattern, or NULL for everything. A kind that cannot be read matters only if
 * it was named. */
static struct error *list_word(struct lister *lister, const char *word)
{
	lister->pattern = NULL;
	for (size_t i = 0; word && i < ARRAY_SIZE(kinds); i++)
		if (!strcasecmp(word, kinds[i].name) || !strcasecmp(word, kinds[i].other_name))
			return kinds[i].list(lister);
	lister->pattern = word;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		error_free(kinds[i].list(lister));
	return NULL;
}

static struct error *list_all(struct lister *lister, const word_list *words)
{
	if (lister->settings->json)
		json_begin_array(&lister->json, NULL);
	for (size_t i = 0; i < MAX(words->count, 1); i++)
		TRY(list_word(lister, words->items[i]));
	if (lister->settings->json) {
		json_gap(&lister->json, "\n");
		json_end_array(&lister->json);
	}
	if (lister->settings->json || lister->settings->raw)
		output_char(lister->out, '\n');
	else if (!lister->count)
		notice(lister->sources->host.notices,
		       "Note: this machine has no such events. `sear list` shows all that it has.");
	return NULL;
}

static struct error *run(struct invocation *invocation, void *own_settings)
{
	const struct list_settings *settings = own_settings;
	SCOPED(event_sources_free) struct event_sources sources = { 0 };
	AUTO_OUTPUT struct output text = { 0 };
	struct lister lister = { settings, &sources, &text, .json = { &text, .colon = ": " } };

	if (settings->json && settings->raw)
		return error_usage("--json and --raw-dump cannot go together");
	TRY(open_event_sources(invocation, &sources));
	metrics_add_built_in(&sources);

	struct error *error = list_all(&lister, &invocation->words);
	json_free(&lister.json);
	TRY(error);
	if (!settings->output) {
		output_bytes(invocation->out, text.data, text.length);
		return NULL;
	}
	TRY(file_check_unclaimed(settings->output));

	AUTO_CLOSE int fd = open(settings->output, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	return fd >= 0 && file_write_all(fd, text.data, text.length) ?
		       NULL :
		       error_system("cannot write %s", settings->output);
}

const struct command list_command = {
	.name = "list",
	.summary = "list the events and metrics of this machine",
	.arguments = "[hw|sw|cache|pmu|tracepoint|metric|metricgroup|PATTERN]...",
	.options = options,
	DEFAULTS(0),
	.run = run,
	.pages = true,
};
