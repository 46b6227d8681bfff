/*
 * Empties the rings of samples. It leaves out the unused part of each stack copy, and turns the BPF
 * program's messages into records for the stack mirror, which bear the time of their sample.
 */
#pragma once

#include "capture/bpf_stacks.h"

struct sample_intake;

/* `live` has the attrs as they were opened, and `unwound` says which events are to be unwound.
 * `bpf` may be NULL. */
struct sample_intake *sample_intake_new(const struct ring_set *rings, const struct header *live,
					const struct header *unwound, const struct bpf_stacks *bpf);
void sample_intake_free(struct sample_intake *intake);
void sample_intake_drain(struct sample_intake *intake, struct output *records);
/* For other rings, which BPF does not write to and whose losses are no fault. */
void sample_intake_drain_lossy(const struct sample_intake *intake, const struct ring_set *rings,
			       struct output *records);
