#include "render/heading.h"

#include "profile/table.h"

void heading_print_events(struct output *out, const struct header *header, struct event_range range)
{
	struct event *const *events = header->events.items + range.first;
	bool braces = range.count > 1 && !range.forced;

	if (braces)
		output_printf(out, "%s { ", events[0]->group_name ?: "anon group");
	for (u32 i = 0; i < range.count; i++)
		output_printf(out, "%s%s", i ? ", " : "", events[i]->name);
	output_text(out, braces ? " }" : "");
}

void heading_print_samples(struct output *out, const struct header *header,
			   struct event_range events, u64 samples)
{
	const char *unit = " KMG";

	for (; samples > 1000 && unit[1]; unit++)
		samples /= 1000;
	output_printf(out, "Samples: %llu%c of event%s '", samples, *unit,
		      MAX(events.count, header->events.items[events.first]->members) > 1 ? "s" :
											   "");
	heading_print_events(out, header, events);
	output_char(out, '\'');
}

void heading_print_live(struct output *out, const struct live *live)
{
	const struct target_options *target = &live->capture.options->target;
	const struct live_counts *last = &live->last;

	output_printf(out, "%.0f irqs/sec  kernel: %.1f%%  exact: %.1f%%  lost: %llu  (",
		      live->last_length ?
			      (double)last->samples * NS_PER_SECOND / (double)live->last_length :
			      0,
		      percent_of(last->kernel, last->samples),
		      percent_of(last->exact, last->samples), record_counts_lost(&live->records));
	if (target->pids || target->tids)
		output_printf(out, "%s %s%s)", target->pids ? "pid" : "tid",
			      target->pids ?: target->tids, live->ended ? ", ended" : "");
	else if (target->cpus)
		output_printf(out, "CPU %s)", target->cpus);
	else
		output_printf(out, "all, %zu CPUs)", live->capture.target.cpus.count);
}
