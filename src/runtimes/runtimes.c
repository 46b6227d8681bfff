#include "runtimes/runtimes.h"

#include "base/text.h"
#include "binary/files.h"

#include <fnmatch.h>

/* Functions are forgotten when there are so many more than twice those that were kept last. */
#define SPARE_FUNCTIONS 100000

/* What a file has turned out to be. */
struct examination {
	const struct runtime_module *module; /* or NULL */
	void *layout;
	const char *refusal;
	struct binary *binary;
};

struct instance {
	const struct examination *file;
	struct runtime_process process;
	void *state; /* NULL if it is refused */
	bool is_mapped;
};

/* The runtimes of one process. */
struct residents {
	const struct space *space; /* in which they were looked for */
	VECTOR(struct instance *) instances;
	const struct instance *probed;
	struct probe_setting setting; /* of that one */
};

struct runtimes {
	struct catalog *catalog;
	struct probe_facts *facts;
	clockid_t clock;
	struct pair_map by_serial, by_pid;
	struct intern_pool remarks;
	size_t kept_functions;
	bool is_in_a_hurry;
	/* Of the sample at hand. */
	struct residents *residents;
	const struct runtime_sample *sample;
	struct weave weave;
};

struct runtimes *runtimes_new(struct catalog *catalog, struct probe_facts *facts, clockid_t clock)
{
	struct runtimes *runtimes = NEW(struct runtimes);

	*runtimes = (struct runtimes){ catalog, facts, clock };
	return runtimes;
}

static bool matches(const char *pattern, const char *name)
{
	return pattern && !fnmatch(pattern, name, 0);
}

static const struct examination *examine(struct runtimes *runtimes, struct binary *binary)
{
	struct examination *file = pair_map_get(&runtimes->by_serial, binary->serial, 0).pointer;
	bool is_library = strstr(binary->name, ".so");

	if (file)
		return file;
	file = NEW(struct examination);
	file->binary = binary;
	pair_map_set_pointer(&runtimes->by_serial, binary->serial, 0, file);
	for (__auto_type each = runtime_modules; *each && !file->module; each++) {
		const struct image *image = !is_library || matches((*each)->library, binary->name) ?
						    binary_executable(binary) :
						    NULL;
		AUTO_FREE char *refusal = NULL;

		file->layout = image ? (*each)->examine(binary, image, &refusal) : NULL;
		file->refusal = refusal ? intern_text(&runtimes->remarks, refusal) : NULL;
		file->module = file->layout || refusal ? *each : NULL;
	}
	return file;
}

static void free_examination(struct examination *file)
{
	if (file->layout)
		(file->module->forget ?: free)(file->layout);
	free(file);
}

/* A page at the start of a mapping may also belong to the segment before. */
static bool find_bias(const struct mapping *mapping, u64 *bias)
{
	const struct image *image = binary_executable(mapping->binary);

	if (!image)
		return false;
	vector_foreach(segment, &image->segments) {
		*bias = mapping->start - mapping->offset + segment->offset - segment->address;
		if (segment->executable &&
		    segment->offset < mapping_offset(mapping, mapping->end) &&
		    mapping->offset < segment->offset + segment->file_size)
			return true;
	}
	return false;
}

static struct instance *attach(struct runtimes *runtimes, const struct examination *file, s32 pid,
			       s32 tid, u64 bias)
{
	struct instance *instance = NEW(struct instance);

	instance->file = file;
	instance->process = (struct runtime_process){ pid,
						      tid,
						      file->layout,
						      file->binary,
						      bias,
						      &runtimes->catalog->functions,
						      runtimes->facts,
						      runtimes->clock };
	instance->state = file->refusal ? NULL : file->module->attach(&instance->process);
	return instance;
}

static void detach(struct instance *instance)
{
	if (instance->state)
		instance->file->module->detach(instance->state);
	free(instance);
}

static bool set_probe(const struct instance *instance, struct probe_setting *setting)
{
	const struct runtime_module *module = instance->file->module;

	*setting = (struct probe_setting){ 0 };
	if (!instance->state || !module->set_probe || !module->set_probe(instance->state, setting))
		return false;
	setting->stamp = hash_bytes(setting->words, sizeof(setting->words), setting->kind);
	return true;
}

/* V8's second mapping of its built-in code does not, and has another bias. */
static bool starts_segment(const struct mapping *mapping)
{
	vector_foreach(segment, &binary_executable(mapping->binary)->segments)
		if (segment->executable &&
		    segment->offset - mapping->offset < mapping->end - mapping->start)
			return true;
	return false;
}

static struct residents *residents_of(struct runtimes *runtimes, s32 pid)
{
	struct residents *residents = pair_map_get(&runtimes->by_pid, (u32)pid, 0).pointer;

