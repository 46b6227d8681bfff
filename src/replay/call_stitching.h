/*
 * --stitch-lbr: the CPU keeps only the latest calls. Where a full record starts with the entries
 * that the thread's last sample had in the same registers, the older calls of that sample are
 * added. That is a guess, since other callers may have led to the same calls.
 */
#pragma once

#include "perfdata/sample.h"

/* A zero-filled one is ready. Give it the samples in time order. */
struct call_stitcher {
	struct pair_map threads;
};

/* The number of calls that the recording's CPU keeps, if its samples can be stitched. */
FALLIBLE struct error *call_stitching_depth(const struct header *header, u32 *depth);
/* The sample's branches then last until the thread's next sample. */
void call_stitcher_extend(struct call_stitcher *stitcher, u32 depth, struct sample *sample);
void call_stitcher_free(struct call_stitcher *stitcher);
