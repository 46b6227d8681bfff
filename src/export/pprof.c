/*
 * A gzipped protocol buffer. Processes map a binary at different places, so each binary gets one
 * made-up mapping, of the whole file: an address less its start is the offset in the file. Those
 * of the kernel's parts lie in the upper half of all addresses, as the kernel does.
 */
#include "base/text.h"
#include "export/formats.h"
#include "profile/pprof_file.h"

#include <pprof.pb-c.h>
#include <zlib.h>

#define MAPPING_SPACING BIT(36)
#define PAGE 4096ULL
#define GZIP_FORMAT 16

struct builder {
	struct digest *digest;
	struct arena arena;
	VECTOR(char *) strings;
	VECTOR(Pprof__Sample *) samples;
	VECTOR(Pprof__Mapping *) mappings;
	VECTOR(Pprof__Location *) locations;
	VECTOR(Pprof__Function *) functions;
	struct pair_map string_numbers, sample_numbers, mapping_numbers, function_numbers;
	u64 *location_ids; /* by the innermost frame at an address */
	Pprof__Label ***labels; /* by thread */
	u64_vector stack;
};

#define KEEP(builder, message) \
	((__typeof__(&(message)))arena_copy(&(builder)->arena, &(message), sizeof(message)))

static s64 string_for(struct builder *builder, const char *text)
{
	const char *own = digest_text(builder->digest, text);
	u64 number = pair_map_get(&builder->string_numbers, KEY(own), 0).number;

	if (!number) {
		vector_add(&builder->strings, (char *)own);
		pair_map_set(&builder->string_numbers, KEY(own), 0,
			     number = builder->strings.count);
	}
	return (s64)number - 1;
}

static Pprof__Mapping *mapping_for(struct builder *builder, const struct dso *dso)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT,
		       *known = pair_map_get(&builder->mapping_numbers, KEY(dso), 0).pointer;

	if (known)
		return known;
	mapping.filename = string_for(builder, dso->path);
	mapping.build_id = string_for(builder, build_id_text(&dso->id).text);
	/* Another recording may have had the same binary. The kernel may have lain elsewhere in it.
	 */
	u64 identity = (u64)mapping.filename << 32 | (u64)mapping.build_id,
	    place = dso->kind == BINARY_KERNEL ? dso->start + 1 : 1;
	known = pair_map_get(&builder->mapping_numbers, identity, place).pointer;
	if (!known) {
		mapping.id = builder->mappings.count + 1;
		mapping.memory_start = !binary_kind_is_absolute(dso->kind) ?
					       mapping.id * MAPPING_SPACING +
						       (dso->kind > BINARY_KERNEL ? BIT(63) : 0) :
				       dso->start ?:
						    ~0ULL;
		vector_add(&builder->mappings, known = KEEP(builder, mapping));
		pair_map_set_pointer(&builder->mapping_numbers, identity, place, known);
	}
	pair_map_set_pointer(&builder->mapping_numbers, KEY(dso), 0, known);
	return known;
}

static Pprof__Line *line_for(struct builder *builder, const struct digest_frame *frame)
{
	const struct digest_function *own = &builder->digest->functions.items[frame->function];
	Pprof__Line line = PPROF__LINE__INIT;

	line.line = frame->line;
	line.function_id =
		pair_map_get(&builder->function_numbers, frame->function, KEY(frame->file)).number;
	if (!line.function_id) {
		Pprof__Function function = PPROF__FUNCTION__INIT;

		line.function_id = function.id = builder->functions.count + 1;
		function.name = string_for(builder, own->name);
		function.system_name = string_for(builder, own->raw_name);
		function.filename = string_for(builder, frame->file ?: "");
		vector_add(&builder->functions, KEEP(builder, function));
		pair_map_set(&builder->function_numbers, frame->function, KEY(frame->file),
			     function.id);
	}
	return KEEP(builder, line);
}

