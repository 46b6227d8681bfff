#include "base/text.h"
#include "binary/debuginfod.h"
#include "capture/plan.h"
#include "cmd/lacking.h"
#include "cmd/sampling.h"
#include "cmd/tty.h"
#include "cmd/view.h"
#include "profile/trust.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define USUAL_ENTRIES 20
#define HEADING_ROWS 5

struct top_settings {
	struct sampling_settings sampling;
	struct table_settings table;
	struct annotation_settings annotation;
	struct screen_settings screen;
	struct filter_options filters;
	struct input_settings names;
	struct source_settings sources;
	const char *delay, *stacks, *annotated;
	int entries, least_samples;
	bool zero, hide_kernel, hide_user, group;
};

#define SETTINGS struct top_settings

static const struct option options[] = {
	LACKS(top_lacks),
	INCLUDE(sampling_options, sampling),
	TEXT(0, "call-graph", stacks, "HOW",
	     "how to take stacks (unwind or fp), and then how to show them, as in report"),
	TEXT('d', "delay", delay, "SECONDS", "the time between updates (2)"),
	FLAG('z', "zero", zero, "show only the samples since the last update; else they fade"),
	INCLUDE(screen_options, screen),
	OPTION(INT, 'E', "entries", entries, "N", "show so many rows"),
	OPTION(INT, 'f', "count-filter", least_samples, "N",
	       "only rows with at least so many samples"),
	FLAG('K', "hide_kernel_symbols", hide_kernel, "leave out the kernel's samples"),
	FLAG('U', "hide_user_symbols", hide_user, "leave out those of user space"),
	FLAG(0, "group", group, "show the events side by side"),
	INCLUDE(hybrid_options, names),
	INCLUDE(table_options, table),
	TEXT(0, "fields", table.query.fields, "LIST",
	     "the columns: keys, overhead, overhead_children, sample, period"),
	TEXT(0, "comms", filters.comms, "LIST", "only these commands"),
	TEXT(0, "dsos", filters.dsos, "LIST", "only these binaries"),
	TEXT(0, "symbols", filters.symbols, "LIST", "only these functions"),
	TEXT(0, "sym-annotate", annotated, "NAME",
	     "with --stdio: annotate this function at each update"),
	OPTION(COUNT, 'v', "verbose", sampling.capture.verbosity, NULL,
	       "twice: print each event's attr"),
	INCLUDE(annotation_option_table, annotation),
	INCLUDE(source_options, sources),
	INCLUDE(name_options, names),
	{ 0 },
};

struct top {
	struct top_settings *settings;
	struct output *out;
	struct event_sources events;
	selector_vector selectors;
	struct binary_settings names;
	struct filter filter;
	struct query query;
	struct source_files sources;
	struct live live;
	struct browser browser;
};

/* "dwarf,8192,fractal,callee": the method and its size come first, if they are there. */
static void split_call_graph(struct top_settings *settings, char **method)
{
	const char *text = settings->stacks, *rest = text + strcspn(text, ",");
	struct stack_choice choice;

	*method = copy_text_part(text, (size_t)(rest - text));

	struct error *refusal = stack_choice_parse(*method, &choice);
	error_free(refusal);
	if (refusal) {
		settings->table.graph = text;
		settings->sampling.default_stacks = true;
		return;
	}
	size_t digits = *rest ? strspn(rest + 1, "0123456789") : 0;
	if (digits && strchr(",", rest[digits + 1]))
		rest += digits + 1;
	free(*method);
	settings->sampling.stacks = *method = copy_text_part(text, (size_t)(rest - text));
	settings->table.graph = *rest ? rest + 1 : NULL;
}

/* Samples get the fields that the keys look at. Those of tracepoints are not known yet. */
static void sample_for_keys(const struct query_options *query, struct capture_options *capture)
{
	SCOPED(text_vector_free) text_vector words = { 0 };

	text_split(query->sort ?: "", ", ", &words);
	text_split(query->fields ?: "", ", ", &words);
	vector_foreach(word, &words) {
		SCOPED(query_free) struct query one = { 0 };

		error_free(query_parse(
			&one, &(struct query_options){ .fields = *word + (**word == '+') }));

		bool is_physical = one.needs & NEED_PAGES && one.needs & NEED_DATA_ADDRESSES;
		capture->extra_fields |=
			(one.needs & NEED_DATA_ADDRESSES ? PERF_SAMPLE_ADDR : 0) |
			(one.needs & NEED_DATA_SOURCES ? PERF_SAMPLE_DATA_SRC : 0) |
			(one.needs & NEED_WEIGHTS ? PERF_SAMPLE_WEIGHT_STRUCT : 0) |
			(is_physical ? PERF_SAMPLE_PHYS_ADDR :
			 one.needs & NEED_PAGES ?
				       PERF_SAMPLE_DATA_PAGE_SIZE | PERF_SAMPLE_CODE_PAGE_SIZE |
					       PERF_SAMPLE_TRANSACTION :
				       0);
		capture->switch_events |= !!(one.needs & NEED_PARALLELISM);
		capture->branch_filter |= one.needs & NEED_BRANCHES ? PERF_SAMPLE_BRANCH_ANY : 0;
	}
}

