#include "base/text.h"
#include "cmd/annotate_types.h"
#include "cmd/lacking.h"
#include "cmd/pager.h"
#include "cmd/view.h"
#include "profile/trust.h"

#include <unistd.h>

struct annotate_settings {
	struct input_settings input;
	struct filter_options filters;
	struct annotation_settings annotation;
	struct screen_settings screen;
	const char *symbol, *percent_limit, *color, *type;
	bool dump;
	enum choice group, skip_empty;
	bool stdio2, samples, period, locations, full_paths, skip_missing, quiet, type_statistics;
};

#define SETTINGS struct annotate_settings

static const struct option options[] = {
	LACKS(annotate_lacks),
	INCLUDE(input_options, input),
	INCLUDE(store_options, input.store),
	TEXT('s', "symbol", symbol, "NAME", "only this function"),
	OPTION(ATTACHED_TEXT, 0, "data-type", type, "TYPE",
	       "show which members of all types, or of this one, the samples fell on"),
	FLAG(0, "type-stat", type_statistics,
	     "say how many samples have a type, and why the rest have none"),
	INCLUDE(screen_options, screen),
	FLAG(0, "stdio2", stdio2, "print text in the browser's shorter form"),
	OPTION(TEXT_IF_ANY, 0, "stdio-color", color, "WHEN",
	       "colour the text: always, never or auto"),
	INCLUDE(annotation_option_table, annotation),
	FLAG('n', "show-nr-samples", samples, "show numbers of samples, not percentages"),
	FLAG(0, "show-total-period", period, "show the sums of their periods"),
	FLAG('l', "print-line", locations,
	     "sum by source line first, and give each hot instruction's line"),
	FLAG('P', "full-paths", full_paths, "name files by their whole paths"),
	CHOICE(0, "group", group, "show the events side by side"),
	INCLUDE(hybrid_options, input),
	CHOICE(0, "skip-empty", skip_empty, "give no column to an event without samples"),
	TEXT(0, "percent-limit", percent_limit, "PERCENT", "leave out lighter functions"),
	FLAG(0, "skip-missing", skip_missing,
	     "pass quietly over functions whose code cannot be read"),
	FLAG('q', "quiet", quiet, "print no notes"),
	TEXT('d', "dsos", filters.dsos, "LIST", "only these binaries"),
	INCLUDE(filter_option_table, filters),
	INCLUDE(name_options, input),
	CHOICE('m', NULL, input.modules, "the same as --modules"),
	FLAG('D', "dump-raw-trace", dump, "print every record in full"),
	INCLUDE(itrace_options, input),
	{ 0 },
};

struct annotate {
	struct annotate_settings *settings;
	struct output *out;
	struct notices *notices;
	struct profile_file file;
	struct filter filter;
	struct profile profile;
	struct source_files sources;
	struct browser browser;
	text_vector script_words, notes;
	size_t printed;
	struct error *first_failure;
	struct pair_map namesakes; /* the symbols whose readable name was asked for */
};

static bool has_name(const struct symbol *symbol, const char *name)
{
	return symbol_name_is(symbol->name, name) || text_equal(symbol->raw_name, name);
}

/* The summary and the browser show other names than the symbols have. */
static void find_namesakes(struct annotate *annotate, const char *name)
{
	vector_foreach(frame, &annotate->profile.frames)
		if (frame->location && frame->location->symbol &&
		    has_name(frame->location->symbol, name))
			return;
	profile_shape(&annotate->profile, &(struct shape){ .knows_both_names = true });
	vector_foreach(frame, &annotate->profile.frames)
		if (frame->other_name && text_equal(frame->other_name, name))
			pair_map_set(&annotate->namesakes, KEY(frame->location->symbol), 0, 1);
}

static bool is_wanted(const struct annotate *annotate, const struct selection *selection,
		      const struct hot_function *function)
{
	const char *name = annotate->settings->symbol;

	return (!name || has_name(function->location->symbol, name) ||
		pair_map_get(&annotate->namesakes, KEY(function->location->symbol), 0).number) &&
	       percent_of(function->any_period,
			  weights_sum(selection->totals, selection->events.count).period) >=
		       annotate->browser.style.least_percent;
}

static void find_functions(const struct annotate *annotate, const struct selection *selection,
			   hot_function_vector *functions)
{
	size_t kept = 0;

	selection_functions(selection, functions);
	vector_foreach(function, functions) {
		if (is_wanted(annotate, selection, function))
			functions->items[kept++] = *function;
		else
			vector_free(&function->tallies);
	}
	functions->count = kept;
}

/* Why there is nothing to show. Where a binary has no symbols, the function may well be in it. */
static struct error *explain_nothing(const struct annotate *annotate)
{
	const char *name = annotate->settings->symbol, *path = annotate->profile.header.path;
	struct suggestion suggestion = { .word = name };

