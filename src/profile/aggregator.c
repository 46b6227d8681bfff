/* Each worker has a table of its own, and they are merged last. */
#include "profile/aggregator.h"

#include "base/progress.h"
#include "profile/details.h"
#include "profile/moments.h"
#include "profile/raw_tallies.h"
#include "unwind/unwinder.h"

#define RECENT_CONTEXTS 256
#define BATCH 32

/* What a context follows from. */
struct context_key {
	u64 time;
	s32 pid, tid, cpu;
	u32 event, epoch;
};

struct aggregator {
	struct profile *profile;
	struct sample_aids aids;
	struct recording *recording; /* if its blocks are shared out */
	struct intern_pool contexts;
	pthread_mutex_t mutex; /* for those */
	struct progress progress;
	struct worker *workers;
	size_t worker_count;
};

struct entry {
	struct tally tally;
	union {
		u64 hash;
		/* Once it has been merged: an entry without samples has a twin, and any other the
		 * number of its tally. */
		const struct entry *twin;
		u64 index;
	};
	u64 chain[];
};

/* A sample that waits while the memory that it will need is fetched. */
struct pending {
	struct tally tally;
	u64 hash, time;
};

struct worker {
	struct aggregator *aggregator;
	const struct profile_options *options;
	struct arena arena;
	struct hash_index index;
	VECTOR(struct entry *) entries;
	timed_sample_vector moments;
	struct pending pending[BATCH];
	size_t pending_count;
	bool timed, counts_runs;
	struct unwinder unwinder;
	struct pair_map last_counts, detailed_contexts;
	struct payloads payloads;
	u64_vector chain;
	const struct raw_context *context; /* of the sample whose details are being counted */
	u64 lock, waker; /* the same */
	struct {
		struct context_key key;
		const struct raw_context *context;
	} recent[RECENT_CONTEXTS];
	struct scene recent_scenes[RECENT_CONTEXTS];
	u32 epoch;
	u64 position; /* of the record at hand */
	struct error *error;
	u8 gap[2 * CACHE_LINE]; /* keeps the next worker's fields out of our cache lines */
};

static const struct raw_context *intern_context(struct aggregator *aggregator,
						const struct context_key *key, struct scene scene)
{
	const struct profile_options *options = &aggregator->profile->options;
	bool by_thread = options->needs & NEED_THREADS;
	LOCK(&aggregator->mutex);

	scene_name_by_number(&scene, key->tid, &aggregator->contexts);

	struct raw_context context = {
		{ scene.comm, by_thread ? scene.last_comm : scene.comm,
		  by_thread ? scene.process_comm : scene.comm, key->time, by_thread ? key->pid : 0,
		  by_thread ? key->tid : 0, key->cpu, key->event,
		  !filter_passes_thread(options->filter, key->pid, key->tid, scene.comm) },
		{ .user = scene.user,
		  .kernel = scene.kernel,
		  .kernel_image = scene.kernel_image,
		  .catalog = scene.catalog }
	};
	return intern_bytes(&aggregator->contexts, &context, sizeof(context));
}

/* A recording that is shared out gives a sample's scene by its epoch. Other sources bring it. */
static inline __attribute__((always_inline)) const struct raw_context *
context_of(struct worker *worker, const struct sample *sample, const struct scene *scene)
{
	const struct profile_options *options = worker->options;
	const struct recording *recording = worker->aggregator->recording;
	struct moment moment = { worker->timed ? sample->time : 0, worker->position };
	u32 epoch = worker->epoch =
		scene ? 0 : recording_epoch_at(recording, moment, worker->epoch);
	u64 time = options->needs & NEED_TIMES ?
			   sample->time - sample->time % options->time_quantum :
			   0;
	s32 cpu = options->needs & NEED_CPUS ? sample->cpu : 0;
	u32 event = sample->event->index,
	    slot = ((u32)sample->tid + event * 61 + (u32)cpu * 17) % RECENT_CONTEXTS;
	__auto_type recent = &worker->recent[slot];
	struct context_key *key = &recent->key;

	if (!recent->context || key->time != time ||
	    (u32)((key->tid ^ sample->tid) | (key->pid ^ sample->pid) | (key->cpu ^ cpu)) |
		    (key->epoch ^ epoch) | (key->event ^ event) ||
	    (scene && memcmp(scene, &worker->recent_scenes[slot], sizeof(*scene)) != 0)) {
		*key = (struct context_key){ time, sample->pid, sample->tid, cpu, event, epoch };
		worker->recent_scenes[slot] =
			scene ? *scene :
				machine_scene(recording->machine, key->pid, key->tid, epoch);
		recent->context =
			intern_context(worker->aggregator, key, worker->recent_scenes[slot]);
	}
	return recent->context;
}

