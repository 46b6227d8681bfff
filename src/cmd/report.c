#include "base/clock.h"
#include "base/text.h"
#include "cmd/input.h"
#include "render/header_text.h"
#include "render/record_text.h"
#include "render/report_text.h"
#include "render/stats_text.h"
#include "render/trust.h"

#define DEFAULT_GRAPH_PERCENT 0.5

struct report_settings {
	struct input_settings input;
	struct source_settings sources;
	struct filter_options filters;
	struct query_options query;
	const char *graph, *separator, *widths, *percent_limit, *percentage, *time_quantum,
		*symbol_part;
	enum choice children, group, skip_empty, branches;
	int max_stack;
	bool stdio, quiet, dump, stats, header, header_only, full_header, inverted, nanoseconds;
};

#define SETTINGS struct report_settings

static const struct option options[] = {
	INCLUDE(input_options, input),
	FLAG(0, "stdio", stdio, "print text (the only view so far)"),
	FLAG('q', "quiet", quiet, "print the rows and nothing else"),
	TEXT('s', "sort", query.sort, "KEYS",
	     "one row for each: comm, pid, tid, tgid, dso, sym, cpu, time, parent, srcline, "
	     "srcfile"),
	TEXT('F', "fields", query.fields, "LIST",
	     "the columns: keys, overhead, overhead_children, sample, period"),
	FLAG('n', "show-nr-samples", query.show_samples, "add a column with the number of samples"),
	FLAG(0, "show-total-period", query.show_period,
	     "add a column with the sum of their periods"),
	FLAG(0, "show-cpu-utilization", query.show_levels, "add columns for kernel and user time"),
	FLAG(0, "showcpuutilization", query.show_levels, "the same"),
	FLAG('H', "hierarchy", query.hierarchy, "nest the rows, one level for each sort key"),
	CHOICE(0, "children", children,
	       "count a function's callees toward it (default with stacks)"),
	OPTION(TEXT_IF_ANY, 'g', "call-graph", graph, "HOW",
	       "graph|fractal|flat|folded|none, a percentage, caller|callee"),
	FLAG('G', "inverted", inverted, "the same as -g caller"),
	OPTION(INT, 0, "max-stack", max_stack, "N",
	       "read only the innermost N frames of each stack"),
	TEXT('p', "parent", query.parent, "REGEX", "sort by the caller that matches"),
	FLAG('x', "exclude-other", query.only_with_parent, "leave out samples with no such caller"),
	CHOICE(0, "group", group, "show the events side by side"),
	CHOICE(0, "branch-stack", branches,
	       "only --no-branch-stack: report samples, not their branches"),
	INCLUDE(filter_option_table, filters),
	TEXT('d', "dsos", filters.dsos, "LIST", "only these binaries"),
	TEXT(0, "symbol-filter", symbol_part, "TEXT",
	     "only rows whose function's name contains this"),
	FLAG('U', "hide-unresolved", query.hide_unresolved, "only samples that have a symbol"),
	TEXT(0, "percent-limit", percent_limit, "PERCENT", "leave out lighter rows and branches"),
	TEXT(0, "percentage", percentage, "HOW",
	     "of all samples (absolute), or of those that pass (relative)"),
	TEXT(0, "time-quantum", time_quantum, "TIME", "the step of the time key (100ms)"),
	FLAG(0, "ns", nanoseconds, "show times in nanoseconds"),
	TEXT('t', "field-separator", separator, "TEXT", "put this between columns"),
	TEXT('w', "column-widths", widths, "LIST", "fix the widths of the columns"),
	INCLUDE(source_options, sources),
	INCLUDE(name_options, input),
	FLAG(0, "header", header, "describe the recording first"),
	FLAG(0, "header-only", header_only, "describe the recording and stop"),
	FLAG('I', "show-info", full_header, "include the topology in that description"),
	FLAG(0, "stats", stats, "count the records of each type"),
	CHOICE(0, "skip-empty", skip_empty, "leave out zero counts, and events without samples"),
	FLAG('D', "dump-raw-trace", dump, "print every record in full"),
	{ 0 },
};

struct report {
	struct report_settings *settings;
	struct output *out;
	struct recording recording;
	struct report_style style;
	struct filter filter;
	struct query query;
	struct profile profile;
	struct profile_options profile_options;
};

static struct error *parse_widths(const char *list, int_vector *widths)
{
	AUTO_FREE char *copy = copy_text(list);
	int width;

	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		if (!text_to_int(*word ? word : "0", &width) || width < 0 || width > UINT16_MAX)
			return error_usage("'%s' is not a list of widths such as 10,0,30", list);
		vector_add(widths, width);
	}
	return NULL;
}

static struct error *parse_graph(void *graph, const char *text)
{
	return graph_options_parse(graph, text);
}

static struct error *parse_branch_limit(void *graph, const char *text)
{
	int limit;

