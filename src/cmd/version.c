#include "base/text.h"
#include "cmd/command.h"

/* The release of perf whose behaviour is the reference. */
#define PERF_VERSION "6.1.0"

struct version_settings {
	bool features;
};

#define SETTINGS struct version_settings

static const struct option options[] = {
	FLAG(0, "build-options", features, "also list the features that tools ask perf about"),
	{ 0 },
};

static struct error *run(struct invocation *invocation, void *settings)
{
	static const struct {
		const char *name;
		bool present;
	} features[] = {
		{ "dwarf", true },	{ "libelf", true },    { "libdw-dwarf-unwind", true },
		{ "debuginfod", true }, { "libpython", true }, { "libtraceevent", true },
		{ "zlib", true },	{ "lzma", true },      { "zstd", true },
		{ "aio", false },	{ "bpf", false },      { "libperl", false },
	};

	/* Tools that call perf read its version to learn what they may ask of it. */
	if (text_equal(program_name(), "perf"))
		output_text(invocation->out,
			    "perf version " PERF_VERSION ".sear-" SEAR_VERSION "\n");
	else
		output_text(invocation->out, "sear version " SEAR_VERSION "\n");
	for (size_t i = 0; ((SETTINGS *)settings)->features && i < ARRAY_SIZE(features); i++)
		output_printf(invocation->out, "%22s: [ %s ]\n", features[i].name,
			      features[i].present ? "on " : "OFF");
	return NULL;
}

const struct command version_command = {
	.name = "version",
	.summary = "print the version",
	.options = options,
	DEFAULTS(0),
	.run = run,
	.reads_no_config = true,
};
