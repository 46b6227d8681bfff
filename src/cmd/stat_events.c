#include "base/text.h"
#include "cmd/stat.h"
#include "count/built_in_metrics.h"
#include "kernel/cgroup.h"
#include "kernel/topdown.h"

static const char *const detailed[] = {
	"L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
	("L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,"
	 "iTLB-loads,iTLB-load-misses"),
	"L1-dcache-prefetches,L1-dcache-prefetch-misses",
};

static struct error *add_default(struct event_sources *sources, bool whole_cpus,
				 selector_vector *selectors)
{
	static const char *const stalls[] = { "stalled-cycles-frontend", "stalled-cycles-backend" };

	TRY(events_parse(sources, whole_cpus ? "cpu-clock" : "task-clock", selectors));
	TRY(events_parse(sources, "context-switches,cpu-migrations,page-faults,cycles", selectors));
	for (size_t i = 0; i < ARRAY_SIZE(stalls); i++)
		vector_foreach(pmu, event_sources_pmus(sources))
			if (text_equal(pmu->name, "cpu") && pmu_has_alias(pmu, stalls[i]))
				TRY(events_parse(sources, stalls[i], selectors));
	return events_parse(sources, "instructions,branches,branch-misses", selectors);
}

/* A metric finds its events by their places, so none may move. */
static void group_with_metrics(const struct metric_plan *plan, selector_vector *selectors)
{
	if (selectors_fit_one_group(selectors))
		selectors_group(selectors, 0, NULL);
	else
		notice(plan->sources->host.notices,
		       "Note: --group leaves out the events of these metrics, which need groups of "
		       "their own.");
}

static struct error *add_events(const struct stat_settings *settings, bool whole_cpus,
				const char *root, struct metric_plan *plan,
				selector_vector *selectors)
{
	bool has_metrics = settings->metrics.count || settings->topdown;
	bool one_cgroup = names_one_cgroup(&settings->cgroups);

	TRY(parse_event_options(plan->sources, &settings->events, selectors));
	if (!selectors->count && !has_metrics)
		TRY(add_default(plan->sources, whole_cpus, selectors));
	for (int level = 0; level < MIN(settings->detail, (int)ARRAY_SIZE(detailed)); level++)
		TRY(events_parse(plan->sources, detailed[level], selectors));
	/* Cgroups go by the order in which the events were typed. */
	if (settings->cgroups.count && !one_cgroup)
		TRY(assign_cgroups(&settings->cgroups, root, selectors));
	if (settings->group)
		selectors_group(selectors, 0, NULL);
	TRY(topdown_arrange(plan->sources, selectors, 0));
	vector_foreach(list, &settings->metrics)
		TRY(metric_plan_add(plan, *list, selectors));
	for (int level = 1; settings->topdown && level <= MAX(settings->topdown_level, 1);
	     level++) {
		AUTO_FREE char *group = format_text("TopdownL%d", level);

		TRY(metric_plan_add(plan, group, selectors));
	}
	if (settings->group && has_metrics)
		group_with_metrics(plan, selectors);
	return one_cgroup ? assign_cgroups(&settings->cgroups, root, selectors) : NULL;
}

static struct error *add_for_each_cgroup(const struct stat_settings *settings, const char *root,
					 struct metric_plan *plan, selector_vector *selectors)
{
	SCOPED(text_vector_free) text_vector names = { 0 };

	TRY(cgroup_expand(root, settings->each_cgroup, &names));
	vector_foreach(name, &names) {
		struct metric_plan own_plan = { plan->sources, plan->whole_cores, plan->ungrouped,
						plan->unshared };
		SCOPED(free_scoped) selector_vector own = { 0 };
		struct error *error = add_events(settings, true, root, &own_plan, &own);
		u32 base = (u32)selectors->count;

		vector_foreach(selector, &own) {
			set_cgroup(selector, root, *name);
			selector->leader += base;
			vector_add(selectors, *selector);
		}
		vector_foreach(planned, &own_plan.metrics)
			vector_add(&plan->metrics,
				   (struct planned_metric){ planned->metric, planned->first + base,
							    planned->count });
		vector_free(&own_plan.metrics);
		TRY(error);
	}
	return NULL;
}

static void finish_selector(const struct stat_settings *settings, struct selector *selector)
{
	if (attr_is_clock(&selector->attr)) {
		free(selector->unit);
		selector->unit = copy_text("msec");
		selector->scale = 1e-6;
	}
	keep_to_level(selector, settings->all_user, settings->all_kernel);
}

static struct error *choose_core(struct event_sources *sources, const char *kind)
{
	vector_foreach(pmu, event_sources_pmus(sources))
		if (pmu->core && text_starts(pmu->name, "cpu_") &&
		    !strcasecmp(pmu->name + strlen("cpu_"), kind))
			sources->only_core = pmu;
	return sources->only_core ?
		       NULL :
		       error_usage("this CPU has no cores of the kind '%s'. Leave out --cputype.",
				   kind);
}

struct error *stat_choose_events(const struct stat_settings *settings, bool whole_cpus,
				 struct metric_plan *plan, selector_vector *selectors)
{
	AUTO_FREE char *root = NULL;

	if (settings->no_events)
		return NULL;
	if (settings->core)
		TRY(choose_core(plan->sources, settings->core));
	if (settings->metrics.count || settings->topdown)
		metrics_add_built_in(plan->sources);
	if (settings->cgroups.count || settings->each_cgroup) {
		if (!whole_cpus || (settings->cgroups.count && settings->each_cgroup))
			return error_usage("cgroups are counted on whole CPUs: give -a or -C, and "
					   "one of -G and --for-each-cgroup");
		TRY(cgroup_root(&plan->sources->host, &root));
	}
	TRY(settings->each_cgroup ? add_for_each_cgroup(settings, root, plan, selectors) :
				    add_events(settings, whole_cpus, root, plan, selectors));
	vector_foreach(selector, selectors)
		finish_selector(settings, selector);
	return NULL;
}
