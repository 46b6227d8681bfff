#include "render/summary_text.h"

#include "base/text.h"
#include "base/text_width.h"
#include "profile/short_names.h"
#include "render/call_times_text.h"

#include <stdarg.h>
#include <stdio.h>

#define SHARE_COLUMNS 17
#define MOST_FUNCTIONS 6
#define MOST_LINES 5
#define FEWEST_ROWS 2
#define LEAST_LISTED_PERCENT 1
#define LEAST_OFF_CPU_PERCENT 10
#define WIDEST_PROSE 100

/* What may shrink until all fits on the screen. */
struct budget {
	size_t functions, lines, notes;
};

struct screen {
	const struct summary *summary;
	int width;
	struct output text;
	size_t lines;
};

/* Cuts what is too wide. */
PRINTF(2, 3) static void add_line(struct screen *screen, const char *format, ...)
{
	AUTO_FREE char *typed = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&typed, format, arguments) < 0)
		out_of_memory();
	va_end(arguments);

	AUTO_FREE char *line = text_printable(typed);
	bool is_cut = line[text_fit(line, screen->width)];

	output_bytes(&screen->text, line,
		     text_fit(line, screen->width - is_cut * (int)strlen(ELLIPSIS)));
	output_text(&screen->text, is_cut ? ELLIPSIS "\n" : "\n");
	screen->lines++;
}

static void add_gap(struct screen *screen)
{
	add_line(screen, "%s", "");
}

/* The lines after the first are indented as far as the label reaches, or repeat a comment's sign.
 */
static void add_paragraph(struct screen *screen, const char *label, const char *text)
{
	int indent = text_width(label), room = MIN(screen->width, WIDEST_PROSE) - indent;

	for (; *text; label = strchr(label, '#') ? label : "") {
		size_t fits = MAX(text_fit(text, room), 1), length = fits;

		while (length && text[length] && text[length] != ' ')
			length--;
		length = MIN(length ?: fits, strcspn(text, "\n"));
		add_line(screen, "%-*s%.*s", indent, label, (int)length, text);
		text += length + strspn(text + length, " \n");
	}
}

static void print_seconds(struct output *out, u64 time)
{
	if (time < NS_PER_SECOND / 10)
		output_printf(out, "%.1f ms", (double)time / NS_PER_MS);
	else
		output_printf(out, "%.2f s", (double)time / NS_PER_SECOND);
}

static void print_total(struct output *out, const struct event *event, u64 period)
{
	static const char *const of_heap[] = { " allocated", " allocations", " live at the end",
					       " live at the peak" };
	const char *what = event_is_wall(event)	       ? " of wall-clock time" :
			   event_is_off_cpu(event)     ? " off the CPU" :
			   attr_is_clock(&event->attr) ? " of CPU time" :
			   event_is_of_heap(event)     ? of_heap[event_of_heap(event)] :
							 NULL;

	if (event_counts_time(event))
		print_seconds(out, period);
	else if (event_counts_bytes(event))
		output_byte_count(out, period);
	else
		output_printf(out, "%llu", period);
	if (what)
		output_text(out, what);
	else
		output_printf(out, " %s%s",
			      event_counts_time(event) || event_counts_bytes(event) ? "of " : "",
			      event->name);
}

static void add_heading(struct screen *screen)
{
	const struct summary *summary = screen->summary;
	AUTO_OUTPUT struct output text = { 0 };

	output_text(&text, summary->command);
	if (summary->commands > 1)
		output_printf(&text, " and %zu more program%s", summary->commands - 1,
			      summary->commands > 2 ? "s" : "");
	output_text(&text, *summary->command ? ": " : "");
	print_total(&text, summary->event, summary->total.period);
	if (summary->threads > 1)
		output_printf(&text, " in %zu threads", summary->threads);
	if (summary->busy.elapsed) {
		output_text(&text, ", over ");
		print_seconds(&text, summary->busy.elapsed);
	}
	add_paragraph(screen, "", output_string(&text));
}

