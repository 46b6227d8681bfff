#include "render/json.h"
#include "render/summary_text.h"

static void print_percent(struct json *json, const char *key, const struct summary *summary,
			  u64 period)
{
	json_number(json, key, "%.2f", summary_percent(summary, period));
}

static void print_portion(struct json *json, const struct summary *summary,
			  const struct portion *portion)
{
	print_percent(json, "percent", summary, portion->period);
	if (summary->event->uncounted)
		json_text(json, "margin", NULL);
	else
		json_number(json, "margin", "%.2f", summary_margin(summary, portion));
	json_unsigned(json, "samples", portion->samples);
}

static void print_if_known(struct json *json, const char *key, double value, bool known)
{
	if (known)
		json_number(json, key, "%.6g", value);
	else
		json_text(json, key, NULL);
}

static void print_time(struct json *json, const struct summary *summary)
{
	static const char *const names[PART_COUNT] = { "own",	  "libraries", "kernel",
						       "unknown", "idle_cpus", "blocked",
						       "waiting" };
	struct busy_time busy = summary->busy;

	print_if_known(json, "elapsed_seconds", (double)busy.elapsed / NS_PER_SECOND, busy.elapsed);
	print_if_known(json, "cpu_seconds", (double)busy.on_cpu / NS_PER_SECOND, busy.on_cpu);
	print_if_known(json, "unsampled_percent", busy_time_off_cpu(busy),
		       busy.elapsed && busy.on_cpu);
	json_gap(json, "\n ");
	json_begin_object(json, "parts");
	for (enum time_part part = 0; part < PART_COUNT; part++)
		if (part == PART_KERNEL && !summary->parts[part].period &&
		    summary->event->attr.exclude_kernel)
			json_text(json, names[part], NULL);
		else
			print_percent(json, names[part], summary, summary->parts[part].period);
	json_end_object(json);
	json_begin_array(json, "libraries");
	vector_foreach(library, &summary->libraries) {
		json_begin_object(json, NULL);
		json_text(json, "name", library->name);
		print_percent(json, "percent", summary, library->portion.period);
		json_end_object(json);
	}
	json_end_array(json);
	json_begin_array(json, "idle_threads");
	for (size_t i = 0; summary->idle_period && i < summary->profile->unshaped.idle_names.count;
	     i++)
		json_text(json, NULL, summary->profile->unshaped.idle_names.items[i]);
	json_end_array(json);
}

static void print_trust(struct json *json, const struct summary_page *page)
{
	const struct summary *summary = page->summary;

	json_gap(json, "\n ");
	json_begin_object(json, "trust");
	json_unsigned(json, "lost_samples", record_counts_lost(&summary->profile->counts));
	json_bool(json, "has_stacks", summary->has_stacks);
	print_if_known(json, "cut_percent", summary_percent(summary, summary->cut),
		       summary->cut || chain_is_unwound(&summary->event->attr));
	print_percent(json, "nameless_percent", summary, summary->nameless);
	print_percent(json, "lineless_percent", summary, summary->lineless);
	json_begin_array(json, "notes");
	vector_foreach(note, page->notes)
		json_text(json, NULL, *note);
	json_end_array(json);
	json_end_object(json);
}

static void print_function(struct json *json, const struct summary *summary,
			   const struct costly_function *function)
{
	static const char *const kinds[] = { "own", "library", "library", "kernel", "unknown" };
	const struct frame *frame = function->frame;

	json_gap(json, "\n  ");
	json_begin_object(json, NULL);
	json_text(json, "name", frame->name);
	json_text(json, "dso", frame->location ? frame->location->dso->name : NULL);
	json_text(json, "kind", kinds[function->kind]);
	json_text(json, "state", state_names[function->state]);
	print_portion(json, summary, &function->portion);
	json_begin_array(json, "path");
	for (size_t i = function->path.frames.count; i--;)
		json_text(json, NULL, function->path.frames.items[i]->name);
	json_end_array(json);
	print_percent(json, "path_percent", summary, function->path.period);
	json_end_object(json);
}

static void print_line(struct json *json, const struct summary *summary,
		       const struct costly_line *line)
{
	json_gap(json, "\n  ");
	json_begin_object(json, NULL);
	json_text(json, "file", line->frame->source->file);
	json_unsigned(json, "line", line->frame->source->line);
	json_text(json, "function", line->frame->name);
	json_text(json, "text", line->text);
	print_portion(json, summary, &line->portion);
	json_end_object(json);
}

static void print_calls(struct json *json, const struct call_times *times,
			const struct call_contrast *contrast)
{
	json_gap(json, "\n ");
	json_begin_object(json, "calls");
	json_text(json, "name", times->name);
	json_unsigned(json, "count", times->calls.count);
	json_unsigned(json, "median_ns", call_times_percentile(times, 50));
	json_unsigned(json, "slowest_ns", call_times_percentile(times, 100));
	json_unsigned(json, "slow_from_ns", contrast->limit);
	json_unsigned(json, "slow_count", contrast->counts[SLOW_CALLS]);
	json_begin_array(json, "differences");
	vector_foreach(part, &contrast->parts) {
		json_begin_object(json, NULL);
		json_text(json, "function", part->function);
		json_text(json, "state", state_names[part->state]);
		json_unsigned(json, "usual_ns", (u64)part->per_call[USUAL_CALLS]);
		json_unsigned(json, "slow_ns", (u64)part->per_call[SLOW_CALLS]);
		json_end_object(json);
	}
	json_end_array(json);
	json_end_object(json);
}

void summary_print_json(struct output *out, const struct summary_page *page)
{
	const struct summary *summary = page->summary;
	AUTO_JSON struct json json = { out, .comma = ", ", .colon = ": " };

	json_begin_object(&json, NULL);
	json_text(&json, "command", summary->command);
	json_text(&json, "event", summary->event->name);
	json_text(&json, "unit", event_unit_name(summary->event));
	json_unsigned(&json, "total", summary->total.period);
	json_unsigned(&json, "samples", summary->total.samples);
	json_unsigned(&json, "threads", summary->threads);
	print_time(&json, summary);
	print_trust(&json, page);
	if (page->calls->calls.count)
		print_calls(&json, page->calls, page->contrast);
	json_gap(&json, "\n ");
	json_begin_array(&json, "functions");
	vector_foreach(function, &summary->functions)
		print_function(&json, summary, function);
	json_end_array(&json);
	json_gap(&json, "\n ");
	json_begin_array(&json, "lines");
	vector_foreach(line, &summary->lines)
		print_line(&json, summary, line);
	json_end_array(&json);
	json_gap(&json, "\n ");
	json_begin_array(&json, "next");
	vector_foreach(step, page->steps) {
		json_begin_object(&json, NULL);
		json_text(&json, "command", step->command);
		json_text(&json, "reason", step->reason);
		json_end_object(&json);
	}
	json_end_array(&json);
	json_end_object(&json);
	output_char(out, '\n');
}
