#include "cmd/report.h"

#include "base/clock.h"
#include "base/text.h"
#include "cmd/block_reports.h"
#include "cmd/lacking.h"
#include "cmd/pager.h"
#include "profile/trust.h"
#include "render/call_times_text.h"
#include "render/header_text.h"
#include "render/record_counts_text.h"
#include "render/record_text.h"
#include "render/tasks_text.h"

#define SETTINGS struct report_settings

const struct option report_options[] = {
	LACKS(report_lacks),
	INCLUDE(input_options, input),
	INCLUDE(store_options, input.store),
	INCLUDE(screen_options, screen),
	INCLUDE(table_options, table),
	FLAG('q', "quiet", quiet, "print the rows and nothing else"),
	TEXT('F', "fields", table.query.fields, "LIST",
	     "the columns: keys, overhead, overhead_children, sample, period"),
	FLAG(0, "show-cpu-utilization", table.query.show_levels,
	     "add columns for kernel and user time"),
	FLAG(0, "showcpuutilization", table.query.show_levels, "the same"),
	OPTION(TEXT_IF_ANY, 'g', "call-graph", table.graph, "HOW",
	       "graph|fractal|flat|folded|none, a percentage, caller|callee, address|srcline"),
	FLAG('G', "inverted", table.inverted, "the same as -g caller"),
	TEXT('p', "parent", table.query.parent, "REGEX", "sort by the caller that matches"),
	FLAG('x', "exclude-other", table.query.only_with_parent,
	     "leave out samples with no such caller"),
	CHOICE(0, "group", table.group, "show the events side by side"),
	INCLUDE(hybrid_options, input),
	CHOICE('b', "branch-stack", table.branches,
	       "one row for each taken branch (default if the samples have them)"),
	FLAG(0, "branch-history", table.history,
	     "show the latest branches before each sample as its call graph"),
	FLAG(0, "total-cycles", block_cycles,
	     "one row for each block of code between branches, with its cycles"),
	FLAG(0, "mem-mode", table.memory, "report memory accesses, weighed by their latency"),
	FLAG(0, "latency", table.query.latency,
	     "sort by the share of wall-clock time, so that serial code stands out"),
	TEXT(0, "parallelism", filters.parallelism, "LIST",
	     "only samples taken while so many threads ran, as in 1,4-8"),
	INCLUDE(filter_option_table, filters),
	TEXT('d', "dsos", filters.dsos, "LIST", "only these binaries"),
	TEXT(0, "socket-filter", filters.socket, "N", "only the CPUs of this socket"),
	TEXT(0, "symbol-filter", symbol_part, "TEXT",
	     "only rows whose function's name contains this"),
	FLAG('U', "hide-unresolved", table.query.hide_unresolved,
	     "only samples that have a symbol"),
	TEXT(0, "time-quantum", time_quantum, "TIME", "the step of the time key (100ms)"),
	FLAG(0, "raw-trace", raw_tracepoints, "show a tracepoint's fields as plain numbers"),
	OPTION(TEXT_IF_ANY, 0, "stdio-color", color, "WHEN",
	       "colour the text: always, never or auto"),
	FLAG(0, "ns", nanoseconds, "show times in nanoseconds"),
	TEXT('t', "field-separator", table.separator, "TEXT", "put this between columns"),
	INCLUDE(annotation_option_table, annotation),
	INCLUDE(source_options, sources),
	INCLUDE(name_options, input),
	CHOICE('m', NULL, input.modules, "the same as --modules"),
	INCLUDE(itrace_options, input),
	INCLUDE(stitching_options, input),
	FLAG(0, "header", header, "describe the recording first"),
	FLAG(0, "header-only", header_only, "describe the recording and stop"),
	FLAG('I', "show-info", full_header, "include the topology in that description"),
	FLAG(0, "spans", spans, "say how long the calls took that `record --span` has marked"),
	FLAG(0, "tasks", tasks, "list the threads, each under the one that started it"),
	FLAG(0, "mmaps", mappings, "the same with their mappings"),
	FLAG(0, "stats", stats, "count the records of each type"),
	FLAG(0, "stat", stats, "the same"),
	CHOICE(0, "skip-empty", skip_empty, "leave out zero counts, and events without samples"),
	FLAG('D', "dump-raw-trace", dump, "print every record in full"),
	{ 0 },
};

