/* From a pprof file to a profile. A location that has names becomes a site that is resolved
 * already, so that all else is as for a recording. */
#include "base/text.h"
#include "profile/details.h"
#include "profile/pprof_message.h"
#include "profile/trust.h"

#define MOST_MOMENTS BIT(25)

struct loader {
	const struct pprof_file *file;
	struct profile *profile;
	struct catalog *catalog;
	struct namer namer;
	struct intern_pool pool;
	struct pair_map binaries, symbols, places, frames, thread_names, groups;
	const char *program;
};

static const char *text_for(struct loader *loader, s64 number)
{
	return intern_printable(&loader->pool, pprof_text(loader->file, number));
}

static enum binary_kind kind_of(const char *path, u64 start)
{
	const char *file = text_basename(path);

	if (address_is_made_up(start))
		return BINARY_SOURCE;
	if (start >> 63)
		return text_starts(path, "[kernel") || text_starts(file, "vmlinux") ?
			       BINARY_KERNEL :
			       BINARY_MODULE;
	if (text_starts(file, "perf-") && text_ends(file, ".map"))
		return BINARY_JIT;
	if (text_starts(file, "jit-") && text_ends(file, ".dump"))
		return BINARY_JIT_DUMP;
	if (text_equal(path, "[vdso]"))
		return BINARY_VDSO;
	return *path == '[' || text_starts(path, "//") ? BINARY_MEMORY : BINARY_FILE;
}

static struct binary *binary_for(struct loader *loader, const Pprof__Mapping *mapping)
{
	struct binary *binary = pair_map_get(&loader->binaries, KEY(mapping), 0).pointer;
	const char *path = mapping ? pprof_text(loader->file, mapping->filename) : "";
	struct build_id id = { 0 };

	if (binary)
		return binary;
	if (mapping && !build_id_parse(pprof_text(loader->file, mapping->build_id), &id))
		id = (struct build_id){ 0 };
	path = *path ? path : "[unknown]";
	binary = catalog_get(loader->catalog, kind_of(path, mapping ? mapping->memory_start : 0),
			     path, &id, 0);
	pair_map_set_pointer(&loader->binaries, KEY(mapping), 0, binary);
	return binary;
}

static const Pprof__Function *function_of(const struct loader *loader, const Pprof__Line *line)
{
	return pair_map_get(&loader->file->functions, line->function_id, 0).constant;
}

static const char *name_of(struct loader *loader, const Pprof__Function *function)
{
	return text_for(loader, *pprof_text(loader->file, function->name) ? function->name :
									    function->system_name);
}

/* sear exports a function without a symbol as "0x15a30 [libc.so.6]". Gives the first word, or NULL.
 */
static const char *start_in_name(struct loader *loader, const char *name)
{
	size_t length = text_starts(name, "0x") ? 2 + strspn(name + 2, "0123456789abcdef") : 0;

	return length > 2 && text_starts(name + length, " [") && text_ends(name, "]") ?
		       intern_bytes(&loader->pool, name, length) :
		       NULL;
}

/* The file does not say where a function starts. Its lowest address tells it from others. */
static const struct symbol *symbol_for(struct loader *loader, const struct site *site,
				       const Pprof__Function *function)
{
	const char *name = name_of(loader, function),
		   *raw = text_for(loader, function->system_name);
	struct symbol *symbol =
		pair_map_get(&loader->symbols, KEY(site->binary), KEY(name)).pointer;

	if (!symbol) {
		symbol = ARENA_NEW(&loader->pool.arena, struct symbol);
		const char *start = start_in_name(loader, name);

		*symbol = (struct symbol){ site->address, 0,
					   start	?:
						   *raw ? raw :
							  name,
					   start ?: name, .nameless = start };
		pair_map_set_pointer(&loader->symbols, KEY(site->binary), KEY(name), symbol);
	}
	symbol->start = MIN(symbol->start, site->address);
	return symbol;
}

