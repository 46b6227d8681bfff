#include "base/text.h"
#include "cmd/lacking.h"
#include "cmd/mem.h"
#include "hwtrace/hwtrace.h"
#include "profile/trust.h"
#include "render/shared_lines_text.h"

#include <unistd.h>

struct c2c_settings {
	struct mem_settings mem;
	struct input_settings input;
	struct sharing_style style;
	const char *display;
	bool shows_all;
};

#define SETTINGS struct c2c_settings

static const struct option options[] = {
	OPTION(COUNT, 'v', "verbose", input.verbosity, NULL, "say more"),
	{ 0 },
};

static const struct option c2c_record_options[] = {
	INCLUDE(mem_record_options, mem),
	OPTION(INT, 'l', "ldlat", mem.least_latency, "CYCLES",
	       "only loads that take at least so long (30)"),
	FLAG('u', "all-user", mem.record.sampling.all_user, "sample user space only"),
	FLAG('k', "all-kernel", mem.record.sampling.all_kernel, "sample the kernel only"),
	{ 0 },
};

static const struct option c2c_report_options[] = {
	LACKS(c2c_lacks),
	INCLUDE(input_options, input),
	TEXT('d', "display", display, "SNOOPS",
	     "sort by tot, lcl or rmt HITM, or by peer (for Arm)"),
	TEXT('c', "coalesce", style.user_keys, "KEYS",
	     "a row for each offset and pid, tid, iaddr (default) or dso"),
	OPTION(COUNT, 'N', "node-info", style.node_detail, NULL,
	       "show each node's shares; twice, its CPUs"),
	FLAG(0, "full-symbols", style.full_names, "do not shorten the names of functions"),
	FLAG(0, "no-source", style.without_source, "leave out the source lines"),
	FLAG(0, "show-all", shows_all, "also lines with under 0.1% of the snoops"),
	FLAG(0, "stats", style.only_sums, "print only the sums"),
	INCLUDE(name_options, input),
	{ 0 },
};

/* What follows "--" is for `record`, as in `c2c record -- -a sleep 1`. */
static struct error *run_record(struct invocation *invocation, void *own_settings)
{
	struct mem_settings *mem = &((SETTINGS *)own_settings)->mem;
	SCOPED(free_scoped) struct parsed_words rest = { 0 };

	TRY(options_parse(mem_record_options, (char *const *)invocation->words.items, true, mem,
			  &rest));
	invocation->words = rest.words;
	mem->physical = !geteuid();
	mem->record.cpu = true;
	return mem_record_run(invocation, mem);
}

static struct error *parse_choices(const SETTINGS *settings, const struct header *header,
				   struct shared_lines *lines)
{
	static const char *const displays[] = { "tot", "lcl", "rmt", "peer" }, *const keys[] = {
		"pid", "tid", "iaddr", "dso"
	};
	static const u64 snoops[] = { ANY_HITM, COUNTED(LOCAL_HITM), COUNTED(REMOTE_HITM),
				      ANY_PEER };
	const char *display =
		settings->display ?:
			text_equal(header_text(header, FEATURE_ARCH) ?: "", "aarch64") ? "peer" :
											 "tot";
	SCOPED(text_vector_free) text_vector words = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(displays); i++)
		lines->snoops |= strcasecmp(display, displays[i]) ? 0 : snoops[i];
	if (!lines->snoops)
		return error_usage("-d takes tot, lcl, rmt or peer, not '%s'", display);
	text_split(settings->style.user_keys, ", ", &words);
	vector_foreach(word, &words) {
		size_t key = 0;

		while (key < ARRAY_SIZE(keys) && strcasecmp(*word, keys[key]) != 0)
			key++;
		if (key == ARRAY_SIZE(keys))
			return error_usage("-c takes pid, tid, iaddr and dso, not '%s'", *word);
		lines->user_keys |= 1U << key;
	}
	return NULL;
}

static struct error *run_report(struct invocation *invocation, void *own_settings)
{
	SETTINGS *settings = own_settings;
	SCOPED(recording_close) struct recording recording = { 0 };
	SCOPED(shared_lines_free) struct shared_lines lines = { .shows_all = settings->shows_all };
	struct itrace itrace;

	settings->style.node_detail = MIN(settings->style.node_detail, 2);
	TRY(open_input(invocation, &settings->input, READ_TWICE, &recording));
	TRY(parse_choices(settings, recording.header, &lines));
	TRY(itrace_parse(NULL, ITRACE_FOR_MEMORY, &itrace));
	TRY(hwtrace_attach(&recording, &itrace));
	TRY(shared_lines_read(&lines, &recording));
	shared_lines_print(invocation->out, recording.header, &lines, &settings->style);
	output_flush(invocation->out);
	if (!lines.lines.count && lines.shared_count)
		notice(invocation->host.notices,
		       "Note: the shared lines have snoops of another kind. Choose that with -d.");
	trust_note_recording(&recording);
	return NULL;
}

static struct error *run(UNUSED struct invocation *invocation, UNUSED void *settings)
{
	return error_usage("say which: `sear c2c record COMMAND`, or `sear c2c report`");
}

static const struct command c2c_record = { "c2c record",
					   "sample loads and stores, with their addresses and CPUs",
					   "[--] [COMMAND [ARGUMENTS]]",
					   c2c_record_options,
					   .run = run_record,
					   .runs_program = true };
static const struct command c2c_report = { "c2c report",
					   "show the lines, and who touches which member in them",
					   NULL,
					   c2c_report_options,
					   .run = run_report,
					   .pages = true };

const struct command c2c_command = {
	.name = "c2c",
	.summary = "find the cache lines that cores take from each other",
	.arguments = "record|report [OPTIONS]",
	.options = options,
	DEFAULTS(.mem.least_latency = USUAL_LATENCY, .style.user_keys = "iaddr"),
	.run = run,
	.subcommands = (const struct command *const[]){ &c2c_record, &c2c_report, NULL },
	.abbreviates = true,
	.runs_program = true,
};