static void describe_libraries(const struct summary *summary, struct output *out, int room)
{
	vector_foreach(library, &summary->libraries) {
		double percent = summary_percent(summary, library->portion.period);
		AUTO_FREE char *entry =
			format_text("%s%s %.0f%%", out->length ? ", " : "", library->name, percent);

		if (percent < LEAST_LISTED_PERCENT || (room -= text_width(entry)) < 0)
			break;
		output_text(out, entry);
	}
}

static void add_off_cpu(struct screen *screen)
{
	const struct summary *summary = screen->summary;
	double off_cpu = busy_time_off_cpu(summary->busy);
	AUTO_OUTPUT struct output text = { 0 };

	if (summary->idle_period) {
		const struct unshaped *unshaped = &summary->profile->unshaped;

		output_printf(&text, "  Left out: %zu thread%s that never ran:",
			      unshaped->idle_names.count,
			      unshaped->idle_names.count > 1 ? "s" : "");
		vector_foreach(name, &unshaped->idle_names)
			if (name == unshaped->idle_names.items || *name != name[-1])
				output_printf(&text, "%s %s",
					      name == unshaped->idle_names.items ? "" : ",", *name);
		add_line(screen, "%s", output_string(&text));
	} else if (off_cpu >= LEAST_OFF_CPU_PERCENT && !summary->parts[PART_IDLE_CPUS].samples) {
		output_printf(&text,
			      "Not in these figures: waiting%s, %s %.0f%% of the elapsed time.",
			      summary->event->attr.exclude_kernel ? " and the kernel" : "",
			      summary->threads > 1 ? "at least" : "about", off_cpu);
		add_paragraph(screen, "  ", output_string(&text));
	}
}

static void add_parts(struct screen *screen)
{
	static const char *const labels[PART_COUNT] = { "your code",	    "libraries", "kernel",
							"unknown code",	    "idle CPUs", "blocked",
							"waiting for a CPU" };
	const struct summary *summary = screen->summary;

	for (enum time_part part = 0; part < PART_COUNT; part++) {
		AUTO_OUTPUT struct output more = { 0 };
		u64 period = summary->parts[part].period;

		if (!period && (part > PART_KERNEL || event_is_off_cpu(summary->event) ||
				(part == PART_KERNEL && event_is_of_heap(summary->event))))
			continue;
		if (part == PART_LIBRARIES)
			describe_libraries(summary, &more,
					   screen->width - (int)strlen("  100.0%  libraries ()"));
		if (part == PART_BLOCKED && screen->width >= 2 * LEAST_SUMMARY_WIDTH)
			output_text(&more,
				    "asleep, or waiting for input, a lock or another process");
		if (part == PART_KERNEL && !period && summary->event->attr.exclude_kernel)
			add_line(screen, "  %6s  kernel (not sampled)", "?");
		else
			add_line(screen, "  %5.1f%%  %s%s%s%s", summary_percent(summary, period),
				 labels[part], more.length ? " (" : "", output_string(&more),
				 more.length ? ")" : "");
	}
	add_off_cpu(screen);
}

static void print_fault(struct output *out, double percent, const char *if_none, const char *what)
{
	if (percent > 0)
		output_printf(out, ", %s%.1f%% %s", percent < 0.1 ? "under " : "",
			      MAX(percent, 0.1), what);
	else
		output_printf(out, ", %s", if_none);
}

