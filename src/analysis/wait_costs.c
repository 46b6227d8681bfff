#include "analysis/wait_costs.h"

/* Even a sleep of a fixed length varies by so much of it, and by the scheduler's delay. */
#define LEAST_RELATIVE_NOISE 0.01
#define LEAST_NOISE ((double)NS_PER_MS)

/* A thread's latest wait, which may go on in its next sample. */
struct open_wait {
	u64 end, length;
	u32 tally;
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
static void join_pieces(const struct profile *profile, struct waits_sum *sums)
{
	AUTO_VECTOR(struct open_wait) open = { 0 };
	SCOPED(pair_map_free) struct pair_map by_thread = { 0 };

	vector_foreach(moment, &profile->moments) {
		const struct tally *tally = &profile->tallies.items[moment->tally];
		u64 number = pair_map_get(&by_thread, (u32)tally->context->tid, 0).number;

		if (!is_wait(profile, tally))
			continue;
		if (!number) {
			vector_add(&open, (struct open_wait){ 0 });
			pair_map_set(&by_thread, (u32)tally->context->tid, 0, number = open.count);
		}

		struct open_wait *wait = vector_at(&open, number - 1);
		if (!wait->length || wait->tally != moment->tally ||
		    wait->end + moment->period != moment->time) {
			*wait = (struct open_wait){ .tally = moment->tally };
			sums[moment->tally].count++;
		}
		sums[moment->tally].squares += (2 * (double)wait->length + (double)moment->period) *
					       (double)moment->period;
		wait->length += moment->period;
		wait->end = moment->time;
	}
}

struct waits_sum *profile_sum_waits(const struct profile *profile)
{
	struct waits_sum *sums = NEW_ARRAY(struct waits_sum, profile->tallies.count);

	join_pieces(profile, sums);
	vector_foreach(tally, &profile->tallies) {
		struct waits_sum *sum = &sums[tally - profile->tallies.items];

		if (!is_wait(profile, tally))
			continue;
		sum->period = tally->period;
		sum->samples = tally->samples;
		/* A file without times tells nothing of their spread, which is then taken to be as
		 * large as their mean. */
		if (!(sum->count > 0)) {
			sum->count = (double)MAX(tally->samples, 1);
			sum->squares =
				2 * (double)tally->period * (double)tally->period / sum->count;
		}
	}
	return sums;
}

void row_waits_add(struct row_waits *row, const struct tally *tally, const struct waits_sum *sum)
{
	struct waits_sum *own =
		tally->context->detail.state == STATE_WAITING ? &row->preempted : &row->blocked;

	own->period += sum->period;
	own->samples += sum->samples;
	own->count += sum->count;
	own->squares += sum->squares;
}

/* The program decides how often it blocks, and only the lengths vary. Preemptions come by chance,
 * so their number varies too. */
struct wait_cost row_waits_cost(const struct row_waits *row)
{
	const struct waits_sum *blocked = &row->blocked;
	struct wait_cost cost = { blocked->period + row->preempted.period,
				  blocked->samples + row->preempted.samples,
				  row->preempted.squares };
	double period = (double)blocked->period, least = LEAST_RELATIVE_NOISE * (double)cost.period;

	if (blocked->count > 1)
		cost.variance += MAX(blocked->squares - period * period / blocked->count, 0) *
				 blocked->count / (blocked->count - 1);
	cost.variance += cost.samples ? least * least + LEAST_NOISE * LEAST_NOISE : 0;
	return cost;
}