static struct error *plan_sampling(struct top *top, const struct invocation *invocation)
{
	struct top_settings *settings = top->settings;
	struct capture_options *capture = &settings->sampling.capture;
	AUTO_FREE char *method = NULL;

	if (settings->stacks)
		split_call_graph(settings, &method);
	TRY(sampling_parse(invocation, &settings->sampling, &top->events, &top->selectors));
	TRY(names_parse(invocation, &settings->names, &top->names));
	/* Nothing is stored, so a stack copy might as well be unwound at once. */
	if (capture->stacks.method == STACKS_COPY)
		capture->stacks.method = STACKS_UNWIND;
	vector_foreach(selector, &top->selectors)
		if (selector->stacks.method == STACKS_COPY)
			selector->stacks.method = STACKS_UNWIND;
	if (plan_uses(capture, STACKS_BRANCHES))
		return error_usage("top does not support --call-graph lbr. Use -g.");
	sampling_choose_clock(capture);
	capture->names = &top->names;
	capture->extra_fields = PERF_SAMPLE_CPU;
	sample_for_keys(&settings->table.query, capture);
	return NULL;
}

static void print_annotation(struct top *top, const struct table *table)
{
	SCOPED(selection_free) struct selection selection;

	selection_make(&selection, table->profile, table->events, NULL);
	vector_foreach(frame, &table->profile->frames) {
		const struct location *location = frame->location;

		if (!location || !location->symbol ||
		    !(symbol_name_is(location->symbol->name, top->settings->annotated) ||
		      (frame->full_name && !frame->inlined &&
		       text_equal(frame->name, top->settings->annotated))))
			continue;
		SCOPED(annotation_free) struct annotation annotation = { 0 };
		struct error *error =
			annotation_make_at(&annotation, table->profile, top->live.catalog, location,
					   &top->browser.annotating);

		if (error) {
			output_printf(top->out, "%s\n", error->message);
			error_free(error);
			return;
		}
		annotation_weigh(&annotation, &selection, &selection.tallies);
		annotation_print_listing(top->out, &annotation, &top->browser.annotation_style,
					 &table->profile->header);
		return;
	}
	output_printf(top->out, "%s has no samples yet.\n", top->settings->annotated);
}

static void print_update(struct top *top)
{
	struct report_style style = top->browser.style;
	struct winsize size = { 0 };
	bool on_terminal = !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);

	live_update(&top->live);
	style.quiet = true;
	style.most_rows =
		style.most_rows ?:
			size.ws_row > 2 * HEADING_ROWS ?
			(size_t)(size.ws_row - HEADING_ROWS - 2) / top->browser.events.count + 1 :
			USUAL_ENTRIES;
	output_text(top->out, on_terminal ? "\033[H\033[2J" : "");
	vector_foreach(range, &top->browser.events) {
		SCOPED(table_free) struct table table;

		table_build(&table, &top->live.profile, &top->query, *range,
			    style.graph.style != GRAPH_NONE);
		output_text(top->out, "   PerfTop: ");
		heading_print_live(top->out, &top->live);
		output_text(top->out, " [");
		heading_print_events(top->out, &table.profile->header, *range);
		output_text(top->out, "]\n");
		output_repeat(top->out, '-', 79);
		output_text(top->out, "\n\n");
		if (top->settings->annotated)
			print_annotation(top, &table);
		else
			report_print_table(top->out, &table, &style);
	}
	output_flush(top->out);
}

/* A key from the terminal, or 0. */
static char wait_for_key(void)
{
	struct pollfd keyboard = { .fd = tcgetpgrp(STDIN_FILENO) == getpgrp() ? STDIN_FILENO : -1,
				   .events = POLLIN };
	char key = 0;

	tty_take_keys();
	if (poll(&keyboard, 1, LIVE_PUMP_MS) > 0 && read(STDIN_FILENO, &key, 1) != 1)
		return 'q';
	return key;
}

