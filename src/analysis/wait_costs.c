#include "analysis/wait_costs.h"

/* Even a sleep of a fixed length varies by so much of it, and by the scheduler's delay. */
#define LEAST_RELATIVE_NOISE 0.01
#define LEAST_NOISE ((double)NS_PER_MS)

/* Whole waits, with their lengths in nanoseconds. */
struct waits {
	double count, sum, squares;
	u64 last_end, last_length; /* of the latest, which may go on in the next sample */
};

bool header_has_waits(const struct header *header)
{
	vector_foreach(event, &header->events)
		if (event_is_wall(*event) || event_is_off_cpu(*event))
			return true;
	return false;
}

static bool is_wait(const struct profile *profile, const struct tally *tally)
{
	return event_is_off_cpu(tally_event(profile, tally)) ||
	       tally->context->detail.state != STATE_RUNNING;
}

/* A long wait is stored in pieces, each of which starts where the last one has ended. */
static void join_pieces(const struct profile *profile, struct waits *by_tally)
{
	vector_foreach(moment, &profile->moments) {
		struct waits *waits = &by_tally[moment->tally];

		if (!waits->last_length || waits->last_end + moment->period != moment->time) {
			waits->last_length = 0;
			waits->count++;
		}
		waits->squares += (2 * (double)waits->last_length + (double)moment->period) *
				  (double)moment->period;
		waits->last_length += moment->period;
		waits->last_end = moment->time;
	}
}

/* Equal for the waits of one call, through the same callers, in any thread. */
static u64 call_of(const struct profile *profile, size_t index)
{
	const struct tally *tally = &(profile->unshaped.tallies ?: profile->tallies.items)[index];
	u64 call = hash_pair(tally->context->event, tally->context->detail.state);

	for (u32 i = 0; i < tally->depth; i++) {
		const struct frame *frame = &profile->frames.items[tally->stack[i]];

		if (frame->cpumode != PERF_RECORD_MISC_KERNEL && frame->location)
			call = hash_pair(call, frame->location->address ^
						       KEY(frame->location->dso->name));
	}
	return call;
}

/* The program decides how often it blocks, and only the lengths vary. Preemptions come by chance,
 * so their number varies too. */
static double variance_of(const struct waits *waits, enum thread_state state)
{
	if (state == STATE_WAITING)
		return waits->squares;
	return waits->count > 1 ? MAX(waits->squares - waits->sum * waits->sum / waits->count, 0) *
					  waits->count / (waits->count - 1) :
				  0;
}

struct wait_cost *profile_wait_costs(const struct profile *profile)
{
	size_t count = profile->tallies.count;
	struct wait_cost *costs = NEW_ARRAY(struct wait_cost, count);
	AUTO_FREE struct waits *by_tally = NEW_ARRAY(struct waits, count),
			       *by_call = NEW_ARRAY(struct waits, count);
	SCOPED(pair_map_free) struct pair_map calls = { 0 };

	join_pieces(profile, by_tally);
	for (size_t i = 0; i < count; i++) {
		const struct tally *tally = &profile->tallies.items[i];
		double sum = (double)tally->period, samples = (double)MAX(tally->samples, 1);
		u64 call = call_of(profile, i),
		    number = pair_map_get(&calls, call, 0).number ?: i + 1;

		pair_map_set(&calls, call, 0, number);
		by_call[number - 1].sum += sum;
		/* A file without times tells nothing of their spread, which is then taken to be as
		 * large as their mean. */
		by_call[number - 1].count += by_tally[i].count > 0 ? by_tally[i].count : samples;
		by_call[number - 1].squares +=
			by_tally[i].count > 0 ? by_tally[i].squares : 2 * sum * sum / samples;
	}
	for (size_t i = 0; i < count; i++) {
		const struct tally *tally = &profile->tallies.items[i];
		const struct waits *all =
			&by_call[pair_map_get(&calls, call_of(profile, i), 0).number - 1];

		if (is_wait(profile, tally))
			costs[i] =
				(struct wait_cost){ tally->period, tally->samples,
						    variance_of(all, tally->context->detail.state) *
							    (double)tally->period /
							    MAX(all->sum, 1) };
	}
	return costs;
}

double least_wait_variance(double period)
{
	double relative = LEAST_RELATIVE_NOISE * period;

	return period > 0 ? relative * relative + LEAST_NOISE * LEAST_NOISE : 0;
}