struct report {
	struct report_settings *settings;
	struct output *out;
	const struct invocation *invocation;
	struct profile_file file;
	struct browser browser; /* its styles serve for text too */
	bool browses;
	struct source_files sources;
	struct filter filter;
	struct query query;
	struct profile profile;
	struct profile_options profile_options;
};

static struct error *check_sort_keys(UNUSED void *target, const char *text)
{
	SCOPED(query_free) struct query query = { 0 };

	return query_parse(&query, &(struct query_options){ .sort = text });
}

static struct error *apply_config(const struct invocation *invocation,
				  struct report_settings *settings, struct report_style *style)
{
	struct table_settings *table = &settings->table;
	enum choice group = CHOICE_UNSET;

	TRY(config_choice(invocation, "report.children", &table->children));
	TRY(config_choice(invocation, "report.skip-empty", &settings->skip_empty));
	/* The key says whether recorded groups are shown as such; unlike the option, it makes none.
	 */
	TRY(config_choice(invocation, "report.group", &group));
	if (!table->group && group == CHOICE_NO)
		table->group = CHOICE_NO;
	if (!table->query.sort && !table->query.fields) {
		TRY(config_parse(invocation, "report.sort_order", check_sort_keys, NULL));
		config_default(invocation, "report.sort_order", &table->query.sort);
	}
	return table_settings_parse(invocation, table, style);
}

static struct error *check_settings(struct report *report, const struct invocation *invocation)
{
	struct report_settings *settings = report->settings;
	struct report_style *style = &report->browser.style;

	TRY(apply_config(invocation, settings, style));
	if (invocation->words.count > 1)
		return error_usage("report takes one word at most, a part of a function's name. "
				   "Name the recording with -i.");

	if (!duration_parse(settings->time_quantum, &report->profile_options.time_quantum))
		return error_usage("'%s' is not a length of time such as 100ms",
				   settings->time_quantum);
	style->symbol_part = invocation->words.items[0] ?: settings->symbol_part;
	style->cells.keys.nanoseconds = settings->nanoseconds;
	style->time_slices = settings->filters.time;
	style->quiet = settings->quiet;
	report->sources.symfs = settings->input.symfs;
	settings->screen.stdio |= !settings->screen.tui && (settings->table.separator ||
							    settings->header || settings->quiet);
	TRY(wants_color(invocation, settings->color, &style->color));
	style->color &= !settings->table.separator || settings->color;
	TRY(wants_browser(invocation, &settings->screen, &report->browses));
	TRY(shape_settings_parse(&settings->table.shape, report->browses, &report->browser.shape));
	return annotation_settings_parse(invocation, &settings->annotation, &report->sources,
					 &report->browser);
}

static bool is_no_tracepoint(const struct perf_event_attr *attr)
{
	return !attr_is_tracepoint(attr);
}

/* Without their formats, tracepoints are still events like any other. */
static void offer_tracepoint_fields(struct report *report)
{
	struct query_options *query = &report->settings->table.query;
	struct profile *profile = &report->profile;
	struct error *error = profile_file_read_formats(&report->file,
							report->settings->raw_tracepoints, profile);

	if (error && !report->settings->quiet)
		notice(report->invocation->host.notices,
		       "Note: the fields of tracepoints are left out: %s", error->message);
	if (!error && profile->header.events.count &&
	    !header_any(&profile->header, is_no_tracepoint))
		query->usual_keys = "trace";
	query->formats = &profile->formats;
	query->labels = &profile->label_names;
	error_free(error);
}

