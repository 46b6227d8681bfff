#include "cmd/input.h"

#include "base/file.h"
#include "binary/debuginfod.h"
#include "cmd/signals.h"
#include "perfdata/core_events.h"
#include "render/record_text.h"
#include "replay/call_stitching.h"

#include <sys/stat.h>
#include <unistd.h>

#define SETTINGS struct input_settings

const struct option input_options[] = {
	TEXT('i', "input", path, "FILE", "the recording: perf.data, or - for standard input"),
	FLAG('f', "force", force, "read a file that belongs to another user"),
	OPTION(COUNT, 'v', "verbose", verbosity, NULL,
	       "say more; three times, list the kernel's mappings"),
	{ 0 },
};

const struct option hybrid_options[] = {
	CHOICE(0, "hybrid-merge", merges_cores,
	       "on a hybrid CPU, one event for all kinds of core (default but for perf's text)"),
	{ 0 },
};

const struct option stitching_options[] = {
	FLAG(0, "stitch-lbr", stitches,
	     "guess the older calls of LBR stacks from the sample before"),
	{ 0 },
};

const struct option itrace_options[] = {
	OPTION(SWITCH_TEXT, 0, "itrace", itrace, "LETTERS",
	       "from a trace: i[PERIOD] instructions, b branches, c calls, r returns, p power, M "
	       "memory, e errors; g with stacks, l with branch stacks"),
	{ 0 },
};

const struct option name_options[] = {
	TEXT('k', "vmlinux", vmlinux, "FILE", "take the kernel's symbols from this ELF file"),
	TEXT(0, "kallsyms", kallsyms, "FILE", "take them from this copy of /proc/kallsyms"),
	FLAG(0, "ignore-vmlinux", ignores_vmlinux,
	     "take them from kallsyms, even if there is such an ELF file"),
	CHOICE(0, "modules", modules, "name the functions of kernel modules (default)"),
	TEXT(0, "symfs", symfs, "DIR", "look for binaries under this root"),
	OPTION(ATTACHED_TEXT, 0, "debuginfod", debuginfod, "URL",
	       "fetch missing files from this server, or from DEBUGINFOD_URLS"),
	CHOICE(0, "demangle", demangle,
	       "show C++, Rust, D and OCaml names as in the source (default)"),
	FLAG(0, "demangle-kernel", demangle_kernel, "do the same for the kernel's names"),
	FLAG(0, "show-interpreter", shows_interpreter,
	     "show an interpreter's own frames beside those of its language"),
	{ 0 },
};

#undef SETTINGS
#define SETTINGS struct source_settings

const struct option source_options[] = {
	CHOICE(0, "inline", inlines, "show inlined functions in stacks (default for -g and dwarf)"),
	FLAG(0, "full-source-path", full_paths, "name source files by their whole paths"),
	{ 0 },
};

#undef SETTINGS
#define SETTINGS struct filter_options

const struct option filter_option_table[] = {
	TEXT('c', "comms", comms, "LIST",
	     "only these commands; file://PATH reads names from a file"),
	TEXT('S', "symbols", symbols, "LIST", "only these functions"),
	TEXT(0, "pid", pids, "LIST", "only these processes"),
	TEXT(0, "tid", tids, "LIST", "only these threads"),
	TEXT('C', "cpu", cpus, "LIST", "only these CPUs, as in 0,2-3"),
	TEXT(0, "state", states, "LIST", "of wall-clock time, only running, blocked or waiting"),
	TEXT(0, "time", time, "RANGE", "only this time: START,END in seconds, 10%-20% or 10%/2"),
	TEXT(0, "slower-than", slower_than, "TIME",
	     "only what happens inside marked calls that take at least so long, as in 10ms"),
	TEXT(0, "faster-than", faster_than, "TIME", "the same for those that take less"),
	TEXT(0, "switch-on", switch_on, "EVENT", "only from each sample of this event on"),
	TEXT(0, "switch-off", switch_off, "EVENT", "and only up to the next of this one"),
	FLAG(0, "show-on-off-events", shows_switches, "keep the samples of those two events"),
	{ 0 },
};

#undef SETTINGS
#define SETTINGS struct shape_options

