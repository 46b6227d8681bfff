/* Counts samples by context and raw addresses. Each worker has its own table; they are merged last.
 */
#include "base/progress.h"
#include "profile/details.h"
#include "profile/frames.h"
#include "replay/feed.h"
#include "unwind/unwinder.h"

#define RECENT_CONTEXTS 256
#define BATCH 32

/* What a context follows from. */
struct context_key {
	u64 time;
	s32 pid, tid, cpu;
	u32 event, epoch;
};

struct gatherer {
	struct profile *profile;
	pthread_mutex_t mutex; /* for the profile's pool */
	struct progress progress;
	struct worker *workers;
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
	struct gatherer *gatherer;
	const struct profile_options *options;
	struct arena arena;
	struct hash_index index;
	VECTOR(struct entry *) entries;
	timed_sample_vector moments;
	struct pending pending[BATCH];
	size_t pending_count;
	bool timed;
	struct unwinder unwinder;
	struct pair_map last_counts, detailed_contexts;
	u64_vector chain;
	const struct context *context; /* of the sample whose details are being counted */
	struct {
		struct context_key key;
		const struct context *context;
	} recent[RECENT_CONTEXTS];
	u32 epoch;
	u64 position; /* of the record at hand */
	struct error *error;
	u8 gap[2 * CACHE_LINE]; /* keeps the next worker's fields out of our cache lines */
};

static const struct context *intern_context(struct gatherer *gatherer,
					    const struct context_key *key)
{
	struct profile *profile = gatherer->profile;
	struct context context = {
		.scene = machine_scene(profile->recording->machine, key->pid, key->tid, key->epoch),
		.time = key->time,
		.pid = key->pid,
		.tid = key->tid,
		.cpu = key->cpu,
		.event = key->event,
	};
	struct scene *scene = &context.scene;
	LOCK(&gatherer->mutex);

	scene_name_by_number(scene, key->tid, &profile->pool);
	context.excluded =
		!filter_passes_thread(profile->options.filter, key->pid, key->tid, scene->comm);
	if (!(profile->options.needs & NEED_THREADS)) {
		context.pid = context.tid = 0;
		scene->last_comm = scene->process_comm = scene->comm;
	}
	return intern_bytes(&profile->pool, &context, sizeof(context));
}

static const struct context *context_of(struct worker *worker, const struct sample *sample)
{
	const struct profile_options *options = worker->options;
	struct moment moment = { worker->timed ? sample->time : 0, worker->position };
	u32 epoch = worker->epoch = worker->gatherer->profile->recording->decoder.play ?
					    worker->epoch :
					    recording_epoch_at(worker->gatherer->profile->recording,
							       moment, worker->epoch);
	u64 time = options->needs & NEED_TIMES ?
			   sample->time - sample->time % options->time_quantum :
			   0;
	s32 cpu = options->needs & NEED_CPUS ? sample->cpu : 0;
	u32 event = sample->event->index;
	__auto_type recent =
		&worker->recent[((u32)sample->tid + event * 61 + (u32)cpu * 17) % RECENT_CONTEXTS];
	struct context_key *key = &recent->key;

	if (!recent->context || key->time != time ||
	    (u32)((key->tid ^ sample->tid) | (key->pid ^ sample->pid) | (key->cpu ^ cpu)) |
		    (key->epoch ^ epoch) | (key->event ^ event)) {
		*key = (struct context_key){ time, sample->pid, sample->tid, cpu, event, epoch };
		recent->context = intern_context(worker->gatherer, key);
	}
	return recent->context;
}

static inline struct entry *find_entry(const struct hash_index *index, u64 hash,
				       const struct tally *like)
{
	struct hash_probe probe = hash_probe(index, hash);
	struct entry *entry;

	while ((entry = hash_next(&probe)))
		if (entry->tally.ip == like->ip && entry->tally.context == like->context &&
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
		if (worker->options->needs & NEED_MOMENTS)
			vector_add(&worker->moments,
				   (struct timed_sample){ sample->time, sample->tally.period,
							  .entry = entry });
	}
	worker->pending_count = 0;
}