	trust_tell(annotate->notices, &annotate->profile.notes);
	if (!name)
		return error_new("no function in %s has samples that pass the filters. `sear "
				 "report` shows where they are.",
				 path);
	vector_foreach(frame, &annotate->profile.frames)
		if (!frame_is_nameless(frame) && frame->sampled && !text_equal(frame->name, name))
			suggestion_offer(&suggestion, frame->name);
	if (suggestion.best)
		return error_new("%s has no samples in a function named '%s'. Did you mean '%s'?",
				 path, name, suggestion.best);
	return error_new(
		"%s has no samples in a function named '%s'. `sear report` lists those that have.",
		path, name);
}

static void print_function(struct annotate *annotate, const struct selection *selection,
			   const struct hot_function *function)
{
	const struct header *header = &annotate->profile.header;
	const struct annotation_style *style = &annotate->browser.annotation_style;
	SCOPED(annotation_free) struct annotation annotation = { 0 };
	struct error *error =
		annotation_make_at(&annotation, &annotate->profile, annotate->file.catalog,
				   function->location, &annotate->browser.annotating);

	if (error) {
		AUTO_FREE char *note = format_text(
			"some functions of %s are left out. Annotate one with -s to see why.",
			function->location->dso->label);

		if (!annotate->settings->skip_missing && !text_vector_has(&annotate->notes, note))
			vector_add(&annotate->notes, copy_text(note));
		annotate->first_failure = error_first(annotate->first_failure, error);
		return;
	}
	annotate->printed++;
	annotation_weigh(&annotation, selection, &function->tallies);
	if (annotate->settings->stdio2) {
		annotation_print_summary(annotate->out, &annotation, header);
		output_printf(annotate->out, ", [percent: %s]\n", percent_type_name(style));
		annotation_print_name(annotate->out, &annotation);
		output_char(annotate->out, '\n');
		annotation_print_short(annotate->out, &annotation, style);
	} else {
		annotation_print_listing(annotate->out, &annotation, style, header);
	}
	vector_foreach(note, &annotation.notes)
		if (!text_vector_has(&annotate->notes, *note))
			vector_add(&annotate->notes, copy_text(*note));
}

static struct error *print_functions(struct annotate *annotate)
{
	const size_t most_notes = 8;

	if (annotate->browser.annotation_style.hide_source)
		annotate->browser.annotating.sources = NULL;
	vector_foreach(range, &annotate->browser.events) {
		SCOPED(selection_free) struct selection selection;
		SCOPED(hot_functions_free) hot_function_vector functions = { 0 };

		selection_make(&selection, &annotate->profile, *range, NULL);
		find_functions(annotate, &selection, &functions);
		vector_foreach(function, &functions)
			print_function(annotate, &selection, function);
	}
	output_flush(annotate->out);
	if (annotate->printed || (annotate->first_failure && annotate->settings->skip_missing))
		error_free(annotate->first_failure);
	else
		return annotate->first_failure ?: explain_nothing(annotate);
	if (annotate->settings->quiet)
		return NULL;
	for (size_t i = 0; i < MIN(annotate->notes.count, most_notes); i++)
		notice(annotate->notices, "Note: %s", annotate->notes.items[i]);
	if (annotate->notes.count > most_notes)
		notice(annotate->notices,
		       "There are %zu more such notes. Annotate one function with -s to see its "
		       "own.",
		       annotate->notes.count - most_notes);
	trust_tell(annotate->notices, &annotate->profile.notes);
	trust_tell(annotate->notices, &annotate->profile.warnings);
	return NULL;
}

struct choice_of_function {
	size_t event;
	const struct location *location;
};

/* The hottest opens at once. Going back from it gives the list of all. */
static struct error *browse(struct annotate *annotate, bool *browses)
{
	struct browser *browser = &annotate->browser;
	AUTO_VECTOR(struct choice_of_function) choices = { 0 };
	SCOPED(text_vector_free) text_vector labels = { 0 };

	for (browser->event = 0; browser->event < browser->events.count; browser->event++) {
		SCOPED(selection_free) struct selection selection = { 0 };
		SCOPED(hot_functions_free) hot_function_vector functions = { 0 };

		browser_select(browser, &selection);
		find_functions(annotate, &selection, &functions);
		vector_foreach(function, &functions) {
			vector_add(&choices, (struct choice_of_function){ browser->event,
									  function->location });
			vector_add(&labels, format_text("%6.2f%%  %s  %s  %s",
							percent_of(function->period,
								   selection.totals->period),
							annotate->profile.header.events
								.items[selection.events.first]
								->name,
							function->location->dso->name,
							function->location->symbol->name));
		}
	}
	if (!choices.count)
		return explain_nothing(annotate);
	TRY(open_browser(browser, annotate->notices, &annotate->settings->screen, browses));
	for (int chosen = 0; *browses && chosen != DIALOG_CANCELLED;) {
		browser->event = choices.items[chosen].event;
		if (view_annotation_at(browser, choices.items[chosen].location) ||
		    choices.count == 1 || browser->quitting)
			break;
		terminal_clear(&browser->terminal);
		chosen = dialog_menu(browser, "Annotate", &labels);
	}
	return NULL;
}

