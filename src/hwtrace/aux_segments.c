#include "hwtrace/aux_segments.h"

/* A piece is padded with zeros to a multiple of this. */
#define ALIGNMENT 8
#define PROBE_SIZE 64
#define MOST_PROBES 64

/* Snapshots that were taken close together share bytes. How many of the new ones are old? */
static size_t overlap(const struct output *old, const struct output *new)
{
	size_t length = old->length, probe = MIN(new->length, PROBE_SIZE), at = 0;

	while (length && old->length - length < ALIGNMENT - 1 && !old->data[length - 1])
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
	bool goes_back = segments->next_piece > 1 &&
			 piece->offset + ALIGNMENT <= piece[-1].offset + piece[-1].size;

	segments->piece = (struct output){ 0 };
	segments->error =
		reader_read_at(segments->reader, piece->position, piece->size, &segments->piece);
	segments->at =
		goes_back ? ROUND_UP(overlap(&old, &segments->piece), segments->frame_size) : 0;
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

static bool is_padding(struct cursor bytes)
{
	return bytes.left < ALIGNMENT && !memcmp(bytes.at, (u8[ALIGNMENT]){ 0 }, bytes.left);
}

/* Bytes whose AUX record was lost are a segment too. */
static void cut_segment(struct aux_segments *segments)
{
	const struct aux_piece *piece = &segments->stream->pieces.items[segments->next_piece - 1];
	u64 offset = piece->offset + segments->at, size = segments->piece.length - segments->at;
	const struct aux_stretch *stretch = stretch_from(segments, offset);
	bool inside = stretch && stretch->offset <= offset;

	if (stretch)
		size = MIN(size, stretch->offset + (inside ? stretch->size : 0) - offset);
	segments->bytes = cursor_over(segments->piece.data + segments->at, size, false);
	segments->time = stretch ? stretch->time : piece->time;
	segments->cpu = inside && stretch->cpu >= 0 ? stretch->cpu : segments->stream->cpu;
	segments->at += size;
}

bool aux_segments_next(struct aux_segments *segments)
{
	do {
		while (segments->at >= segments->piece.length)
			if (!load_piece(segments))
				return false;
		cut_segment(segments);
	} while (is_padding(segments->bytes));
	return true;
}

void aux_segments_free(struct aux_segments *segments)
{
	output_free(&segments->piece);
	error_free(segments->error);
}
