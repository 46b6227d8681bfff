#include "hwtrace/pt_walk.h"

#define ADDRESS_BITS 48
#define USUAL_BUS_KHZ 100000

/* 0 if the packet has none. Most give only the bytes that have changed. */
static u64 address_in(struct pt_flow *flow, const struct pt_packet_ip *packet)
{
	static const u8 bits[8] = {
		[pt_ipc_update_16] = 16, [pt_ipc_update_32] = 32, [pt_ipc_update_48] = ADDRESS_BITS
	};
	u8 given = bits[packet->ipc % ARRAY_SIZE(bits)];

	if (packet->ipc == pt_ipc_suppressed)
		return 0;
	if (given)
		return flow->last_ip = flow->last_ip >> given << given | packet->ip;
	return flow->last_ip = packet->ipc == pt_ipc_sext_48 && packet->ip >> (ADDRESS_BITS - 1) ?
				       packet->ip | ~0ULL << ADDRESS_BITS :
				       packet->ip;
}

static bool read_packet(struct pt_flow *flow, struct pt_packet *packet)
{
	static const enum trace_fault faults[] = {
		[PT_MALFORMED] = FAULT_PACKET, [PT_GAP] = FAULT_LOSS, [PT_NEW_SNAPSHOT] = 0
	};
	enum pt_outcome outcome = pt_packets_next(&flow->packets, packet);
	u64 ticks = flow->clock.ticks;

	flow->ended = outcome == PT_END;
	if (outcome > PT_END) {
		pt_go_astray(flow, faults[outcome]);
		flow->astray = outcome != PT_NEW_SNAPSHOT;
	}
	if (outcome != PT_PACKET)
		return false;
	pt_clock_take(&flow->clock, packet, flow->packets.reference);
	if (flow->timed && flow->clock.ticks != ticks) {
		u64 time = pt_nanoseconds(flow->clock.facts, flow->clock.ticks);

		flow->time = MAX(flow->time, time);
	}
	return true;
}

static void begin_at(struct pt_flow *flow, u64 address)
{
	pt_catch_up(flow);
	flow->ip = address;
	flow->interrupted = false;
	/* After a fault it would be one for each branch of a binary that is missing. */
	if (address &&
	    (!flow->astray ||
	     fetch(flow->fetcher, &flow->lane.scene, cpumode_of_address(address), address)->size))
		lane_branch(&flow->lane, 0, address, MOVE_BRANCH | MOVE_TRACE_BEGIN, 0);
}

/* The hardware may hold back the target of a branch until the bits around it have gone out. */
static void take_deferred_target(struct pt_flow *flow, const struct fetched *instruction)
{
	struct pt_packet packet;

	while (read_packet(flow, &packet)) {
		if (packet.type == ppt_tip) {
			pt_take(flow, instruction, address_in(flow, &packet.payload.ip), 0);
			return;
		}
		if (packet.type != ppt_mtc && packet.type != ppt_cyc && packet.type != ppt_mode) {
			pt_go_astray(flow, FAULT_MISMATCH);
			flow->packet = packet;
			flow->unfinished = true;
			return;
		}
	}
}

static void take_bits(struct pt_flow *flow, struct pt_packet_tnt *bits)
{
	for (const struct fetched *next; bits->bit_size && (next = pt_walk(flow, 0));) {
		bool taken = bits->payload >> (bits->bit_size - 1) % 64 & 1;

		pt_catch_up(flow);
		if (next->flow == FLOW_BRANCH && taken)
			pt_take(flow, next, next->target, 0);
		else if (next->flow == FLOW_BRANCH)
			pt_pass(flow, next);
		else if (next->flow != FLOW_RETURN || next->transfer ||
			 flow->clock.config & flow->clock.facts[PT_NO_COMPRESSION_BIT]) {
			take_deferred_target(flow, next);
			if (flow->unfinished || flow->ended)
				return;
			continue;
		} else if (taken && pt_expected_return(flow))
			pt_take(flow, next, pt_expected_return(flow), 0);
		else
			/* Its call may have been in code that we could not follow. */
			pt_go_astray(flow, taken ? FAULT_CODE : FAULT_MISMATCH);
		bits->bit_size--;
	}
}

