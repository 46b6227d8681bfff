#include "cmd/recordings_to_file.h"

struct export_command_settings {
	struct export_settings export;
	word_list inputs;
};

#define SETTINGS struct export_command_settings

static const struct option options[] = {
	OPTION(WORDS, 'i', "input", inputs, "FILE...",
	       "the recordings, which are merged: perf.data, or - for standard input"),
	TEXT('o', "output", export.output, "FILE",
	     "what to write: .folded, .pb.gz, .json, .svg or .html; or - with --format"),
	TEXT(0, "format", export.format, "NAME",
	     "folded, pprof, firefox, svg or html, whatever the suffix"),
	TEXT('e', "event", export.event, "NAME", "of several events, this one (the first)"),
	INCLUDE(store_options, export.input.store),
	INCLUDE(hybrid_options, export.input),
	TEXT(0, "title", export.title, "TEXT", "the heading of a graph or a page"),
	FLAG('n', "show-nr-samples", export.by_samples,
	     "folded stacks count samples, not their periods"),
	INCLUDE(filter_option_table, export.filters),
	TEXT('d', "dsos", export.filters.dsos, "LIST", "only these binaries"),
	INCLUDE(shape_option_table, export.shape),
	FLAG('U', "hide-unresolved", export.hide_unresolved, "only samples that have a symbol"),
	OPTION(INT, 0, "max-stack", export.max_stack, "N",
	       "read only the innermost N frames of each stack"),
	CHOICE(0, "inline", export.inlines,
	       "show inlined functions (default for -g, dwarf, pprof and firefox)"),
	INCLUDE(code_options, export.annotation),
	INCLUDE(name_options, export.input),
	FLAG('f', "force", export.input.force, "read a file that belongs to another user"),
	FLAG('q', "quiet", export.quiet, "print no notes"),
	{ 0 },
};

static struct error *run(struct invocation *invocation, void *own_settings)
{
	struct export_command_settings *settings = own_settings;

	vector_foreach(word, &invocation->words)
		vector_add(&settings->inputs, *word);
	if (!settings->inputs.count)
		vector_add(&settings->inputs, NULL);
	if (!settings->export.output && !settings->export.format)
		return error_usage("name the file to write with -o, as in -o profile.html");
	settings->export.output = settings->export.output ?: "-";
	return export_recordings(invocation, &settings->export, &settings->inputs, 0);
}

const struct command export_command = {
	.name = "export",
	.summary = "write a profile as an HTML page, a flame graph, or for other tools",
	.arguments = "[RECORDING]...",
	.options = options,
	DEFAULTS(.export.max_stack = INT32_MAX),
	.run = run,
};
