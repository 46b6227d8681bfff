#include "profile/live.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/frames.h"

#include <math.h>

/* What is left of a weight after each update, as in perf; and the part of a sample that is no
 * longer worth keeping. */
#define DECAY 0.875
#define FADED (1.0 / 32)
#define FIRST_DELAY (500 * NS_PER_MS)

struct live_address {
	const struct site *site; /* or NULL */
	u64 ip; /* inside the binary, if there is one, so that processes share it */
	u32 cpumode, role;
};

/* The sampled address comes first, and then the chain. */
struct live_stack {
	double period, samples;
	u64 serial, hash;
	size_t size; /* of the rest, which tells stacks apart */
	struct context context;
	struct live_address addresses[];
};

static size_t address_count(const struct live_stack *stack)
{
	return (stack->size - sizeof(struct context)) / sizeof(struct live_address);
}

static void add_address(struct output *key, const struct scene *scene, u8 cpumode, u64 ip,
			enum address_role role)
{
	const struct site *site = ip == CHAIN_CUT ? NULL : scene_site(scene, cpumode, ip);
	struct live_address address = { site, site ? site->address : ip, cpumode, role };

	output_bytes(key, &address, sizeof(address));
}

static void make_key(struct live *live, const struct sample *sample, const struct scene *scene)
{
	struct chain_walk walk =
		chain_walk(sample->chain, sample->chain_length, live->options.max_stack);
	bool unwound =
		chain_is_unwound(&live->recording.header->events.items[sample->event->index]->attr);
	struct context context = { .scene = { scene->comm, scene->last_comm, scene->process_comm },
				   .pid = sample->pid,
				   .tid = sample->tid,
				   .cpu = sample->cpu,
				   .event = sample->event->index };

	live->key.length = 0;
	output_bytes(&live->key, &context, sizeof(context));
	add_address(&live->key, scene, sample->cpumode, sample->ip,
		    sampled_role(&live->options, &sample->event->attr));
	for (u64 ip; chain_next(&walk, &ip);)
		add_address(&live->key, scene, walk.cpumode, ip,
			    chain_gave_return_address(&walk, unwound) ? ADDRESS_AFTER_CALL :
									ADDRESS_IN_CHAIN);
}

struct arrival {
	struct live *live;
	const struct scene *scene;
};

static void count_sample(void *context, const struct sample *sample)
{
	const struct arrival *arrival = context;
	struct live *live = arrival->live;

	make_key(live, sample, arrival->scene);

	u64 hash = hash_bytes(live->key.data, live->key.length, 0);
	struct hash_probe probe = hash_probe(&live->index, hash);
	struct live_stack *stack;
	while ((stack = hash_next(&probe)) &&
	       (stack->size != live->key.length ||
		memcmp(&stack->context, live->key.data, stack->size) != 0))
		;
	if (!stack) {
		stack = allocate(1, offsetof(struct live_stack, context) + live->key.length);
		*stack = (struct live_stack){ .serial = live->serial++,
					      .hash = hash,
					      .size = live->key.length };
		memcpy((char *)stack + offsetof(struct live_stack, context), live->key.data,
		       live->key.length);
		hash_index_add(&live->index, hash, stack);
		vector_add(&live->stacks, stack);
	}
	stack->period += (double)sample->period;
	stack->samples++;
}

static struct error *take_record(void *context, const struct record *record, UNUSED u64 offset)
{
	struct live *live = context;
	bool is_sample = record->type == PERF_RECORD_SAMPLE;

	record_counts_add(&live->recording.counts, live->recording.header,
			  &(struct block){ .data = (const u8 *)record,
					   .size = record->size,
					   .samples = is_sample,
					   .others = !is_sample });
	return NULL;
}

static struct error *take_sample(void *context, const struct sample *sample,
				 const struct scene *scene)
{
	struct live *live = context;
	const struct record *record = sample->record;

	TRY(take_record(live, record, 0));
	live->counts.samples++;
	live->counts.kernel += sample->cpumode == PERF_RECORD_MISC_KERNEL;
	live->counts.exact += !!(record->misc & PERF_RECORD_MISC_EXACT_IP);

	struct sample copy = *sample;
	sample_expand(live->recording.header, &copy, &live->last_values, count_sample,
		      &(struct arrival){ live, scene });
	return NULL;
}

static void keep_site(struct pair_map *kept, const struct site *site)
{
	if (site)
		pair_map_set(kept, KEY(site->binary), 0, 1);
}

static void forget_the_past(struct live *live)
{
	SCOPED(pair_map_free) struct pair_map kept = { 0 };

	vector_foreach(stack, &live->stacks) {
		scene_keep_names(&(*stack)->context.scene, &kept);
		for (size_t i = 0; i < address_count(*stack); i++)
			keep_site(&kept, (*stack)->addresses[i].site);
	}
	vector_foreach(tally, &live->profile.tallies)
		scene_keep_names(&tally->context->scene, &kept);
	vector_foreach(frame, &live->profile.frames)
		keep_site(&kept, frame->source);
	pipeline_forget(live->capture.pipeline, &kept);
}

