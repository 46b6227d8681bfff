#include "hwtrace/pt_packets.h"

#include "base/library.h"

#define SYNC "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
#define SYNC_SIZE (sizeof(SYNC) - 1)

struct error *pt_cursor_open(struct pt_cursor *cursor)
{
	*cursor = (struct pt_cursor){ 0 };
	TRY(library_load(LIBRARY_IPT, &cursor->library));
	cursor->next = LIBRARY_FUNCTION(cursor->library, pt_pkt_next);
	return NULL;
}

void pt_cursor_close(struct pt_cursor *cursor)
{
	if (cursor->decoder)
		LIBRARY_CALL(cursor->library, pt_pkt_free_decoder, cursor->decoder);
	cursor->decoder = NULL;
}

void pt_cursor_set(struct pt_cursor *cursor, const void *bytes, size_t size)
{
	struct pt_config config = { .size = sizeof(config),
				    .begin = (u8 *)bytes,
				    .end = (u8 *)bytes + size };

	pt_cursor_close(cursor);
	cursor->size = size;
	if (size &&
	    !(cursor->decoder = LIBRARY_CALL(cursor->library, pt_pkt_alloc_decoder, &config)))
		out_of_memory();
	pt_cursor_seek(cursor, 0);
}

void pt_cursor_seek(struct pt_cursor *cursor, size_t at)
{
	cursor->at = at;
	if (at < cursor->size)
		LIBRARY_CALL(cursor->library, pt_pkt_sync_set, cursor->decoder, at);
}

struct error *pt_packets_open(struct pt_packets *packets)
{
	packets->seeking = true;
	output_room(&packets->bytes, 1);
	return pt_cursor_open(&packets->cursor);
}

void pt_packets_close(struct pt_packets *packets)
{
	pt_cursor_close(&packets->cursor);
	output_free(&packets->bytes);
	error_free(packets->error);
}

/* Snapshots that were taken close together share bytes. How many of the new ones are old? */
static size_t overlap(const struct output *old, const struct output *new)
{
	const char *end = old->data + old->length, *last = NULL;

	for (const char *at = old->data; (at = memmem(at, (size_t)(end - at), SYNC, SYNC_SIZE));
	     at += SYNC_SIZE)
		last = at;
	while (last && end > last + SYNC_SIZE && !end[-1])
		end--;
	const char *same = last ? memmem(new->data, new->length, last, (size_t)(end - last)) : NULL;
	return same ? (size_t)(same - new->data + (end - last)) : 0;
}

static u64 size_without_padding(const struct pt_packets *packets, const struct aux_piece *piece)
{
	bool last = packets->next_piece == packets->stream->pieces.count;
	u64 distance = last || packets->snapshots ? piece->size : piece[1].offset - piece->offset;

	return piece->size - distance < TRACE_ALIGNMENT ? distance : piece->size;
}

/* The end of a packet may be in the next piece, so what is left of this one goes before it. */
static enum pt_outcome load_piece(struct pt_packets *packets)
{
	const struct aux_piece *piece = vector_at(&packets->stream->pieces, packets->next_piece++);
	struct output *old = &packets->bytes;
	AUTO_OUTPUT struct output new = { 0 };
	bool first = packets->next_piece == 1;
	bool follows = !packets->snapshots && piece->offset == packets->offset + old->length;
	size_t kept = follows ? old->length - packets->cursor.at : 0;

	output_bytes(&new, old->data + packets->cursor.at, kept);
	packets->error = reader_read_at(packets->reader, piece->position,
					size_without_padding(packets, piece), &new);
	size_t shared = packets->snapshots ? overlap(old, &new) : 0;
	/* The zeros at the end of the last snapshot may have been part of a packet. */
	for (size_t at = packets->cursor.at;
	     shared && at && !old->data[at - 1] && shared < new.length && !new.data[shared]; at--)
		shared++;
	struct output spare = *old;
	*old = new;
	new = spare;
	packets->offset = piece->offset - kept;
	packets->reference = piece->reference;
	pt_cursor_set(&packets->cursor, old->data, old->length);
	pt_cursor_seek(&packets->cursor, shared);
	if (first || follows || shared)
		return PT_PACKET;
	packets->seeking = true;
	return packets->snapshots ? PT_NEW_SNAPSHOT : PT_GAP;
}

static bool seek_sync(struct pt_packets *packets)
{
	struct pt_cursor *cursor = &packets->cursor;
	const char *start = packets->bytes.data;
	const char *sync = memmem(start + cursor->at, cursor->size - cursor->at, SYNC, SYNC_SIZE);

	/* A payload just before it may end with the same two bytes. */
	while (sync && sync + SYNC_SIZE + 2 <= start + cursor->size &&
	       !memcmp(sync + SYNC_SIZE, SYNC, 2))
		sync += 2;
	packets->seeking = !sync;
	pt_cursor_seek(cursor, sync ? (size_t)(sync - start) :
				      MAX(cursor->at, cursor->size - MIN(cursor->size, SYNC_SIZE)));
	return sync;
}

enum pt_outcome pt_packets_next(struct pt_packets *packets, struct pt_packet *packet)
{
	for (enum pt_outcome outcome = PT_PACKET; !packets->error;) {
		int status = packets->seeking && !seek_sync(packets) ?
				     -pte_eos :
				     pt_cursor_next(&packets->cursor, packet);

		if (!status && packet->type == ppt_pad)
			continue;
		if (!status)
			return PT_PACKET;
		if (status != -pte_eos) {
			packets->seeking = true;
			pt_cursor_seek(&packets->cursor, packets->cursor.at + 1);
			return PT_MALFORMED;
		}
		if (packets->next_piece == packets->stream->pieces.count)
			break;
		if ((outcome = load_piece(packets)) != PT_PACKET)
			return outcome;
	}
	return PT_END;
}
