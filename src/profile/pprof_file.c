#include "base/file.h"
#include "base/text.h"
#include "perfdata/input.h"
#include "profile/pprof_message.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>
#include <zlib.h>

#define MOST_BYTES (1024 * MIB)
#define MOST_TYPES 64
#define GZIP_START 0x1f
/* The first bytes of the fields that a profile starts with. perf.data starts with P or 2. */
#define PLAIN_STARTS "\x0a\x12\x1a\x22\x2a\x48\x5a\x60"

/* Without taking it from a pipe; or 0. A named pipe's writer would see it being closed, so that is
 * not looked at. */
static char first_byte(const char *path)
{
	bool is_open = text_starts(path, "/dev/fd/") || text_equal(path, "/dev/stdin");
	AUTO_CLOSE int fd = text_equal(path, "-") ? dup(STDIN_FILENO) :
			    is_open ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) :
				      file_open_regular(path);
	char byte = 0;
	int copy[2];

	if (fd < 0 || pread(fd, &byte, 1, 0) >= 0 || pipe2(copy, O_CLOEXEC))
		return byte;
	poll(&(struct pollfd){ fd, POLLIN }, 1, isatty(fd) ? 0 : -1);
	if (tee(fd, copy[1], 1, 0) != 1 || read(copy[0], &byte, 1) != 1 || byte != GZIP_START)
		byte = 0;
	close(copy[0]);
	close(copy[1]);
	return byte;
}

static struct error *damaged(const char *name, const char *cause)
{
	return error_new("%s is a damaged pprof profile: %s. Copy or make it again.", name, cause);
}

static struct error *read_bytes(const struct input *input, struct output *bytes)
{
	gzFile file = gzdopen(dup(input->fd), "rb");
	int count, status;

	if (!file)
		return error_system("cannot read %s", input->name);
	while (bytes->length <= MOST_BYTES &&
	       (count = gzread(file, output_room(bytes, MIB), MIB)) > 0)
		bytes->length += (size_t)count;
	gzerror(file, &status);
	gzclose(file);
	if (bytes->length > MOST_BYTES)
		return error_new("%s holds more than 1 GiB, the limit for a pprof profile. Make it "
				 "smaller with pprof's -focus and -proto.",
				 input->name);
	if (bytes->length >= strlen("PERFILE2") && !memcmp(bytes->data, "PERFILE2", 8))
		return error_new("%s is a recording that is compressed with gzip. Unpack it with "
				 "gunzip.",
				 input->name);
	return !status ? NULL :
			 damaged(input->name, status == Z_BUF_ERROR ? "it is cut short" :
								      "it cannot be decompressed");
}

static bool has(const struct pair_map *map, u64 id)
{
	return pair_map_get(map, id, 0).pointer;
}

static bool has_text(const struct pprof_file *file, s64 number)
{
	return (u64)number < file->message->n_string_table;
}

/* Returns why it is damaged, or NULL. */
static const char *index_code(struct pprof_file *file)
{
	const Pprof__Profile *message = file->message;

	for (size_t i = 0; i < message->n_mapping; i++) {
		if (!has_text(file, message->mapping[i]->filename))
			return "a mapping's name is not in the table of strings";
		pair_map_set_pointer(&file->mappings, message->mapping[i]->id, 0,
				     message->mapping[i]);
	}
	for (size_t i = 0; i < message->n_function; i++) {
		const Pprof__Function *function = message->function[i];

		if (!has_text(file, function->name) || !has_text(file, function->filename))
			return "a function's name is not in the table of strings";
		pair_map_set_pointer(&file->functions, function->id, 0, function);
	}
	for (size_t i = 0; i < message->n_location; i++) {
		const Pprof__Location *location = message->location[i];

		if (location->mapping_id && !has(&file->mappings, location->mapping_id))
			return "a location names a mapping that is not there";
		for (size_t line = 0; line < location->n_line; line++)
			if (!has(&file->functions, location->line[line]->function_id))
				return "a location names a function that is not there";
		pair_map_set_pointer(&file->locations, location->id, 0, location);
	}
	return NULL;
}

static struct error *check_samples(const struct pprof_file *file, const char *name,
				   bool *has_stacks)
{
	const Pprof__Profile *message = file->message;

	for (size_t i = 0; i < message->n_sample; i++) {
		const Pprof__Sample *sample = message->sample[i];

		if (sample->n_value != message->n_sample_type)
			return damaged(name, "a sample has the wrong number of values");
		for (size_t depth = 0; depth < sample->n_location_id; depth++)
			if (!has(&file->locations, sample->location_id[depth]))
				return damaged(name, "a sample names a location that is not there");
		for (size_t value = 0; value < sample->n_value; value++)
			if (sample->value[value] < 0)
				return error_new(
					"%s has negative values, as a difference does. Give "
					"the two profiles to `sear diff`.",
					name);
		*has_stacks |= sample->n_location_id > 1;
	}
	return NULL;
}

/* 0 if it is no unit of time. */
static u64 nanoseconds_in(const char *unit)
{
	static const char *const units[] = { "nanoseconds", "microseconds", "milliseconds",
					     "seconds" };
	u64 scale = 1;

	for (size_t i = 0; i < ARRAY_SIZE(units); i++, scale *= 1000)
		if (!strcasecmp(unit, units[i]))
			return scale;
	return 0;
}

