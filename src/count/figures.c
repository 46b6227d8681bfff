#include "count/figures.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>

#define HARDWARE(config) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##config
#define CACHE_MISSES(cache, name)                                                               \
	{                                                                                       \
		PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | 1 << 16,                      \
			PERF_COUNT_HW_CACHE_##cache, 100, "%7.2f%%", "of all " name " accesses" \
	}

/* An event over another of its type. */
static const struct {
	u32 type, config, divisor;
	double factor;
	const char *format, *name;
} ratios[] = {
	{ HARDWARE(INSTRUCTIONS), PERF_COUNT_HW_CPU_CYCLES, 1, "%7.2f ", "insn per cycle" },
	{ HARDWARE(BRANCH_MISSES), PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 100, "%7.2f%%",
	  "of all branches" },
	{ HARDWARE(CACHE_MISSES), PERF_COUNT_HW_CACHE_REFERENCES, 100, "%8.3f %%",
	  "of all cache refs" },
	{ HARDWARE(STALLED_CYCLES_FRONTEND), PERF_COUNT_HW_CPU_CYCLES, 100, "%7.2f%%",
	  "frontend cycles idle" },
	{ HARDWARE(STALLED_CYCLES_BACKEND), PERF_COUNT_HW_CPU_CYCLES, 100, "%7.2f%%",
	  "backend cycles idle" },
	CACHE_MISSES(L1D, "L1-dcache"),
	CACHE_MISSES(L1I, "L1-icache"),
	CACHE_MISSES(LL, "LL-cache"),
	CACHE_MISSES(DTLB, "dTLB cache"),
	CACHE_MISSES(ITLB, "iTLB cache"),
};

struct spot {
	const struct count_table *table;
	const struct count_row *row;
	const struct selector *event;
	struct planned_metric run;
};

static double count_at(const struct spot *spot, const struct selector *event)
{
	const struct cell *cell = &spot->row->cells[event - spot->table->events->items];

	return cell_is_counted(cell) ? cell->value.mean : NAN;
}

static bool same_cgroup(const struct selector *a, const struct selector *b)
{
	return text_equal(a->cgroup ?: "", b->cgroup ?: "");
}

/* Only counts of the same privilege levels, on the same kind of core, can be divided. */
static double partner_count(const struct spot *spot, u32 config)
{
	const struct perf_event_attr *own = &spot->event->attr;

	vector_foreach(other, spot->table->events) {
		const struct perf_event_attr *attr = &other->attr;

		if (attr_is(attr, own->type, (own->config & ~(u64)UINT32_MAX) | config) &&
		    attr->exclude_user == own->exclude_user &&
		    attr->exclude_kernel == own->exclude_kernel &&
		    attr->exclude_host == own->exclude_host && same_cgroup(other, spot->event) &&
		    count_at(spot, other) > 0)
			return count_at(spot, other);
	}
	return NAN;
}

static double running_time(const struct spot *spot)
{
	vector_foreach(other, spot->table->events)
		if (attr_is_clock(&other->attr) && same_cgroup(other, spot->event) &&
		    count_at(spot, other) > 0)
			return count_at(spot, other);
	return NAN;
}

static void add_figure(figure_vector *figures, double value, const char *format, const char *unit,
		       const char *name)
{
	struct figure figure = { .value = value,
				 .format = format,
				 .is_rate = text_equal(name, "/sec") };

	snprintf(figure.name, sizeof(figure.name), "%s%s%s", unit,
		 *unit && !figure.is_rate ? "  " : "", name);
	vector_add(figures, figure);
}

static void add_usual(const struct spot *spot, figure_vector *figures)
{
	static const char *const prefixes[] = { "", "K", "M", "G" };
	const struct perf_event_attr *attr = &spot->event->attr;
	double count = count_at(spot, spot->event), time = running_time(spot);
	size_t prefix = 0;

	for (size_t i = 0; i < ARRAY_SIZE(ratios); i++) {
		if (attr->type != ratios[i].type || (u32)attr->config != ratios[i].config)
			continue;
		if (!isnan(partner_count(spot, ratios[i].divisor)))
			add_figure(figures,
				   ratios[i].factor * count /
					   partner_count(spot, ratios[i].divisor),
				   ratios[i].format, "", ratios[i].name);
		return;
	}
	if (attr_is_clock(attr)) {
		add_figure(figures, count / spot->table->elapsed.mean, "%8.3f", "",
			   "CPUs utilized");
	} else if (!isnan(time) && attr->type == PERF_TYPE_HARDWARE &&
		   (u32)attr->config == PERF_COUNT_HW_CPU_CYCLES) {
		add_figure(figures, count / time, "%8.3f", "", "GHz");
	} else if (!isnan(time)) {
		double rate = count * spot->event->scale / time * NS_PER_SECOND;

		for (; rate > 1000 && prefix + 1 < ARRAY_SIZE(prefixes); prefix++)
			rate /= 1000;
		add_figure(figures, rate, "%8.3f", prefixes[prefix], "/sec");
	}
}

