/*
 * Empties the rings of samples. It leaves out the unused part of each stack copy, and turns the BPF
 * program's messages into records for the stack mirror, which bear the time of their sample. It
 * also gives samples the fields of selector_withheld_fields().
 */
#pragma once

#include "capture/bpf_stacks.h"
#include "capture/thinning.h"

struct sample_intake;

/* `live` has the attrs of the samples that it gives, and `unwound` says which events are to be
 * unwound. The last two may be NULL. */
struct sample_intake *sample_intake_new(const struct ring_set *rings, const struct header *live,
					const struct header *unwound, const struct bpf_stacks *bpf,
					struct thinning *thinning);
void sample_intake_free(struct sample_intake *intake);
void sample_intake_drain(struct sample_intake *intake, struct output *records);
/* Whether BPF has met a stack of unknown depth, of which it may have to be told to copy more. */
bool sample_intake_has_seen_guess(const struct sample_intake *intake);
/* For other rings, which BPF does not write to and whose losses are no fault. */
void sample_intake_drain_lossy(const struct sample_intake *intake, const struct ring_set *rings,
			       struct output *records);

/* What a thread has found in a stretch of a ring, before it claims that: see ring_peek(). */
struct peeked_samples {
	/* The caller sets these. */
	u64 earliest; /* of the samples to take */
	u32 weight; /* that each has already, if it is not to be thinned; else 0 */
	bool drops_losses;

	struct thinning_counts counts;
	u64 last_time;
	u16 last_size;
};

/* Without BPF, any number of threads may use this in place of draining. */
void sample_intake_peek(const struct sample_intake *intake, const struct ring *ring,
			struct ring_stretch stretch, struct peeked_samples *peeked,
			struct output *records);
