/*
 * A stream in parts that can each be decoded alone: its pieces, cut where the hardware was stopped.
 * Only one piece is in memory at a time.
 */
#pragma once

#include "hwtrace/aux_index.h"

/* Set the first three fields; the rest starts at zero. */
struct aux_segments {
	struct reader *reader;
	const struct aux_stream *stream;
	size_t frame_size; /* the trace can be entered only at multiples of this */

	struct cursor bytes;
	u64 time; /* by which the segment had ended, or 0 */
	bool has_own_time; /* otherwise it has that of a later one */
	bool after_gap; /* trace was lost before it, or after the last one */
	bool starts_anywhere; /* a snapshot has cut off its start */

	struct output piece;
	size_t next_piece, next_stretch, next_loss, at;
	struct error *error; /* of reading */
};

/* Moves to the next one. False at the end, and after an error. */
bool aux_segments_next(struct aux_segments *segments);
void aux_segments_free(struct aux_segments *segments);