static inline struct entry *find_entry(const struct hash_index *index, u64 hash,
				       const struct tally *like)
{
	struct hash_probe probe = hash_probe(index, hash);
	struct entry *entry;

	while ((entry = hash_next(&probe)))
		if (entry->tally.ip == like->ip && entry->tally.raw == like->raw &&
		    entry->tally.cpumode == like->cpumode && entry->tally.depth == like->depth &&
		    (!like->depth || !memcmp(entry->chain, like->chain, like->depth * sizeof(u64))))
			break;
	return entry;
}

static inline void add_weight(struct tally *sum, const struct tally *part)
{
	sum->period += part->period;
	sum->samples += part->samples;
	sum->first = MIN(sum->first, part->first);
}

static struct entry *add_entry(struct worker *worker, const struct pending *sample)
{
	size_t size = sample->tally.depth * sizeof(u64);
	struct entry *entry = arena_allocate(&worker->arena, sizeof(*entry) + size);

	entry->tally = sample->tally;
	entry->tally.chain = size ? memcpy(entry->chain, sample->tally.chain, size) : NULL;
	entry->hash = sample->hash;
	hash_index_add(&worker->index, entry->hash, entry);
	vector_add(&worker->entries, entry);
	return entry;
}

/* The tables outgrow the cache, and a batch lets their misses overlap. */
static void count_pending(struct worker *worker)
{
	const struct pending *end = worker->pending + worker->pending_count;

	for (const struct pending *sample = worker->pending; sample < end; sample++)
		hash_prefetch_item(&worker->index, sample->hash,
				   sizeof(struct entry) + sample->tally.depth * sizeof(u64));
	for (const struct pending *sample = worker->pending; sample < end; sample++) {
		struct entry *entry = find_entry(&worker->index, sample->hash, &sample->tally);

		if (entry)
			add_weight(&entry->tally, &sample->tally);
		else
			entry = add_entry(worker, sample);
		if (worker->options->needs & NEED_MOMENTS &&
		    !sample->tally.raw->labels.detail.is_waker)
			vector_add(&worker->moments,
				   (struct timed_sample){ sample->time, sample->tally.period,
							  .entry = entry });
	}
	worker->pending_count = 0;
}

static inline __attribute__((always_inline)) void add_pending(struct worker *worker,
							      const struct raw_context *context,
							      const struct sample *sample,
							      u32 depth)
{
	struct pending *pending = &worker->pending[worker->pending_count++];
	u64 ip = context->labels.excluded ? 0 : sample->ip;

	pending->tally = (struct tally){ .raw = context,
					 .ip = ip,
					 .period = sample->period,
					 .samples = 1,
					 .first = worker->position,
					 .chain = sample->chain,
					 .depth = depth,
					 .cpumode = sample->cpumode };
	pending->time = sample->time;
	pending->hash = hash_pair(KEY(context), ip);
	if (depth)
		pending->hash = hash_bytes(sample->chain, depth * sizeof(u64), pending->hash);
	hash_prefetch_slot(&worker->index, pending->hash);
	if (worker->pending_count == BATCH)
		count_pending(worker);
}

static void count_unwound(struct worker *worker, const struct raw_context *context,
			  const struct sample *sample)
{
	struct sample unwound = *sample;

	unwind_if_needed(&worker->unwinder, &unwound, context->scene.user);
	add_pending(worker, context, &unwound, (u32)unwound.chain_length);
	/* The chain lasts only until the next is unwound. */
	count_pending(worker);
}