	if (!residents)
		pair_map_set_pointer(&runtimes->by_pid, (u32)pid, 0,
				     residents = NEW(struct residents));
	return residents;
}

bool runtimes_expect(const struct mmap_fields *mmap)
{
	const char *name = text_basename(mmap->path);
	bool is_likely = false;

	for (__auto_type each = runtime_modules; *each; each++)
		is_likely |= ((*each)->set_probe || (*each)->attaches_early) &&
			     (matches((*each)->library, name) || matches((*each)->program, name));
	return is_likely && mmap->executable;
}

bool runtimes_foresee(struct runtimes *runtimes, const struct mmap_fields *mmap,
		      struct probe_setting *setting)
{
	u64 bias;

	if (!runtimes_expect(mmap))
		return false;

	struct mapping mapping = { mmap->start, mmap->start + mmap->length, mmap->offset,
				   catalog_get_mapped(runtimes->catalog, BINARY_FILE, mmap) };
	const struct examination *file = examine(runtimes, mapping.binary);
	if (!file->module || !find_bias(&mapping, &bias) || !starts_segment(&mapping))
		return false;

	struct instance *instance = attach(runtimes, file, mmap->pid, mmap->tid, bias);
	bool is_set = set_probe(instance, setting);
	struct residents *residents = residents_of(runtimes, mmap->pid);
	if (file->module->attaches_early && !residents->instances.count)
		vector_add(&residents->instances, instance);
	else
		detach(instance);
	return is_set;
}

static void empty(struct residents *residents)
{
	vector_free_all(&residents->instances, detach);
	*residents = (struct residents){ 0 };
}

void runtimes_drop(struct runtimes *runtimes, s32 pid)
{
	struct residents *residents = pair_map_get(&runtimes->by_pid, (u32)pid, 0).pointer;

	if (residents)
		empty(residents);
}

static void meet(struct runtimes *runtimes, struct residents *residents,
		 const struct mapping *mapping)
{
	const struct examination *file = examine(runtimes, mapping->binary);
	const struct sample *sample = runtimes->sample->sample;
	struct instance *found = NULL;
	u64 bias;

	if (!file->module || !find_bias(mapping, &bias))
		return;
	vector_foreach(each, &residents->instances)
		if ((*each)->file == file && (*each)->process.bias == bias)
			found = *each;
	if (!found) {
		found = attach(runtimes, file, sample->pid, sample->tid, bias);
		vector_add(&residents->instances, found);
	}
	found->is_mapped = true;
}

/* V8 maps a part of its code a second time, without its data. The larger mapping counts. */
static bool is_main_mapping(const struct space *space, const struct mapping *mapping)
{
	for (const struct mapping *each = space_next(space, 0); each;
	     each = space_next(space, each->end))
		if (each->binary == mapping->binary && each->executable &&
		    each->program == mapping->program &&
		    each->end - each->start > mapping->end - mapping->start)
			return false;
	return true;
}

static void survey(struct runtimes *runtimes, struct residents *residents,
		   const struct space *space)
{
	u32 program = space_program(space);
	size_t count = 0;

	residents->space = space;
	vector_foreach(each, &residents->instances)
		(*each)->is_mapped = false;
	for (const struct mapping *each = space_next(space, 0); each;
	     each = space_next(space, each->end))
		if (each->executable && each->program == program &&
		    each->binary->kind == BINARY_FILE && examine(runtimes, each->binary)->module &&
		    is_main_mapping(space, each))
			meet(runtimes, residents, each);
	vector_foreach(each, &residents->instances) {
		if ((*each)->is_mapped) {
			residents->instances.items[count++] = *each;
			continue;
		}
		residents->probed = residents->probed == *each ? NULL : residents->probed;
		detach(*each);
	}
	residents->instances.count = count;
}

/* A process has one probe, so a second runtime in it goes without. */
static struct runtime_sample sample_for(const struct runtimes *runtimes,
					const struct instance *instance)
{
	const struct instance *probed = runtimes->residents->probed;
	struct runtime_sample sample = *runtimes->sample;

	if (probed && probed != instance) {
		sample.reading = (struct cursor){ 0 };
		sample.without_probe =
			"The process holds two interpreters, and sear reads only one.";
	}
	return sample;
}

static enum guidance step(void *context, struct guided_step *guided)
{
	const struct runtimes *runtimes = context;
	enum guidance guidance = GUIDANCE_NONE;

	vector_foreach(each, &runtimes->residents->instances) {
		const struct runtime_module *module = (*each)->file->module;

		if (guidance == GUIDANCE_NONE && (*each)->state && module->step) {
			struct runtime_sample sample = sample_for(runtimes, *each);

			guidance = module->step((*each)->state, &sample, guided);
		}
	}
	return guidance;
}