static struct error *load_profile(struct report *report)
{
	struct report_settings *settings = report->settings;
	struct profile_options *wanted = &report->profile_options;

	offer_tracepoint_fields(report);
	TRY(table_settings_plan(&settings->table, &report->profile.header, report->browses,
				&report->browser.style, &report->query, wanted));
	wanted->inlining = inlining_of(&settings->sources);
	wanted->full_paths = settings->sources.full_paths;
	wanted->filter = &report->filter;
	wanted->shape = &report->browser.shape;
	wanted->merges_cores = input_merges_cores(&settings->input, report->browses, NULL);
	wanted->relative = report->query.options.relative && !report->browses;
	TRY(profile_file_filter(&report->file, &report->profile, &settings->filters,
				&report->filter));
	TRY(load_profile_input(report->invocation, &settings->input, &report->file, wanted,
			       &report->profile));
	event_ranges(&report->profile, settings->table.group, settings->skip_empty == CHOICE_NO,
		     &report->browser.events);
	return NULL;
}

static void print_profile(struct report *report)
{
	const struct report_settings *settings = report->settings;
	const struct profile *profile = &report->profile;
	struct notices *notices = report->invocation->host.notices;
	struct output *out = report->out;

	if (settings->header)
		header_print(out, &profile->header, settings->full_header);
	if (!settings->quiet) {
		if (!settings->header)
			output_text(out, "# To display the perf.data header info, please use "
					 "--header/--header-only options.\n#\n");
		report_print_elided(out, &report->query, &report->filter);
		output_printf(out, "#\n# Total Lost Samples: %llu\n#\n",
			      record_counts_lost(&profile->counts));
	}
	vector_foreach(range, &report->browser.events) {
		SCOPED(table_free) struct table table;

		table_build(&table, &report->profile, &report->query, *range,
			    report->browser.style.graph.style != GRAPH_NONE);
		report_print_table(out, &table, &report->browser.style);
	}
	if (!settings->quiet)
		report_print_tip(out, &profile->header);
	output_flush(out);
	if (!profile->counts.by_type[PERF_RECORD_SAMPLE])
		notice(notices, "Note: %s has no samples. %s%s.", profile->header.path,
		       advice_for_no_samples(&profile->counts),
		       profile->counts.trace_type ?
			       "" :
			       "; or with --wall, if the program mostly waits");
	if (!settings->quiet)
		trust_tell(notices, &profile->notes);
	trust_tell(notices, &profile->warnings);
}

static struct error *show_profile(struct report *report, const struct invocation *invocation)
{
	SCOPED(text_vector_free) text_vector script_words = { 0 };
	struct browser *browser = &report->browser;

	TRY(open_profile_input(invocation, &report->settings->input, &report->file,
			       &report->profile));
	list_script_words(invocation, &report->settings->input, &report->file, &script_words);
	TRY(load_profile(report));
	browser->catalog = report->file.catalog;
	browser->profile = &report->profile;
	browser->query = report->settings->table.query;
	report->browses &= browser->events.count > 0;
	if (report->browses)
		TRY(open_browser(browser, invocation->host.notices, &report->settings->screen,
				 &report->browses));
	browser->script_words = script_words.count ? &script_words : NULL;
	if (!report->browses && !report->settings->table.shape.readable &&
	    browser->shape.readable) {
		browser->shape.readable = 0;
		profile_shape(&report->profile, &browser->shape);
	}
	if (report->browses)
		view_report(browser);
	else
		print_profile(report);
	browser_close(browser);
	browser->script_words = NULL;
	return NULL;
}

static struct error *check_sample(void *context, const struct record *record, u64 offset)
{
	const struct recording *recording = context;
	struct sample sample;
	const char *fault = record->type == PERF_RECORD_SAMPLE ?
				    sample_parse(recording->header, record, &sample) :
				    NULL;

	return fault ? reader_damaged(recording->reader, offset, fault) : NULL;
}

