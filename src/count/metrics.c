#include "count/metrics.h"

#include "base/output.h"
#include "base/text.h"
#include "count/formula.h"
#include "kernel/topology.h"

#include <math.h>

#define MAX_REFERENCES 32

#define TOPDOWN(name, formula, description)                                \
	{                                                                  \
		name, "TopdownL1", "%", "100 * (" formula ")", description \
	}
#define NEW_SLOTS(part) "topdown\\-" part " / slots"
#define OLD_SLOTS(parts) "(" parts ") / topdown\\-total\\-slots"
#define RETIRING "Pipeline slots that did useful work"
#define BAD_SPECULATION "Pipeline slots wasted on wrong guesses"
#define FRONTEND "Pipeline slots with no instruction to issue"
#define BACKEND "Pipeline slots that waited for data or a unit"

/* Of two with one name, the first that the machine can count is taken. */
static const struct {
	const char *name, *groups, *unit, *expression, *description;
} built_in[] = {
	{ "IPC", "Pipeline", "", "instructions / cycles", "Instructions for each cycle" },
	{ "CPI", "Pipeline", "", "cycles / instructions", "Cycles for each instruction" },
	{ "GHz", "Pipeline", "", "cycles / task\\-clock", "The clock rate while running" },
	{ "branch_miss_rate", "Branches", "%", "100 * branch\\-misses / branches",
	  "Branches that were predicted wrongly" },
	{ "cache_miss_rate", "Cache", "%", "100 * cache\\-misses / cache\\-references",
	  "Cache accesses that missed" },
	{ "l1d_miss_rate", "Cache", "%", "100 * L1\\-dcache\\-load\\-misses / L1\\-dcache\\-loads",
	  "Loads that missed the first level" },
	{ "llc_miss_rate", "Cache", "%", "100 * LLC\\-load\\-misses / LLC\\-loads",
	  "Loads that missed the last level" },
	{ "dtlb_miss_rate", "Cache", "%", "100 * dTLB\\-load\\-misses / dTLB\\-loads",
	  "Loads that missed the TLB" },
	{ "CPUs_utilized", "OS", "", "task\\-clock / 1e9 / duration_time",
	  "CPUs that were busy, on average" },
	{ "page_faults_per_second", "OS", "", "page\\-faults * 1e9 / task\\-clock",
	  "Page faults in a second of CPU time" },
	{ "cs_per_second", "OS", "", "context\\-switches * 1e9 / task\\-clock",
	  "Context switches in a second of CPU time" },
	TOPDOWN("tma_retiring", NEW_SLOTS("retiring"), RETIRING),
	TOPDOWN("tma_bad_speculation", NEW_SLOTS("bad\\-spec"), BAD_SPECULATION),
	TOPDOWN("tma_frontend_bound", NEW_SLOTS("fe\\-bound"), FRONTEND),
	TOPDOWN("tma_backend_bound", NEW_SLOTS("be\\-bound"), BACKEND),
	TOPDOWN("tma_retiring", OLD_SLOTS("topdown\\-slots\\-retired"), RETIRING),
	TOPDOWN("tma_bad_speculation",
		OLD_SLOTS("topdown\\-slots\\-issued - topdown\\-slots\\-retired + "
			  "topdown\\-recovery\\-bubbles"),
		BAD_SPECULATION),
	TOPDOWN("tma_frontend_bound", OLD_SLOTS("topdown\\-fetch\\-bubbles"), FRONTEND),
	TOPDOWN("tma_backend_bound",
		"1 - " OLD_SLOTS("topdown\\-fetch\\-bubbles + topdown\\-slots\\-issued + "
				 "topdown\\-recovery\\-bubbles"),
		BACKEND),
};

struct evaluation {
	const struct metric_plan *plan;
	metric_input *input; /* NULL while we only look for the events */
	void *context;
	int depth;
};

static const struct metric *find_metric(const struct event_sources *sources, const char *name)
{
	vector_foreach(metric, &sources->metrics)
		if (!strcasecmp(metric->name, name))
			return metric;
	return NULL;
}

static bool event_exists(struct event_sources *sources, const char *name)
{
	SCOPED(selectors_free) selector_vector selectors = { 0 };

	error_free(events_parse(sources, name, &selectors));
	return selectors.count;
}

