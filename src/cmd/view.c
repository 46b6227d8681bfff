#include "cmd/view.h"

#include "base/text.h"
#include "cmd/tty.h"

#include <unistd.h>

#define DEFAULT_GRAPH_PERCENT 0.5
#define SETTINGS struct table_settings

const struct option table_options[] = {
	TEXT('s', "sort", query.sort, "KEYS",
	     "one row for each: comm, pid, tid, tgid, dso, sym, cpu, time, parent, srcline, "
	     "srcfile"),
	FLAG('n', "show-nr-samples", query.show_samples, "add a column with the number of samples"),
	FLAG(0, "show-total-period", query.show_period,
	     "add a column with the sum of their periods"),
	FLAG('H', "hierarchy", query.hierarchy, "nest the rows, one level for each sort key"),
	CHOICE(0, "children", children,
	       "count a function's callees toward it (default with stacks)"),
	OPTION(INT, 0, "max-stack", max_stack, "N",
	       "read only the innermost N frames of each stack"),
	TEXT(0, "ignore-callees", query.leaves, "REGEX",
	     "count what these functions call as their own"),
	INCLUDE(shape_option_table, shape),
	TEXT(0, "percent-limit", percent_limit, "PERCENT", "leave out lighter rows and branches"),
	TEXT(0, "percentage", percentage, "HOW",
	     "of all samples (absolute), or of those that pass (relative)"),
	TEXT('w', "column-widths", widths, "LIST", "fix the widths of the columns"),
	OPTION(INT, 0, "group-sort-idx", sort_event, "N",
	       "of events side by side, sort by this one, from 0"),
	{ 0 },
};

#undef SETTINGS
#define SETTINGS struct annotation_settings

const struct option moved_source_options[] = {
	TEXT(0, "prefix", prefix, "DIR", "look for source files under this directory"),
	OPTION(INT, 0, "prefix-strip", strip, "N",
	       "with --prefix: drop the first N directories of their paths"),
	{ 0 },
};

const struct option code_options[] = {
	TEXT('M', "disassembler-style", syntax, "STYLE",
	     "the syntax of x86 code: att (default) or intel"),
	CHOICE(0, "source", source,
	       "show source with the instructions (default); a page needs it for both"),
	{ OPTION_TABLE, .table = moved_source_options },
	{ 0 },
};

const struct option annotation_option_table[] = {
	{ OPTION_TABLE, .table = code_options },
	CHOICE(0, "asm-raw", raw_bytes, "show each instruction's bytes"),
	TEXT(0, "percent-type", percent_type, "HOW",
	     "local-period (default), local-hits, global-period or global-hits"),
	{ 0 },
};

#undef SETTINGS
#define SETTINGS struct screen_settings