static void add_trust(struct screen *screen, const text_vector *notes, size_t shown)
{
	const struct summary *summary = screen->summary;
	const struct record_counts *counts = &summary->profile->counts;
	u64 lost = record_counts_lost(counts);
	AUTO_OUTPUT struct output text = { 0 };

	if (summary->event->uncounted)
		output_text(&text, "the file has no number of samples");
	else
		output_printf(&text, "%llu sample%s", summary->total.samples,
			      summary->total.samples == 1 ? "" : "s");
	if (summary->event->attr.type != EVENT_TYPE_FOREIGN)
		print_fault(&text,
			    percent_of(lost, lost + counts->thinned +
						     counts->by_type[PERF_RECORD_SAMPLE]),
			    "none lost", "lost");
	if (!summary->has_stacks)
		output_text(&text, ", no stacks");
	else if (summary->cut || chain_is_unwound(&summary->event->attr))
		print_fault(&text, summary_percent(summary, summary->cut), "all stacks whole",
			    "with cut stacks");
	else if (summary->event->attr.type != EVENT_TYPE_FOREIGN)
		output_text(&text,
			    ", stacks not checked (code without frame pointers hides callers)");
	print_fault(&text, summary_percent(summary, summary->nameless), "all named",
		    "without a name");
	output_char(&text, '.');
	add_paragraph(screen, "Trust: ", output_string(&text));
	for (size_t i = 0; i < MIN(shown, notes->count); i++)
		add_paragraph(screen, "  ", notes->items[i]);
	if (shown < notes->count)
		add_line(screen, "  `sear report` has %zu %snote%s.", notes->count - shown,
			 shown ? "more " : "", notes->count - shown > 1 ? "s" : "");
}

static void print_share(struct output *out, const struct summary *summary,
			const struct portion *portion)
{
	output_printf(out, "  %5.1f%% ", summary_percent(summary, portion->period));
	if (!summary->event->uncounted)
		output_printf(out, "+/-%.1f", MAX(summary_margin(summary, portion), 0.1));
	output_repeat(out, ' ', MAX(SHARE_COLUMNS - (s64)out->length, 1));
}

static void print_function_name(struct output *out, const struct frame *frame, int room)
{
	if (frame->name)
		name_print_fitted(out, frame->name, room);
	else
		output_text(out, "[no name]");
}

/* The nearest caller gets its room first. */
static void add_path(struct screen *screen, const struct costly_function *function)
{
	const struct hot_path *path = &function->path;
	double percent = percent_of(path->period, function->portion.period);
	AUTO_FREE char *start =
		percent < 95 ? format_text("%.0f%% of it via ", percent) : copy_text("via ");
	int indent = screen->width < 2 * LEAST_SUMMARY_WIDTH ? 4 : SHARE_COLUMNS + 2,
	    room = screen->width - indent - (int)strlen(start) - (int)strlen(ELLIPSIS " > ");
	AUTO_FREE char *names = copy_text("");
	size_t count = 0;

	for (; count < path->frames.count; count++) {
		AUTO_OUTPUT struct output name = { 0 };
		bool is_alone = path->frames.count == 1;

		print_function_name(&name, path->frames.items[count],
				    is_alone ? room : MAX(room * 2 / 3, 12));

		char *longer =
			format_text("%s%s%s", output_string(&name), count ? " > " : "", names);
		bool is_last = count + 1 == path->frames.count && !path->goes_on;
		if (count && text_width(longer) > room + is_last * (int)strlen(ELLIPSIS " > ")) {
			free(longer);
			break;
		}
		free(names);
		names = longer;
	}
	if (count)
		add_line(screen, "%*s%s%s%s", indent, "", start,
			 path->goes_on || count < path->frames.count ? ELLIPSIS " > " : "", names);
}

/* What tells more than its name does; or NULL. */
static const char *remark_on(const struct summary *summary, const struct costly_function *function)
{
	const struct frame *frame = function->frame;

	if (function->state)
		return function->state == STATE_BLOCKED ? "blocked" : "waiting for a CPU";
	if (function->kind == CODE_KERNEL || !frame->location)
		return function->kind == CODE_KERNEL ? "kernel" : "unknown code";
	if (function->kind != CODE_OWN || frame_is_nameless(frame))
		return frame->location->dso->name;
	if (text_starts(frame->name, "operator") && frame->source && frame->source->line)
		return frame->line;
	return summary->commands > 1 ? frame->location->dso->name : NULL;
}

