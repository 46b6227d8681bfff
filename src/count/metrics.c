#include "count/metrics.h"

#include "base/file.h"
#include "base/output.h"
#include "base/text.h"
#include "count/formula.h"
#include "kernel/cpu_model.h"
#include "kernel/topdown.h"
#include "kernel/topology.h"

#include <math.h>

#define MAX_REFERENCES 32

struct evaluation {
	const struct metric_plan *plan;
	metric_input *input; /* NULL while we only look for the events */
	void *context;
	int depth;
	const struct pmu *core; /* that of the metric in hand, if it is for one kind */
};

/* Each kind of core may have its own metric of a name. */
static const struct metric *find_metric(const struct evaluation *evaluation, const char *name)
{
	vector_foreach(metric, &evaluation->plan->sources->metrics)
		if (!strcasecmp(metric->name, name) &&
		    (!metric->pmu || !evaluation->core ||
		     text_equal(metric->pmu, evaluation->core->name)))
			return metric;
	return NULL;
}

static const struct pmu *core_of(struct event_sources *sources, const struct metric *metric)
{
	vector_foreach(pmu, &sources->pmus)
		if (metric->pmu && text_equal(pmu->name, metric->pmu))
			return pmu;
	return NULL;
}

/* `core` is the only kind that counts an event which names no PMU, or NULL. */
static struct error *parse_for(struct event_sources *sources, const struct pmu *core,
			       const char *event, selector_vector *selectors)
{
	const struct pmu *chosen = sources->only_core;

	sources->only_core = core ?: chosen;

	struct error *error = events_parse_known(sources, event, selectors);
	sources->only_core = chosen;
	return error;
}

static bool event_exists(const struct evaluation *evaluation, const char *name)
{
	SCOPED(selectors_free) selector_vector selectors = { 0 };
	struct error *error =
		parse_for(evaluation->plan->sources, evaluation->core, name, &selectors);
	bool exists = !error;

	error_free(error);
	return exists;
}

