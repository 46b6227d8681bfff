#include "render/script.h"

#include "cmd/input.h"
#include "render/header_text.h"
#include "render/record_text.h"
#include "render/trust.h"

struct script_settings {
	struct input_settings input;
	struct source_settings sources;
	struct filter_options filters;
	struct script_options script;
	word_list fields;
	enum choice itrace;
	int max_stack;
	bool dump, header, header_only, full_header;
	bool tasks, mappings, switches, namespaces, cgroups, losses, bpf, text_pokes;
};

#define SETTINGS struct script_settings

static const struct option options[] = {
	INCLUDE(input_options, input),
	OPTION(LIST, 'F', "fields", fields, "LIST",
	       "the fields of a line, or changes such as +pid,-period"),
	FLAG('G', "hide-call-graph", script.hide_stacks,
	     "print the sampled address, not the stack"),
	OPTION(INT, 0, "max-stack", max_stack, "N", "print only the innermost N frames"),
	FLAG(0, "ns", script.nanoseconds, "print times in nanoseconds"),
	FLAG(0, "reltime", script.relative_time, "print times from the first sample"),
	FLAG(0, "deltatime", script.delta_time, "print times from the sample before"),
	FLAG(0, "show-kernel-path", script.kernel_paths, "print modules by their paths"),
	CHOICE(0, "itrace", itrace, "only --no-itrace: leave hardware traces out without a note"),
	INCLUDE(filter_option_table, filters),
	TEXT(0, "dsos", filters.dsos, "LIST", "only these binaries"),
	FLAG(0, "show-task-events", tasks, "also print forks, names and exits"),
	FLAG(0, "show-mmap-events", mappings, "also print mappings"),
	FLAG(0, "show-switch-events", switches, "also print context switches"),
	FLAG(0, "show-namespace-events", namespaces, "also print namespaces"),
	FLAG(0, "show-cgroup-events", cgroups, "also print cgroups"),
	FLAG(0, "show-lost-events", losses, "also print losses"),
	FLAG(0, "show-bpf-events", bpf, "also print BPF programs as they come and go"),
	FLAG(0, "show-text-poke-events", text_pokes, "also print changes to the kernel's code"),
	FLAG(0, "show-round-events", script.show_rounds,
	     "also print the ends of rounds, with records as stored"),
	INCLUDE(source_options, sources),
	INCLUDE(name_options, input),
	FLAG(0, "header", header, "describe the recording first"),
	FLAG(0, "header-only", header_only, "describe the recording and stop"),
	FLAG('I', "show-info", full_header, "include the topology in that description"),
	FLAG('D', "dump-raw-trace", dump, "print every record in full"),
	{ 0 },
};

static u64 shown_records(const struct script_settings *settings)
{
	return (settings->tasks ?
			BIT(PERF_RECORD_COMM) | BIT(PERF_RECORD_FORK) | BIT(PERF_RECORD_EXIT) :
			0) |
	       (settings->mappings ? BIT(PERF_RECORD_MMAP) | BIT(PERF_RECORD_MMAP2) : 0) |
	       (settings->switches ? BIT(PERF_RECORD_SWITCH) | BIT(PERF_RECORD_SWITCH_CPU_WIDE) :
				     0) |
	       (settings->namespaces ? BIT(PERF_RECORD_NAMESPACES) : 0) |
	       (settings->cgroups ? BIT(PERF_RECORD_CGROUP) : 0) |
	       (settings->losses ? BIT(PERF_RECORD_LOST) : 0) |
	       (settings->bpf ? BIT(PERF_RECORD_KSYMBOL) | BIT(PERF_RECORD_BPF_EVENT) : 0) |
	       (settings->text_pokes ? BIT(PERF_RECORD_KSYMBOL) | BIT(PERF_RECORD_TEXT_POKE) : 0);
}

static struct error *check_settings(struct script_settings *settings)
{
	if (settings->itrace == CHOICE_YES)
		return error_usage("the option --itrace is not supported");
	if (settings->max_stack < 0)
		return error_usage("--max-stack cannot be negative");
	if (settings->script.relative_time && settings->script.delta_time)
		return error_usage("--reltime and --deltatime cannot go together. Choose one.");
	settings->script.max_stack = (u32)settings->max_stack;
	settings->script.inlining = inlining_of(&settings->sources);
	settings->script.full_paths = settings->sources.full_paths;
	settings->script.shown_records = shown_records(settings);
	vector_foreach(list, &settings->fields)
		TRY(field_choice_parse(&settings->script.fields, *list));
	return NULL;
}

static struct error *run(struct invocation *invocation, void *own_settings)
{
	struct script_settings *settings = own_settings;
	SCOPED(recording_close) struct recording recording = { 0 };
	SCOPED(filter_free) struct filter filter = { 0 };
	struct script_options script;

	TRY(check_settings(settings));
	TRY(open_input(invocation, &settings->input,
		       filter_reads_recording(&settings->filters) ? READ_TWICE : 0, &recording));
	if (settings->header || settings->header_only)
		header_print(invocation->out, recording.header, settings->full_header);
	if (settings->header_only)
		return NULL;
	TRY(filter_parse(&filter, &settings->filters, &recording));
	script = settings->script;
	script.filter = &filter;
	TRY(settings->dump ? dump_print(invocation->out, &recording) :
			     script_print(invocation->out, &recording, &script));

	output_flush(invocation->out);
	debug_kernel_maps(invocation, &settings->input, &recording);
	if (settings->itrace == CHOICE_NO)
		recording.counts.by_type[RECORD_AUXTRACE] = 0;
	trust_note_recording(&recording);
	return NULL;
}

const struct command script_command = {
	.name = "script",
	.summary = "print a recording's samples one by one",
	.options = options,
	DEFAULTS(.max_stack = INT32_MAX),
	.run = run,
};