static void give_names(struct loader *loader, struct site *site, const Pprof__Location *location)
{
	struct source_frame *sources =
		ARENA_ARRAY(&loader->pool.arena, struct source_frame, location->n_line);

	site->inline_count = (u32)location->n_line - 1;
	site->sources = sources;
	site->symbol =
		symbol_for(loader, site, function_of(loader, location->line[site->inline_count]));
	for (size_t i = 0; i < location->n_line; i++) {
		const Pprof__Function *function = function_of(loader, location->line[i]);
		const char *file = text_for(loader, function->filename);

		sources[i] = (struct source_frame){
			i < site->inline_count ? name_of(loader, function) : NULL,
			*file ? file : NULL, NULL, (u32)location->line[i]->line
		};
	}
}

/* Whether the binary is to be asked, which may have its symbols by now. */
static bool lacks_name(struct loader *loader, const Pprof__Location *location,
		       struct binary *binary, u64 address)
{
	if (location->n_line != 1)
		return !location->n_line;
	return start_in_name(loader, name_of(loader, function_of(loader, location->line[0]))) &&
	       binary_symbol_at(binary, address);
}

static struct code_place place_of(struct loader *loader, const Pprof__Location *location)
{
	const Pprof__Mapping *mapping =
		pair_map_get(&loader->file->mappings, location->mapping_id, 0).constant;
	struct code_place place = { location->address, cpumode_of_address(location->address) };

	if (!mapping && location->n_line == 1 &&
	    text_equal(name_of(loader, function_of(loader, location->line[0])), CUT_FRAME_NAME))
		return (struct code_place){ CHAIN_CUT, PERF_RECORD_MISC_USER };
	if (!mapping && !location->n_line)
		return place;

	struct binary *binary = binary_for(loader, mapping);
	u64 address = location->address;
	if (mapping && !binary_kind_is_absolute(binary->kind))
		place.address = address += mapping->file_offset - mapping->memory_start;

	bool is_of_language = binary->kind == BINARY_SOURCE && location->n_line == 1;
	if (is_of_language) {
		const Pprof__Function *function = function_of(loader, *location->line);

		language_function_restore(&loader->catalog->functions, address,
					  name_of(loader, function), binary->path, 0);
	}
	if (is_of_language ||
	    (binary->kind == BINARY_FILE && lacks_name(loader, location, binary, address))) {
		place.origin = place.site = binary_site(binary, address);
		return place;
	}

	struct site *site = ARENA_NEW(&loader->pool.arena, struct site);
	*site = (struct site){ binary, address };
	if (location->n_line)
		give_names(loader, site, location);
	/* All that the file puts into the kernel lies in it. */
	if (binary->kind == BINARY_KERNEL && mapping) {
		binary->start = mapping->memory_start;
		binary->size = -binary->start;
		binary->anchor = binary->start;
		binary->anchor_name = "_text";
	}
	place.origin = place.site = site;
	return place;
}

static const struct code_place *place_for(struct loader *loader, u64 id)
{
	const struct code_place *known = pair_map_get(&loader->places, id, 0).constant;

	if (!known) {
		struct code_place place =
			place_of(loader, pair_map_get(&loader->file->locations, id, 0).constant);

		known = arena_copy(&loader->pool.arena, &place, sizeof(place));
		pair_map_set_pointer(&loader->places, id, 0, known);
	}
	return known;
}

static u32 frame_for(struct loader *loader, const struct code_place *place, enum address_role role)
{
	u64 number = pair_map_get(&loader->frames, KEY(place), role).number;

	if (!number)
		pair_map_set(&loader->frames, KEY(place), role,
			     number = namer_add_place(&loader->namer, *place, role) + 1ULL);
	return (u32)number - 1;
}

