#include "base/quote.h"
#include "base/text.h"
#include "cmd/block_reports.h"
#include "cmd/event_choice.h"
#include "cmd/lacking.h"
#include "cmd/recordings_to_file.h"
#include "cmd/store_runs.h"
#include "profile/trust.h"
#include "render/diff_text.h"

#include <math.h>

#define EXIT_REGRESSION 1
#define EXIT_TROUBLE 2

struct diff_settings {
	bool dump;
	struct export_settings export;
	struct diff_style style;
	word_list base, new;
	struct side_settings sides;
	const char *sort, *computation, *order, *percentage, *limit, *scope, *least_share;
	bool stats, json, markdown;
};

#define SETTINGS struct diff_settings

static const struct option options[] = {
	LACKS(diff_lacks),
	TEXT('c', "compute", computation, "HOW",
	     "delta-abs (default), delta, ratio, wdiff:A,B; or cycles, by block"),
	TEXT('o', "order", order, "N",
	     "sort by the column of this file (1), or with 0 by the baseline"),
	FLAG('b', "baseline-only", style.baseline_only,
	     "only rows that are in the baseline and in another file"),
	FLAG('p', "period", style.periods, "show the periods"),
	FLAG('F', "formula", style.formulas, "show how each value is worked out"),
	TEXT('s', "sort", sort, "KEYS", "one row for each, as in report (dso,symbol)"),
	TEXT('t', "field-separator", style.separator, "TEXT", "put this between columns"),
	TEXT(0, "percentage", percentage, "HOW",
	     "of all samples (absolute), or of those that pass (relative)"),
	FLAG(0, "stats", stats, "show absolute costs, and say which changes are real"),
	FLAG(0, "json", json, "the same as JSON"),
	FLAG(0, "markdown", markdown, "the same in short, as Markdown for a pull request"),
	OPTION(WORDS, 0, "base", base, "FILE...", "the runs before the change; implies --stats"),
	OPTION(WORDS, 0, "new", new, "FILE...", "the runs after it"),
	INCLUDE(store_options, export.input.store),
	OPTION(LIST, 0, "base-where", sides.where[0], "LABEL=VALUE",
	       "the store's samples before the change; also since=TIME and until=TIME"),
	OPTION(LIST, 0, "new-where", sides.where[1], "LABEL=VALUE", "and those after it"),
	TEXT(0, "runs", sides.runs, "WHAT", "the runs of those, for --stats: hosts or intervals"),
	TEXT(0, "fail-above", limit, "PERCENT",
	     "exit with 1 if a cost has surely grown by more; errors give 2"),
	TEXT(0, "gate", scope, "WHAT",
	     "which costs that judges: total, functions or both (default)"),
	TEXT(0, "min-share", least_share, "PERCENT",
	     "the part of the total from which a function matters to that (1)"),
	TEXT('O', "output", export.output, "FILE.html",
	     "write a page with a differential flame graph"),
	TEXT('e', "event", export.event, "NAME", "of several events, only this one"),
	INCLUDE(hybrid_options, export.input),
	TEXT('C', "comms", export.filters.comms, "LIST", "only these commands"),
	TEXT('d', "dsos", export.filters.dsos, "LIST", "only these binaries"),
	TEXT('S', "symbols", export.filters.symbols, "LIST", "only these functions"),
	TEXT(0, "pid", export.filters.pids, "LIST", "only these processes"),
	TEXT(0, "tid", export.filters.tids, "LIST", "only these threads"),
	TEXT(0, "cpu", export.filters.cpus, "LIST", "only these CPUs, as in 0,2-3"),
	TEXT(0, "state", export.filters.states, "LIST",
	     "of wall-clock time, only running, blocked or waiting"),
	TEXT(0, "time", export.filters.time, "RANGE",
	     "only this time, as in report; with a colon between those of the files"),
	TEXT(0, "slower-than", export.filters.slower_than, "TIME",
	     "only what happens inside marked calls that take at least so long, as in 10ms"),
	TEXT(0, "faster-than", export.filters.faster_than, "TIME",
	     "the same for those that take less"),
	INCLUDE(shape_option_table, export.shape),
	INCLUDE(code_options, export.annotation),
	INCLUDE(name_options, export.input),
	FLAG('f', "force", export.input.force, "read files that belong to another user"),
	CHOICE('m', NULL, export.input.modules, "the same as --modules"),
	FLAG('D', "dump-raw-trace", dump, "print every record of each file in full"),
	FLAG('q', "quiet", style.quiet, "print the rows and nothing else"),
	FLAG('v', "verbose", style.verbose, "list the files"),
	{ 0 },
};

