#include "hwtrace/pt_walk.h"

static u32 moves_of(const struct fetched *instruction)
{
	static const u32 by_flow[] = { [FLOW_JUMP] = MOVE_BRANCH,
				       [FLOW_BRANCH] = MOVE_BRANCH | MOVE_CONDITIONAL,
				       [FLOW_CALL] = MOVE_BRANCH | MOVE_CALL,
				       [FLOW_RETURN] = MOVE_BRANCH | MOVE_RETURN };
	static const u32 by_transfer[] = {
		[TRANSFER_FAR] = MOVE_BRANCH,
		[TRANSFER_SYSCALL] = MOVE_BRANCH | MOVE_CALL | MOVE_SYSTEM,
		[TRANSFER_SYSRET] = MOVE_BRANCH | MOVE_RETURN | MOVE_SYSTEM,
		[TRANSFER_INT] = MOVE_BRANCH | MOVE_CALL | MOVE_INTERRUPT,
		[TRANSFER_IRET] = MOVE_BRANCH | MOVE_RETURN | MOVE_INTERRUPT
	};

	return by_flow[instruction->flow] | by_transfer[instruction->transfer];
}

void pt_catch_up(struct pt_flow *flow)
{
	if (flow->timed &&
	    (flow->lane.ticks != flow->clock.ticks || flow->lane.sample.time != flow->time))
		lane_set_time(&flow->lane, flow->clock.ticks, flow->time);
}

void pt_go_astray(struct pt_flow *flow, enum trace_fault fault)
{
	pt_catch_up(flow);
	if (fault)
		lane_fault(&flow->lane, fault, flow->ip, NULL);
	lane_forget_calls(&flow->lane);
	flow->ip = flow->return_count = 0;
	flow->astray = true;
	flow->interrupted = false;
	flow->pending = PENDING_INTERRUPT;
}

u64 pt_expected_return(const struct pt_flow *flow)
{
	return flow->return_count ? flow->returns[flow->return_top % PT_RETURN_STACK] : 0;
}

void pt_pass(struct pt_flow *flow, const struct fetched *instruction)
{
	lane_instruction(&flow->lane, flow->ip, moves_of(instruction));
	flow->ip += instruction->size;
}

void pt_take(struct pt_flow *flow, const struct fetched *instruction, u64 target, u32 more_moves)
{
	u64 following = flow->ip + instruction->size;
	u32 moves = moves_of(instruction) | more_moves;

	if (instruction->flow == FLOW_CALL && !instruction->transfer &&
	    !(instruction->has_target && target == following)) {
		flow->returns[++flow->return_top % PT_RETURN_STACK] = following;
		flow->return_count = MIN(flow->return_count + 1, PT_RETURN_STACK);
	} else if (instruction->flow == FLOW_RETURN && !instruction->transfer &&
		   flow->return_count) {
		flow->return_top--;
		flow->return_count--;
	}
	lane_instruction(&flow->lane, flow->ip, moves);
	lane_branch(&flow->lane, flow->ip, target, moves, instruction->size);
	flow->ip = target;
}

/* Without the crystal's ticks the time lags, and the code may be of a mapping that is yet to come.
 */
static bool wait_for_mapping(struct pt_flow *flow)
{
	u64 soonest = 0;

	if (!flow->timed || flow->clock.mtc_mask)
		return false;
	vector_foreach(arrival, &flow->aux->arrivals)
		if (arrival->time >= flow->time && flow->ip - arrival->start < arrival->length &&
		    (!soonest || arrival->time < soonest))
			soonest = arrival->time;
	if (!soonest || soonest == ~0ULL)
		return false;
	flow->time = soonest + 1;
	pt_catch_up(flow);
	return flow->unfinished = true;
}

/* The trace comes back to a missing binary again and again, which is said once for each stay. */
static void miss_code(struct pt_flow *flow, const struct binary *binary)
{
	if (!binary && wait_for_mapping(flow))
		return;
	pt_catch_up(flow);
	if (!flow->astray || flow->unreadable != binary)
		lane_fault(&flow->lane, FAULT_CODE, flow->ip, binary ? binary->name : NULL);
	flow->unreadable = binary;
	flow->ip = flow->return_count = 0;
	flow->astray = true;
}

const struct fetched *pt_walk(struct pt_flow *flow, u64 until)
{
	for (u64 jumps = 0, landmark = 0; flow->ip && flow->ip != until;) {
		const struct fetched *next = fetch(flow->fetcher, &flow->lane.scene,
						   cpumode_of_address(flow->ip), flow->ip);

		if (!next->size) {
			miss_code(flow, next->binary);
			return NULL;
		}
		flow->astray = false;
		if (next->flow == FLOW_ON && !next->transfer) {
			lane_instruction(&flow->lane, flow->ip, 0);
			flow->ip += next->size;
		} else if (next->flow == FLOW_BRANCH || !next->has_target || next->transfer) {
			return next;
		} else if (next->target == landmark) {
			pt_go_astray(flow, FAULT_LOOP);
		} else {
			/* A landmark at each power of two finds a cycle of any length. */
			jumps++;
			landmark = jumps & (jumps - 1) ? landmark : next->target;
			pt_take(flow, next, next->target, 0);
		}
	}
	return NULL;
}