/* The number of sockets, dies or cores, for a depth of 1 to 3; or of CPUs, for 0. */
static double count_units(const struct host *host, int depth)
{
	SCOPED(pair_map_free) struct pair_map seen = { 0 };
	SCOPED(free_scoped) int_vector cpus = { 0 };
	SCOPED(free_scoped) topology places = { 0 };

	host_online_cpus(host, &cpus);
	if (!depth)
		return (double)cpus.count;
	topology_from_host(host, 0, &places);
	vector_foreach(cpu, &cpus) {
		struct cpu_place place = topology_place(&places, *cpu);

		pair_map_set(&seen, (u64)place.socket << 32 | (u32)(depth > 1 ? place.die : 0),
			     (u32)(depth > 2 ? place.core : 0), 1);
	}
	return (double)seen.count;
}

static double constant(const struct metric_plan *plan, const char *name)
{
	static const char *const counts[] = { "num_cpus", "num_packages", "num_dies", "num_cores" };
	const struct host *host = &plan->sources->host;

	for (int depth = 0; depth < (int)ARRAY_SIZE(counts); depth++)
		if (!strcasecmp(name, counts[depth]) || !strcasecmp(name, "num_cpus_online"))
			return count_units(host, depth);
	if (!strcasecmp(name, "smt_on"))
		return count_units(host, 0) > count_units(host, 3);
	if (!strcasecmp(name, "core_wide"))
		return plan->whole_cores || count_units(host, 0) == count_units(host, 3);

	AUTO_FREE char *model =
		strcasecmp(name, "system_tsc_freq") ? NULL : host_cpu_field(host, "model name");
	const char *rate = model ? strchr(model, '@') : NULL;
	return rate ? strtod(rate + 1, NULL) * 1e9 : NAN;
}

static struct error *evaluate(const struct evaluation *evaluation, const struct metric *metric,
			      double *value, text_vector *events);

static double ask(void *context, enum formula_question question, const char *name)
{
	const struct evaluation *evaluation = context;
	const struct metric *other = find_metric(evaluation->plan->sources, name);
	double value = NAN;

	if (question == ASK_CONSTANT)
		return constant(evaluation->plan, name);
	if (question == ASK_EXISTS)
		return event_exists(evaluation->plan->sources, name);
	if (!evaluation->input)
		return NAN;
	if (question == ASK_VALUE && other) {
		error_free(evaluate(evaluation, other, &value, NULL));
		return value;
	}
	value = evaluation->input(evaluation->context, name, question == ASK_SOURCES);
	/* The kernel's metrics take this one in seconds. */
	return question == ASK_VALUE && text_equal(name, "duration_time") ? value / NS_PER_SECOND :
									    value;
}

static struct error *evaluate(const struct evaluation *evaluation, const struct metric *metric,
			      double *value, text_vector *events)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	struct evaluation inner = *evaluation;

	if (++inner.depth > MAX_REFERENCES)
		return error_new("the metric %s refers to itself. Correct its expression.",
				 metric->name);

	struct error *error =
		formula_evaluate(metric->expression, &(struct formula_scope){ ask, &inner }, value,
				 events ? &names : NULL);
	if (error)
		return error_prefix(error, "bad expression in the metric %s", metric->name);
	vector_foreach(name, &names) {
		const struct metric *other = find_metric(evaluation->plan->sources, *name);

		if (other)
			TRY(evaluate(&inner, other, value, events));
		else if (events && !text_vector_has(events, *name))
			vector_add(events, copy_text(*name));
	}
	return NULL;
}

double metric_value(const struct metric_plan *plan, const struct metric *metric,
		    metric_input *input, void *context)
{
	double value = NAN;

	error_free(evaluate(&(struct evaluation){ plan, input, context, 0 }, metric, &value, NULL));
	return value * metric->scale;
}

static struct error *events_of(const struct metric_plan *plan, const struct metric *metric,
			       text_vector *events)
{
	double unused;

	return evaluate(&(struct evaluation){ .plan = plan }, metric, &unused, events);
}