const struct option shape_option_table[] = {
	OPTION(SWITCH_TEXT, 0, "readable", readable, "PARTS",
	       "simpler names and stacks (default but for text and data that programs read); or "
	       "only some of names, clones, startup, inlined, idle"),
	TEXT(0, "focus", focus, "REGEX", "only stacks with a function or library that matches"),
	TEXT(0, "ignore", ignore, "REGEX", "leave out the stacks that have one"),
	TEXT(0, "hide", hide, "REGEX", "leave out just those frames; their callers get their time"),
	FLAG(0, "wakers", wakers,
	     "in a wall-clock profile, go on from each wait into its waker's stack"),
	{ 0 },
};

struct error *shape_settings_parse(const struct shape_options *settings, bool is_for_people,
				   struct shape *shape)
{
	struct shape_options options = *settings;

	if (options.readable == OPTION_NEGATED)
		options.readable = NULL;
	else if (!options.readable && is_for_people)
		options.readable = "";
	return shape_parse(shape, &options);
}

static struct error *check_readable(const char *option, const char *path)
{
	AUTO_CLOSE int fd = path ? file_open_regular(path) : -1;

	return path && fd < 0 ? error_system("cannot read %s, given with %s", path, option) : NULL;
}

struct error *names_parse(const struct invocation *invocation,
			  const struct input_settings *settings, struct binary_settings *names)
{
	const char *servers = debuginfod_choice(invocation, settings->debuginfod);

	*names = (struct binary_settings){
		.host = invocation->host,
		.symfs = settings->symfs,
		.kallsyms = settings->kallsyms,
		.vmlinux = settings->vmlinux,
		.cache = invocation->cache,
		.demangle = settings->demangle != CHOICE_NO,
		.demangle_kernel = settings->demangle_kernel,
		.shows_interpreter = settings->shows_interpreter,
		.ignores_vmlinux = settings->ignores_vmlinux,
		.ignores_modules = settings->modules == CHOICE_NO,
	};
	TRY(check_readable("--kallsyms", settings->kallsyms));
	TRY(check_readable("--vmlinux", settings->vmlinux));
	if (settings->symfs && !file_exists(settings->symfs))
		return error_system("cannot read %s, given with --symfs", settings->symfs);
	return servers ? debuginfod_new(servers, invocation->host.notices, &names->debuginfod) :
			 NULL;
}

static const char *path_of(const struct input_settings *settings)
{
	struct stat status;

	return settings->path							 ?:
		       !fstat(STDIN_FILENO, &status) && S_ISFIFO(status.st_mode) ? "-" :
										   "perf.data";
}

static void list_build_ids(const struct invocation *invocation,
			   const struct input_settings *settings, const struct header *header)
{
	if (settings->verbosity + invocation->verbosity > 0)
		vector_foreach(binary, &header->binaries)
			notice(invocation->host.notices, "build id of %s: %s", binary->path,
			       build_id_text(&binary->id).text);
}

/* That of `record --kcore` has copies of the kernel's files. */
static void use_kernel_copies(struct recording *recording)
{
	struct catalog *catalog = recording->catalog;
	AUTO_FREE char *code = format_text("%s/" KERNEL_COPIES "/kcore", recording->header->path);
	AUTO_FREE char *names =
		format_text("%s/" KERNEL_COPIES "/kallsyms", recording->header->path);

	if (catalog->settings.kallsyms || catalog->settings.vmlinux || !file_exists(names))
		return;
	catalog->settings.kallsyms = intern_text(&catalog->pool, names);
	catalog->settings.kcore = intern_text(&catalog->pool, code);
}

static struct error *prepare(const struct input_settings *settings, struct recording *recording)
{
	use_kernel_copies(recording);
	if (!settings->stitches)
		return NULL;
	TRY(call_stitching_depth(recording->header, &recording->stitched_depth));
	notice(recording_notices(recording),
	       "Note: with --stitch-lbr, all but the innermost %u callers are a guess.",
	       recording->stitched_depth);
	return NULL;
}