	if (!text_to_int(text, &limit) || limit < 0)
		return error_new("it must be a number of branches");
	((struct graph_options *)graph)->most_branches = (u32)limit;
	return NULL;
}

static struct error *parse_percent_limit(void *own_style, const char *text)
{
	AUTO_FREE char *number = copy_text_part(text, strcspn(text, "%"));
	struct report_style *style = own_style;

	if (!text_to_double(number, &style->least_percent) || style->least_percent < 0 ||
	    style->least_percent > 100)
		return error_usage("the percent limit is a number from 0 to 100, not '%s'", text);
	style->graph.least_percent = style->least_percent;
	return NULL;
}

static struct error *check_sort_keys(UNUSED void *target, const char *text)
{
	SCOPED(query_free) struct query query = { 0 };

	return query_parse(&query, &(struct query_options){ .sort = text });
}

static struct error *apply_config(const struct invocation *invocation,
				  struct report_settings *settings, struct report_style *style)
{
	static const char *const graph_keys[] = { "call-graph.print-type", "call-graph.order",
						  "call-graph.threshold", "call-graph.sort-key",
						  "call-graph.value" };
	enum choice group = CHOICE_UNSET;

	for (size_t i = 0; i < ARRAY_SIZE(graph_keys); i++)
		TRY(config_parse(invocation, graph_keys[i], parse_graph, &style->graph));
	TRY(config_parse(invocation, "call-graph.print-limit", parse_branch_limit, &style->graph));
	TRY(config_parse(invocation, "report.percent-limit", parse_percent_limit, style));
	TRY(config_choice(invocation, "report.children", &settings->children));
	TRY(config_choice(invocation, "report.skip-empty", &settings->skip_empty));
	/* The key says whether recorded groups are shown as such; unlike the option, it makes none.
	 */
	TRY(config_choice(invocation, "report.group", &group));
	if (!settings->group && group == CHOICE_NO)
		settings->group = CHOICE_NO;
	if (!settings->query.sort && !settings->query.fields) {
		TRY(config_parse(invocation, "report.sort_order", check_sort_keys, NULL));
		config_default(invocation, "report.sort_order", &settings->query.sort);
	}
	config_default(invocation, "hist.percentage", &settings->percentage);
	return NULL;
}

static struct error *parse_style(const struct report_settings *settings, struct report_style *style)
{
	const char *separator = settings->separator;

	style->graph.separator = separator ?: ";";
	style->keys.nanoseconds = settings->nanoseconds;
	style->separator = separator;
	style->symbol_part = settings->symbol_part;
	style->time_slices = settings->filters.time;
	style->quiet = settings->quiet;
	if (separator && (!*separator || *separator == '.'))
		return error_usage("the field separator cannot be empty or a dot, which replaces "
				   "it inside names");
	if (settings->percent_limit)
		TRY(parse_percent_limit(style, settings->percent_limit));
	if (settings->graph)
		TRY(graph_options_parse(&style->graph, settings->graph));
	return settings->widths ? parse_widths(settings->widths, &style->widths) : NULL;
}

static struct error *check_settings(struct report *report, const struct invocation *invocation)
{
	struct report_settings *settings = report->settings;

	report->style.graph.least_percent = DEFAULT_GRAPH_PERCENT;
	TRY(apply_config(invocation, settings, &report->style));

	const char *percentage = settings->percentage ?: "absolute";
	if (invocation->words.count > 1)
		return error_usage("report takes one word at most, a part of a function's name. "
				   "Name the recording with -i.");
	settings->symbol_part = invocation->words.items[0] ?: settings->symbol_part;
	if (settings->branches == CHOICE_YES)
		return error_usage("the option --branch-stack is not supported");
	if (settings->max_stack < 0)
		return error_usage("--max-stack cannot be negative");
	settings->query.relative = !strcasecmp(percentage, "relative");
	if (!settings->query.relative && strcasecmp(percentage, "absolute") != 0)
		return error_usage("--percentage is absolute or relative, not '%s'", percentage);
	if (!duration_parse(settings->time_quantum, &report->profile_options.time_quantum))
		return error_usage("'%s' is not a length of time such as 100ms",
				   settings->time_quantum);
	return parse_style(settings, &report->style);
}

static struct error *plan_query(struct report *report)
{
	const struct report_settings *settings = report->settings;
	const struct header *header = report->recording.header;
	struct query_options *asked = &report->settings->query;
	struct graph_options *graph = &report->style.graph;
	bool has_stacks = header_any(header, attr_has_stacks),
	     children = has_stacks && settings->children != CHOICE_NO;

	if (settings->graph && graph->style != GRAPH_NONE && !has_stacks)
		return error_new("%s has no stacks, so -g has nothing to show. Record with -g.",
				 header->path);
	if (!has_stacks)
		graph->style = GRAPH_NONE;
	graph->omit_own_frame = !asked->fields && asked->sort && text_starts(asked->sort, "sym");
	asked->children = children && !asked->hierarchy;
	asked->callers_first =
		settings->inverted || (graph->order ? graph->order == ORDER_CALLER : children);
	TRY(query_parse(&report->query, asked));
	if (report->query.has_parent && !has_stacks)
		return error_new("%s has no stacks, so samples have no parent. Record with -g.",
				 header->path);