/* The samples of one group share their list. */
static const struct context *stored_labels(struct loader *loader, const Pprof__Sample *sample)
{
	const struct context *known = pair_map_get(&loader->groups, KEY(sample->label), 0).constant;
	struct context context = { "", .process_comm = "", .cpu = -1 };
	AUTO_OUTPUT struct output all = { 0 };

	if (known)
		return known;
	for (size_t i = 0; i < sample->n_label; i++) {
		const char *key = text_for(loader, sample->label[i]->key),
			   *text = text_for(loader, sample->label[i]->str);

		output_printf(&all, "\n%s=%s", key, text);
		context.comm = text_equal(key, "thread") ? text : context.comm;
		context.process_comm = text_equal(key, "process") ? text : context.process_comm;
		for (u16 state = 0; text_equal(key, "state") && state < STATE_COUNT; state++)
			if (text_equal(text, state_names[state]))
				context.detail.state = state;
	}
	context.labels = intern_text(&loader->pool, output_string(&all));
	known = arena_copy(&loader->pool.arena, &context, sizeof(context));
	pair_map_set_pointer(&loader->groups, KEY(sample->label), 0, known);
	return known;
}

static struct context labels_of(struct loader *loader, const Pprof__Sample *sample)
{
	struct context context = { loader->program, .cpu = -1 };

	if (loader->file->is_of_store)
		return *stored_labels(loader, sample);
	for (size_t i = 0; i < sample->n_label; i++) {
		const char *key = pprof_text(loader->file, sample->label[i]->key),
			   *text = pprof_text(loader->file, sample->label[i]->str);
		int number = (int)sample->label[i]->num;

		if (text_equal(key, "comm") && *text)
			context.comm = text_for(loader, sample->label[i]->str);
		else if (text_equal(key, "pid") && (!*text || text_to_int(text, &number)))
			context.pid = number;
		else if (text_equal(key, "tid") && (!*text || text_to_int(text, &number)))
			context.tid = number;
		for (u16 state = 0; text_equal(key, "state") && state < STATE_COUNT; state++)
			if (text_equal(text, state_names[state]))
				context.detail.state = state;
	}
	return context;
}

/* A thread is known by the last of its names, and a process by that of its first thread. */
static void list_thread_names(struct loader *loader)
{
	for (size_t i = 0; i < loader->file->message->n_sample; i++) {
		struct context labels = labels_of(loader, loader->file->message->sample[i]);

		if (labels.tid)
			pair_map_set_pointer(&loader->thread_names, (u32)labels.tid, 0,
					     labels.comm);
	}
}

static const struct context *context_for(struct loader *loader, struct context labels, u32 event)
{
	const struct pair_map *names = &loader->thread_names;

	labels.event = event;
	labels.last_comm = pair_map_get(names, (u32)labels.tid, 0).constant ?: labels.comm;
	labels.process_comm = labels.process_comm				       ?:
				      pair_map_get(names, (u32)labels.pid, 0).constant ?:
				      labels.last_comm;
	labels.excluded = !filter_passes_thread(loader->profile->options.filter, labels.pid,
						labels.tid, labels.comm);
	labels = builder_names(&loader->namer.builder, &labels);
	return intern_bytes(&loader->profile->pool, &labels, sizeof(labels));
}

/* All but the context and the weight. */
static struct tally tally_for(struct loader *loader, const Pprof__Sample *sample)
{
	static const struct code_place nowhere = { .cpumode = PERF_RECORD_MISC_USER };
	const struct profile_options *options = &loader->profile->options;
	const struct code_place *own =
		sample->n_location_id ? place_for(loader, *sample->location_id) : &nowhere;
	bool has_stack = options->needs & NEED_A_STACK_EACH ||
			 (options->needs & NEED_STACKS &&
			  header_any(&loader->profile->header, attr_has_stacks));
	u32 depth = has_stack ? (u32)MIN(sample->n_location_id, options->max_stack) : 0,
	    *stack = ARENA_ARRAY(&loader->profile->stacks, u32, depth);

	for (u32 i = 0; i < depth; i++)
		stack[i] = frame_for(loader, place_for(loader, sample->location_id[i]),
				     ADDRESS_IN_CHAIN);
	return (struct tally){ .ip = own->address,
			       .stack = stack,
			       .depth = depth,
			       .self = frame_for(loader, own, ADDRESS_SAMPLED),
			       .cpumode = own->cpumode };
}

