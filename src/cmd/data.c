#include "base/file.h"
#include "base/text.h"
#include "cmd/input.h"
#include "cmd/lacking.h"
#include "cmd/result_file.h"
#include "export/converted_json.h"
#include "profile/trust.h"

struct data_settings {
	struct input_settings input;
	const char *json;
};

#define SETTINGS struct data_settings

static const struct option options[] = {
	LACKS(convert_lacks),
	INCLUDE(input_options, input),
	FLAG('f', "force", input.force, "replace the JSON file, and read a file of another user"),
	TEXT(0, "to-json", json, "FILE", "write the header and the samples to this file, or to -"),
	INCLUDE(name_options, input),
	{ 0 },
};

struct conversion {
	struct stream stream;
	u64 samples;
};

static struct error *write_json(void *context, struct output *out)
{
	struct conversion *conversion = context;

	return converted_json_write(out, &conversion->stream, &conversion->samples);
}

static struct error *convert(struct invocation *invocation, void *own_settings)
{
	const SETTINGS *settings = own_settings;
	SCOPED(recording_close) struct recording recording = { 0 };
	struct conversion conversion = { 0 };
	struct filter everything = { 0 };
	struct stat status;

	if (!settings->json)
		return error_usage("name the file to write, as in --to-json out.json");
	if (!settings->input.force && !stat(settings->json, &status) && S_ISREG(status.st_mode))
		return error_new("%s exists. Add -f to replace it.", settings->json);
	TRY(open_input(invocation, &settings->input, 0, &recording));
	TRY(result_file_check(settings->json, recording.header->path));
	stream_open(&conversion.stream, &recording,
		    &(struct stream_options){ &everything, .max_stack = UINT32_MAX,
					      .inlining = INLINE_NEVER });

	struct error *error = result_file_write(settings->json, write_json, &conversion);
	stream_close(&conversion.stream);
	TRY(error);
	notice(invocation->host.notices, "[ %s data convert: Converted '%s' into JSON data '%s' ]",
	       program_name(), recording.header->path, settings->json);
	notice(invocation->host.notices,
	       "[ %s data convert: Converted and wrote %.3f MB (%llu samples) ]", program_name(),
	       stat(settings->json, &status) ? 0 : (double)status.st_size / MIB,
	       conversion.samples);
	trust_note_recording(&recording);
	return NULL;
}

static struct error *run(UNUSED struct invocation *invocation, UNUSED void *settings)
{
	return error_usage("say `sear data convert --to-json FILE`");
}

static const struct command data_convert = { "data convert",
					     "write a recording as one JSON document", NULL,
					     options, .run = convert };

const struct command data_command = {
	.name = "data",
	.summary = "convert a recording to JSON",
	.arguments = "convert --to-json FILE",
	.options = options,
	DEFAULTS(0),
	.run = run,
	.subcommands = (const struct command *const[]){ &data_convert, NULL },
	.runs_program = true,
};