static void count_detail(void *own_worker, const struct sample *sample, const struct detail *given)
{
	struct worker *worker = own_worker;
	const struct filter *filter = worker->options->filter;
	struct detail whole = *given, *detail = &whole;

	whole.lock = worker->lock;
	whole.waker = worker->waker;
	whole.trace = worker->options->needs & NEED_TRACEPOINTS ?
			      details_payload(&worker->payloads,
					      worker->aggregator->aids.tracepoints, sample) :
			      NULL;

	u64 hash = hash_bytes(detail, sizeof(*detail), 0);
	const struct raw_context *context =
		pair_map_get(&worker->detailed_contexts, KEY(worker->context), hash).constant;

	if (!context || memcmp(&context->labels.detail, detail, sizeof(*detail)) != 0) {
		struct raw_context made = *worker->context;
		LOCK(&worker->aggregator->mutex);

		made.labels.detail = *detail;
		made.labels.excluded |= !detail->is_block &&
					!filter_passes_parallelism(filter, detail->parallelism);
		made.labels.excluded &= !detail->is_waker;
		context = intern_bytes(&worker->aggregator->contexts, &made, sizeof(made));
		pair_map_set_pointer(&worker->detailed_contexts, KEY(worker->context), hash,
				     context);
	}
	add_pending(worker, context, sample,
		    (worker->options->needs & NEED_STACKS || detail->is_waker) &&
				    !context->labels.excluded ?
			    (u32)sample->chain_length :
			    0);
	if (sample->chain_length)
		count_pending(worker);
}

static void count_cause(struct worker *worker, const struct sample *sample)
{
	const struct wait_index *waits = worker->aggregator->aids.waits;
	const struct wait_cause *cause = waits && record_state(sample->record) == STATE_BLOCKED ?
						 wait_index_find(waits, sample) :
						 NULL;

	worker->lock = worker->waker = 0;
	if (cause && cause->chain_length) {
		struct sample waker = wait_cause_waker(cause, sample->event);

		worker->context = context_of(worker, &waker, NULL);
		worker->waker = hash_pair(KEY(worker->context->scene.user), KEY(cause->chain)) | 1;
		count_detail(worker, &waker, &(struct detail){ .is_waker = true });
	}
	worker->lock = cause ? cause->lock : 0;
}

static __attribute__((noinline)) void
count_details(struct worker *worker, const struct raw_context *context, const struct sample *sample)
{
	struct sample own = *sample;

	if (worker->options->needs & NEED_STACKS && attr_needs_unwinder(&sample->event->attr))
		unwind_if_needed(&worker->unwinder, &own, context->scene.user);
	count_cause(worker, sample);
	worker->context = context;
	details_visit(worker->options->needs, worker->aggregator->aids.parallelism, &context->scene,
		      &own, &worker->chain, count_detail, worker);
}

static inline __attribute__((always_inline)) void
count_in_scene(struct worker *worker, const struct sample *sample, const struct scene *scene)
{
	struct sample clipped;

	if (!filter_passes_moment(worker->options->filter, sample))
		return;
	if (worker->options->filter->times.count)
		sample = filter_clip(worker->options->filter, sample, &clipped);

	const struct raw_context *context = context_of(worker, sample, scene);
	bool with_stack = worker->options->needs & NEED_STACKS && !context->labels.excluded;

	if (worker->options->needs & DETAIL_NEEDS)
		count_details(worker, context, sample);
	else if (with_stack && attr_needs_unwinder(&sample->event->attr))
		count_unwound(worker, context, sample);
	else
		add_pending(worker, context, sample, with_stack ? (u32)sample->chain_length : 0);
}

static void count_sample(void *worker, const struct sample *sample)
{
	count_in_scene(worker, sample, NULL);
}

void aggregator_add(struct aggregator *aggregator, const struct sample *sample,
		    const struct scene *scene)
{
	aggregator->workers->position++;
	count_in_scene(aggregator->workers, sample, scene);
	count_pending(aggregator->workers);
}

static bool can_count_runs(const struct worker *worker, const struct sample *sample)
{
	u64 fields = sample->event->attr.sample_type;

	return worker->counts_runs && !(fields & ~(u64)LEADING_FIELDS) &&
	       !(~fields & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME));
}

/* Most samples without a chain differ from the last only in address, time and period. This counts
 * those that follow one that has been counted, and gives the last. */