/* `ends`: tracing stops there. */
static void take_target(struct pt_flow *flow, u64 target, bool ends)
{
	u32 more = ends ? MOVE_TRACE_END : 0;

	if (flow->interrupted) {
		u32 moves = flow->aborted ? MOVE_ABORT :
			    target	  ? MOVE_CALL | MOVE_ASYNCHRONOUS | MOVE_INTERRUPT :
					    0;

		pt_catch_up(flow);
		lane_branch(&flow->lane, flow->ip, target, MOVE_BRANCH | moves | more, 0);
	} else {
		const struct fetched *next = pt_walk(flow, ends ? target : 0);

		if (flow->unfinished)
			return;
		pt_catch_up(flow);
		if (next && (ends || next->flow != FLOW_BRANCH))
			pt_take(flow, next, target, more);
		else if (next)
			pt_go_astray(flow, FAULT_MISMATCH);
		if (!flow->ip && !ends)
			begin_at(flow, target);
	}
	flow->interrupted = flow->aborted = false;
	flow->ip = ends ? 0 : target;
}

/* False if the flow must wait. Otherwise it is at the address now, if need be after a fault. */
static bool come_to(struct pt_flow *flow, u64 address)
{
	if (pt_walk(flow, address))
		pt_go_astray(flow, FAULT_MISMATCH);
	if (flow->unfinished)
		return false;
	pt_catch_up(flow);
	flow->ip = address;
	return true;
}

static void take_address(struct pt_flow *flow, u64 address)
{
	enum pt_pending pending = flow->pending;

	if (pending == PENDING_SYNC) {
		flow->sync_ip = address;
		return;
	}
	if (pending == PENDING_RESUMPTION)
		begin_at(flow, address);
	else if (!come_to(flow, address))
		return;
	if (pending == PENDING_PACKET)
		lane_packet(&flow->lane, flow->pending_kind, address, flow->pending_data);
	if (pending == PENDING_TRANSACTION) {
		flow->lane.in_transaction = flow->enters_transaction;
		lane_transaction(&flow->lane, address, flow->aborted);
	}
	flow->interrupted = pending == PENDING_INTERRUPT || flow->aborted;
	flow->pending = PENDING_INTERRUPT;
}

static void tell_ratio(struct pt_flow *flow, u64 address)
{
	const u64 *facts = flow->clock.facts;
	u64 base = facts[PT_BASE_RATIO], ratio = flow->clock.ratio;
	u64 step = base ? pt_ticks(facts, NS_PER_SECOND) / base / 1000 : USUAL_BUS_KHZ;

	if (ratio == flow->ratio_told)
		return;
	flow->ratio_told = (u8)ratio;
	pt_catch_up(flow);
	lane_packet(
		&flow->lane, PACKET_RATIO, address,
		(struct packet_data){ (u32)(ratio | (base & 0xff) << 16), (u32)(ratio * step) });
}

static void begin_sync(struct pt_flow *flow)
{
	const u64_vector *losses = &flow->packets.stream->losses;

	flow->sync_offset = pt_packets_offset(&flow->packets) - flow->packet.size;
	/* The fault itself is told by the record of the loss, which has its time. */
	for (; flow->losses_passed < losses->count &&
	       losses->items[flow->losses_passed] <= flow->sync_offset;
	     flow->losses_passed++)
		pt_go_astray(flow, 0);
	flow->last_ip = flow->sync_ip = 0;
	flow->pending = PENDING_SYNC;
}

static void end_sync(struct pt_flow *flow)
{
	if (flow->sync_ip && !come_to(flow, flow->sync_ip))
		return;
	/* As in perf, these have an address only while the flow is being followed. */
	u64 address = flow->astray ? 0 : flow->sync_ip;

	pt_catch_up(flow);
	flow->ip = flow->sync_ip;
	flow->return_count = 0;
	flow->interrupted = false;
	flow->pending = PENDING_INTERRUPT;
	lane_packet(&flow->lane, PACKET_SYNC, address,
		    (struct packet_data){ 0, flow->sync_offset });
	tell_ratio(flow, address);
}