struct compared_event {
	struct perf_event_attr attr;
	struct comparison comparison;
};

struct diff {
	struct diff_settings *settings;
	struct invocation *invocation;
	word_list paths;
	u32 base_count, order;
	bool judges;
	struct query query;
	struct filter filter; /* of the latest file */
	struct shape shape;
	VECTOR(struct compared_event) events;
	text_vector notes;
	struct store_runs runs;
};

static struct error *parse_percent(const char *option, const char *text, double *percent)
{
	AUTO_FREE char *number = copy_text_part(text, strlen(text) - text_ends(text, "%"));

	if (!text_to_double(text_trim(number), percent) || !(*percent >= 0) || isinf(*percent))
		return error_usage("%s takes a percentage such as 10%%, not '%s'", option, text);
	return NULL;
}

static bool asks_for_verdicts(const struct diff_settings *settings)
{
	return settings->stats || settings->json || settings->markdown || settings->limit;
}

static struct error *parse_gate(const struct diff_settings *settings, struct gate *gate)
{
	if (!settings->limit)
		return settings->least_share || settings->scope ?
			       error_usage("--min-share and --gate go with --fail-above") :
			       NULL;
	TRY(gate_scope_parse(settings->scope ?: "both", &gate->scope));
	if (settings->least_share && gate->scope == GATE_TOTAL)
		return error_usage("--min-share is for functions, and --gate total judges none");
	TRY(parse_percent("--fail-above", settings->limit, &gate->limit));
	return parse_percent("--min-share", settings->least_share ?: "1", &gate->least_share);
}

static struct error *list_runs(struct diff *diff)
{
	struct diff_settings *settings = diff->settings;

	if (diff->invocation->words.count || settings->base.count || settings->new.count)
		return error_usage("compare either recordings or the two sides of a store");
	if (settings->export.output)
		return error_usage(
			"-O is for recordings. Export each side of the store by itself.");
	diff->judges = asks_for_verdicts(settings);
	diff->runs.notices = diff->invocation->host.notices;
	settings->export.input.store.event = settings->export.event;
	TRY(store_runs_plan(&diff->runs, &settings->export.input.store, &settings->sides,
			    diff->judges));
	diff->base_count = diff->runs.base_count;
	vector_foreach(run, &diff->runs.all)
		vector_add(&diff->paths, run->title);
	return NULL;
}

static struct error *list_files(struct diff *diff)
{
	const struct diff_settings *settings = diff->settings;
	const word_list *words = &diff->invocation->words;
	bool sides = settings->base.count || settings->new.count;

	if (store_is_asked(&settings->export.input.store) || settings->sides.runs ||
	    settings->sides.where[0].count || settings->sides.where[1].count)
		return list_runs(diff);
	if (sides && (words->count || !settings->base.count || !settings->new.count))
		return error_usage(
			"give every recording after --base or --new, and at least one after each");
	vector_foreach(path, sides ? &settings->base : words)
		vector_add(&diff->paths, *path);
	vector_foreach(path, &settings->new)
		vector_add(&diff->paths, *path);
	if (!diff->paths.count)
		vector_add(&diff->paths, "perf.data.old");
	if (diff->paths.count == 1)
		vector_add(&diff->paths, "perf.data");
	diff->base_count = sides ? (u32)settings->base.count : 1;
	diff->judges = asks_for_verdicts(settings) || sides;
	if ((diff->judges || settings->export.output) && !sides && diff->paths.count > 2)
		return error_usage("with more than two recordings, say which are which: --base A1 "
				   "A2 --new B1 B2");
	return NULL;
}

static struct error *parse_formula(void *formula, const char *text)
{
	return diff_formula_parse(formula, text);
}

static struct error *check_settings(struct diff *diff)
{
	struct diff_settings *settings = diff->settings;
	struct diff_style *style = &settings->style;
	struct query_options query = { .sort = settings->sort ?: "dso,symbol" };
	int order = 1;