static const struct record *count_run(struct worker *worker, const struct block *block,
				      const struct sample *first)
{
	const struct recording *recording = worker->aggregator->recording;
	const struct raw_context *context = context_of(worker, first, NULL);
	const raw_u64 *model = (const void *)first->record;
	const u32 epoch = worker->epoch, time = first->event->time_index + 1,
		  period = sample_has(first, PERF_SAMPLE_PERIOD) ? first->event->leading_size / 8 :
								   0,
		  id = sample_has(first, PERF_SAMPLE_IDENTIFIER) ? 1 :
		       sample_has(first, PERF_SAMPLE_ID)	 ? first->event->id_index + 1 :
								   0;
	const u64 after = epoch ? recording->epochs.items[epoch - 1].time : 0,
		  before = epoch < recording->epochs.count ? recording->epochs.items[epoch].time :
							     UINT64_MAX;
	const size_t size = first->record->size;
	struct sample sample = { .period = first->period, .cpumode = first->cpumode };
	size_t at = block_index(block, first->record);

	for (; block->size - at >= 2 * size; at += size) {
		const raw_u64 *words = (const void *)(block->data + at + size);

		if ((words[0] ^ model[0]) | (words[time - 1] ^ model[time - 1]) |
			    (words[id] ^ model[id]) ||
		    words[time] <= after || words[time] >= before)
			break;
		sample.ip = words[time - 2];
		sample.time = words[time];
		sample.period = period ? words[period] : sample.period;
		worker->position = block->position + at + size;
		add_pending(worker, context, &sample, 0);
	}
	return (const void *)(block->data + at);
}

static struct error *count_block(struct worker *worker, const struct block *block)
{
	const struct recording *recording = worker->aggregator->recording;
	struct sample sample;

	block_foreach(record, block) {
		if (record->type != PERF_RECORD_SAMPLE)
			continue;
		const char *fault = sample_parse(recording->header, record, &sample);

		worker->position = block->position + block_index(block, record);
		if (fault)
			return reader_damaged(recording->reader, block_offset(block, record),
					      fault);
		if (sample_has(&sample, PERF_SAMPLE_READ))
			sample_expand(recording->header, &sample, &worker->last_counts,
				      count_sample, worker);
		else
			count_in_scene(worker, &sample, NULL);
		if (can_count_runs(worker, &sample))
			record = count_run(worker, block, &sample);
	}
	count_pending(worker);
	return NULL;
}

static void work(void *context, size_t index)
{
	struct aggregator *aggregator = context;
	struct reader *reader = aggregator->recording->reader;
	struct worker *worker = &aggregator->workers[index];
	AUTO_OUTPUT struct output buffer = { 0 };
	struct block block;

	while (!worker->error && !(worker->error = reader_take(reader, &buffer, &block)) &&
	       block.data) {
		worker->error = count_block(worker, &block);
		if (!index)
			progress_update(&aggregator->progress, block.offset, reader_size(reader));
	}
}

/* Adds a worker's entries to the first worker's. */
static void merge(struct worker *first, const struct worker *other)
{
	struct entry *const *entries = other->entries.items;

	for (size_t i = 0, count = other->entries.count; i < count; i++) {
		const struct entry *soon = entries[MIN(i + BATCH / 4, count - 1)];

		hash_prefetch_slot(&first->index, entries[MIN(i + BATCH / 2, count - 1)]->hash);
		hash_prefetch_item(&first->index, soon->hash,
				   sizeof(*soon) + soon->tally.depth * sizeof(u64));

		struct entry *twin =
			find_entry(&first->index, entries[i]->hash, &entries[i]->tally);
		if (twin) {
			add_weight(&twin->tally, &entries[i]->tally);
			entries[i]->twin = twin;
			entries[i]->tally.samples = 0;
		} else {
			hash_index_add(&first->index, entries[i]->hash, entries[i]);
			vector_add(&first->entries, entries[i]);
		}
	}
}

static void list_moments(void *context)
{
	struct aggregator *aggregator = context;
	timed_sample_vector *lists[MAX_WORKERS];

	for (size_t i = 0; i < aggregator->worker_count; i++) {
		lists[i] = &aggregator->workers[i].moments;
		vector_foreach(moment, lists[i]) {
			const struct entry *entry = moment->entry;

			if (vector_last(lists[i]) - moment > BATCH)
				__builtin_prefetch(&moment[BATCH].entry->index);
			moment->tally = (u32)(entry->tally.samples ? entry : entry->twin)->index;
		}
	}
	moments_join(aggregator->profile, lists, aggregator->worker_count);
}