void metrics_add_built_in(struct event_sources *sources)
{
	for (size_t i = 0; i < ARRAY_SIZE(built_in); i++) {
		SCOPED(text_vector_free) text_vector events = { 0 };
		struct metric like = { .expression = (char *)built_in[i].expression };
		bool usable = !find_metric(sources, built_in[i].name);

		error_free(events_of(&(struct metric_plan){ .sources = sources }, &like, &events));
		vector_foreach(event, &events)
			usable = usable && event_exists(sources, *event);
		if (usable)
			vector_add(&sources->metrics,
				   (struct metric){ copy_text(built_in[i].name),
						    copy_text(built_in[i].expression),
						    copy_text(built_in[i].description),
						    copy_text(built_in[i].groups),
						    copy_text(built_in[i].unit), 1 });
	}
}

static bool covers(const selector_vector *selectors, struct planned_metric run,
		   const text_vector *events)
{
	vector_foreach(event, events) {
		bool found = false;

		for (u32 i = run.first; i < run.first + run.count; i++)
			found |= text_equal(selectors->items[i].metric_name, *event);
		if (!found)
			return false;
	}
	return true;
}

static bool wants_group(const struct metric_plan *plan, const struct metric *metric)
{
	if (!metric->needs_all_counters ||
	    host_setting(&plan->sources->host, "nmi_watchdog", 0) <= 0)
		return !metric->never_grouped;
	notice(plan->sources->host.notices,
	       "Note: the events of %s are not counted as a group. " WATCHDOG_ADVICE, metric->name);
	return false;
}

static struct error *add_events(struct metric_plan *plan, const struct metric *metric,
				const text_vector *events, selector_vector *selectors)
{
	size_t first = selectors->count;

	/* Intel's top-down events must follow "slots" in their group. */
	for (int pass = 0; pass < 2; pass++) {
		vector_foreach(event, events) {
			size_t before = selectors->count;

			if ((strcasecmp(*event, "slots") != 0) != pass)
				continue;
			struct error *error = events_parse(plan->sources, *event, selectors);
			if (error)
				return error_prefix(error, "the metric %s cannot be counted here",
						    metric->name);
			for (size_t i = before; i < selectors->count; i++) {
				selectors->items[i].metric_name = copy_text(*event);
				selectors->items[i].weak_group = true;
			}
		}
	}
	if (!plan->ungrouped && wants_group(plan, metric))
		selectors_group(selectors, first, NULL);
	return NULL;
}

static struct error *add_metric(struct metric_plan *plan, const struct metric *metric,
				selector_vector *selectors)
{
	SCOPED(text_vector_free) text_vector events = { 0 };
	struct planned_metric planned = { metric, (u32)selectors->count, 0 };

	TRY(events_of(plan, metric, &events));
	/* A figure is printed beside an event, so even a constant needs one. */
	if (!events.count)
		vector_add(&events, copy_text("duration_time"));
	vector_foreach(earlier, &plan->metrics) {
		if (earlier->metric == metric)
			return NULL;
		if (!plan->unshared && covers(selectors, *earlier, &events))
			planned = (struct planned_metric){ metric, earlier->first, earlier->count };
	}
	if (!planned.count) {
		TRY(add_events(plan, metric, &events, selectors));
		planned.count = (u32)selectors->count - planned.first;
	}
	vector_add(&plan->metrics, planned);
	return NULL;
}

static bool is_named(const struct metric *metric, const char *name)
{
	SCOPED(text_vector_free) text_vector groups = { 0 };
	bool named = !strcasecmp(metric->name, name);

	text_split(metric->groups, ";", &groups);
	vector_foreach(group, &groups)
		named |= !strcasecmp(*group, name);
	return named;
}

struct error *metric_plan_add(struct metric_plan *plan, const char *list,
			      selector_vector *selectors)
{
	SCOPED(text_vector_free) text_vector names = { 0 };

	text_split(list, ",", &names);
	vector_foreach(name, &names) {
		struct suggestion suggestion = { .word = *name };
		bool found = false;

		vector_foreach(metric, &plan->sources->metrics) {
			suggestion_offer(&suggestion, metric->name);
			if (!is_named(metric, *name))
				continue;
			found = true;
			TRY(add_metric(plan, metric, selectors));
		}
		if (!found && suggestion.best)
			return error_usage("there is no metric '%s'. Did you mean '%s'?", *name,
					   suggestion.best);
		if (!found)
			return error_new("there is no metric or group '%s' on this machine. `sear "
					 "list metric` shows those that there are.",
					 *name);
	}
	return names.count ? NULL : error_usage("the list of metrics is empty");
}
