#include "profile/live.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/hybrid.h"
#include "profile/merge.h"
#include "profile/shape.h"
#include "profile/trust.h"

/* So many eighths of a weight are left after each update, as in perf. */
#define DECAY 7
/* The parts of a weight of one; and of a sample, how many are no longer worth keeping. */
#define FRACTIONS 1024
#define FADED (FRACTIONS / 32)
#define FIRST_DELAY (500 * NS_PER_MS)

struct arrival {
	struct live *live;
	const struct scene *scene;
};

static void count_sample(void *context, const struct sample *sample)
{
	const struct arrival *arrival = context;
	struct sample stored = *sample;

	/* The event that was opened copies stacks, and this one has them unwound. */
	stored.event = arrival->live->capture.header.events.items[sample->event->index];
	aggregator_add(arrival->live->aggregator, &stored, arrival->scene);
}

static struct error *take_record(void *context, const struct record *record, UNUSED u64 offset)
{
	struct live *live = context;
	bool is_sample = record->type == PERF_RECORD_SAMPLE;

	record_counts_add(&live->records, &live->capture.header,
			  &(struct block){ .data = (const u8 *)record,
					   .size = record->size,
					   .samples = is_sample,
					   .others = !is_sample });
	if (live->options.needs & NEED_PARALLELISM)
		parallelism_follow(&live->parallelism, &live->capture.header, record);
	return NULL;
}

static struct error *take_sample(void *context, const struct sample *sample,
				 const struct scene *scene)
{
	struct live *live = context;
	struct sample copy = *sample;

	TRY(take_record(live, sample->record, 0));
	remarks_see(&live->new_remarks, sample);
	live->counts.samples++;
	live->counts.kernel += sample->cpumode == PERF_RECORD_MISC_KERNEL;
	live->counts.exact += !!(sample->record->misc & PERF_RECORD_MISC_EXACT_IP);
	sample_expand(&live->capture.header, &copy, &live->last_values, count_sample,
		      &(struct arrival){ live, scene });
	return NULL;
}

static struct profile empty_profile(const struct live *live)
{
	struct profile profile = { .options = live->options };

	profile_describe(&profile, &live->capture.header, &live->records, live->tracepoints);
	return profile;
}

static void begin_interval(struct live *live)
{
	profile_free(&live->interval);
	live->interval = empty_profile(live);
	live->aggregator = aggregator_new(
		&live->interval, (struct sample_aids){ &live->parallelism, live->tracepoints });
}

static void keep_binaries(const struct live *live, const struct profile *profile,
			  struct pair_map *kept, u64 how)
{
	vector_foreach(frame, &profile->frames)
		if (frame->location) {
			pair_map_set(kept,
				     KEY(catalog_find(live->catalog, frame->location->dso->serial)),
				     0, how);
			language_frame_keep(frame->location->address, kept);
		}
}

/* The profiles have their own names, so a binary without a process is needed again only if the user
 * asks for its code, or it is run again. One that has just had samples is likely to be. */
static void forget_the_past(struct live *live)
{
	SCOPED(pair_map_free) struct pair_map kept = { 0 };

	keep_binaries(live, &live->faded, &kept, KEPT_CLOSED);
	keep_binaries(live, &live->profile, &kept, KEPT_CLOSED);
	keep_binaries(live, &live->interval, &kept, KEPT_WHOLE);
	pipeline_forget(live->capture.pipeline, &kept);
}

static bool weigh_earlier(void *context, struct tally *tally)
{
	tally->period -= tally->period / 8 * (8 - DECAY);
	tally->samples = tally->samples * DECAY / 8;
	return !((struct live *)context)->zero && tally->samples >= FADED;
}

static bool weigh_new(void *context, struct tally *tally)
{
	tally->period *= FRACTIONS;
	tally->samples *= FRACTIONS;
	tally->first += ((struct live *)context)->serial;
	return true;
}