static void add_workers(struct aggregator *aggregator, size_t count)
{
	const struct profile *profile = aggregator->profile;

	free(aggregator->workers);
	aggregator->workers = NEW_ARRAY(struct worker, count);
	aggregator->worker_count = count;
	for (struct worker *worker = aggregator->workers; count--; worker++) {
		worker->aggregator = aggregator;
		worker->options = &profile->options;
		worker->payloads = (struct payloads){ aggregator->profile, &aggregator->mutex };
		worker->unwinder = unwinder_for(&profile->header);
		worker->timed = header_is_timed(&profile->header);
		worker->counts_runs =
			worker->timed && !filter_looks_at_moments(profile->options.filter) &&
			!(profile->options.needs & (DETAIL_NEEDS | NEED_CPUS | NEED_TIMES));
	}
}

struct aggregator *aggregator_new(struct profile *profile, struct sample_aids aids)
{
	struct aggregator *aggregator = NEW(struct aggregator);

	aggregator->profile = profile;
	aggregator->aids = aids;
	add_workers(aggregator, 1);
	return aggregator;
}

struct error *aggregator_add_indexed(struct aggregator *aggregator, struct recording *recording)
{
	/* A counter's value counts from the one before it, so those samples must be read in order.
	 */
	bool alone = header_sample_type(recording->header) & PERF_SAMPLE_READ;
	struct worker *failed = NULL;

	aggregator->recording = recording;
	add_workers(aggregator, alone ? 1 : workers_available());
	for (size_t i = 0; i < aggregator->worker_count; i++)
		if (aggregator->profile->options.needs & NEED_MOMENTS)
			vector_reserve(&aggregator->workers[i].moments,
				       recording->counts.by_type[PERF_RECORD_SAMPLE] * 3 / 2 /
					       aggregator->worker_count);
	aggregator->progress = progress_begin(recording_notices(recording), "Counting");
	workers_run(aggregator->worker_count, work, aggregator);
	progress_end(&aggregator->progress);
	for (size_t i = 0; i < aggregator->worker_count; i++) {
		struct worker *worker = &aggregator->workers[i];

		if (worker->error && (!failed || worker->position < failed->position))
			failed = worker;
	}

	struct error *error = failed ? failed->error : NULL;
	if (failed)
		failed->error = NULL;
	return error;
}

void aggregator_finish(struct aggregator *aggregator, struct catalog *catalog)
{
	struct profile *profile = aggregator->profile;
	struct worker *workers = aggregator->workers;

	for (size_t i = 1; i < aggregator->worker_count; i++)
		merge(workers, &workers[i]);
	vector_reserve(&profile->tallies, workers->entries.count);
	vector_foreach(entry, &workers->entries) {
		(*entry)->index = profile->tallies.count;
		vector_add(&profile->tallies, (*entry)->tally);
	}
	/* Naming can use their memory. */
	for (size_t i = 0; i < aggregator->worker_count; i++) {
		hash_index_free(&workers[i].index);
		vector_free(&workers[i].entries);
	}
	raw_tallies_name(profile, catalog,
			 profile->options.needs & NEED_MOMENTS ? list_moments : NULL, aggregator);
	aggregator_free(aggregator);
}

void aggregator_free(struct aggregator *aggregator)
{
	if (!aggregator)
		return;
	for (size_t i = 0; i < aggregator->worker_count; i++) {
		struct worker *worker = &aggregator->workers[i];

		arena_free(&worker->arena);
		hash_index_free(&worker->index);
		vector_free(&worker->entries);
		vector_free(&worker->moments);
		pair_map_free(&worker->last_counts);
		pair_map_free(&worker->detailed_contexts);
		hash_index_free(&worker->payloads.seen);
		vector_free(&worker->chain);
		unwinder_free(&worker->unwinder);
		error_free(worker->error);
	}
	intern_pool_free(&aggregator->contexts);
	free(aggregator->workers);
	free(aggregator);
}