static void fade(struct live *live)
{
	size_t kept = 0;

	hash_index_free(&live->index);
	vector_foreach(each, &live->stacks) {
		struct live_stack *stack = *each;

		stack->period *= DECAY;
		stack->samples *= DECAY;
		if (live->zero || stack->samples < FADED) {
			free(stack);
			continue;
		}
		live->stacks.items[kept++] = stack;
		hash_index_add(&live->index, stack->hash, stack);
	}
	live->stacks.count = kept;
	if (pipeline_has_much_to_forget(live->capture.pipeline))
		forget_the_past(live);
}

struct error *live_pump(struct live *live)
{
	bool over = live->capture.over;

	if (live->ended)
		return NULL;
	TRY(pipeline_work(live->capture.pipeline, over));
	live->ended = over;
	if (clock_now() < live->next_update && !over)
		return NULL;
	/* Samples fade even while nobody looks, or they would pile up. */
	if (live->due)
		fade(live);
	live->due = true;
	live->next_update = clock_now() + live->delay;
	return NULL;
}

static u32 frame_for(struct profile *profile, struct pair_map *frames,
		     const struct live_address *address)
{
	u64 kind = KEY(address->site) ^ (u64)address->role << 62 ^ address->cpumode;
	u64 number = pair_map_get(frames, kind, address->ip).number;

	if (!number)
		pair_map_set(frames, kind, address->ip,
			     number = frames_add(profile, address->site, address->ip,
						 (u8)address->cpumode, address->role) +
				      1);
	return (u32)number - 1;
}

static void add_tally(struct profile *profile, struct pair_map *frames,
		      const struct live_stack *stack)
{
	u32 depth = (u32)address_count(stack) - 1,
	    *numbers = ARENA_ARRAY(&profile->stacks, u32, depth);
	struct context context = stack->context;

	scene_name_by_number(&context.scene, context.tid, &profile->pool);
	context.excluded = !filter_passes_thread(profile->options.filter, context.pid, context.tid,
						 context.scene.comm);
	for (u32 i = 0; i < depth; i++)
		numbers[i] = frame_for(profile, frames, &stack->addresses[i + 1]);

	struct tally tally = { .context = intern_bytes(&profile->pool, &context, sizeof(context)),
			       .ip = stack->addresses->ip,
			       .period = (u64)ceil(stack->period),
			       .samples = (u64)llround(stack->samples),
			       .first = stack->serial,
			       .stack = numbers,
			       .depth = depth,
			       .self = frame_for(profile, frames, stack->addresses),
			       .cpumode = (u8)stack->addresses->cpumode };
	vector_add(&profile->tallies, tally);
}

static void make_profile(struct live *live)
{
	SCOPED(pair_map_free) struct pair_map frames = { 0 };

	profile_free(&live->profile);
	live->profile = (struct profile){ .recording = &live->recording, .options = live->options };
	vector_foreach(binary, &live->recording.catalog->binaries)
		binary_refresh(*binary);
	frames_begin(&live->profile);
	vector_foreach(stack, &live->stacks)
		if (!((*stack)->addresses->cpumode == PERF_RECORD_MISC_KERNEL ? live->hide_kernel :
										live->hide_user))
			add_tally(&live->profile, &frames, *stack);
	frames_finish(&live->profile);
}

void live_update(struct live *live)
{
	make_profile(live);
	live->due = false;
	if (live->counts.since) {
		live->last = live->counts;
		live->last_length = clock_now() - live->counts.since;
		live->counts = (struct live_counts){ .since = live->ended ? 0 : clock_now() };
	}
	if (!live->ended)
		fade(live);
}

struct error *live_open(struct live *live, const struct capture_options *options)
{
	TRY(capture_open(&live->capture, options));
	capture_connect(&live->capture, (struct sink){ take_sample, take_record, live });
	live->recording.header = &live->capture.header;
	live->recording.catalog = pipeline_catalog(live->capture.pipeline);
	record_counts_add(&live->recording.counts, live->recording.header,
			  &(struct block){ .data = (const u8 *)"" });
	return NULL;
}

struct error *live_start(struct live *live)
{
	make_profile(live);
	live->counts.since = clock_now();
	live->next_update = clock_now() + MIN(live->delay, FIRST_DELAY);
	return capture_drain_in_background(&live->capture);
}

void live_stop(struct live *live)
{
	profile_free(&live->profile);
	capture_close(&live->capture);
	record_counts_free(&live->recording.counts);
	vector_free_all(&live->stacks, free);
	hash_index_free(&live->index);
	output_free(&live->key);
	pair_map_free(&live->last_values);
}

struct error *live_parse_delay(struct live *live, const char *seconds)
{
	double value;

	if (!text_to_double(seconds, &value) || !(value >= 0.1 && value <= 86400))
		return error_usage("the delay is a number of seconds from 0.1 to 86400, not '%s'",
				   seconds);
	live->delay = (u64)(value * NS_PER_SECOND);
	live->next_update = MIN(live->next_update, clock_now() + live->delay);
	return NULL;
}

void live_toggle(struct live *live, int key)
{
	live->zero ^= key == 'z';
	live->hide_kernel ^= key == 'K';
	live->hide_user ^= key == 'U';
	live->due |= key == 'K' || key == 'U';
}