static struct error *print_records(struct report *report, struct recording *recording)
{
	const struct report_settings *settings = report->settings;

	if (settings->header || settings->header_only)
		header_print(report->out, recording->header, settings->full_header);
	if (settings->header_only)
		return NULL;
	if (settings->tasks || settings->mappings)
		return tasks_print(report->out, recording, settings->mappings);
	TRY(settings->dump ? dump_print(report->out, recording, true) :
			     recording_play(recording, false, check_sample, recording));
	stats_print(report->out, recording->header, &recording->counts,
		    settings->skip_empty ? settings->skip_empty == CHOICE_YES : settings->dump);
	recording->hides_trace = true;
	return NULL;
}

static struct error *print_spans(struct report *report, const struct invocation *invocation)
{
	const struct filter_options *filters = &report->settings->filters;
	SCOPED(recording_close) struct recording recording = { 0 };
	SCOPED(call_times_free) struct call_times times = { 0 };

	if (filters->comms || filters->dsos || filters->symbols || filters->cpus ||
	    filters->socket || filters->states || filters->parallelism || filters->switch_on ||
	    filters->switch_off)
		return error_usage("--spans chooses calls only by --pid, --tid, --time, "
				   "--slower-than and --faster-than");
	TRY(open_input(invocation, &report->settings->input, READ_TWICE, &recording));
	TRY(filter_parse(&report->filter, filters, &recording));
	TRY(recording_read_calls(&recording));
	call_times_make(&times, &recording.counts.calls, &report->filter);
	call_times_print(report->out, &times);
	output_flush(report->out);
	trust_note_recording(&recording);
	return NULL;
}

static struct error *report_on(struct report *report, const struct invocation *invocation)
{
	const struct report_settings *settings = report->settings;
	bool records_only = settings->header_only || settings->dump || settings->stats ||
			    settings->tasks || settings->mappings;

	TRY(check_settings(report, invocation));
	if (settings->spans)
		return print_spans(report, invocation);
	if (settings->block_cycles && (settings->table.query.sort || settings->table.query.fields ||
				       settings->table.separator || settings->screen.tui))
		return error_usage("--total-cycles has columns of its own, so it takes no -s, -F, "
				   "-t or --tui");
	if (settings->block_cycles)
		return block_report(invocation,
				    &(struct block_question){
					    settings->input, &settings->filters, NULL,
					    report->browser.style.least_percent, settings->quiet });
	if (!records_only)
		return show_profile(report, invocation);

	SCOPED(recording_close) struct recording recording = { 0 };
	TRY(open_input(invocation, &settings->input, 0, &recording));
	TRY(print_records(report, &recording));
	output_flush(report->out);
	debug_kernel_maps(invocation, &settings->input, &recording);
	trust_note_recording(&recording);
	return NULL;
}

struct error *report_run(struct invocation *invocation, void *own_settings)
{
	struct report_settings settings = *(struct report_settings *)own_settings;
	struct report report = { .settings = &settings,
				 .out = invocation->out,
				 .invocation = invocation };
	struct error *error = report_on(&report, invocation);
	AUTO_FREE char *next_file = report.browser.next_file;

	vector_free(&report.browser.events);
	vector_free(&report.browser.style.cells.widths);
	source_files_free(&report.sources);
	profile_free(&report.profile);
	query_free(&report.query);
	shape_free(&report.browser.shape);
	filter_free(&report.filter);
	profile_file_close(&report.file);
	if (!next_file)
		return error;
	settings = *(struct report_settings *)own_settings;
	settings.input.path = next_file;
	return report_run(invocation, &settings);
}

const struct command report_command = {
	.name = "report",
	.summary = "show where a recording's samples fell",
	.arguments = "[PART OF A NAME]",
	.options = report_options,
	.defaults = &(const SETTINGS)REPORT_DEFAULTS,
	.settings_size = sizeof(SETTINGS),
	.run = report_run,
	.pages = true,
};