	TRY(list_files(diff));
	if (diff->judges && (settings->computation || settings->order || style->periods ||
			     style->formulas || style->separator))
		return error_usage(
			"-c, -o, -p, -F and -t are for the table of percentages, not for --stats");
	if (settings->json && settings->markdown)
		return error_usage("--json and --markdown both say how to print it. Choose one.");
	TRY(config_parse(diff->invocation, "diff.compute", parse_formula, &style->formula));
	if (settings->computation)
		TRY(diff_formula_parse(&style->formula, settings->computation));
	config_default(diff->invocation, "diff.order", &settings->order);
	if (!diff->judges && settings->order &&
	    (!text_to_int(settings->order, &order) || order < 0 ||
	     (size_t)order >= diff->paths.count))
		return error_usage("the order is the number of a file, from 0 to %zu, not '%s'",
				   diff->paths.count - 1, settings->order);
	diff->order = (u32)order;
	TRY(parse_gate(settings, &style->gate));
	TRY(shape_settings_parse(&settings->export.shape, false, &diff->shape));
	TRY(check_separator(style->separator));
	TRY(parse_percentage(diff->invocation, settings->percentage, &query.relative));
	query.labels = &diff->runs.labels;
	style->paths = diff->paths.items;
	style->filter = &diff->filter;
	return query_parse(&diff->query, &query);
}

static struct error *take_events(struct diff *diff, const struct profile *profile)
{
	SCOPED(free_scoped) event_range_vector ranges = { 0 };
	const char *name = diff->settings->export.event;
	const struct event *chosen = name ? find_like_event(&profile->header, name, NULL) : NULL;

	event_ranges(profile, CHOICE_NO, diff->runs.all.count > 0, &ranges);
	vector_foreach(range, &ranges) {
		const struct event *event = profile->header.events.items[range->first];
		struct compared_event made = {
			event->attr, { &diff->query, (u32)diff->paths.count, diff->judges }
		};

		made.comparison.per_second_of = diff->judges ? diff->runs.kind : NULL;
		made.comparison.notices = diff->invocation->host.notices;
		made.comparison.event_name = intern_text(&made.comparison.pool, event->name);
		if (!name || event == chosen)
			vector_add(&diff->events, made);
		else
			comparison_free(&made.comparison);
	}
	return diff->events.count ?
		       NULL :
		       error_new(
			       "%s has no samples of the event %s. `sear evlist` lists its events.",
			       profile->header.path, name ?: "");
}

static struct error *add_tables(struct diff *diff, u32 file, const struct profile *profile)
{
	size_t matched = 0;

	vector_foreach(compared, &diff->events) {
		const char *name = compared->comparison.event_name;
		const struct event *event =
			find_like_event(&profile->header, name, &compared->attr);
		SCOPED(table_free) struct table table = { 0 };

		if (!event && diff->judges)
			return error_new("%s has no event %s to compare. Record both sides alike, "
					 "or choose an event with -e.",
					 profile->header.path, name);
		if (!event)
			continue;
		if (event->uncounted && diff->judges)
			return error_new(
				"%s does not say how many samples its %s rests on, so a change "
				"cannot be told from chance. Compare the values with -p.",
				profile->header.path, event->name);
		if (event->attr.exclude_kernel != compared->attr.exclude_kernel ||
		    event->attr.exclude_user != compared->attr.exclude_user)
			vector_add(&diff->notes,
				   format_text("Warning: %s has %s and the baseline has %s, so "
					       "they do not cover the same code.",
					       profile->header.path, event->name, name));
		matched++;
		table_build(&table, profile, &diff->query, (struct event_range){ event->index, 1 },
			    false);
		comparison_add(&compared->comparison, file, &table);
	}
	return matched ? NULL :
			 error_new("%s has none of the baseline's events. Record both with the "
				   "same -e.",
				   profile->header.path);
}

/* "0.1,0.2:5.1,5.2" gives each file its own range. */
static char *time_of_file(const char *all, u32 file)
{
	bool shared = !all || !strchr(all, ':');

	for (; !shared && all && file; file--)
		all = strchr(all, ':') ? strchr(all, ':') + 1 : NULL;
	return all && *all && *all != ':' ? copy_text_part(all, strcspn(all, ":")) : NULL;
}

