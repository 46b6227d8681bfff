#include "hwtrace/aux_segments.h"

#define ETE_FILLER 0x70
#define PROBE_SIZE 64
#define MOST_PROBES 64

/* Snapshots that were taken close together share bytes. How many of the new ones are old? */
static size_t overlap(const struct output *old, const struct output *new)
{
	size_t length = old->length, probe = MIN(new->length, PROBE_SIZE), at = 0;

	while (length && old->length - length < TRACE_ALIGNMENT - 1 && !old->data[length - 1])
		length--;
	probe = MIN(probe, length);
	for (int tries = 0; probe && tries < MOST_PROBES; tries++, at++) {
		const char *start = memmem(old->data + at, length - at, new->data, probe);

		if (!start)
			break;
		at = (size_t)(start - old->data);
		if (length - at <= new->length && !memcmp(start, new->data, length - at))
			return length - at;
	}
	return 0;
}

static bool load_piece(struct aux_segments *segments)
{
	if (segments->next_piece == segments->stream->pieces.count)
		return false;

	const struct aux_piece *piece = &segments->stream->pieces.items[segments->next_piece++];
	AUTO_OUTPUT struct output old = segments->piece;
	u64 end = segments->next_piece > 1 ? piece[-1].offset + piece[-1].size : 0;
	bool goes_back = piece->offset + TRACE_ALIGNMENT <= end;

	segments->piece = (struct output){ 0 };
	segments->error =
		reader_read_at(segments->reader, piece->position, piece->size, &segments->piece);
	segments->at =
		goes_back ? ROUND_UP(overlap(&old, &segments->piece), segments->frame_size) : 0;
	segments->starts_anywhere = !segments->at && (goes_back || piece->offset > end);
	return !segments->error;
}

/* The first that ends after an offset, or NULL. */
static const struct aux_stretch *stretch_from(struct aux_segments *segments, u64 offset)
{
	for (; segments->next_stretch < segments->stream->stretches.count;
	     segments->next_stretch++) {
		const struct aux_stretch *stretch =
			&segments->stream->stretches.items[segments->next_stretch];

		if (stretch->offset + stretch->size > offset)
			return stretch;
	}
	return NULL;
}

static bool is_all(struct cursor bytes, u8 value)
{
	return *bytes.at == value && !memcmp(bytes.at, bytes.at + 1, bytes.left - 1);
}

static void pass_losses(struct aux_segments *segments, u64 offset)
{
	const u64_vector *losses = &segments->stream->losses;

	for (; segments->next_loss < losses->count && losses->items[segments->next_loss] <= offset;
	     segments->next_loss++)
		segments->after_gap = true;
}

/* Bytes whose AUX record was lost are a segment too. False if they only fill up a piece, or a
 * CPU's own buffer. */
static bool cut_segment(struct aux_segments *segments)
{
	const struct aux_piece *piece = &segments->stream->pieces.items[segments->next_piece - 1];
	u64 offset = piece->offset + segments->at, size = segments->piece.length - segments->at;
	const struct aux_stretch *stretch = stretch_from(segments, offset);
	bool inside = stretch && stretch->offset <= offset;
	bool at_start = inside && stretch->offset == offset;

	if (stretch)
		size = MIN(size, stretch->offset + (inside ? stretch->size : 0) - offset);
	segments->bytes = cursor_over(segments->piece.data + segments->at, size, false);
	segments->at += size;
	if ((size < TRACE_ALIGNMENT && is_all(segments->bytes, 0)) ||
	    (segments->stream->unframed && is_all(segments->bytes, ETE_FILLER)))
		return false;
	segments->time = stretch ? stretch->time : piece->time;
	segments->has_own_time = inside || !stretch;
	segments->after_gap = !at_start;
	segments->starts_anywhere &= !at_start;
	pass_losses(segments, offset);
	return true;
}

bool aux_segments_next(struct aux_segments *segments)
{
	segments->after_gap = segments->starts_anywhere = false;
	do {
		while (segments->at >= segments->piece.length) {
			if (!load_piece(segments)) {
				pass_losses(segments, ~0ULL);
				return false;
			}
		}
	} while (!cut_segment(segments));
	return true;
}

void aux_segments_free(struct aux_segments *segments)
{
	output_free(&segments->piece);
	error_free(segments->error);
}