static void add_function(struct screen *screen, const struct costly_function *function)
{
	const struct frame *frame = function->frame;
	const char *remark = remark_on(screen->summary, function);
	AUTO_OUTPUT struct output text = { 0 };
	AUTO_FREE char *after =
		!remark ? copy_text("") : format_text(*remark == '[' ? "  %s" : "  [%s]", remark);

	print_share(&text, screen->summary, &function->portion);

	int room = screen->width - (int)text.length;
	bool has_after = text_width(after) <= room / 2 ||
			 text_width(after) + text_width(frame->name ?: "[no name]") <= room;
	print_function_name(&text, frame, room - has_after * text_width(after));
	add_line(screen, "%s%s", output_string(&text), has_after ? after : "");
	add_path(screen, function);
}

static bool is_listed(const struct summary *summary, const struct portion *portion, size_t place)
{
	return !place || summary_percent(summary, portion->period) >= LEAST_LISTED_PERCENT;
}

static void add_source_line(struct screen *screen, const struct costly_line *line)
{
	AUTO_OUTPUT struct output text = { 0 };
	AUTO_FREE char *place = format_text("%s:%u", text_basename(line->frame->source->file),
					    line->frame->source->line);

	print_share(&text, screen->summary, &line->portion);
	output_text(&text, place);
	if (line->frame->name && screen->width - text_width(output_string(&text)) > SHARE_COLUMNS) {
		output_text(&text, " in ");
		print_function_name(&text, line->frame,
				    screen->width - text_width(output_string(&text)));
	}
	add_line(screen, "%s", output_string(&text));
	if (line->text && *line->text)
		add_line(screen, "%*s%s",
			 screen->width < 2 * LEAST_SUMMARY_WIDTH ? 4 : SHARE_COLUMNS + 2, "",
			 line->text);
}

static void add_source_lines(struct screen *screen, size_t most, const char *remedy)
{
	const struct summary *summary = screen->summary;
	double lineless = summary_percent(summary, summary->lineless);
	bool lacks_text = false;

	if (!summary->lines.count && lineless < LEAST_LISTED_PERCENT)
		return;
	add_gap(screen);
	add_paragraph(screen, "",
		      summary->has_stacks ?
			      "Costliest lines of your code, with the library work that they call" :
			      "Costliest lines of your code, without what they call");
	for (size_t i = 0; i < MIN(most, summary->lines.count) &&
			   is_listed(summary, &summary->lines.items[i].portion, i);
	     i++) {
		add_source_line(screen, &summary->lines.items[i]);
		lacks_text |= !summary->lines.items[i].text;
	}
	if (lineless >= LEAST_LISTED_PERCENT) {
		AUTO_FREE char *text = format_text("%.1f%% has no line, mostly in %s. %s.",
						   lineless, summary->lineless_in->name, remedy);

		add_paragraph(screen, "  ", text);
	} else if (lacks_text && summary->source_doubt && most > FEWEST_ROWS) {
		AUTO_FREE char *text = format_text("No text: %s", summary->source_doubt);

		add_paragraph(screen, "  ", text);
	}
}

/* A command is never cut, since the rest might do something else. It goes on in the next line as a
 * shell understands it. */
static void add_command(struct screen *screen, const char *command)
{
	AUTO_FREE char *printable = text_printable(command);
	bool is_quoted = false;

	for (const char *rest = printable, *start = "  ";;) {
		int room = screen->width - (int)strlen(start);
		size_t fits = text_fit(rest, room - 2), length = 0;

		if (!rest[text_fit(rest, room)]) {
			add_line(screen, "%s%s", start, rest);
			return;
		}
		for (size_t i = 0; i < fits; i++) {
			if (!is_quoted && rest[i] == '\\')
				fits += ++i == fits;
			else if (rest[i] == '\'')
				is_quoted = !is_quoted;
			else if (!is_quoted && rest[i] == ' ')
				length = i + 1;
		}
		is_quoted &= !length;
		add_line(screen, "%s%.*s%s\\", start, (int)(length ?: fits), rest,
			 is_quoted ? "'" : "");
		start = length ? "    " : is_quoted ? "'" : "";
		rest += length ?: fits;
	}
}