	report->profile_options.needs =
		report->query.needs | (graph->style == GRAPH_NONE ? 0 : NEED_STACKS);
	report->profile_options.max_stack = (u32)settings->max_stack;
	report->profile_options.inlining = inlining_of(&settings->sources);
	report->profile_options.full_paths = settings->sources.full_paths;
	report->profile_options.filter = &report->filter;
	return filter_parse(&report->filter, &settings->filters, &report->recording);
}

static void print_table(struct report *report, u32 first, u32 count, bool forced_group)
{
	const struct graph_options *graph = &report->style.graph;
	double tree_percent = graph->style == GRAPH_NONE    ? NO_CALL_TREES :
			      graph->style == GRAPH_FRACTAL ? 0 :
							      graph->least_percent;
	struct table table;
	u64 samples = 0;

	for (u32 i = first; i < first + count; i++) {
		const struct event *event = report->recording.header->events.items[i];

		samples += record_counts_of(&report->recording.counts, event).samples +
			   !!(event->attr.sample_type & PERF_SAMPLE_READ);
	}
	if (!samples && report->settings->skip_empty != CHOICE_NO)
		return;
	table_build(&table, &report->profile, &report->query, first, count, tree_percent);
	report_print_table(report->out, &table, &report->style, forced_group);
	table_free(&table);
}

static void print_tables(struct report *report)
{
	const struct header *header = report->recording.header;
	enum choice group = report->settings->group;
	bool has_groups = false;

	vector_foreach(event, &header->events)
		has_groups |= (*event)->members > 1;
	if (group == CHOICE_YES && !has_groups) {
		print_table(report, 0, (u32)header->events.count, true);
		return;
	}
	for (u32 first = 0, count; first < header->events.count; first += count) {
		count = group == CHOICE_NO ? 1 : header->events.items[first]->members;
		print_table(report, first, count, false);
	}
}

static struct error *print_profile(struct report *report)
{
	const struct report_settings *settings = report->settings;
	const struct recording *recording = &report->recording;
	struct output *out = report->out;

	TRY(plan_query(report));
	TRY(profile_load(&report->profile, &report->recording, &report->profile_options));
	if (settings->header)
		header_print(out, recording->header, settings->full_header);
	if (!settings->quiet) {
		if (!settings->header)
			output_text(out, "# To display the perf.data header info, please use "
					 "--header/--header-only options.\n#\n");
		report_print_elided(out, &report->query, &report->filter);
		output_printf(out, "#\n# Total Lost Samples: %llu\n#\n",
			      record_counts_lost(&recording->counts));
	}
	print_tables(report);
	if (!settings->quiet)
		report_print_tip(out, recording->header);
	output_flush(out);
	if (!recording->counts.by_type[PERF_RECORD_SAMPLE])
		notice("Note: %s has no samples. Record for longer, or with a higher -F.",
		       recording->header->path);
	if (!settings->quiet)
		trust_note_profile(&report->profile);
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

static struct error *print_records(struct report *report)
{
	const struct report_settings *settings = report->settings;
	struct recording *recording = &report->recording;

	if (settings->header || settings->header_only)
		header_print(report->out, recording->header, settings->full_header);
	if (settings->header_only)
		return NULL;
	TRY(settings->dump ? dump_print(report->out, recording) :
			     recording_play(recording, false, check_sample, recording));
	stats_print(report->out, recording->header, &recording->counts,
		    settings->skip_empty ? settings->skip_empty == CHOICE_YES : settings->dump);
	return NULL;
}

static struct error *report_on(struct report *report, const struct invocation *invocation)
{
	const struct report_settings *settings = report->settings;
	bool records_only = settings->header_only || settings->dump || settings->stats;

	TRY(check_settings(report, invocation));
	TRY(open_input(invocation, &settings->input, records_only ? 0 : READ_TWICE,
		       &report->recording));
	TRY(records_only ? print_records(report) : print_profile(report));
	output_flush(report->out);
	debug_kernel_maps(invocation, &settings->input, &report->recording);
	trust_note_recording(&report->recording);
	return NULL;
}

static struct error *run(struct invocation *invocation, void *settings)
{
	struct report report = { .settings = settings, .out = invocation->out };
	struct error *error = report_on(&report, invocation);

	profile_free(&report.profile);
	query_free(&report.query);
	filter_free(&report.filter);
	vector_free(&report.style.widths);
	recording_close(&report.recording);
	return error;
}

const struct command report_command = {
	.name = "report",
	.summary = "show where a recording's samples fell",
	.arguments = "[PART OF A NAME]",
	.options = options,
	DEFAULTS(.max_stack = INT32_MAX, .time_quantum = "100ms"),
	.run = run,
};