static void add_event(struct pprof_file *file, size_t value, const char *own_name, bool has_stacks)
{
	const Pprof__ValueType *type = file->message->sample_type[value];
	const char *name = pprof_text(file, type->type), *unit = pprof_text(file, type->unit);
	u64 scale = nanoseconds_in(unit);
	bool is_cpu = scale && text_equal(name, "cpu");
	struct perf_event_attr attr = {
		.type = is_cpu ? PERF_TYPE_SOFTWARE : EVENT_TYPE_FOREIGN,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = (u64)MAX(file->message->period, 1),
		.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_PERIOD |
			       (has_stacks ? PERF_SAMPLE_CALLCHAIN : 0),
		/* Its addresses lie in the calls, as those of our unwinder do. */
		.sample_stack_user = has_stacks,
		.exclude_kernel = own_name && text_ends(own_name, ":u"),
		.exclude_user = own_name && text_ends(own_name, ":k"),
	};
	struct event *event = header_add_event(&file->header, &attr, own_name ?: name);

	event->uncounted = !file->counts_samples;
	event->unit = intern_printable(&file->header.pool, scale ? TIME_UNIT : unit);
	vector_add(&file->columns, (struct pprof_column){ value, scale ?: 1 });
}

static void describe(struct pprof_file *file, bool has_stacks)
{
	const Pprof__Profile *message = file->message;
	const char *usual = pprof_text(file, message->default_sample_type), *own_name = NULL;
	size_t count = message->n_sample_type, chosen = count - 1;
	u64 span[] = { 0, (u64)MAX(message->duration_nanos, 0) },
	    clock[] = { 0, (u64)MAX(message->time_nanos, 0), 0 };

	file->counts_samples =
		text_equal(pprof_text(file, message->sample_type[0]->type), "samples");
	for (size_t i = 0; i < message->n_comment && count == 1U + file->counts_samples; i++)
		if (text_starts(pprof_text(file, message->comment[i]), PPROF_EVENT_COMMENT))
			own_name =
				pprof_text(file, message->comment[i]) + strlen(PPROF_EVENT_COMMENT);
	file->is_sears = own_name;
	for (size_t i = file->counts_samples; i < count; i++)
		if (*usual && text_equal(pprof_text(file, message->sample_type[i]->type), usual))
			chosen = i;
	/* The one that pprof would show comes first. */
	add_event(file, chosen, own_name, has_stacks);
	for (size_t i = file->counts_samples; i < count; i++)
		if (i != chosen)
			add_event(file, i, NULL, has_stacks);
	header_set_feature(&file->header, FEATURE_SAMPLE_TIME, span, sizeof(span));
	if (message->time_nanos > 0)
		header_set_feature(&file->header, FEATURE_CLOCK_DATA, clock, sizeof(clock));
}

static struct error *take_message(struct pprof_file *file, const struct input *input)
{
	bool has_stacks = file->is_of_store;
	const char *fault = index_code(file);

	if (fault)
		return damaged(input->name, fault);
	if (file->message->n_sample_type > MOST_TYPES)
		return damaged(input->name, "it has more than 64 types of values");
	if (!file->message->n_sample && !file->is_of_store)
		return error_new("%s is a pprof profile without samples. Have its program profile "
				 "for longer, or at a higher rate.",
				 input->name);
	TRY(check_samples(file, input->name, &has_stacks));
	file->header.path = intern_text(&file->header.pool, input->name);
	file->header.modified = input->modified;
	describe(file, has_stacks);
	return NULL;
}

struct error *pprof_file_open(const char *path, bool force, struct pprof_file **file)
{
	char first = first_byte(path);
	SCOPED(input_close) struct input input = { -1 };
	AUTO_OUTPUT struct output bytes = { 0 };

	*file = NULL;
	if (first != GZIP_START && (!first || !strchr(PLAIN_STARTS, first)))
		return NULL;
	TRY(input_open(&input, path, force));
	TRY(read_bytes(&input, &bytes));

	Pprof__Profile *message =
		pprof__profile__unpack(NULL, bytes.length, (const u8 *)bytes.data);
	if (message && message->n_sample_type && message->n_string_table) {
		*file = NEW(struct pprof_file);
		(*file)->message = message;
		return take_message(*file, &input);
	}
	pprof__profile__free_unpacked(message, NULL);
	return first != GZIP_START ?
		       NULL :
		       error_new("%s is compressed with gzip, but what it holds is no whole pprof "
				 "profile. Name a recording or a profile with -i FILE.",
				 input.name);
}

struct error *pprof_file_adopt(void *message, struct arena *arena, const char *name,
			       struct pprof_file **file)
{
	*file = NEW(struct pprof_file);
	**file = (struct pprof_file){ message, *arena, true };
	*arena = (struct arena){ 0 };
	return take_message(*file, &(struct input){ .name = name });
}

void pprof_file_close(struct pprof_file *file)
{
	if (!file)
		return;
	if (!file->is_of_store)
		pprof__profile__free_unpacked(file->message, NULL);
	arena_free(&file->arena);
	header_free(&file->header);
	vector_free(&file->columns);
	pair_map_free(&file->mappings);
	pair_map_free(&file->locations);
	pair_map_free(&file->functions);
	free(file);
}

const struct header *pprof_file_header(const struct pprof_file *file)
{
	return &file->header;
}

bool pprof_file_is_empty(const struct pprof_file *file)
{
	return !file->message->n_sample;
}
