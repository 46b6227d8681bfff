/* The table of `sched latency`. */
#include "analysis/sched_latency.h"
#include "base/clock.h"
#include "render/sched_text.h"

static void print_row(struct output *out, const struct latency_row *row)
{
	AUTO_FREE char *name = row->task_count > 1 ?
				       format_text("%s:(%u)", row->task.name, row->task_count) :
				       format_text("%s:%d", row->task.name, row->task.thread.tid);
	u64 average = row->delay / row->switches;

	output_printf(out,
		      "  %-21s |%11.3f ms |%9llu | avg:%8.3f ms | max:%8.3f ms | max start: ", name,
		      (double)row->runtime / NS_PER_MS, row->switches, (double)average / NS_PER_MS,
		      (double)span_length(row->worst) / NS_PER_MS);
	output_time(out, row->worst.start, 5, false);
	output_text(out, " s | max end: ");
	output_time(out, row->worst.end, 5, false);
	output_text(out, " s\n");
}

static void print_rule(struct output *out, int length)
{
	output_char(out, ' ');
	output_repeat(out, '-', length);
	output_char(out, '\n');
}

struct error *sched_print_latency(struct output *out, struct recording *recording,
				  const struct sched_options *options)
{
	SCOPED(sched_latency_free) struct sched_latency latency = { 0 };

	TRY(sched_latency_read(&latency, recording, options->filter, options->sort,
			       options->by_thread));
	output_char(out, '\n');
	print_rule(out, 139);
	output_printf(out, "  %-22s|   Runtime ms  | Switches | %-16s| %-16s| %-26s| %-23s|\n",
		      "Task", "Avg delay ms", "Max delay ms", "Max delay start", "Max delay end");
	print_rule(out, 139);
	vector_foreach(row, &latency.rows)
		print_row(out, *row);
	print_rule(out, 113);
	output_printf(out, "  %-22s|%11.3f ms |%9llu |\n",
		      "TOTAL:", (double)latency.total.runtime / NS_PER_MS, latency.total.switches);
	print_rule(out, 51);
	output_char(out, '\n');
	return NULL;
}
