/* Counts samples by context and raw addresses. Each worker has its own table; they are merged last. */
#include "base/progress.h"
#include "profile/profile.h"

#define RECENT_CONTEXTS 256

/* What a context follows from. */
struct context_key {
	u64 time;
	s32 pid, tid, cpu;
	u32 event, epoch, unused;
};

struct gatherer {
	struct profile *profile;
	pthread_mutex_t mutex; /* for the profile's pool */
	struct progress progress;
	struct worker *workers;
};

struct worker {
	struct gatherer *gatherer;
	const struct profile_options *options;
	struct arena arena;
	struct hash_index index;
	struct pair_map last_counts;
	struct {
		struct context_key key;
		const struct context *context;
	} recent[RECENT_CONTEXTS];
	u32 epoch;
	u64 position; /* of the record at hand */
	struct error *error;
};

static const struct context *intern_context(struct gatherer *gatherer, const struct context_key *key)
{
	struct profile *profile = gatherer->profile;
	struct context context = {
		.scene = machine_scene(profile->recording->machine, key->pid, key->tid, key->epoch),
		.time = key->time, .pid = key->pid, .tid = key->tid, .cpu = key->cpu, .event = key->event,
	};
	struct scene *scene = &context.scene;
	LOCK(&gatherer->mutex);

	scene_name_by_number(scene, key->tid, &profile->pool);
	context.excluded = !filter_passes_thread(profile->options.filter, key->pid, key->tid, scene->comm);
	if (!(profile->options.needs & NEED_THREADS)) {
		context.pid = context.tid = 0;
		scene->last_comm = scene->process_comm = scene->comm;
	}
	return intern_bytes(&profile->pool, &context, sizeof(context));
}

static const struct context *context_of(struct worker *worker, const struct sample *sample)
{
	const struct recording *recording = worker->gatherer->profile->recording;
	const struct profile_options *options = worker->options;
	struct moment moment = { header_is_timed(recording->header) ? sample->time : 0, worker->position };

	worker->epoch = recording_epoch_at(recording, moment, worker->epoch);

	struct context_key key = {
		.time = options->needs & NEED_TIMES ? sample->time - sample->time % options->time_quantum : 0,
		.pid = sample->pid,
		.tid = sample->tid,
		.cpu = options->needs & NEED_CPUS ? sample->cpu : 0,
		.event = sample->event->index,
		.epoch = worker->epoch,
	};
	__auto_type recent = &worker->recent[((u32)key.tid + key.event * 61 + (u32)key.cpu * 17) % RECENT_CONTEXTS];

	if (!recent->context || recent->key.tid != key.tid || recent->key.epoch != key.epoch || recent->key.pid != key.pid ||
	    recent->key.event != key.event || recent->key.cpu != key.cpu || recent->key.time != key.time) {
		recent->key = key;
		recent->context = intern_context(worker->gatherer, &recent->key);
	}
	return recent->context;
}

static inline struct tally *find_tally(const struct hash_index *index, u64 hash, const struct tally *like, const void *chain)
{
	struct hash_probe probe = hash_probe(index, hash);
	struct tally *tally;

	while ((tally = hash_next(&probe)))
		if (tally->ip == like->ip && tally->context == like->context && tally->cpumode == like->cpumode &&
		    tally->depth == like->depth && (!like->depth || !memcmp(tally->chain, chain, like->depth * sizeof(u64))))
			break;
	return tally;
}

static void count_sample(void *context, const struct sample *sample)
{
	struct worker *worker = context;

	if (!filter_passes_moment(worker->options->filter, sample))
		return;

	struct tally like = { .context = context_of(worker, sample), .ip = sample->ip, .cpumode = sample->cpumode };
	const raw_u64 *chain = sample->chain;

	if (like.context->excluded)
		like.ip = 0;
	else if (worker->options->needs & NEED_STACKS)
		like.depth = (u32)sample->chain_length;

	u64 hash = hash_pair(KEY(like.context), like.ip);
	if (like.depth)
		hash = hash_bytes(chain, like.depth * sizeof(u64), hash);

	struct tally *tally = find_tally(&worker->index, hash, &like, chain);
	if (!tally) {
		tally = arena_allocate(&worker->arena, sizeof(*tally) + like.depth * sizeof(u64));
		*tally = like;
		tally->first = worker->position;
		if (like.depth)
			memcpy(tally->chain, chain, like.depth * sizeof(u64));
		hash_index_add(&worker->index, hash, tally);
	}
	tally->period += sample->period;
	tally->samples++;
}