static void choose_input(const struct diff *diff, u32 file, struct input_settings *input)
{
	if (!diff->runs.all.count) {
		input->path = diff->paths.items[file];
		return;
	}
	input->store.question = &diff->runs.all.items[file].question;
	input->store.title = diff->paths.items[file];
	input->store.may_be_empty = diff->judges;
	input->store.event = NULL;
}

/* Runs of one side say much the same. */
static void add_notes(struct diff *diff, const struct profile *profile)
{
	SCOPED(text_vector_free) text_vector notes = { 0 };

	trust_list(profile, true, &notes);
	vector_foreach(note, &notes)
		if (!diff->runs.all.count || !text_vector_has(&diff->notes, *note))
			vector_add(&diff->notes, copy_text(*note));
}

static struct error *add_file(struct diff *diff, u32 file)
{
	struct input_settings input = diff->settings->export.input;
	struct filter_options filters = diff->settings->export.filters;
	SCOPED(profile_file_close) struct profile_file source = { 0 };
	SCOPED(profile_free) struct profile profile = { 0 };
	AUTO_FREE char *time = time_of_file(filters.time, file);
	bool merges = input_merges_cores(&input, diff->judges, diff->settings->export.event);

	choose_input(diff, file, &input);
	filters.time = time;
	filter_free(&diff->filter);
	TRY(open_profile_input(diff->invocation, &input, &source, &profile));
	TRY(profile_file_filter(&source, &profile, &filters, &diff->filter));

	u64 watched = source.store ? store_input_milliseconds(&source) : 0;
	if (source.store && diff->judges && !watched)
		return error_new("%s has profiles that do not say how long they are, so it has no "
				 "cost per second. Leave out --stats.",
				 profile.header.path);

	unsigned for_waits = diff->judges && header_has_waits(&profile.header) ?
				     NEEDS_FOR_WAITS | (source.pprof ? 0 : NEED_MOMENTS) :
				     0;
	TRY(load_profile_input(diff->invocation, &input, &source,
			       &(struct profile_options){ .needs = diff->query.needs | for_waits,
							  .shape = &diff->shape,
							  .max_stack = UINT32_MAX,
							  .time_quantum = 100 * NS_PER_MS,
							  .merges_cores = merges,
							  .labels = &diff->query.labels,
							  .filter = &diff->filter },
			       &profile));
	if (!profile.counts.by_type[PERF_RECORD_SAMPLE] && !input.store.may_be_empty)
		return error_new("%s has no samples, so there is nothing to compare. %s.",
				 input.path, advice_for_no_samples(&profile.counts));
	if (!file)
		TRY(take_events(diff, &profile));
	add_notes(diff, &profile);
	TRY(add_tables(diff, file, &profile));
	vector_foreach(event, &diff->events)
		if (event->comparison.per_second_of)
			comparison_scale(&event->comparison, file, 1000 / (double)watched);
	return NULL;
}

static void end_json(struct json *json, const struct diff_style *style, bool failed)
{
	json_end_array(json);
	if (style->gate.scope) {
		json_gap(json, "\n");
		json_number(json, "fail_above_percent", "%g", style->gate.limit);
		json_text(json, "gate", gate_scope_names[style->gate.scope]);
		json_bool(json, "failed", failed);
	}
	json_end_object(json);
	output_char(json->out, '\n');
}

static void print_judgements(struct diff *diff)
{
	const struct diff_style *style = &diff->settings->style;
	struct output *out = diff->invocation->out;
	AUTO_JSON struct json json = { out, .comma = ", ", .colon = ": " };
	bool failed = false;

	if (diff->settings->json) {
		json_begin_object(&json, NULL);
		json_begin_array(&json, "events");
	}
	vector_foreach(event, &diff->events) {
		SCOPED(judgement_free) struct judgement judgement;

		judgement_make(&judgement, &event->comparison, diff->base_count);
		if (diff->settings->json) {
			json_gap(&json, event == diff->events.items ? "" : "\n");
			judgement_print_json(&json, &event->comparison, &judgement, style);
		} else {
			output_text(out, event == diff->events.items ? "" : "\n");
			(diff->settings->markdown ? judgement_print_markdown : judgement_print)(
				out, &event->comparison, &judgement, style);
		}
		if (!judgement.tested)
			vector_add(
				&diff->notes,
				format_text("Warning: no function has enough samples of %s to be "
					    "tested. Record for longer, or check the filters.",
					    event->comparison.event_name));
		failed |= gate_verdict_fails(gate_judge(&style->gate, &judgement));
	}
	if (diff->settings->json)
		end_json(&json, style, failed);
	for (size_t i = 0; diff->settings->markdown && i < diff->notes.count; i++) {
		AUTO_FREE char *printable = text_printable(diff->notes.items[i]),
			       *note = text_as_utf8(printable);

		output_text(out, "\n> ");
		output_markdown_code(out, note);
		output_char(out, '\n');
	}
	diff->invocation->exit_code = failed ? EXIT_REGRESSION : 0;
}