/* For a node and those of its callers that are at the same address. */
static u64 add_location(struct builder *builder, u32 node, size_t count)
{
	const struct digest *digest = builder->digest;
	const struct digest_frame *frame = &digest->frames.items[digest->nodes.items[node].frame];
	Pprof__Location location = PPROF__LOCATION__INIT;

	location.id = builder->locations.count + 1;
	location.address = frame->address;
	location.line = ARENA_ARRAY(&builder->arena, Pprof__Line *, count);
	bool named = digest_function_at(digest, node)->named;

	for (; location.n_line < count && (digest_function_at(digest, node)->named ||
					   digest_function_at(digest, node)->by_start);
	     node = digest->nodes.items[node].parent)
		location.line[location.n_line++] =
			line_for(builder, &digest->frames.items[digest->nodes.items[node].frame]);
	if (frame->dso) {
		Pprof__Mapping *mapping = mapping_for(builder, frame->dso);

		location.mapping_id = mapping->id;
		location.address +=
			binary_kind_is_absolute(frame->dso->kind) ? 0 : mapping->memory_start;
		mapping->memory_start = MIN(mapping->memory_start, location.address);
		mapping->memory_limit =
			MAX(mapping->memory_limit,
			    MAX(ROUND_UP(location.address + 1, PAGE), location.address + 1));
		/* Not for a function that goes by its start, so that whoever has symbols names it.
		 */
		mapping->has_functions |= named;
		mapping->has_line_numbers = mapping->has_filenames |= !!frame->file;
		mapping->has_inline_frames =
			mapping->has_filenames && digest->inlining != INLINE_NEVER;
	}
	vector_add(&builder->locations, KEEP(builder, location));
	return location.id;
}

static void list_stack(struct builder *builder, u32 node)
{
	const struct digest *digest = builder->digest;

	for (builder->stack.count = 0; node != NO_NODE; node = digest->nodes.items[node].parent) {
		u64 *id = &builder->location_ids[digest->nodes.items[node].frame];
		u32 innermost = node;
		size_t count = 1;

		for (; digest_function_at(digest, node)->inlined; count++)
			node = digest->nodes.items[node].parent;
		*id = *id ?: add_location(builder, innermost, count);
		vector_add(&builder->stack, *id);
	}
}

enum { LABEL_COUNT = 4 }; /* the last only for wall-clock time */

static Pprof__Label **labels_for(struct builder *builder, const struct digest_thread *thread)
{
	AUTO_FREE char *pid = format_text("%d", thread->pid), *tid = format_text("%d", thread->tid);
	const char *const pairs[LABEL_COUNT][2] = { { "comm", *thread->name ? thread->name : "?" },
						    { "pid", pid },
						    { "tid", tid },
						    { "state", state_names[thread->state] } };
	Pprof__Label **labels = ARENA_ARRAY(&builder->arena, Pprof__Label *, LABEL_COUNT),
		     label = PPROF__LABEL__INIT;

	for (size_t i = 0; i < LABEL_COUNT; i++) {
		label.key = string_for(builder, pairs[i][0]);
		label.str = string_for(builder, pairs[i][1]);
		labels[i] = KEEP(builder, label);
	}
	return labels;
}

/* The number of samples, if it is known, and the weight. */
static size_t value_count(const struct digest *digest)
{
	return 2 - digest->event->uncounted;
}

static void add_sample(struct builder *builder, const struct digest_sample *own)
{
	Pprof__Sample *known =
		pair_map_get(&builder->sample_numbers, own->node, own->thread).pointer;
	Pprof__Label ***labels = &builder->labels[own->thread];
	size_t count = value_count(builder->digest);

	if (!known) {
		Pprof__Sample sample = PPROF__SAMPLE__INIT;

		list_stack(builder, own->node);
		sample.n_location_id = builder->stack.count;
		sample.location_id = arena_copy(&builder->arena, builder->stack.items,
						builder->stack.count * sizeof(u64));
		sample.n_value = count;
		sample.value = ARENA_ARRAY(&builder->arena, int64_t, count);
		sample.n_label = LABEL_COUNT - !builder->digest->has_states;
		sample.label = *labels =
			*labels ?:
				  labels_for(builder, &builder->digest->threads.items[own->thread]);
		vector_add(&builder->samples, known = KEEP(builder, sample));
		pair_map_set_pointer(&builder->sample_numbers, own->node, own->thread, known);
	}
	if (count > 1)
		known->value[0] += (int64_t)own->samples;
	known->value[count - 1] = (int64_t)((u64)known->value[count - 1] + own->period);
}

/* pprof takes the first mapping for the program. */
static void add_program_mapping(struct builder *builder)
{
	const struct dso *program = NULL;

	vector_foreach(frame, &builder->digest->frames)
		if (!program && frame->dso && frame->dso->kind == BINARY_FILE &&
		    !strstr(frame->dso->name, ".so"))
			program = frame->dso;
	if (program)
		mapping_for(builder, program);
}