static inline void add_pending(struct worker *worker, const struct context *context,
			       const struct sample *sample, u32 depth)
{
	struct pending *pending = &worker->pending[worker->pending_count++];
	u64 ip = context->excluded ? 0 : sample->ip;

	pending->tally = (struct tally){ .context = context,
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

static void count_unwound(struct worker *worker, const struct context *context,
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

	whole.trace = worker->options->needs & NEED_TRACEPOINTS ?
			      details_payload(worker->gatherer->profile, sample) :
			      NULL;

	u64 hash = hash_bytes(detail, sizeof(*detail), 0);
	const struct context *context =
		pair_map_get(&worker->detailed_contexts, KEY(worker->context), hash).constant;

	if (!context || memcmp(&context->detail, detail, sizeof(*detail)) != 0) {
		struct context made = *worker->context;
		LOCK(&worker->gatherer->mutex);

		made.detail = *detail;
		made.excluded |= !detail->is_block &&
				 !filter_passes_parallelism(filter, detail->parallelism);
		context = intern_bytes(&worker->gatherer->profile->pool, &made, sizeof(made));
		pair_map_set_pointer(&worker->detailed_contexts, KEY(worker->context), hash,
				     context);
	}
	add_pending(worker, context, sample,
		    worker->options->needs & NEED_STACKS && !context->excluded ?
			    (u32)sample->chain_length :
			    0);
	if (sample->chain_length)
		count_pending(worker);
}

static __attribute__((noinline)) void
count_details(struct worker *worker, const struct context *context, const struct sample *sample)
{
	struct sample own = *sample;

	if (worker->options->needs & NEED_STACKS && attr_needs_unwinding(&sample->event->attr))
		unwind_if_needed(&worker->unwinder, &own, context->scene.user);
	worker->context = context;
	details_visit(worker->gatherer->profile, &context->scene, &own, &worker->chain,
		      count_detail, worker);
}

static inline void count_sample(void *own_worker, const struct sample *sample)
{
	struct worker *worker = own_worker;

	if (!filter_passes_moment(worker->options->filter, sample))
		return;

	const struct context *context = context_of(worker, sample);
	bool with_stack = worker->options->needs & NEED_STACKS && !context->excluded;

	if (worker->options->needs & DETAIL_NEEDS)
		count_details(worker, context, sample);
	else if (with_stack && attr_needs_unwinding(&sample->event->attr))
		count_unwound(worker, context, sample);
	else
		add_pending(worker, context, sample, with_stack ? (u32)sample->chain_length : 0);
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
			return reader_damaged(recording->reader, block_offset(block, record),
					      fault);
		if (sample_has(&sample, PERF_SAMPLE_READ))
			sample_expand(recording->header, &sample, &worker->last_counts,
				      count_sample, worker);
		else
			count_sample(worker, &sample);
	}
	count_pending(worker);
	return NULL;
}

static struct error *count_fed(void *own, const struct sample *sample,
			       UNUSED const struct scene *scene)
{
	struct worker *worker = own;

	worker->position++;
	worker->epoch = machine_epoch(worker->gatherer->profile->recording->machine);
	count_sample(worker, sample);
	count_pending(worker);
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
	worker->unwinder = unwinder_for(reader_header(reader));
	worker->timed = header_is_timed(reader_header(reader));
	worker->options = &gatherer->profile->options;
	if (gatherer->profile->recording->decoder.play) {
		worker->error = recording_feed(gatherer->profile->recording, true,
					       (struct sink){ count_fed, NULL, worker });
		return;
	}
	while (!worker->error && !(worker->error = reader_take(reader, &buffer, &block)) &&
	       block.data) {
		worker->error = count_block(worker, &block);
		if (!index)
			progress_update(&gatherer->progress, block.offset, reader_size(reader));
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

static int compare_moments(const void *left, const void *right, void *context)
{
	const struct timed_sample *a = left, *b = right;
	const struct tally *tallies = context;

	return COMPARE(a->time, b->time)					 ?:
		       COMPARE(tallies[a->tally].first, tallies[b->tally].first) ?:
		       COMPARE(a->period, b->period);
}

static void list_moments(struct profile *profile, struct worker *workers, size_t count)
{
	for (size_t i = 0; i < workers->entries.count; i++)
		workers->entries.items[i]->index = i;
	for (struct worker *worker = workers; worker < workers + count; worker++) {
		vector_foreach(moment, &worker->moments) {
			const struct entry *entry =
				moment->entry->tally.samples ? moment->entry : moment->entry->twin;

			vector_add(&profile->moments,
				   (struct timed_sample){ moment->time, moment->period,
							  .tally = (u32)entry->index });
		}
		vector_free(&worker->moments);
	}
	if (profile->moments.count)
		qsort_r(profile->moments.items, profile->moments.count, sizeof(struct timed_sample),
			compare_moments, profile->tallies.items);
}

static struct error *gather(struct profile *profile)
{
	/* A counter's value counts from the one before it, so those samples must be read in order.
	 */
	/* And a tracepoint's text may name the kernel's functions, whose binary is not shared. */
	size_t count = header_sample_type(profile->recording->header) & PERF_SAMPLE_READ ||
				       profile->recording->decoder.play ||
				       profile->options.needs & NEED_TRACEPOINTS ?
			       1 :
			       workers_available();
	AUTO_FREE struct worker *workers = NEW_ARRAY(struct worker, count);
	struct gatherer gatherer = { .profile = profile,
				     .workers = workers,
				     .progress = progress_begin(
					     recording_notices(profile->recording), "Counting") };
	struct worker *failed = NULL;

	workers_run(count, work, &gatherer);
	progress_end(&gatherer.progress);
	for (struct worker *worker = workers; worker < workers + count; worker++) {
		if (worker != workers)
			merge(workers, worker);
		if (worker->error && (!failed || worker->position < failed->position))
			failed = worker;
	}
	vector_reserve(&profile->tallies, workers->entries.count);
	vector_foreach(entry, &workers->entries)
		vector_add(&profile->tallies, (*entry)->tally);
	if (profile->options.needs & NEED_MOMENTS)
		list_moments(profile, workers, count);
	frames_from_chains(profile);
	for (struct worker *worker = workers; worker < workers + count; worker++) {
		arena_free(&worker->arena);
		hash_index_free(&worker->index);
		vector_free(&worker->entries);
		pair_map_free(&worker->last_counts);
		pair_map_free(&worker->detailed_contexts);
		vector_free(&worker->chain);
		unwinder_free(&worker->unwinder);
		if (worker != failed)
			error_free(worker->error);
	}
	return failed ? failed->error : NULL;
}

struct error *profile_load(struct profile *profile, struct recording *recording,
			   const struct profile_options *options)
{
	*profile = (struct profile){ .recording = recording, .options = *options };
	/* Before any binary is opened, as unwinding does. */
	recording->catalog->settings.variables |= !!(options->needs & NEED_TYPES);
	if (header_is_wall(recording->header))
		profile->options.needs |= NEED_STATES;
	if (options->needs & NEED_TRACEPOINTS)
		TRY(recording_read_tracepoints(recording));
	if (options->filter->levels.count)
		profile->options.needs |= NEED_PARALLELISM;
	if (profile->options.needs & NEED_PARALLELISM)
		TRY(parallelism_read(&profile->parallelism, recording));
	if (!recording->decoder.play)
		TRY(recording_index(recording));
	return gather(profile);
}

struct error *profile_find_hits(struct recording *recording)
{
	struct profile_options everything = { .needs = NEED_STACKS,
					      .max_stack = UINT32_MAX,
					      .inlining = INLINE_NEVER,
					      .filter = &(struct filter){ 0 } };
	SCOPED(profile_free) struct profile profile = { 0 };

	return profile_load(&profile, recording, &everything);
}

void profile_free(struct profile *profile)
{
	arena_free(&profile->stacks);
	free(profile->function_of);
	vector_free(&profile->tallies);
	vector_free(&profile->frames);
	vector_free(&profile->moments);
	vector_free(&profile->blocks);
	parallelism_free(&profile->parallelism);
	intern_pool_free(&profile->pool);
}