struct frame_guide runtimes_begin(struct runtimes *runtimes, struct runtime_sample *sample)
{
	s32 pid = sample->sample->pid;

	if (pid <= 0 || !sample->space)
		return (struct frame_guide){ 0 };

	struct residents *residents = runtimes->residents = residents_of(runtimes, pid);
	runtimes->sample = sample;
	if (residents->space != sample->space)
		survey(runtimes, residents, sample->space);
	vector_foreach(each, &residents->instances)
		(*each)->process.tid = sample->sample->tid;
	return (struct frame_guide){ residents->instances.count ? step : NULL, runtimes };
}

const struct probe_setting *runtimes_probe(struct runtimes *runtimes)
{
	struct residents *residents = runtimes->residents;

	vector_foreach(each, &residents->instances)
		if (!residents->probed && set_probe(*each, &residents->setting))
			residents->probed = *each;
	return residents->probed ? &residents->setting : NULL;
}

const char *runtimes_weave(struct runtimes *runtimes, struct unwound *stack)
{
	struct weave *weave = &runtimes->weave;

	if (!stack->addresses.count || stack->places.count != stack->addresses.count)
		return NULL;
	weave_begin(weave, stack);
	vector_foreach(each, &runtimes->residents->instances) {
		struct instance *instance = *each;
		struct runtime_sample sample = sample_for(runtimes, instance);

		if (instance->state)
			instance->file->module->weave(instance->state, &sample, stack, weave);
		else if (instance->file->refusal)
			weave_remark_because(weave, "have only native frames.",
					     instance->file->refusal);
		runtimes->is_in_a_hurry |= instance->process.is_in_a_hurry;
		instance->process.is_in_a_hurry = false;
	}
	weave_apply(weave, stack);
	if (!weave->remark)
		return NULL;

	AUTO_FREE char *text =
		format_text("%s%s%s", weave->remark, weave->reason ? " " : "", weave->reason ?: "");
	return intern_text(&runtimes->remarks, text);
}

bool runtimes_take_hurry(struct runtimes *runtimes)
{
	bool was = runtimes->is_in_a_hurry;

	runtimes->is_in_a_hurry = false;
	return was;
}

static bool is_kept(const struct examination *file, const struct pair_map *kept)
{
	return pair_map_get(kept, KEY(file->binary), 0).number == KEPT_WHOLE;
}

/* Without a machine, all go. */
static void forget_processes(struct runtimes *runtimes, const struct machine *machine,
			     const struct pair_map *kept)
{
	SCOPED(pair_map_free) struct pair_map old = runtimes->by_pid;

	runtimes->by_pid = (struct pair_map){ 0 };
	pair_map_foreach(slot, &old) {
		struct residents *residents = slot->value.pointer;
		bool stays =
			machine &&
			machine_scene(machine, (s32)slot->first, (s32)slot->first, EPOCH_NOW).user;

		vector_foreach(each, &residents->instances)
			stays &= is_kept((*each)->file, kept);
		residents->space = NULL;
		if (stays) {
			pair_map_set_pointer(&runtimes->by_pid, slot->first, 0, residents);
		} else {
			empty(residents);
			free(residents);
		}
	}
}

static void forget_files(struct runtimes *runtimes, const struct pair_map *kept)
{
	SCOPED(pair_map_free) struct pair_map old = runtimes->by_serial;

	runtimes->by_serial = (struct pair_map){ 0 };
	pair_map_foreach(slot, &old) {
		if (is_kept(slot->value.pointer, kept))
			pair_map_set(&runtimes->by_serial, slot->first, 0, slot->value.number);
		else
			free_examination(slot->value.pointer);
	}
}

/* The modules hold the addresses of functions, so they start afresh when functions are forgotten.
 */
void runtimes_forget(struct runtimes *runtimes, const struct machine *machine,
		     const struct pair_map *kept)
{
	struct language_functions *functions = &runtimes->catalog->functions;
	bool are_many =
		functions->by_address.count > 2 * runtimes->kept_functions + SPARE_FUNCTIONS;

	forget_processes(runtimes, are_many ? NULL : machine, kept);
	forget_files(runtimes, kept);
	if (are_many) {
		language_functions_sweep(functions, kept);
		runtimes->kept_functions = functions->by_address.count;
	}
}

void runtimes_free(struct runtimes *runtimes)
{
	if (!runtimes)
		return;
	forget_processes(runtimes, NULL, &(struct pair_map){ 0 });
	forget_files(runtimes, &(struct pair_map){ 0 });
	intern_pool_free(&runtimes->remarks);
	weave_free(&runtimes->weave);
	free(runtimes);
}