static Pprof__ValueType *value_type(struct builder *builder, const char *type, const char *unit)
{
	Pprof__ValueType value = PPROF__VALUE_TYPE__INIT;

	value.type = string_for(builder, type);
	value.unit = string_for(builder, unit);
	return KEEP(builder, value);
}

static void describe(struct builder *builder, const struct export_options *options,
		     Pprof__Profile *profile)
{
	const struct digest *digest = builder->digest;
	bool foreign = digest->event->attr.type == EVENT_TYPE_FOREIGN;
	AUTO_FREE char *event = format_text(PPROF_EVENT_COMMENT "%s", digest->event_name);
	u64 period = 0, samples = 0;

	profile->n_sample_type = value_count(digest);
	profile->sample_type = ARENA_ARRAY(&builder->arena, Pprof__ValueType *, 2);
	profile->sample_type[0] = value_type(builder, "samples", "count");
	profile->sample_type[profile->n_sample_type - 1] = profile->period_type =
		foreign ? value_type(builder, digest->event_name, digest->event->unit) :
		digest->counts_time ?
			  value_type(builder, "cpu", TIME_UNIT) :
			  value_type(builder, digest->event_name, event_unit_name(digest->event));
	vector_foreach(sample, &digest->samples) {
		period += sample->period;
		samples += sample->samples;
	}
	profile->period = (int64_t)(period / MAX(samples, 1));
	profile->time_nanos = (int64_t)digest->inputs.items->date;
	vector_foreach(input, &digest->inputs)
		profile->duration_nanos += (int64_t)(input->end - input->start);
	profile->comment = ARENA_ARRAY(&builder->arena, int64_t, options->notes->count + 1);
	vector_foreach(note, options->notes)
		profile->comment[profile->n_comment++] = string_for(builder, *note);
	profile->comment[profile->n_comment++] = string_for(builder, event);
}

static void write_packed(struct output *out, const Pprof__Profile *profile)
{
	size_t size = pprof__profile__get_packed_size(profile);
	AUTO_FREE u8 *bytes = allocate(size, 1);
	z_stream stream = { .next_in = bytes };

	pprof__profile__pack(profile, bytes);
	if (deflateInit2(&stream, 3, Z_DEFLATED, MAX_WBITS + GZIP_FORMAT, MAX_MEM_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		out_of_memory();
	for (int status = Z_OK; status != Z_STREAM_END; out->length += MIB - stream.avail_out) {
		stream.avail_in = (uInt)MIN(size - stream.total_in, MIB);
		stream.next_out = (u8 *)output_room(out, MIB);
		stream.avail_out = MIB;
		status = deflate(&stream,
				 stream.total_in + stream.avail_in == size ? Z_FINISH : Z_NO_FLUSH);
	}
	deflateEnd(&stream);
}

void export_pprof(struct output *out, struct digest *digest, const struct export_options *options)
{
	struct builder builder = { digest };
	Pprof__Profile profile = PPROF__PROFILE__INIT;

	builder.location_ids = ARENA_ARRAY(&builder.arena, u64, digest->frames.count);
	builder.labels = ARENA_ARRAY(&builder.arena, Pprof__Label **, digest->threads.count);
	string_for(&builder, "");
	add_program_mapping(&builder);
	vector_foreach(sample, &digest->samples)
		add_sample(&builder, sample);
	describe(&builder, options, &profile);
#define HAND_OVER(field, vector) \
	(profile.n_##field = builder.vector.count, profile.field = builder.vector.items)
	HAND_OVER(sample, samples);
	HAND_OVER(mapping, mappings);
	HAND_OVER(location, locations);
	HAND_OVER(function, functions);
	HAND_OVER(string_table, strings);
	write_packed(out, &profile);

	vector_free(&builder.samples);
	vector_free(&builder.mappings);
	vector_free(&builder.locations);
	vector_free(&builder.functions);
	vector_free(&builder.strings);
	vector_free(&builder.stack);
	pair_map_free(&builder.string_numbers);
	pair_map_free(&builder.sample_numbers);
	pair_map_free(&builder.mapping_numbers);
	pair_map_free(&builder.function_numbers);
	arena_free(&builder.arena);
}