static struct error *check_settings(struct annotate *annotate, const struct invocation *invocation,
				    bool *browses)
{
	struct annotate_settings *settings = annotate->settings;
	struct annotation_style *style = &annotate->browser.annotation_style;

	if (invocation->words.count > 1 || (invocation->words.count && settings->symbol))
		return error_usage(
			"annotate takes one function's name at most. Name the recording with -i.");
	if (settings->samples && settings->period)
		return error_usage(
			"-n and --show-total-period both replace the percentages. Choose one.");
	settings->symbol = invocation->words.items[0] ?: settings->symbol;
	settings->screen.stdio |= settings->stdio2 || settings->type_statistics;
	if (settings->type || settings->type_statistics)
		settings->filters.symbols = settings->symbol ?: settings->filters.symbols;
	TRY(wants_browser(invocation, &settings->screen, browses));
	TRY(annotation_settings_parse(invocation, &settings->annotation, &annotate->sources,
				      &annotate->browser));
	TRY(config_choice(invocation, "annotate.demangle", &settings->input.demangle));
	annotate->sources.symfs = settings->input.symfs;
	style->value = settings->samples ? SHOW_SAMPLES :
		       settings->period	 ? SHOW_PERIOD :
					   style->value;
	style->locations = settings->locations;
	style->full_paths = settings->full_paths;
	style->skip_empty = settings->skip_empty == CHOICE_YES;
	TRY(wants_color(invocation, settings->color, &style->color));
	style->color &= !*browses;
	return settings->percent_limit ?
		       report_parse_limit(&annotate->browser.style, settings->percent_limit) :
		       NULL;
}

static struct error *annotate_input(struct annotate *annotate, const struct invocation *invocation)
{
	const struct annotate_settings *settings = annotate->settings;
	struct profile_options profile_options = { .filter = &annotate->filter };
	bool browses = false;

	TRY(check_settings(annotate, invocation, &browses));
	if (settings->dump)
		return dump_input(invocation, &settings->input);
	TRY(open_profile_input(invocation, &settings->input, &annotate->file, &annotate->profile));
	list_script_words(invocation, &settings->input, &annotate->file, &annotate->script_words);
	TRY(profile_file_filter(&annotate->file, &annotate->profile, &settings->filters,
				&annotate->filter));
	profile_options.merges_cores = input_merges_cores(&settings->input, browses, NULL);
	if (settings->type || settings->type_statistics)
		profile_options.needs = NEED_TYPES;
	else if (header_any(&annotate->profile.header, attr_has_branches))
		profile_options.needs = NEED_BLOCKS;
	TRY(load_profile_input(invocation, &settings->input, &annotate->file, &profile_options,
			       &annotate->profile));
	if (settings->symbol)
		find_namesakes(annotate, settings->symbol);
	event_ranges(&annotate->profile, settings->group, false, &annotate->browser.events);
	annotate->browser.catalog = annotate->file.catalog;
	annotate->browser.profile = &annotate->profile;
	annotate->browser.script_words =
		annotate->script_words.count ? &annotate->script_words : NULL;
	if (profile_options.needs & NEED_TYPES)
		return show_types(&annotate->browser,
				  &(struct type_request){ settings->type, settings->type_statistics,
							  browses, settings->quiet,
							  &settings->screen },
				  annotate->out);
	if (browses)
		TRY(browse(annotate, &browses));
	return browses ? NULL : print_functions(annotate);
}

static struct error *run(struct invocation *invocation, void *settings)
{
	struct annotate annotate = { .settings = settings,
				     .out = invocation->out,
				     .notices = invocation->host.notices };
	struct error *error = annotate_input(&annotate, invocation);

	browser_close(&annotate.browser);
	text_vector_free(&annotate.script_words);
	text_vector_free(&annotate.notes);
	source_files_free(&annotate.sources);
	pair_map_free(&annotate.namesakes);
	profile_free(&annotate.profile);
	filter_free(&annotate.filter);
	profile_file_close(&annotate.file);
	return error;
}

const struct command annotate_command = {
	.name = "annotate",
	.summary = "show which instructions and source lines the samples fell on",
	.arguments = "[FUNCTION]",
	.options = options,
	DEFAULTS(0),
	.run = run,
	.pages = true,
};
