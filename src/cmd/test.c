/* Tries what sear needs of a machine, and says how to get what is missing. */
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/files.h"
#include "cmd/home.h"
#include "cmd/input.h"
#include "cmd/record.h"
#include "count/known_loop.h"
#include "kernel/counter.h"
#include "kernel/privilege.h"
#include "kernel/tracefs.h"
#include "profile/load.h"
#include "scripting/python.h"

#include <sched.h>
#include <unistd.h>

#define SPIN_TIME (100 * NS_PER_MS)
#define SPIN_ROUNDS 100000

struct test_settings {
	bool spins;
};

#define SETTINGS struct test_settings

static const struct option options[] = {
	FLAG(0, "spin", spins, "only keep a CPU busy for a moment, as the test of stacks does"),
	{ 0 },
};

struct trial {
	const struct invocation *invocation;
	struct event_sources sources;
	struct recording recording; /* of our own spinning */
	struct profile profile;
	struct filter everything;
	bool is_wrong; /* an error from the check in hand is a failure, not something that is
			  missing */
};

static struct error *try_event(struct trial *trial, const char *name, bool whole_cpu)
{
	const struct target system = { .cpus = { (int[]){ sched_getcpu() }, 1, 1 },
				       .threads = { (struct target_thread[]){ { -1, -1 } }, 1, 1 },
				       .whole_cpus = true };
	SCOPED(selectors_free) selector_vector selectors = { 0 };
	struct counter counter;

	TRY(events_parse(&trial->sources, name, &selectors));
	selectors.items->attr.disabled = 1;
	TRY(counter_open(&counter, &trial->sources.host, whole_cpu ? &system : &own_thread,
			 selectors.items, NULL));
	counter_close(&counter);
	return NULL;
}

static struct error *try_own_programs(struct trial *trial)
{
	return try_event(trial, "cpu-clock:u", false);
}

static struct error *try_kernel(struct trial *trial)
{
	return try_event(trial, "cpu-clock:k", false);
}

static struct error *try_system(struct trial *trial)
{
	return try_event(trial, "cpu-clock:uk", true);
}

static struct error *try_pmu(struct trial *trial)
{
	return try_event(trial, "cycles:u", false);
}

static struct error *try_counts(struct trial *trial)
{
	return known_loop_check(&trial->sources, &trial->is_wrong);
}

static struct error *try_trace(struct trial *trial)
{
	return try_event(trial, "intel_pt//u", false);
}

static struct error *try_tracepoints(struct trial *trial)
{
	AUTO_FREE char *tracefs = NULL;

	return tracefs_find(&trial->sources.host, &tracefs) ?:
		       try_event(trial, "sched:sched_switch:k", false);
}

static struct error *record_spinning(struct trial *trial)
{
	struct invocation invocation = *trial->invocation;
	const char *command[] = { "/proc/self/exe", "test", "--spin", NULL },
		   *event[] = { "event", "cpu-clock:u" };
	AUTO_CLOSE int scratch = -1;

	TRY(scratch_file_open(&scratch));
	AUTO_FREE char *place = format_text("/proc/self/fd/%d", scratch);
	struct record_settings settings = { .sampling = { .events = { event, 2, 2 },
							  .stacks = "unwind",
							  .capture.quiet = true },
					    .output = { .path = place, .no_cache = true } };
	invocation.words = (word_list){ command, ARRAY_SIZE(command) - 1 };
	TRY(record_run(&invocation, &settings));
	TRY(open_input(&invocation, &(struct input_settings){ .path = place }, READ_TWICE,
		       &trial->recording));
	reader_rename(trial->recording.reader, "the trial recording");
	return profile_load(&trial->profile, &trial->recording,
			    &(struct profile_options){ NEED_STACKS, UINT32_MAX, INLINE_NEVER,
						       .filter = &trial->everything });
}

static struct error *try_stacks(struct trial *trial)
{
	u64 whole = 0, all = 0;

