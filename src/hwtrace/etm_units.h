/*
 * CoreSight's trace units, ETMv4 or ETE, and OpenCSD's decoders for them. OpenCSD is loaded when a
 * trace first needs it.
 *
 * Each CPU has a unit. Where several write to one sink, their bytes are mixed in frames, under each
 * unit's trace id. A CPU's own buffer (TRBE) has no frames.
 */
#pragma once

#include "hwtrace/aux_index.h"

#include <opencsd/c_api/opencsd_c_api.h>

#define ETM_ID_COUNT 0x70

struct etm_unit {
	s32 cpu; /* or -1 */
	bool is_ete;
	u64 registers[ETM_REGISTER_COUNT];
};

struct etm_tree {
	void *library;
	dcd_tree_handle_t handle;
	bool framed;
	VECTOR(struct etm_unit) units; /* those that can be in the stream */
};

/* False if the facts are damaged, too new, or of an older kind of unit. */
bool etm_can_decode(const struct aux_index *aux);

/* With OCSD_CREATE_FLG_FULL_DECODER, or with OCSD_CREATE_FLG_PACKET_PROC for packets alone. Close
 * it even after an error. */
FALLIBLE struct error *etm_tree_open(struct etm_tree *tree, const struct aux_index *aux,
				     const struct aux_stream *stream, int depth);
void etm_tree_close(struct etm_tree *tree);
/* Decodes from a fresh start. It stops early and gives false at what OpenCSD cannot go on from; at
 * least a byte is taken. */
bool etm_tree_feed(struct etm_tree *tree, struct cursor *bytes);

static inline u8 etm_unit_id(const struct etm_unit *unit)
{
	return (u8)unit->registers[ETM_TRACE_ID];
}