const struct option screen_options[] = {
	FLAG(0, "tui", tui, "open the browser (the default on a terminal)"),
	FLAG(0, "stdio", stdio, "print text"),
	{ 0 },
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

static struct error *parse_limit(void *style, const char *text)
{
	return report_parse_limit(style, text);
}

static struct error *configure_style(const struct invocation *invocation,
				     struct report_style *style)
{
	static const char *const graph_keys[] = { "call-graph.print-type", "call-graph.order",
						  "call-graph.threshold", "call-graph.sort-key",
						  "call-graph.value" };

	style->graph.least_percent = DEFAULT_GRAPH_PERCENT;
	for (size_t i = 0; i < ARRAY_SIZE(graph_keys); i++)
		TRY(config_parse(invocation, graph_keys[i], parse_graph, &style->graph));
	TRY(config_parse(invocation, "call-graph.print-limit", parse_branch_limit, &style->graph));
	return text_equal(invocation->name, "top") ?
		       NULL :
		       config_parse(invocation, "report.percent-limit", parse_limit, style);
}

struct error *table_settings_parse(const struct invocation *invocation,
				   struct table_settings *settings, struct report_style *style)
{
	const char *separator = settings->separator;

	TRY(configure_style(invocation, style));
	TRY(parse_percentage(invocation, settings->percentage, &settings->query.relative));
	if (settings->max_stack < 0 || settings->sort_event < 0)
		return error_usage("--max-stack and --group-sort-idx cannot be negative");
	settings->query.sort_event = (u32)settings->sort_event;
	TRY(check_separator(separator));
	style->graph.separator = separator ?: ";";
	style->cells.separator = separator;
	if (settings->percent_limit)
		TRY(report_parse_limit(style, settings->percent_limit));
	if (settings->graph)
		TRY(graph_options_parse(&style->graph, settings->graph));
	return settings->widths ? parse_widths(settings->widths, &style->cells.widths) : NULL;
}

struct error *parse_percentage(const struct invocation *invocation, const char *text,
			       bool *relative)
{
	config_default(invocation, "hist.percentage", &text);
	*relative = text && !strcasecmp(text, "relative");
	if (text && !*relative && strcasecmp(text, "absolute") != 0)
		return error_usage("--percentage is absolute or relative, not '%s'", text);
	return NULL;
}

struct error *check_separator(const char *separator)
{
	if (separator && (!*separator || *separator == '.'))
		return error_usage("the field separator cannot be empty or a dot, which replaces "
				   "it inside names");
	return NULL;
}

static bool has_data_sources(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_DATA_SRC;
}

/* Samples, memory accesses, branches, or samples with their history. */
static struct error *choose_mode(struct table_settings *settings, const struct header *header,
				 struct graph_options *graph)
{
	struct query_options *asked = &settings->query;
	bool has_branches = header_any(header, attr_has_branches);

	if (settings->memory + settings->history + (settings->branches == CHOICE_YES) > 1)
		return error_usage(
			"--mem-mode, -b and --branch-history are different reports. Choose one.");
	if ((settings->history || settings->branches == CHOICE_YES) && !has_branches)
		return error_new("%s has no branch records. Record with -b.", header->path);
	if (settings->memory && !header_any(header, has_data_sources))
		return error_new(
			"%s has no samples of memory accesses. Record with `sear mem record`.",
			header->path);
	if (settings->memory) {
		asked->usual_keys = "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,"
				    "locked,blocked,local_ins_lat";
		asked->needs = NEED_LATENCY_WEIGHT;
	} else if (settings->history) {
		asked->usual_keys = "srcline,symbol,dso";
		asked->needs = NEED_HISTORY | NEED_BLOCKS | NEED_LINES;
		graph->order = graph->order ?: ORDER_CALLEE;
	} else if (has_branches && settings->branches != CHOICE_NO) {
		asked->usual_keys = "comm,dso_from,symbol_from,symbol_to,cycles";
		asked->needs = NEED_BRANCHES;
		if (!settings->graph)
			graph->style = GRAPH_NONE;
	}
	if (asked->needs)
		settings->children = settings->children ?: CHOICE_NO;
	return NULL;
}

struct error *table_settings_plan(struct table_settings *settings, const struct header *header,
				  bool browses, struct report_style *style, struct query *query,
				  struct profile_options *profile)
{
	struct query_options *asked = &settings->query;
	struct graph_options *graph = &style->graph;
	bool has_stacks = settings->history || header_any(header, attr_has_stacks);

	TRY(choose_mode(settings, header, graph));

	if (settings->graph && graph->style != GRAPH_NONE && !has_stacks)
		return error_new("%s has no stacks, so -g has nothing to show. Record with -g.",
				 header->path);
	if (!has_stacks)
		graph->style = GRAPH_NONE;
	graph->omit_own_frame =
		!graph->key && !asked->fields && asked->sort && text_starts(asked->sort, "sym");
	asked->children = has_stacks && settings->children != CHOICE_NO;
	TRY(query_parse(query, asked));
	/* A caller touches no data, and a branch has no callers. */
	asked->children &= settings->children || !(query->needs & (NEED_TYPES | NEED_BRANCHES));
	query_free(query);
	asked->callers_first = settings->inverted ||
			       (graph->order ? graph->order == ORDER_CALLER : asked->children);
	TRY(query_parse(query, asked));
	if (query->needs & NEED_BRANCHES && !header_any(header, attr_has_branches))
		return error_new("%s has no branch records to sort by. Record with -b.",
				 header->path);
	if (query->has_parent && !has_stacks)
		return error_new("%s has no stacks, so samples have no parent. Record with -g.",
				 header->path);

	if (asked->leaves &&
	    (!has_stacks || regcomp(&query->leaf_pattern, asked->leaves, REG_EXTENDED | REG_NOSUB)))
		return error_usage(
			"--ignore-callees needs a regular expression, and a recording with stacks");
	query->has_leaves = asked->leaves;
	profile->leaves = asked->leaves ? &query->leaf_pattern : NULL;
	profile->needs =
		(asked->leaves ? NEED_STACKS : 0) | query->needs |
		(graph->style == GRAPH_NONE ? 0 : NEED_STACKS | (graph->key ? NEED_LINES : 0));
	/* In the browser the question may change. */
	if (browses)
		profile->needs |= NEED_THREADS | NEED_CPUS | NEED_LINES_LATER |
				  (has_stacks ? NEED_STACKS : 0) |
				  (header_any(header, attr_has_branches) ? NEED_BLOCKS : 0);
	profile->labels = &query->labels;
	profile->max_stack = (u32)settings->max_stack;
	return NULL;
}

static struct error *parse_syntax(void *intel, const char *text)
{
	*(bool *)intel = !strcasecmp(text, "intel");
	return *(bool *)intel || !strcasecmp(text, "att") ?
		       NULL :
		       error_usage("the disassembler style is att or intel, not '%s'", text);
}

static struct error *parse_offset_level(void *level, const char *text)
{
	return text_to_int(text, level) && *(int *)level >= OFFSETS_OF_TARGETS &&
			       *(int *)level <= OFFSETS_OF_ALL ?
		       NULL :
		       error_new("it must be 1, 2 or 3");
}

static struct error *configure_annotation(const struct invocation *invocation,
					  struct browser *browser)
{
	struct annotation_style *style = &browser->annotation_style;
	bool period = false, samples = false;
	const struct {
		const char *key;
		bool *flag;
		enum choice sets;
	} keys[] = {
		{ "annotate.hide_src_code", &style->hide_source, CHOICE_YES },
		{ "annotate.use_offset", &style->full_addresses, CHOICE_NO },
		{ "annotate.jump_arrows", &browser->hide_arrows, CHOICE_NO },
		{ "annotate.show_linenr", &style->line_numbers, CHOICE_YES },
		{ "annotate.show_nr_jumps", &style->jump_counts, CHOICE_YES },
		{ "annotate.show_total_period", &period, CHOICE_YES },
		{ "annotate.show_nr_samples", &samples, CHOICE_YES },
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		enum choice choice = CHOICE_UNSET;

		TRY(config_choice(invocation, keys[i].key, &choice));
		*keys[i].flag = choice == keys[i].sets;
	}
	style->value = period ? SHOW_PERIOD : samples ? SHOW_SAMPLES : SHOW_PERCENT;
	style->offset_level = OFFSETS_OF_TARGETS;
	TRY(config_parse(invocation, "annotate.offset_level", parse_offset_level,
			 &style->offset_level));
	return config_parse(invocation, "annotate.disassembler_style", parse_syntax,
			    &browser->annotating.intel_syntax);
}

struct error *source_files_parse(const struct annotation_settings *settings,
				 struct source_files *sources)
{
	if (settings->strip < 0 || (settings->strip && !settings->prefix))
		return error_usage("--prefix-strip takes a number of directories, and needs "
				   "--prefix to say what replaces them");
	sources->prefix = settings->prefix;
	sources->strip = settings->strip;
	return NULL;
}

struct error *annotation_settings_parse(const struct invocation *invocation,
					const struct annotation_settings *settings,
					struct source_files *sources, struct browser *browser)
{
	struct annotation_style *style = &browser->annotation_style;

	TRY(configure_annotation(invocation, browser));
	TRY(source_files_parse(settings, sources));
	browser->annotating.sources = sources;
	style->hide_source = settings->source ? settings->source == CHOICE_NO : style->hide_source;
	style->raw_bytes = settings->raw_bytes == CHOICE_YES;
	if (settings->syntax)
		TRY(parse_syntax(&browser->annotating.intel_syntax, settings->syntax));
	return settings->percent_type ? percent_type_parse(style, settings->percent_type) : NULL;
}

struct error *wants_browser(const struct invocation *invocation,
			    const struct screen_settings *settings, bool *browses)
{
	AUTO_FREE char *key = format_text("tui.%s", invocation->name);
	enum choice configured = CHOICE_UNSET;

	if (settings->tui && settings->stdio)
		return error_usage("--tui and --stdio both say how to show it. Choose one.");
	TRY(config_choice(invocation, key, &configured));
	*browses = settings->tui || (!settings->stdio && configured != CHOICE_NO &&
				     isatty(STDOUT_FILENO) && isatty(STDIN_FILENO));
	return NULL;
}

struct error *open_browser(struct browser *browser, struct notices *notices,
			   const struct screen_settings *settings, bool *browses)
{
	browser->terminal.guard = &tty_terminal_guard;

	struct error *error = browser_open(browser, notices);
	if (!error || settings->tui)
		return error;
	notice(notices, "Note: %s", error->message);
	error_free(error);
	*browses = false;
	return NULL;
}

void list_script_words(const struct invocation *invocation, const struct input_settings *input,
		       const struct profile_file *file, text_vector *words)
{
	const char *const passed[][2] = { { "symfs", input->symfs },
					  { "kallsyms", input->kallsyms },
					  { "vmlinux", input->vmlinux } };

	if (file->pprof || (input->path ? text_equal(input->path, "-") : !isatty(STDIN_FILENO)))
		return;
	vector_add(words, copy_text("sear"));
	vector_add(words, format_text("--buildid-dir=%s", invocation->cache));
	vector_add(words, copy_text("script"));
	vector_add(words, format_text("--input=%s", file->recording.header->path));
	if (input->force)
		vector_add(words, copy_text("--force"));
	if (input->demangle == CHOICE_NO)
		vector_add(words, copy_text("--no-demangle"));
	for (size_t i = 0; i < ARRAY_SIZE(passed); i++)
		if (passed[i][1])
			vector_add(words, format_text("--%s=%s", passed[i][0], passed[i][1]));
}
