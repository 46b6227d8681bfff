#include "cache/archive.h"
#include "cmd/home.h"
#include "cmd/input.h"
#include "profile/load.h"

#define SUFFIX ".tar.bz2"

struct archive_settings {
	struct input_settings input;
	const char *output;
	bool unpack;
};

#define SETTINGS struct archive_settings

static const struct option options[] = {
	INCLUDE(input_options, input),
	TEXT('o', "output", output, "FILE", "the archive: the recording's name and " SUFFIX),
	FLAG(0, "unpack", unpack, "add an archive's binaries to the cache"),
	INCLUDE(name_options, input),
	{ 0 },
};

static struct error *run(struct invocation *invocation, void *own_settings)
{
	struct archive_settings *settings = own_settings;
	const char *path = invocation->words.items[0] ?: settings->input.path;
	SCOPED(recording_close) struct recording recording = { 0 };
	size_t count = 0, missing = 0;

	if (invocation->words.count + !!settings->input.path > 1)
		return error_usage("archive takes one file");
	if (settings->unpack) {
		TRY(need_cache(invocation));
		TRY(archive_unpack(path ?: "perf.data" SUFFIX, invocation->cache, &count));
		output_printf(invocation->out, "Added %zu files to %s.\n", count,
			      invocation->cache);
		return NULL;
	}
	settings->input.path = path ?: "perf.data";

	AUTO_FREE char *output = settings->output ? copy_text(settings->output) :
						    format_text("%s" SUFFIX, settings->input.path);
	TRY(open_input(invocation, &settings->input, READ_TWICE, &recording));
	TRY(profile_find_hits(&recording));
	TRY(archive_write(output, recording.catalog, &count, &missing));
	output_printf(invocation->out,
		      "Packed %zu of %zu binaries. Copy the recording and %s to the other machine, "
		      "and there run:\n\n"
		      "    sear archive --unpack %s\n\nFor perf: mkdir -p ~/.debug && tar xf %s -C "
		      "~/.debug\n",
		      count, count + missing, output, output, output);
	return NULL;
}

const struct command archive_command = {
	.name = "archive",
	.summary = "pack a recording's binaries, to read it on another machine",
	.arguments = "[FILE]",
	.options = options,
	DEFAULTS(0),
	.run = run,
};