/* Intel's tables write the time that an event's instructions take to retire as its modifier R. */
static bool is_latency(const char *name)
{
	return text_ends(name, "/R") || text_ends(name, ":R");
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

static const struct pmu *any_core(const struct evaluation *evaluation)
{
	vector_foreach(pmu, event_sources_pmus(evaluation->plan->sources))
		if (pmu->core)
			return evaluation->core ?: pmu;
	return NULL;
}

/* Kinds of core differ in it, so it is unknown for a metric of them all. */
static double slots_in_a_cycle(const struct evaluation *evaluation)
{
	const struct pmu *core = any_core(evaluation);
	AUTO_FREE char *text = core ? file_read_value("%s/caps/slots", core->directory) : NULL;
	u64 slots;

	if (!evaluation->core && pmus_count_cores(&evaluation->plan->sources->pmus) > 1)
		return NAN;
	return text && text_to_u64(text, 0, &slots) && slots ? (double)slots : NAN;
}

static bool is_model(const struct evaluation *evaluation, const char *pattern)
{
	const struct pmu *core = any_core(evaluation);
	AUTO_FREE char *model = cpu_model(&evaluation->plan->sources->host,
					  core && core->cpus.count ? *core->cpus.items : 0);

	return cpu_model_matches(pattern, model);
}

static bool has_smt(const struct host *host)
{
	return count_units(host, 0) > count_units(host, 3);
}

static double constant(const struct evaluation *evaluation, const char *name)
{
	const struct metric_plan *plan = evaluation->plan;
	static const char *const counts[] = { "num_cpus", "num_packages", "num_dies", "num_cores" };
	const struct host *host = &plan->sources->host;

	for (int depth = 0; depth < (int)ARRAY_SIZE(counts); depth++)
		if (!strcasecmp(name, counts[depth]) || !strcasecmp(name, "num_cpus_online"))
			return count_units(host, depth);
	if (!strcasecmp(name, "smt_on"))
		return has_smt(host);
	if (!strcasecmp(name, "core_wide"))
		return plan->whole_cores || !has_smt(host);
	if (!strcasecmp(name, "slots"))
		return slots_in_a_cycle(evaluation);
	if (!strcasecmp(name, "system_tsc_freq"))
		return plan->sources->time_stamp_rate > 0 ?
			       plan->sources->time_stamp_rate :
			       (plan->sources->time_stamp_rate = cpu_time_stamp_rate(host));

	AUTO_FREE char *memory_table = format_text("%s/firmware/acpi/tables/NFIT", host->sysfs);
	return strcasecmp(name, "has_pmem") ? NAN : (double)file_exists(memory_table);
}

static struct error *evaluate(const struct evaluation *evaluation, const struct metric *metric,
			      double *value, text_vector *events);

static double ask(void *context, enum formula_question question, const char *name)
{
	const struct evaluation *evaluation = context;
	const struct metric *other = find_metric(evaluation, name);
	double value = NAN;

	if (question == ASK_CONSTANT)
		return constant(evaluation, name);
	if (question == ASK_EXISTS)
		return event_exists(evaluation, name);
	if (question == ASK_MODEL)
		return is_model(evaluation, name);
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

	inner.core = core_of(evaluation->plan->sources, metric) ?: inner.core;
	if (++inner.depth > MAX_REFERENCES)
		return error_new("the metric %s refers to itself. Correct its expression.",
				 metric->name);

	struct error *error =
		formula_evaluate(metric->expression, &(struct formula_scope){ ask, &inner }, value,
				 events ? &names : NULL);
	if (error)
		return error_prefix(error, "bad expression in the metric %s", metric->name);
	vector_foreach(name, &names) {
		const struct metric *other = find_metric(&inner, *name);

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

/* Counts from different kinds of core must not be divided by each other. */
bool metric_is_countable(struct event_sources *sources, const struct metric *metric)
{
	SCOPED(text_vector_free) text_vector events = { 0 };
	struct error *error =
		events_of(&(struct metric_plan){ .sources = sources }, metric, &events);
	bool countable = !error;
	size_t kinds = 0;

	error_free(error);
	vector_foreach(event, &events) {
		SCOPED(selectors_free) selector_vector found = { 0 };

		error = events_parse_known(sources, *event, &found);
		countable &= !error;
		error_free(error);
		if (!countable || (found.items->pmu && kinds && found.count != kinds))
			return false;
		kinds = found.items->pmu ? found.count : kinds;
	}
	return countable;
}

static bool spans_kinds(const struct metric_plan *plan, const struct metric *metric)
{
	return !metric->pmu && !plan->sources->only_core &&
	       pmus_count_cores(&plan->sources->pmus) > 1;
}

/* What a kind of core lacks of other events must not keep it out of this metric. */
static bool has_nothing_else(const selector_vector *selectors, struct planned_metric run,
			     const text_vector *events)
{
	for (u32 i = run.first; i < run.first + run.count; i++)
		if (selectors->items[i].topdown != TOPDOWN_SLOTS &&
		    !text_vector_has(events, selectors->items[i].metric_name))
			return false;
	return true;
}

static bool covers(const selector_vector *selectors, struct planned_metric run,
		   const struct metric *metric, const text_vector *events)
{
	if (!text_equal(run.metric->pmu ?: "", metric->pmu ?: ""))
		return false;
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
		return !metric->never_grouped &&
		       !(metric->grouped_without_smt && has_smt(&plan->sources->host));
	notice(plan->sources->host.notices,
	       "Note: the events of %s are not counted as a group. " WATCHDOG_ADVICE, metric->name);
	return false;
}

static struct error *add_events(struct metric_plan *plan, const struct metric *metric,
				const text_vector *events, selector_vector *selectors)
{
	size_t first = selectors->count;

	vector_foreach(event, events) {
		size_t before = selectors->count;
		struct error *error =
			parse_for(plan->sources, core_of(plan->sources, metric), *event, selectors);

		if (error)
			return error_prefix(error, "the metric %s cannot be counted here",
					    metric->name);
		for (size_t i = before; i < selectors->count; i++) {
			selectors->items[i].metric_name = copy_text(*event);
			selectors->items[i].weak_group = true;
		}
	}
	if (!plan->ungrouped && wants_group(plan, metric))
		selectors_group(selectors, first, NULL);
	return topdown_arrange(plan->sources, selectors, first);
}

static void leave_out_latencies(const struct metric_plan *plan, const struct metric *metric,
				text_vector *events)
{
	size_t kept = 0;

	vector_foreach(event, events) {
		if (is_latency(*event))
			free(*event);
		else
			events->items[kept++] = *event;
	}
	if (kept < events->count)
		notice(plan->sources->host.notices,
		       "Note: %s has no value. It needs retirement latencies (the modifier R), "
		       "which sear does not measure.",
		       metric->name);
	events->count = kept;
}

static struct error *add_metric(struct metric_plan *plan, const struct metric *metric,
				selector_vector *selectors)
{
	SCOPED(text_vector_free) text_vector events = { 0 };
	struct planned_metric planned = { metric, (u32)selectors->count, 0 };

	TRY(events_of(plan, metric, &events));
	leave_out_latencies(plan, metric, &events);
	/* A figure is printed beside an event, so even a constant needs one. */
	if (!events.count)
		vector_add(&events, copy_text("duration_time"));
	vector_foreach(earlier, &plan->metrics) {
		if (earlier->metric == metric)
			return NULL;
		if (!plan->unshared && covers(selectors, *earlier, metric, &events) &&
		    (!spans_kinds(plan, metric) || has_nothing_else(selectors, *earlier, &events)))
			planned = (struct planned_metric){ metric, earlier->first, earlier->count };
	}
	if (!planned.count) {
		TRY(add_events(plan, metric, &events, selectors));
		planned.count = (u32)selectors->count - planned.first;
	}
	vector_add(&plan->metrics, planned);
	return NULL;
}

bool metric_has_name(const struct metric *metric, const char *name)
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
	const struct pmu *only = plan->sources->only_core;

	text_split(list, ",", &names);
	vector_foreach(name, &names) {
		struct suggestion suggestion = { .word = *name };
		bool found = false;

		vector_foreach(metric, &plan->sources->metrics) {
			suggestion_offer(&suggestion, metric->name);
			if (!metric_has_name(metric, *name) ||
			    (metric->pmu && only && !text_equal(metric->pmu, only->name)))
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