static void end_interval(struct live *live)
{
	struct profile merged = empty_profile(live);
	struct merger merger = { { &merged } };

	vector_foreach(binary, &live->catalog->binaries)
		binary_refresh(*binary);
	aggregator_finish(live->aggregator, live->catalog);
	merger_add(&merger, &live->faded, weigh_earlier, live);
	merger_add(&merger, &live->interval, weigh_new, live);
	merger_finish(&merger);
	profile_free(&live->faded);
	live->faded = merged;
	remarks_fade(&live->remarks, live->zero ? 0 : DECAY, &live->new_remarks);
	live->serial = live->records.total;
	if (pipeline_has_much_to_forget(live->capture.pipeline))
		forget_the_past(live);
	begin_interval(live);
}

struct error *live_pump(struct live *live)
{
	bool over = live->capture.over;

	if (live->ended)
		return NULL;
	thread_stops_allow_suspension(live->capture.stops);
	TRY(pipeline_work(live->capture.pipeline, over));
	live->ended = over;
	if (clock_now() < live->next_update && !over)
		return NULL;
	/* Samples fade even while nobody looks, or they would pile up. */
	end_interval(live);
	live->due = true;
	live->next_update = clock_now() + live->delay;
	return NULL;
}

static bool weigh_shown(void *context, struct tally *tally)
{
	const struct live *live = context;

	tally->period = (tally->period + FRACTIONS - 1) / FRACTIONS;
	tally->samples = (tally->samples + FRACTIONS / 2) / FRACTIONS;
	return !(tally->cpumode == PERF_RECORD_MISC_KERNEL ? live->hide_kernel : live->hide_user);
}

static void make_profile(struct live *live)
{
	struct merger merger = { { &live->profile } };

	profile_free(&live->profile);
	live->profile = empty_profile(live);
	merger_add(&merger, &live->faded, weigh_shown, live);
	merger_finish(&merger);
	trust_add_warnings(&live->profile, NULL);
	remarks_note(&live->remarks, &live->capture.header, &live->profile.warnings);
	thinning_take_note(&live->capture.thinning, &live->profile.warnings);
	if (live->options.merges_cores)
		profile_merge_cores(&live->profile);
	trust_add_notes(&live->profile, live->catalog);
	profile_shape(&live->profile, live->options.shape);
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
}

static const char *kernel_function_at(void *context, u64 *address)
{
	return machine_kernel_function(pipeline_machine(((struct live *)context)->capture.pipeline),
				       address);
}

struct error *live_open(struct live *live, const struct capture_options *options)
{
	TRY(capture_open(&live->capture, options));
	capture_connect(&live->capture, (struct sink){ take_sample, take_record, live });
	live->catalog = pipeline_catalog(live->capture.pipeline);
	record_counts_add(&live->records, &live->capture.header,
			  &(struct block){ .data = (const u8 *)"" });
	if (header_any(&live->capture.header, attr_is_tracepoint)) {
		TRY(tracepoints_read(&live->capture.header, &live->tracepoints));
		tracepoints_name_functions(live->tracepoints, kernel_function_at, live);
	}
	live->profile = empty_profile(live);
	return NULL;
}

struct error *live_start(struct live *live)
{
	live->catalog->settings.variables = live->options.needs & NEED_TYPES;
	begin_interval(live);
	make_profile(live);
	live->counts.since = clock_now();
	live->next_update = clock_now() + MIN(live->delay, FIRST_DELAY);
	return capture_drain_in_background(&live->capture);
}

void live_stop(struct live *live)
{
	aggregator_free(live->aggregator);
	profile_free(&live->profile);
	profile_free(&live->interval);
	profile_free(&live->faded);
	tracepoints_free(live->tracepoints);
	capture_close(&live->capture);
	parallelism_free(&live->parallelism);
	record_counts_free(&live->records);
	remarks_free(&live->remarks);
	remarks_free(&live->new_remarks);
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
