/* The walks of pt_flow.h: from the last known address to where a packet applies. */
#pragma once

#include "hwtrace/pt_flow.h"

/*
 * Runs up to the next instruction that needs a packet, and returns it. Gives NULL on coming to the
 * address `until`, after a fault, which clears the flow's address, and when the flow must wait.
 */
const struct fetched *pt_walk(struct pt_flow *flow, u64 until);
/* Runs that instruction. A conditional branch that is not taken has no target. */
void pt_take(struct pt_flow *flow, const struct fetched *instruction, u64 target, u32 more_moves);
void pt_pass(struct pt_flow *flow, const struct fetched *instruction);
/* 0 if no return address is known. */
u64 pt_expected_return(const struct pt_flow *flow);
/* Gives samples the time of the latest packet. */
void pt_catch_up(struct pt_flow *flow);
/* Forgets the address and the calls, and says why unless the fault is 0. */
void pt_go_astray(struct pt_flow *flow, enum trace_fault fault);
