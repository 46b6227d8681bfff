#include "cmd/script_counts.h"

#include "count/stat_file.h"

struct count_lister {
	struct output *out;
	struct runner *runner;
	selector_vector events;
	struct count_table table;
	enum aggregation aggregation;
	bool intervals, has_heading;
};

static struct error *give_event(struct count_lister *lister, const reading_vector *readings,
				u32 event, u64 time)
{
	const char *name = vector_at(&lister->events, event)->name;
	struct reading sum = { .cpu = -1 };
	bool sums = lister->runner && lister->aggregation == BY_NOTHING;

	vector_foreach(it, readings) {
		int tid = vector_at(&lister->table.threads, it->thread)->tid;

		if (it->event != event)
			continue;
		sum.value += it->value;
		sum.enabled += it->enabled;
		sum.running += it->running;
		if (!lister->runner)
			output_printf(lister->out, "%3d %8d %15llu %15llu %15llu %15llu %s\n",
				      it->cpu, tid, it->value, it->enabled, it->running, time,
				      name);
		else if (!sums)
			TRY(runner_count(lister->runner, name, tid, it, time));
	}
	return sums ? runner_count(lister->runner, name, -1, &sum, time) : NULL;
}

static struct error *give_round(void *context, const reading_vector *readings, u64 time,
				UNUSED bool final)
{
	struct count_lister *lister = context;

	if (!lister->runner && !lister->has_heading)
		output_printf(lister->out, "%3s %8s %15s %15s %15s %15s %s\n", "CPU", "THREAD",
			      "VAL", "ENA", "RUN", "TIME", "EVENT");
	lister->has_heading = true;
	for (u32 event = 0; event < lister->events.count; event++)
		TRY(give_event(lister, readings, event, time));
	return lister->runner ? runner_interval(lister->runner, time) : NULL;
}

struct error *script_counts(struct output *out, struct runner *runner, struct reader *reader)
{
	struct count_lister lister = { out, runner, .table.events = &lister.events,
				       .aggregation = BY_NOTHING };
	struct error *error = stat_file_read(reader, &lister.events, &lister.table,
					     &(struct stat_file_visitor){ give_round, &lister,
									  &lister.aggregation,
									  &lister.intervals });

	count_table_free(&lister.table);
	selectors_free(&lister.events);
	return error;
}
