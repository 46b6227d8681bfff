#include "base/file.h"
#include "cmd/input.h"
#include "profile/load.h"

struct buildid_list_settings {
	struct input_settings input;
	bool with_hits, kernel;
};

#define SETTINGS struct buildid_list_settings

static const struct option options[] = {
	INCLUDE(input_options, input),
	FLAG('H', "with-hits", with_hits, "only the binaries that have samples"),
	FLAG('k', "kernel", kernel, "print the running kernel's build id"),
	{ 0 },
};

static void print_entry(struct output *out, const struct build_id *id, const char *path)
{
	output_printf(out, "%-40s ", build_id_text(id).text);
	output_printable(out, path);
	output_char(out, '\n');
}

/* Old recorders list the vDSO once for each process. */
static void print_listed(struct output *out, const struct header *header)
{
	SCOPED(pair_map_free) struct pair_map printed = { 0 };

	vector_foreach(binary, &header->binaries) {
		u64 id = hash_bytes(binary->id.bytes, BUILD_ID_MAX, 0);

		if (!pair_map_get(&printed, KEY(binary->path), id).number)
			print_entry(out, &binary->id, binary->path);
		pair_map_set(&printed, KEY(binary->path), id, 1);
	}
}

static struct error *print_binaries_with_hits(struct output *out, struct recording *recording)
{
	TRY(profile_find_hits(recording));
	vector_foreach(binary, &recording->catalog->binaries)
		if (binary_is_hit(*binary))
			print_entry(out, &(*binary)->id, (*binary)->path);
	return NULL;
}

/* perf takes an ELF file in place of a recording. */
static bool print_elf_build_id(struct output *out, const char *path)
{
	AUTO_CLOSE int fd = path ? file_open_regular(path) : -1;
	struct build_id id = fd < 0 ? (struct build_id){ 0 } : image_build_id_of(fd);

	if (id.size)
		output_printf(out, "%s\n", build_id_text(&id).text);
	return id.size;
}

static struct error *run(struct invocation *invocation, void *own_settings)
{
	const struct buildid_list_settings *settings = own_settings;
	SCOPED(recording_close) struct recording recording = { 0 };

	if (settings->kernel) {
		struct build_id id = host_kernel_build_id(&invocation->host);

		if (!id.size)
			return error_new(
				"%s/kernel/notes gives no build id. Check that sysfs is mounted.",
				invocation->host.sysfs);
		output_printf(invocation->out, "%s\n", build_id_text(&id).text);
		return NULL;
	}
	if (print_elf_build_id(invocation->out, settings->input.path))
		return NULL;
	TRY(open_input(invocation, &settings->input, READ_TWICE, &recording));
	if (settings->with_hits || !header_has(recording.header, FEATURE_BUILD_ID))
		TRY(print_binaries_with_hits(invocation->out, &recording));
	else
		print_listed(invocation->out, recording.header);
	reader_warn(recording.reader, recording_notices(&recording));
	return NULL;
}

const struct command buildid_list_command = {
	.name = "buildid-list",
	.summary = "list the build ids of a recording's binaries",
	.options = options,
	DEFAULTS(0),
	.run = run,
	.pages = true,
};