	TRY(record_spinning(trial));
	vector_foreach(tally, &trial->profile.tallies) {
		all += tally->samples;
		if (tally->depth > 2 &&
		    !vector_at(&trial->profile.frames, tally->stack[tally->depth - 1])->cut)
			whole += tally->samples;
	}
	return all && whole * 10 >= all * 9 ? NULL :
					      error_new("%llu of %llu stacks were whole. Build "
							"with -fno-omit-frame-pointer, and "
							"record with --call-graph fp.",
							whole, all);
}

static struct error *try_libc_symbols(struct trial *trial)
{
	vector_foreach(frame, &trial->profile.frames)
		if (frame->location && strstr(frame->location->dso->name, "libc.") &&
		    binary_image_with(
			    catalog_find(trial->recording.catalog, frame->location->dso->serial),
			    ".debug_info"))
			return NULL;
	return error_new("libc's inner functions will have no names or lines. Install its debug "
			 "symbols (libc6-dbg in Debian), or report with --debuginfod.");
}

static struct error *try_kernel_symbols(struct trial *trial)
{
	const char *symbol;
	u64 start, end;

	return host_kernel_text(&trial->sources.host, &start, &end, &symbol) ?
		       NULL :
		       error_new("The kernel's addresses are hidden. %s.",
				 privilege_for_kernel_addresses(&trial->sources.host));
}

static struct error *try_cache(struct trial *trial)
{
	AUTO_FREE char *inside = format_text("%s/.build-id", trial->invocation->cache);

	TRY(need_cache(trial->invocation));
	if (file_make_parents(inside, 0700) && !access(trial->invocation->cache, W_OK))
		return NULL;
	return error_advise(error_system("cannot write to %s", trial->invocation->cache),
			    "Set PERF_BUILDID_DIR to a directory of yours.");
}

static struct error *try_python(UNUSED struct trial *trial)
{
	void *library;

	return python_load(&library);
}

static const struct {
	const char *title;
	struct error *(*run)(struct trial *trial);
	bool needed;
} checks[] = {
	{ "Privilege: your own programs", try_own_programs, true },
	{ "Privilege: the kernel", try_kernel },
	{ "Privilege: the whole system", try_system },
	{ "Privilege: tracepoints", try_tracepoints },
	{ "PMU: hardware counters", try_pmu },
	{ "PMU: Intel PT", try_trace },
	{ "Stacks: whole without frame pointers", try_stacks, true },
	{ "Symbols: the C library", try_libc_symbols },
	{ "Symbols: the kernel", try_kernel_symbols },
	{ "Symbols: the cache of binaries", try_cache },
	{ "Scripts: Python", try_python },
	{ "PMU: counts a loop of known length", try_counts },
};

/* It leaves at once: what runs at a normal exit is no part of the trial. */
static _Noreturn void spin(void)
{
	while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < SPIN_TIME)
		for (volatile int round = 0; round < SPIN_ROUNDS; round++)
			;
	_exit(0);
}

static struct error *run(struct invocation *invocation, void *settings)
{
	struct trial trial = { invocation, { .host = invocation->host } };

	if (((SETTINGS *)settings)->spins)
		spin();
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		trial.is_wrong = checks[i].needed;

		struct error *error = checks[i].run(&trial);

		output_printf(invocation->out, "%2zu: %-40s: %s\n", i + 1, checks[i].title,
			      !error	     ? "Ok" :
			      trial.is_wrong ? "FAILED" :
					       "Missing");
		for (char *rest = error ? error->message : NULL, *line;
		     (line = text_next_line(&rest));)
			output_printf(invocation->out, "    %s\n", line);
		invocation->exit_code |= error && trial.is_wrong;
		error_free(error);
	}
	profile_free(&trial.profile);
	recording_close(&trial.recording);
	event_sources_free(&trial.sources);
	return NULL;
}

const struct command test_command = {
	.name = "test",
	.summary = "check what this machine can do, and say how to get the rest",
	.options = options,
	DEFAULTS(0),
	.run = run,
};
