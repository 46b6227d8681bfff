/* The packets of Intel PT, which libipt decodes. It is loaded when a trace first needs it. */
#pragma once

#include "hwtrace/aux_index.h"

#include <intel-pt.h>

/* Packets in bytes that lie together. */
struct pt_cursor {
	void *library;
	__typeof__(&pt_pkt_next) next;
	struct pt_packet_decoder *decoder;
	size_t at, size;
};

FALLIBLE struct error *pt_cursor_open(struct pt_cursor *cursor);
void pt_cursor_close(struct pt_cursor *cursor);
/* The bytes must last until the next call. */
void pt_cursor_set(struct pt_cursor *cursor, const void *bytes, size_t size);
void pt_cursor_seek(struct pt_cursor *cursor, size_t at);

/* 0, or libipt's negative code: -pte_eos if the bytes end first. */
static inline int pt_cursor_next(struct pt_cursor *cursor, struct pt_packet *packet)
{
	int size = cursor->at < cursor->size ?
			   cursor->next(cursor->decoder, packet, sizeof(*packet)) :
			   -pte_eos;

	cursor->at += size > 0 ? (size_t)size : 0;
	return MIN(size, 0);
}

/* Packets across the pieces of a stream. Only one piece is in memory at a time. */
struct pt_packets {
	struct reader *reader;
	const struct aux_stream *stream;
	bool snapshots;
	struct pt_cursor cursor;
	struct output bytes;
	size_t next_piece;
	u64 offset; /* in the stream, of the first of those bytes */
	u64 reference;
	bool seeking; /* what comes before the next PSB is passed over */
	struct error *error; /* of reading, after which the stream has ended */
};

enum pt_outcome {
	PT_PACKET,
	PT_END,
	/* After these the next packet is a PSB. */
	PT_MALFORMED,
	PT_GAP,
	PT_NEW_SNAPSHOT,
};

/* The caller sets the first three fields. Close it even after an error. */
FALLIBLE struct error *pt_packets_open(struct pt_packets *packets);
void pt_packets_close(struct pt_packets *packets);
enum pt_outcome pt_packets_next(struct pt_packets *packets, struct pt_packet *packet);

/* In the stream, of the end of the last packet. */
static inline u64 pt_packets_offset(const struct pt_packets *packets)
{
	return packets->offset + packets->cursor.at;
}
