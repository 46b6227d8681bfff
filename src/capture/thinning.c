#include "capture/thinning.h"

#include "base/clock.h"

#include <unistd.h>

/* Reading the tables of a large binary holds the pipeline up for a moment, which is no reason. */
#define HARMLESS_BACKLOG (64 * MIB)
#define BACKLOG_FOR_HALF (32 * MIB)
#define MOST_HALVINGS 10

void thinning_see_backlog(struct thinning *thinning, size_t backlog)
{
	size_t halvings = backlog < HARMLESS_BACKLOG ?
				  0 :
				  (backlog - HARMLESS_BACKLOG) / BACKLOG_FOR_HALF + 1;

	thinning->for_unwinding = (unsigned)MIN(halvings, MOST_HALVINGS);
}

/* Whoever has asked for every event, or for a period, gets that or hears of the losses. */
static bool may_be_left_out(const struct sample *sample)
{
	return sample->event->attr.freq && sample_has(sample, PERF_SAMPLE_PERIOD) &&
	       sample_has(sample, PERF_SAMPLE_TIME) && !sample_has(sample, PERF_SAMPLE_READ);
}

/* Time is cut into slots of one sample's length, and one in each group of slots is kept. Were it
 * always the first, work that comes in a regular beat would be seen in only one of its phases. */
u32 thinning_weigh(const struct thinning *thinning, const struct sample *sample)
{
	unsigned for_copying = thinning->for_copying, for_unwinding = thinning->for_unwinding;
	u32 stride = 1U << MAX(for_copying, for_unwinding);

	if (stride == 1 || !may_be_left_out(sample))
		return 1;

	u64 slot = sample->time / MAX(NS_PER_SECOND / MAX(sample->event->attr.sample_freq, 1), 1);
	return slot % stride == hash_word(slot / stride) % stride ? stride : 0;
}

void thinning_apply(const struct sample *sample, u32 weight, void *copy)
{
	/* The period is the last of the leading fields. */
	raw_u64 *end = (void *)((u8 *)copy + sizeof(struct record) + sample->event->leading_size);

	if (weight > 1)
		end[-1] *= weight;
}

void thinning_count(struct thinning *thinning, struct thinning_counts counts)
{
	thinning->kept += counts.kept;
	thinning->weighed_for += counts.weighed_for;
}

u64 thinning_take_note(struct thinning *thinning, text_vector *notes)
{
	u64 weighed_for = atomic_exchange(&thinning->weighed_for, 0),
	    kept = atomic_exchange(&thinning->kept, 0);

	if (weighed_for)
		vector_add(
			notes,
			format_text("Note: the recorder could not keep up, so it lowered the "
				    "rate evenly: it kept %llu of about %llu samples, which weigh "
				    "for the rest. The shares hold, but are less precise. To keep "
				    "all, record with a lower -F%s.",
				    kept, kept + weighed_for, geteuid() ? ", or as root" : ""));
	return weighed_for;
}