/* Of several kinds of core, one that lacks any of a metric's events has no part in it. */
static bool is_left_out(const struct spot *spot, const struct selector *event)
{
	const struct selector *events = spot->table->events->items + spot->run.first;
	bool lacks = false, has_others = false;

	for (u32 i = 0; event->pmu && !event->uncore && i < spot->run.count; i++) {
		bool is_own = text_equal(events[i].pmu ?: "", event->pmu);

		lacks |= is_own && events[i].unsupported;
		has_others |= !is_own && events[i].origin == event->origin;
	}
	return lacks && has_others;
}

/*
 * An event that runs on several PMUs counts as their sum. But a thread's counter for one kind of
 * core waits while the thread is on another, and is scaled up as if it had missed that time. So
 * those counts are added first, and then scaled by the time that none of them ran.
 */
static double give_count(void *context, const char *name, bool sources)
{
	const struct spot *spot = context;
	double sum = NAN, counted = 0, enabled = 0, running = 0;

	if (text_equal(name, "duration_time") && !sources)
		return spot->table->elapsed.mean;
	for (u32 i = spot->run.first; i < spot->run.first + spot->run.count; i++) {
		const struct selector *event = &spot->table->events->items[i];
		const struct cell *cell = &spot->row->cells[i];
		/* With a unit, a scale is only for show, and formulas go by the bare count. */
		double scale = event->unit && *event->unit ? 1 : event->scale;

		if (!text_equal(event->metric_name, name) ||
		    (!sources && (!cell_is_counted(cell) || is_left_out(spot, event))))
			continue;
		sum = isnan(sum) ? 0 : sum;
		if (sources) {
			sum++;
		} else if (cell->last_cpu < 0 && event->cpus.count && !spot->table->unscaled) {
			counted += cell->counted.mean * scale;
			enabled = fmax(enabled, cell->enabled.mean);
			running += cell->running.mean;
		} else {
			sum += cell->value.mean * scale;
		}
	}
	return running > 0 ? sum + counted * fmax(enabled / running, 1) : sum;
}

void figures_of(const struct count_table *table, const struct metric_plan *plan,
		const struct count_row *row, u32 event, figure_vector *figures)
{
	struct spot spot = { table, row, &table->events->items[event] };

	if (!spot.event->metric_name || !plan) {
		if (cell_is_counted(&row->cells[event]) &&
		    count_table_shown_as(table, event) == event)
			add_usual(&spot, figures);
		return;
	}
	vector_foreach(planned, &plan->metrics) {
		const struct metric *metric = planned->metric;

		spot.run = *planned;
		if (planned->first == event)
			add_figure(figures, metric_value(plan, metric, give_count, &spot), "%8.2f",
				   metric->unit, metric->name);
	}
}

void figure_columns_of(const struct count_table *table, const struct metric_plan *plan,
		       const struct count_row *row, u32 event, figure_vector *figures)
{
	AUTO_FREE struct count_row *ideal =
		allocate(sizeof(*ideal) + table->events->count * sizeof(struct cell), 1);
	SCOPED(free_scoped) figure_vector possible = { 0 }, actual = { 0 };

	/* A row in which every supported event has counted shows which figures there can be. */
	for (size_t i = 0; i < table->events->count; i++)
		ideal->cells[i].value.mean = ideal->cells[i].enabled.mean =
			ideal->cells[i].running.mean = !table->events->items[i].unsupported;
	figures_of(table, plan, ideal, event, &possible);
	figures_of(table, plan, row, event, &actual);
	for (size_t i = 0; i < possible.count; i++) {
		possible.items[i].value = i < actual.count ? actual.items[i].value : NAN;
		if (!possible.items[i].is_rate)
			vector_add(figures, possible.items[i]);
	}
}