static struct error *count_block(struct worker *worker, const struct block *block)
{
	const struct recording *recording = worker->gatherer->profile->recording;
	struct sample sample;

	block_foreach(record, block) {
		if (record->type != PERF_RECORD_SAMPLE)
			continue;
		const char *fault = sample_parse(recording->header, record, &sample);

		worker->position = block->position + block_index(block, record);
		if (fault)
			return reader_damaged(recording->reader, block_offset(block, record), fault);
		if (sample_has(&sample, PERF_SAMPLE_READ))
			sample_expand(recording->header, &sample, &worker->last_counts, count_sample, worker);
		else
			count_sample(worker, &sample);
	}
	return NULL;
}

static void work(void *context, size_t index)
{
	struct gatherer *gatherer = context;
	struct reader *reader = gatherer->profile->recording->reader;
	struct worker *worker = &gatherer->workers[index];
	AUTO_OUTPUT struct output buffer = { 0 };
	struct block block;

	worker->gatherer = gatherer;
	worker->options = &gatherer->profile->options;
	while (!worker->error && !(worker->error = reader_take(reader, &buffer, &block)) && block.data) {
		worker->error = count_block(worker, &block);
		if (!index)
			progress_update(&gatherer->progress, block.offset, reader_size(reader));
	}
}

static void merge(struct profile *profile, struct hash_index *merged, const struct hash_index *own)
{
	for (size_t i = 0; own->slots && i <= own->mask; i++) {
		struct tally *tally = own->slots[i].item;
		struct tally *twin = tally && own != merged ? find_tally(merged, own->slots[i].hash, tally, tally->chain) : NULL;

		if (twin) {
			twin->period += tally->period;
			twin->samples += tally->samples;
			twin->first = MIN(twin->first, tally->first);
		} else if (tally) {
			vector_add(&profile->tallies, tally);
			if (own != merged)
				hash_index_add(merged, own->slots[i].hash, tally);
		}
	}
}

static struct error *gather(struct profile *profile)
{
	/* A counter's value counts from the one before it, so those samples must be read in order. */
	size_t count = header_sample_type(profile->recording->header) & PERF_SAMPLE_READ ? 1 : workers_available();
	AUTO_FREE struct worker *workers = NEW_ARRAY(struct worker, count);
	struct gatherer gatherer = { .profile = profile, .workers = workers, .progress = progress_begin("Counting") };
	struct worker *failed = NULL;

	workers_run(count, work, &gatherer);
	progress_end(&gatherer.progress);
	for (struct worker *worker = workers; worker < workers + count; worker++) {
		merge(profile, &workers->index, &worker->index);
		vector_add(&profile->arenas, worker->arena);
		if (worker->error && (!failed || worker->position < failed->position))
			failed = worker;
	}
	for (struct worker *worker = workers; worker < workers + count; worker++) {
		hash_index_free(&worker->index);
		pair_map_free(&worker->last_counts);
		if (worker != failed)
			error_free(worker->error);
	}
	return failed ? failed->error : NULL;
}

struct error *profile_load(struct profile *profile, struct recording *recording, const struct profile_options *options)
{
	*profile = (struct profile){ .recording = recording, .options = *options };
	TRY(recording_index(recording));
	TRY(gather(profile));
	profile_resolve_frames(profile);
	return NULL;
}

void profile_free(struct profile *profile)
{
	vector_foreach(arena, &profile->arenas)
		arena_free(arena);
	vector_free(&profile->arenas);
	vector_free(&profile->tallies);
	vector_free(&profile->frames);
	intern_pool_free(&profile->pool);
}