static struct error *add_sample(struct loader *loader, const Pprof__Sample *sample, u64 *totals)
{
	const struct pprof_file *file = loader->file;
	struct profile *profile = loader->profile;
	struct context labels = labels_of(loader, sample);
	bool passes = filter_passes_state(profile->options.filter, labels.detail.state);
	struct tally tally = passes ? tally_for(loader, sample) : (struct tally){ 0 };

	for (u32 event = 0; event < file->columns.count; event++) {
		const struct pprof_column *column = &file->columns.items[event];

		tally.samples = file->counts_samples ? (u64)sample->value[0] : 1;
		if (__builtin_mul_overflow(sample->value[column->value], column->scale,
					   &tally.period) ||
		    __builtin_add_overflow(totals[event], tally.period | tally.samples,
					   &totals[event]))
			return error_new("%s is a damaged pprof profile: its values add up to more "
					 "than 64 bits hold. Copy or make it again.",
					 profile->header.path);
		if (!tally.period && !(file->counts_samples && tally.samples))
			continue;
		tally.samples = MAX(tally.samples, 1);
		record_counts_add_decoded(&profile->counts, profile->header.events.items[event],
					  tally.samples);
		tally.context = context_for(loader, labels, event);
		tally.first = profile->tallies.count;
		if (passes)
			vector_add(&profile->tallies, tally);
	}
	return NULL;
}

/* The file has no times, so all are 0. */
static struct error *list_moments(struct profile *profile)
{
	if (profile->counts.by_type[PERF_RECORD_SAMPLE] > MOST_MOMENTS)
		return error_new("%s stands for more than %llu samples, the limit for this format. "
				 "Export to .svg or .folded.",
				 profile->header.path, MOST_MOMENTS);
	vector_foreach(tally, &profile->tallies)
		for (u64 i = 0; i < tally->samples; i++)
			vector_add(&profile->moments,
				   (struct timed_sample){
					   0,
					   tally->period / tally->samples +
						   (i < tally->period % tally->samples),
					   .tally = (u32)(tally - profile->tallies.items) });
	return NULL;
}

static void add_notes(const struct pprof_file *file, const struct catalog *catalog,
		      struct profile *profile)
{
	if (!file->is_sears)
		trust_add_notes(profile, catalog);
	for (size_t i = 0; file->is_sears && i < file->message->n_comment; i++) {
		const char *comment = pprof_text(file, file->message->comment[i]);

		if (!text_starts(comment, PPROF_EVENT_COMMENT))
			vector_add(&profile->notes, text_printable(comment));
	}
}

struct error *pprof_file_load(struct pprof_file *file, struct catalog *catalog,
			      const struct profile_options *options, struct profile *profile)
{
	const Pprof__Profile *message = file->message;
	struct loader loader = { file, profile, catalog };
	AUTO_FREE u64 *totals = NEW_ARRAY(u64, file->columns.count);
	struct error *error = NULL;

	if (options->needs & (NEED_TYPES | NEED_TIMES | (DETAIL_NEEDS & ~NEED_STATES)) ||
	    options->filter->levels.count)
		return error_new("%s is a %s, which has only the keys of threads and of "
				 "code. Use a recording for the others.",
				 file->header.path, file->is_of_store ? "store" : "pprof profile");
	profile->options = *options;
	/* They cannot be looked up later. */
	profile->options.needs |= NEED_LINES | (header_is_wall(&file->header) ? NEED_STATES : 0);
	namer_begin(&loader.namer, profile, catalog);
	loader.program = binary_for(&loader, message->n_mapping ? *message->mapping : NULL)->name;
	list_thread_names(&loader);
	for (size_t i = 0; i < message->n_sample && !error; i++)
		error = add_sample(&loader, message->sample[i], totals);
	namer_finish(&loader.namer);
	intern_pool_free(&loader.pool);
	pair_map_free(&loader.binaries);
	pair_map_free(&loader.symbols);
	pair_map_free(&loader.places);
	pair_map_free(&loader.frames);
	pair_map_free(&loader.thread_names);
	pair_map_free(&loader.groups);
	TRY(error);
	add_notes(file, catalog, profile);
	return options->needs & NEED_MOMENTS ? list_moments(profile) : NULL;
}