static struct error *print_updates(struct top *top)
{
	struct error *error = NULL;

	tty_guard(STDIN_FILENO);
	for (char key; !error && !top->live.ended && !top->out->failure &&
		       (key = wait_for_key()) != 'q' && !tty_is_interrupted();) {
		if (key && !strchr("zKU", key))
			notice(top->events.host.notices,
			       "The keys are q to quit, z to forget at each update, and K and U to "
			       "hide the kernel's and the user's samples.");
		live_toggle(&top->live, key);
		if (!(error = live_pump(&top->live)) && top->live.due)
			print_update(top);
	}
	tty_release();
	trust_tell(top->names.host.notices, &top->live.profile.warnings);
	trust_tell(top->names.host.notices, &top->live.profile.notes);
	return error;
}

static struct error *check_settings(struct top *top, const struct invocation *invocation,
				    bool *browses)
{
	struct top_settings *settings = top->settings;
	struct query_options *query = &settings->table.query;

	if (settings->entries < 0 || settings->least_samples < 0)
		return error_usage("-E and -f cannot be negative");
	settings->screen.stdio |= settings->annotated && !settings->screen.tui;
	if (settings->annotated && settings->screen.tui)
		return error_usage(
			"--sym-annotate is for --stdio. In the browser, press a on the function.");
	TRY(wants_browser(invocation, &settings->screen, browses));
	TRY(shape_settings_parse(&settings->table.shape, true, &top->browser.shape));
	TRY(live_parse_delay(&top->live, settings->delay));
	TRY(plan_sampling(top, invocation));
	TRY(config_choice(invocation, "top.children", &settings->table.children));
	query->sort = query->sort	    ?:
			      query->fields ? NULL :
		      query->hierarchy	    ? "comm,dso,symbol" :
					      "dso,symbol";
	TRY(table_settings_parse(invocation, &settings->table, &top->browser.style));
	top->browser.style.most_rows = (size_t)settings->entries;
	top->browser.style.least_samples = (u64)settings->least_samples;
	top->live.zero = settings->zero;
	top->live.hide_kernel = settings->hide_kernel;
	top->live.hide_user = settings->hide_user;
	return annotation_settings_parse(invocation, &settings->annotation, &top->sources,
					 &top->browser);
}

static struct error *watch(struct top *top, const struct invocation *invocation)
{
	struct top_settings *settings = top->settings;
	struct live *live = &top->live;
	bool browses = false;

	TRY(check_settings(top, invocation, &browses));
	TRY(live_open(live, &settings->sampling.capture));
	settings->table.query.formats = &live->profile.formats;
	TRY(table_settings_plan(&settings->table, &live->capture.header, true, &top->browser.style,
				&top->query, &live->options));
	TRY(filter_parse_for(&top->filter, &settings->filters, &live->capture.header, NULL));
	live->options.time_quantum = live->delay;
	live->options.filter = &top->filter;
	live->options.shape = &top->browser.shape;
	live->options.inlining = inlining_of(&settings->sources);
	live->options.full_paths = settings->sources.full_paths;
	live->options.merges_cores = input_merges_cores(&settings->names, browses, NULL);
	TRY(live_start(live));
	event_ranges(&live->profile, settings->group ? CHOICE_YES : CHOICE_UNSET, true,
		     &top->browser.events);

	top->browser.profile = &live->profile;
	top->browser.catalog = live->catalog;
	top->browser.live = live;
	top->browser.query = settings->table.query;
	if (browses)
		TRY(open_browser(&top->browser, top->events.host.notices, &settings->screen,
				 &browses));
	if (!browses)
		return print_updates(top);
	view_report(&top->browser);
	return top->browser.error;
}

static struct error *run(struct invocation *invocation, void *settings)
{
	struct top top = { .settings = settings, .out = invocation->out };
	struct error *error = watch(&top, invocation);

	browser_close(&top.browser);
	vector_free(&top.browser.style.cells.widths);
	live_stop(&top.live);
	debuginfod_free(top.names.debuginfod);
	source_files_free(&top.sources);
	query_free(&top.query);
	shape_free(&top.browser.shape);
	filter_free(&top.filter);
	selectors_free(&top.selectors);
	event_sources_free(&top.events);
	return error;
}

const struct command top_command = {
	.name = "top",
	.summary = "show where the time goes right now",
	.options = options,
	DEFAULTS(.table.max_stack = INT32_MAX, .delay = "2"),
	.run = run,
};