static void take_event(struct pt_flow *flow, enum packet_event kind, bool has_address, u64 payload)
{
	flow->pending_kind = kind;
	flow->pending_data = (struct packet_data){ has_address, payload };
	if (has_address) {
		flow->pending = PENDING_PACKET;
		return;
	}
	pt_catch_up(flow);
	lane_packet(&flow->lane, kind, 0, flow->pending_data);
}

static void take_power_packet(struct pt_flow *flow, const struct pt_packet *packet)
{
	const struct pt_packet_pwre *entry = &packet->payload.pwre;
	const struct pt_packet_pwrx *exit = &packet->payload.pwrx;

	if (packet->type == ppt_mwait)
		take_event(flow, PACKET_MWAIT, false,
			   packet->payload.mwait.hints | (u64)packet->payload.mwait.ext << 32);
	else if (packet->type == ppt_pwre)
		take_event(flow, PACKET_POWER_ENTRY, false,
			   (u64)(entry->hw << 7 | entry->sub_state << 8 | entry->state << 12));
	else if (packet->type == ppt_pwrx)
		take_event(flow, PACKET_POWER_EXIT, false,
			   (u64)(exit->deepest | exit->last << 4 | exit->interrupt << 8 |
				 exit->store << 10 | exit->autonomous << 11));
	else if (packet->type == ppt_exstop)
		take_event(flow, PACKET_STOP, packet->payload.exstop.ip, 0);
}

static void take_mode(struct pt_flow *flow, const struct pt_packet_mode *mode)
{
	if (mode->leaf != pt_mol_tsx)
		return;
	flow->enters_transaction = mode->bits.tsx.intx;
	if (flow->pending == PENDING_SYNC || !flow->ip) {
		flow->lane.in_transaction = flow->enters_transaction;
		return;
	}
	flow->aborted = mode->bits.tsx.abrt;
	flow->pending = PENDING_TRANSACTION;
}

static void take_packet(struct pt_flow *flow, struct pt_packet *packet)
{
	switch (packet->type) {
	case ppt_tnt_8:
	case ppt_tnt_64:
		take_bits(flow, &packet->payload.tnt);
		break;
	case ppt_tip:
	case ppt_tip_pgd:
		take_target(flow, address_in(flow, &packet->payload.ip),
			    packet->type == ppt_tip_pgd);
		break;
	case ppt_tip_pge:
		flow->pending = PENDING_INTERRUPT;
		begin_at(flow, address_in(flow, &packet->payload.ip));
		break;
	case ppt_fup:
		take_address(flow, address_in(flow, &packet->payload.ip));
		break;
	case ppt_psb:
		begin_sync(flow);
		break;
	case ppt_psbend:
		end_sync(flow);
		break;
	case ppt_ovf:
		pt_go_astray(flow, FAULT_OVERFLOW);
		flow->pending = PENDING_RESUMPTION;
		break;
	case ppt_cbr:
		if (flow->pending != PENDING_SYNC)
			tell_ratio(flow, flow->ip);
		break;
	case ppt_mode:
		take_mode(flow, &packet->payload.mode);
		break;
	case ppt_ptw:
		take_event(flow, PACKET_PTWRITE, packet->payload.ptw.ip,
			   packet->payload.ptw.payload);
		break;
	default:
		take_power_packet(flow, packet);
	}
}

void pt_flow_run(struct pt_flow *flow, u64 limit)
{
	while (!flow->ended && flow->time < limit && !flow->lane.synthesis->error) {
		if (!flow->unfinished && !read_packet(flow, &flow->packet))
			continue;
		/* A new time may put other records first. */
		flow->unfinished = flow->time >= limit;
		if (!flow->unfinished)
			take_packet(flow, &flow->packet);
	}
}