static struct error *compare_blocks(struct diff *diff)
{
	const struct diff_settings *settings = diff->settings;
	const struct diff_style *style = &settings->style;

	TRY(list_files(diff));
	if (diff->runs.all.count)
		return error_usage("-c cycles needs recordings: a store has no branches");
	if (diff->judges || settings->export.output || settings->sort || settings->order ||
	    style->periods || style->formulas || style->separator)
		return error_usage("-c cycles has a table of its own. Leave out the other options "
				   "that shape one.");
	return block_diff(diff->invocation,
			  &(struct block_question){ settings->export.input,
						    &settings->export.filters,
						    settings->export.event, 0, style->quiet },
			  &diff->paths);
}

static struct error *compare(struct diff *diff)
{
	struct diff_settings *settings = diff->settings;

	if (settings->computation && !strcasecmp(settings->computation, "cycles"))
		return compare_blocks(diff);
	TRY(check_settings(diff));
	for (size_t i = 0; settings->dump && i < diff->paths.count; i++) {
		settings->export.input.path = diff->paths.items[i];
		TRY(dump_input(diff->invocation, &settings->export.input));
	}
	if (settings->dump)
		return NULL;
	if (settings->export.output) {
		bool also_prints = asks_for_verdicts(settings);

		if (!text_ends(settings->export.output, ".html") &&
		    !text_ends(settings->export.output, ".htm"))
			return error_usage(
				"-O writes a web page, so give it a name that ends in .html");
		settings->export.quiet = settings->style.quiet || also_prints;
		TRY(export_recordings(diff->invocation, &settings->export, &diff->paths,
				      diff->base_count));
		if (!also_prints)
			return NULL;
	}
	for (u32 file = 0; file < diff->paths.count; file++)
		TRY(add_file(diff, file));
	vector_foreach(event, &diff->events) {
		comparison_finish(&event->comparison, diff->base_count);
		if (settings->limit && !event->comparison.rows.count)
			return error_new(
				"no sample of %s passes the filters, so the gate has nothing to "
				"judge. `sear report` shows what there is.",
				event->comparison.event_name);
		if (diff->judges)
			continue;
		comparison_sort(&event->comparison, &settings->style.formula, diff->order);
		diff_print(diff->invocation->out, &event->comparison, &settings->style,
			   event == diff->events.items);
	}
	if (diff->judges)
		print_judgements(diff);
	output_flush(diff->invocation->out);
	for (size_t i = 0; !settings->style.quiet && i < diff->notes.count; i++)
		notice(diff->invocation->host.notices, "%s", diff->notes.items[i]);
	return NULL;
}

static struct error *run(struct invocation *invocation, void *settings)
{
	struct diff diff = { settings, invocation };
	struct error *error = compare(&diff);

	vector_foreach(event, &diff.events)
		comparison_free(&event->comparison);
	vector_free(&diff.events);
	vector_free(&diff.paths);
	store_runs_free(&diff.runs);
	text_vector_free(&diff.notes);
	query_free(&diff.query);
	filter_free(&diff.filter);
	shape_free(&diff.shape);
	return error;
}

const struct command diff_command = {
	.name = "diff",
	.summary = "compare recordings, and say whether a change is real",
	.arguments = "[OLD [NEW]...]",
	.options = options,
	DEFAULTS(.export.max_stack = INT32_MAX),
	.run = run,
	.failure_status = EXIT_TROUBLE,
	.pages = true,
};
