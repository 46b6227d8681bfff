/*
 * Follows a program through its code, as the packets of one stream say.
 *
 * A packet settles the next branch that the code alone cannot, so each one means a walk from the
 * last known address to that branch. After a fault, the next packet with an address gives a new
 * start.
 */
#pragma once

#include "hwtrace/pt_clock.h"
#include "hwtrace/synthesis.h"
#include "replay/fetch.h"

/* The hardware keeps so many return addresses, and says of a return to one only that it was taken.
 */
#define PT_RETURN_STACK 64

/* What the next FUP packet is the address of. */
enum pt_pending {
	PENDING_INTERRUPT,
	PENDING_TRANSACTION,
	PENDING_PACKET,
	PENDING_RESUMPTION,
	PENDING_SYNC
};

/* The caller opens the packets, and sets up the clock, the lane and the three fields after them. */
struct pt_flow {
	struct pt_packets packets;
	struct pt_clock clock;
	struct lane lane;
	struct fetcher *fetcher;
	const struct aux_index *aux;
	bool timed;

	u64 time; /* in nanoseconds: nothing that is still to come is earlier */
	bool ended;

	struct pt_packet packet;
	bool unfinished; /* that packet waits for a mapping */
	u64 ip; /* 0 while it is unknown, or tracing is off */
	u64 last_ip, sync_ip, sync_offset;
	bool astray, interrupted, aborted, enters_transaction;
	const struct binary *unreadable;
	enum pt_pending pending;
	enum packet_event pending_kind;
	struct packet_data pending_data;
	u8 ratio_told;
	size_t losses_passed;
	u64 returns[PT_RETURN_STACK];
	u32 return_top, return_count;
};

/* Goes on while its time is below the limit. */
void pt_flow_run(struct pt_flow *flow, u64 limit);