struct error *open_input(const struct invocation *invocation, const struct input_settings *settings,
			 unsigned reader_flags, struct recording *recording)
{
	struct binary_settings names;

	if (store_is_asked(&settings->store))
		return error_usage(
			"that needs the records of a recording, and a store has only sums");
	TRY(names_parse(invocation, settings, &names));

	const char *path = path_of(settings);
	SPARE_ONE_INTERRUPT(path);
	struct error *error = recording_open(
		recording, path, reader_flags | (settings->force ? READ_FORCE : 0), &names);
	if (error)
		debuginfod_free(names.debuginfod);
	else
		list_build_ids(invocation, settings, recording->header);
	return error ?: prepare(settings, recording);
}

static struct error *check_for_store(const struct input_settings *settings)
{
	if (settings->path)
		return error_usage(
			"--store, --where, --since and --until are for a store, and go with "
			"no recording. For a part of one, use --time.");
	if (settings->stitches || itrace_is_given(settings))
		return error_usage(
			"--itrace and --stitch-lbr are for a recording, not for a store");
	if (settings->shows_interpreter || settings->demangle == CHOICE_NO ||
	    settings->demangle_kernel || settings->modules == CHOICE_NO || settings->kallsyms ||
	    settings->vmlinux)
		return error_usage("a store has its frames and names as they were sent. Give the "
				   "options for those to `sear agent` or `sear push`.");
	return NULL;
}

struct error *open_profile_input(const struct invocation *invocation,
				 const struct input_settings *settings, struct profile_file *file,
				 struct profile *profile)
{
	struct binary_settings names;
	struct itrace itrace;

	TRY(itrace_parse(itrace_letters(settings),
			 settings->of_memory ? ITRACE_FOR_MEMORY : ITRACE_FOR_REPORTS, &itrace));
	if (store_is_asked(&settings->store))
		TRY(check_for_store(settings));
	TRY(names_parse(invocation, settings, &names));
	if (store_is_asked(&settings->store)) {
		file->catalog = catalog_new(&names);
		return store_input_open(invocation, &settings->store, file, profile);
	}

	const char *path = path_of(settings);
	SPARE_ONE_INTERRUPT(path);
	TRY(profile_file_open(file, path, settings->force, &names,
			      settings->itrace == OPTION_NEGATED ? NULL : &itrace, profile));
	list_build_ids(invocation, settings, &profile->header);
	if (file->pprof)
		return settings->stitches ? error_usage("--stitch-lbr is for a recording") : NULL;
	return prepare(settings, &file->recording);
}

bool input_merges_cores(const struct input_settings *settings, bool usually, const char *event)
{
	return settings->merges_cores ? settings->merges_cores == CHOICE_YES :
					usually && !core_event_names_kind(event ?: "");
}

struct error *load_profile_input(const struct invocation *invocation,
				 const struct input_settings *settings, struct profile_file *file,
				 const struct profile_options *options, struct profile *profile)
{
	if (file->store)
		TRY(store_input_fetch(file, options, profile));
	TRY(profile_file_load(file, options, profile));
	debug_kernel_maps(invocation, settings, &file->recording);
	profile_file_close_source(file);
	return NULL;
}

struct error *dump_input(const struct invocation *invocation, const struct input_settings *settings)
{
	SCOPED(recording_close) struct recording recording = { 0 };

	TRY(open_input(invocation, settings, 0, &recording));
	return dump_print(invocation->out, &recording, true);
}

void debug_kernel_maps(const struct invocation *invocation, const struct input_settings *settings,
		       const struct recording *recording)
{
	if (!recording->machine ||
	    (!invocation->debug_kernel_maps && settings->verbosity + invocation->verbosity < 3))
		return;

	struct scene scene = machine_scene(recording->machine, -1, -1, EPOCH_NOW);
	const struct binary *kernel = scene.kernel_image;

	notice(invocation->host.notices, "Kernel and module maps:");
	if (kernel)
		notice(invocation->host.notices, "Map: %llx-%llx %llx %s", kernel->start,
		       kernel->start + kernel->size, kernel->anchor, kernel->path);
	for (const struct mapping *each = space_next(scene.kernel, 0); each;
	     each = space_next(scene.kernel, each->end))
		notice(invocation->host.notices, "Map: %llx-%llx %llx %s", each->start, each->end,
		       each->offset, each->binary->path);
}
