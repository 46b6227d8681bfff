/* What comes from a hardware trace, as text. */
#pragma once

#include "hwtrace/aux_index.h"
#include "perfdata/sample.h"

#define MOVES_WIDTH 21
#define PACKET_BYTES_SHOWN 16

/* "call", "tr end  syscall" and so on, padded to that width. */
void moves_print(struct output *out, u32 moves);
void moves_print_letters(struct output *out, u32 moves);
/* The data of a sample of EVENT_TYPE_PACKET. */
void packet_event_print(struct output *out, const struct sample *sample);

struct trace_error {
	struct trace_error_record fields;
	char message[TRACE_MESSAGE_SIZE + 1];
};

/* Whatever the record's format. */
struct trace_error trace_error_of(const struct record *record);
void trace_error_print(struct output *out, const struct record *record);

/* For -D: the facts in an AUXTRACE_INFO record, and the packets that follow an AUXTRACE record. */
void trace_facts_dump(struct output *out, const struct record *record);
FALLIBLE struct error *pt_dump(struct output *out, struct cursor trace);
void spe_dump(struct output *out, struct cursor trace);
FALLIBLE struct error *etm_dump(struct output *out, const struct aux_index *aux,
				const struct trace_record *piece, struct cursor trace);
/* How a packet's line starts. */
void packet_bytes_print(struct output *out, size_t offset, const u8 *bytes, size_t size);