static void add_steps(struct screen *screen, const next_step_vector *steps)
{
	add_gap(screen);
	add_line(screen, "Next");
	vector_foreach(step, steps) {
		AUTO_FREE char *reason = format_text("# %s", step->reason);

		if (text_width(step->command) + text_width(reason) + 4 <= screen->width) {
			add_line(screen, "  %s  %s", step->command, reason);
			continue;
		}
		add_command(screen, step->command);
		add_paragraph(screen, "    # ", step->reason);
	}
}

static void add_call_part(struct screen *screen, const struct call_part *part)
{
	static const char *const states[] = { [STATE_RUNNING] = "running",
					      [STATE_BLOCKED] = "blocked",
					      [STATE_WAITING] = "waiting for a CPU" };
	AUTO_OUTPUT struct output text = { 0 };

	output_text(&text, "  +");
	length_print(&text, part->per_call[SLOW_CALLS] - part->per_call[USUAL_CALLS]);
	output_repeat(&text, ' ', MAX(10 - (s64)text.length, 1));
	output_printf(&text, "%s in ", states[part->state]);
	name_print_fitted(&text, part->function, MAX(screen->width - (int)text.length, 8));
	add_line(screen, "%s", output_string(&text));
}

static void add_calls(struct screen *screen, const struct call_times *times,
		      const struct call_contrast *contrast)
{
	AUTO_OUTPUT struct output text = { 0 };

	if (!times->calls.count)
		return;
	output_printf(&text, "%zu call%s of %s: median ", times->calls.count,
		      times->calls.count == 1 ? "" : "s", times->name);
	length_print(&text, (double)call_times_percentile(times, 50));
	output_text(&text, ", slowest ");
	length_print(&text, (double)call_times_percentile(times, 100));
	if (contrast->counts[USUAL_CALLS] && contrast->counts[SLOW_CALLS]) {
		output_printf(&text, ". %zu took ", contrast->counts[SLOW_CALLS]);
		length_print(&text, (double)contrast->limit);
		output_text(&text, " or more: on average ");
		length_print(&text, contrast->means[SLOW_CALLS] - contrast->means[USUAL_CALLS]);
		output_printf(&text, " longer than the rest%s",
			      contrast->parts.count ? ", with" : "");
	}
	add_gap(screen);
	add_paragraph(screen, "", output_string(&text));
	vector_foreach(part, &contrast->parts)
		add_call_part(screen, part);
}

static void fill(struct screen *screen, const struct summary_page *page, struct budget budget)
{
	const struct summary *summary = screen->summary;

	screen->text.length = screen->lines = 0;
	add_heading(screen);
	add_parts(screen);
	add_trust(screen, page->notes, budget.notes);
	add_calls(screen, page->calls, page->contrast);
	if (summary->functions.count) {
		add_gap(screen);
		add_paragraph(
			screen, "",
			"Costliest functions, without what they call (+/- is the margin of error)");
	}
	for (size_t i = 0; i < MIN(budget.functions, summary->functions.count) &&
			   is_listed(summary, &summary->functions.items[i].portion, i);
	     i++)
		add_function(screen, &summary->functions.items[i]);
	add_source_lines(screen, budget.lines, page->remedy_for_lines);
	add_steps(screen, page->steps);
}

/* False if nothing is left to give up. Three rows of each list come before the notes. */
static bool shrink(struct budget *budget)
{
	size_t *longer = budget->lines >= budget->functions ? &budget->lines : &budget->functions;

	if (*longer <= FEWEST_ROWS + 1 && budget->notes)
		budget->notes--;
	else if (*longer)
		--*longer;
	else
		return false;
	return true;
}

void summary_print(struct output *out, const struct summary_page *page, int width)
{
	struct screen screen = { page->summary, MAX(width, LEAST_SUMMARY_WIDTH) };
	struct budget budget = { MOST_FUNCTIONS, MOST_LINES,
				 MIN(page->notes->count, SUMMARY_LINES) };

	do
		fill(&screen, page, budget);
	while (screen.lines > SUMMARY_LINES && shrink(&budget));
	output_bytes(out, screen.text.data, screen.text.length);
	output_free(&screen.text);
}
