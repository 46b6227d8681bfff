#include "export/inject.h"
#include "cmd/result_file.h"

#include "base/text.h"
#include "cmd/input.h"
#include "cmd/lacking.h"
#include "profile/trust.h"

#include <unistd.h>

struct inject_settings {
	struct input_settings input;
	struct inject_options inject;
};

#define SETTINGS struct inject_settings

static const struct option options[] = {
	LACKS(inject_lacks),
	INCLUDE(input_options, input),
	TEXT('o', "output", inject.output, "FILE",
	     "the new recording, or - for standard output (default)"),
	FLAG('b', "build-ids", inject.build_ids,
	     "add the build ids of the binaries that have samples"),
	FLAG(0, "buildid-all", inject.all_build_ids, "add those of all binaries"),
	FLAG('j', "jit", inject.jit,
	     "turn the code in jitdump files into ELF files beside the output"),
	INCLUDE(itrace_options, input),
	FLAG(0, "strip", inject.strip,
	     "with --itrace: keep only the samples that are made from the trace"),
	FLAG(0, "unwind", inject.unwind,
	     "replace stack copies by call chains, which are far smaller"),
	INCLUDE(name_options, input),
	{ 0 },
};

static struct error *run(struct invocation *invocation, void *own_settings)
{
	struct inject_settings *settings = own_settings;
	struct inject_options wanted = settings->inject;
	SCOPED(recording_close) struct recording recording = { 0 };
	struct itrace itrace;

	if (text_equal(wanted.output, "-") && isatty(STDOUT_FILENO))
		return error_usage("the recording would go to the terminal. Name a file with -o.");
	if (itrace_is_given(&settings->input)) {
		TRY(itrace_parse(settings->input.itrace, NULL, &itrace));
		wanted.itrace = &itrace;
	} else if (wanted.strip) {
		return error_usage("--strip needs --itrace");
	}
	TRY(open_input(invocation, &settings->input, READ_TWICE, &recording));
	TRY(result_file_check_parts(wanted.output, recording.header->path));
	TRY(inject(&recording, &wanted));
	recording.hides_trace = !wanted.itrace;
	trust_note_recording(&recording);
	return NULL;
}

const struct command inject_command = {
	.name = "inject",
	.summary =
		"write a recording again, with build ids, JIT code, decoded traces or call chains",
	.options = options,
	DEFAULTS(.inject.output = "-"),
	.run = run,
};
