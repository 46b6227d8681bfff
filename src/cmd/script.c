#include "cmd/script.h"

#include "base/text.h"
#include "cmd/lacking.h"
#include "cmd/script_counts.h"
#include "hwtrace/hwtrace.h"
#include "profile/trust.h"
#include "render/header_text.h"
#include "render/record_text.h"
#include "render/script_json.h"
#include "scripting/dlfilter.h"
#include "scripting/script_files.h"

#define CALL_TRACE_BINARY_WIDTH 50

#define SETTINGS struct script_settings

const struct option script_option_table[] = {
	LACKS(script_lacks),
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
	FLAG('L', "Latency", script.narrow, "print the command and the CPU in narrow columns"),
	TEXT(0, "stop-bt", last_frames, "LIST", "end each stack at the first of these functions"),
	FLAG(0, "per-event-dump", script.by_event,
	     "write each event's samples to RECORDING.EVENT.dump"),
	FLAG(0, "json", json, "print one JSON object for each sample; -F +srcline adds lines"),
	TEXT('s', "script", script_name, "FILE",
	     "run a Python script, with the other words as its arguments"),
	TEXT('g', "gen-script", language, "python",
	     "write " STARTER_NAME ", to start a script from"),
	FLAG('l', "list", list, "list the installed scripts"),
	TEXT(0, "dlfilter", library, "FILE", "only the samples that this shared library keeps"),
	OPTION(LIST, 0, "dlarg", filter_arguments, "TEXT", "an argument for that library"),
	FLAG(0, "list-dlfilters", lists_libraries, "list such libraries"),
	INCLUDE(itrace_options, input),
	INCLUDE(stitching_options, input),
	OPTION(ATTACHED_TEXT, 0, "insn-trace", instructions, "raw|disasm",
	       "print every traced instruction"),
	FLAG(0, "call-trace", calls, "print the traced calls, indented by depth"),
	FLAG(0, "call-ret-trace", calls_and_returns, "the same with the returns"),
	TEXT(0, "graph-function", graph_functions, "LIST",
	     "of a trace, only these functions and what they call"),
	INCLUDE(filter_option_table, filters),
	TEXT(0, "addr-range", filters.address_range, "BYTES",
	     "with an address in -S, also so many after it"),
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
	FLAG(0, "dump-unsorted-raw-trace", unsorted_dump,
	     "the same, in the order in which they are stored"),
	FLAG('d', "debug-mode", check_order,
	     "only count the records that are stored too late for time order"),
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

/* These options stand for some fields, which -F may then change, and for an --itrace. */
static struct error *apply_shorthand(struct script_settings *settings)
{
	const char *form = settings->instructions, *fields, *itrace;

	if (!!form + settings->calls + settings->calls_and_returns > 1)
		return error_usage("choose one of --insn-trace, --call-trace and --call-ret-trace");
	if (form && *form && strcasecmp(form, "raw") != 0 && strcasecmp(form, "disasm") != 0)
		return error_usage("--insn-trace is raw or disasm, not '%s'", form);
	if (form) {
		fields = strcasecmp(form, "disasm") != 0 ? "+insn,-event,-period" :
							   "+disasm,-event,-period";
		itrace = "i0nse";
	} else if (settings->calls || settings->calls_and_returns) {
		fields = settings->calls ? "-ip,-addr,-event,-period,+callindent" :
					   "-ip,-addr,-event,-period,+callindent,+flags";
		itrace = settings->calls ? "cewp" : "crewp";
		settings->script.binary_width = settings->calls ? CALL_TRACE_BINARY_WIDTH : 0;
	} else {
		return NULL;
	}
	settings->input.itrace = settings->input.itrace ?: itrace;
	settings->script.nanoseconds = true;
	return field_choice_parse(&settings->script.fields, fields);
}

static struct error *check_settings(struct script_settings *settings)
{
	if (settings->max_stack < 0)
		return error_usage("--max-stack cannot be negative");
	if (settings->filter_arguments.count && !settings->library)
		return error_usage("--dlarg needs --dlfilter");
	if (settings->script.relative_time && settings->script.delta_time)
		return error_usage("--reltime and --deltatime cannot go together. Choose one.");
	if (settings->language && strcasecmp(settings->language, "python") != 0 &&
	    strcasecmp(settings->language, "py") != 0)
		return error_usage("-g writes only python, not '%s'", settings->language);
	settings->script.max_stack = (u32)settings->max_stack;
	settings->script.inlining = inlining_of(&settings->sources);
	settings->script.full_paths = settings->sources.full_paths;
	settings->script.shown_records = shown_records(settings);
	TRY(apply_shorthand(settings));
	vector_foreach(list, &settings->fields) {
		if (settings->json && !text_equal(*list, "+srcline"))
			return error_usage(
				"--json has every field, so -F takes only +srcline with it");
		TRY(field_choice_parse(&settings->script.fields, *list));
	}
	if (settings->json && (settings->script_name || settings->script.shown_records ||
			       settings->script.by_event || settings->header || settings->dump))
		return error_usage(
			"--json prints samples and nothing else. Leave out the other option.");
	return NULL;
}

/* A script is named by -s or by the first word, which may follow `report`. */
static struct error *start_script(const struct invocation *invocation,
				  struct script_settings *settings, struct runner **runner)
{
	const char *const *rest = invocation->words.items, *name = settings->script_name;
	SCOPED(free_scoped) word_list words = { 0 };
	AUTO_FREE char *path = NULL;

	if (!name && *rest && text_equal(*rest, "record"))
		return error_usage("`script record` is not supported. Use `sear record -e` with "
				   "the script's events.");
	if (!name && *rest) {
		rest += text_equal(*rest, "report") && rest[1];
		name = *rest++;
	}
	if (!name)
		return NULL;
	if (!strncasecmp(name, "python:", strlen("python:")) ||
	    !strncasecmp(name, "py:", strlen("py:")))
		name = strchr(name, ':') + 1;
	TRY(script_find(name, &path));
	vector_add(&words, path);
	do
		vector_add(&words, *rest);
	while (*rest++);
	output_flush(invocation->out);
	TRY(runner_start(words.items, runner));
	settings->input.itrace = settings->input.itrace ?: runner_itrace(*runner);
	return NULL;
}

static struct error *ignore_record(UNUSED void *context, UNUSED const struct record *record,
				   UNUSED u64 offset)
{
	return NULL;
}

static struct error *print_records(struct output *out, const struct script_settings *settings,
				   struct recording *recording)
{
	recording->hides_trace = true;
	if (!settings->check_order)
		return dump_print(out, recording, !settings->unsorted_dump);
	TRY(recording_play(recording, true, ignore_record, NULL));
	notice(recording_notices(recording), "Misordered timestamps: %llu", recording->counts.late);
	return NULL;
}

/* The rest of each sample is still worth having. */
static void read_tracepoints(struct recording *recording, const struct script_options *script)
{
	u64 fields = 0;

	vector_foreach(event, &recording->header->events)
		fields |= fields_for_event(script, *event);
	struct error *error =
		fields & BIT(FIELD_TRACE) ? recording_read_tracepoints(recording) : NULL;
	if (error)
		notice(recording_notices(recording),
		       "Warning: the fields of tracepoints are left out: %s", error->message);
	error_free(error);
}

static struct error *print_samples(struct output *out, const struct script_settings *settings,
				   struct recording *recording, struct runner *runner)
{
	SCOPED(text_vector_free) text_vector graph_functions = { 0 }, last_frames = { 0 };
	SCOPED(filter_free) struct filter filter = { 0 };
	SCOPED(stream_close) struct stream stream = { 0 };
	struct script_options script = settings->script;
	struct itrace itrace;

	TRY(itrace_parse(itrace_letters(&settings->input), ITRACE_FOR_SCRIPTS, &itrace));
	recording->hides_trace = settings->input.itrace == OPTION_NEGATED;
	/* The markers of rounds mean something only among records in their stored order. */
	if (!recording->hides_trace && !script.show_rounds)
		TRY(hwtrace_attach(recording, &itrace));
	TRY(filter_parse(&filter, &settings->filters, recording));
	TRY(filter_parse_names(settings->graph_functions, &graph_functions));
	TRY(filter_parse_names(settings->last_frames, &last_frames));
	script.last_frames = last_frames.count ? &last_frames : NULL;
	stream_open(&stream, recording,
		    &(struct stream_options){ &filter, script.show_rounds,
					      graph_functions.count ? &graph_functions : NULL,
					      script.max_stack, script.inlining });
	if (!recording->decoder.play && (settings->instructions || settings->calls ||
					 settings->calls_and_returns || graph_functions.count))
		return error_new("%s has no Intel PT or CoreSight. Record with -e intel_pt//u or "
				 "-e cs_etm//u; for the instructions of "
				 "ordinary samples, use -F +insn or -F +disasm.",
				 recording->header->path);
	read_tracepoints(recording, &script);

	struct dlfilter *library = NULL;
	struct error *error =
		settings->library ?
			dlfilter_start(settings->library, settings->filter_arguments.items,
				       settings->filter_arguments.count, &stream, out, &library) :
			NULL;
	if (!error)
		error = runner	       ? runner_play(runner, &stream) :
			settings->json ? script_print_json(out, &stream, settings->fields.count) :
					 script_print(out, &stream, &script);
	return error_first(error, dlfilter_finish(library));
}

static struct error *read_recording(struct invocation *invocation, struct script_settings *settings,
				    struct runner **runner)
{
	SCOPED(recording_close) struct recording recording = { 0 };
	struct output *out = invocation->out;

	TRY(open_input(invocation, &settings->input,
		       filter_reads_recording(&settings->filters) ? READ_TWICE : 0, &recording));
	if (settings->language)
		return script_write_starter(&recording);
	if (settings->header || settings->header_only)
		header_print(out, recording.header, settings->full_header);
	if (settings->header_only)
		return NULL;
	TRY(start_script(invocation, settings, runner));
	if (settings->dump || settings->unsorted_dump || settings->check_order)
		TRY(print_records(out, settings, &recording));
	else if (header_has(recording.header, FEATURE_STAT) && !settings->json)
		TRY(script_counts(out, *runner, recording.reader));
	else
		TRY(print_samples(out, settings, &recording, *runner));
	output_flush(out);
	debug_kernel_maps(invocation, &settings->input, &recording);
	trust_note_recording(&recording);
	return NULL;
}

struct error *script_run(struct invocation *invocation, void *own_settings)
{
	struct script_settings *settings = own_settings;
	struct runner *runner = NULL;

	TRY(check_settings(settings));
	if (settings->lists_libraries) {
		dlfilters_list(invocation->out, settings->input.verbosity);
		return NULL;
	}
	if (settings->list) {
		scripts_list(invocation->out, invocation->host.notices);
		return NULL;
	}
	struct error *error = read_recording(invocation, settings, &runner);
	return runner ? runner_finish(runner, error, &invocation->exit_code) : error;
}

const struct command script_command = {
	.name = "script",
	.summary = "print a recording's samples one by one, or give them to a script",
	.arguments = "[SCRIPT] [ITS ARGUMENTS]",
	.options = script_option_table,
	DEFAULTS(.max_stack = INT32_MAX),
	.run = script_run,
	.runs_program = true,
	.pages = true,
};
