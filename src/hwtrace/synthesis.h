/* Turns what a trace says into samples, and keeps each thread's calls and latest branches for them.
 */
#pragma once

#include "hwtrace/itrace.h"
#include "perfdata/hwtrace_format.h"
#include "replay/recording.h"
#include "replay/sink.h"

/* The codes are those that scripts know. */
enum trace_fault {
	FAULT_PACKET = 3,
	FAULT_CODE = 5,
	FAULT_MISMATCH,
	FAULT_OVERFLOW,
	FAULT_LOSS,
	FAULT_LOOP = 10,
};

/* The kinds of sample that one operation of Arm SPE can give, beside that of an instruction. */
#define OPERATION_EVENT_COUNT 9

struct synthesis {
	struct itrace wanted;
	struct sink sink;
	/* NULL for those that are not wanted. */
	const struct event *instructions, *branches, *transactions, *packets[PACKET_EVENT_COUNT];
	const struct event *operations[OPERATION_EVENT_COUNT];
	u64 tick_mask; /* a sample is due when these bits of the time change; 0 to count instead */
	u64 made, faults;
	struct pair_map threads;
	u64_vector chain;
	struct error *error; /* from the sink */
};

/* Where one stream is: on which CPU, in which thread, and when. */
struct lane {
	struct synthesis *synthesis;
	struct record header;
	struct sample sample;
	struct scene scene;
	struct traced_thread *thread;
	u64 ticks, since_tick, last_slice, since_sample;
	bool in_transaction;
	bool in_gap; /* it has forgotten its calls, and has seen no branch since */
};

/* Adds the wanted events to the recording's header. They take after the one that was traced. */
void synthesis_describe(struct synthesis *synthesis, struct reader *reader,
			const struct perf_event_attr *traced, bool with_power_states);
/* What that is made of, for other events. */
struct perf_event_attr synthesis_attr(const struct perf_event_attr *traced);
const struct event *synthesis_add_event(struct reader *reader, struct perf_event_attr attr,
					u32 type, u64 config, const char *name);
void synthesis_free(struct synthesis *synthesis);
/* The thread has started another program, or has run unseen. */
void synthesis_forget_calls(struct synthesis *synthesis, s32 tid);
/* Any thread may have run unseen. */
void synthesis_forget_all_calls(struct synthesis *synthesis);

void lane_enter(struct lane *lane, s32 pid, s32 tid, const struct scene *scene);
void lane_set_time(struct lane *lane, u64 ticks, u64 nanoseconds);
/* The lane's sample, with the fields that the caller has set. */
void lane_sample(struct lane *lane, const struct event *event, u64 address, u64 period, u32 moves);
void lane_sample_instruction(struct lane *lane, u64 address, u32 moves);
/* `size` is that of the instruction, if one caused it. */
void lane_branch(struct lane *lane, u64 from, u64 to, u32 moves, u8 size);
void lane_transaction(struct lane *lane, u64 address, bool aborted);
void lane_packet(struct lane *lane, enum packet_event kind, u64 address, struct packet_data data);
/* Whether the thread was interrupted there, or has a call that will return there. */
bool lane_awaits(const struct lane *lane, u64 address);
/* Calls and returns have been missed. */
void lane_forget_calls(struct lane *lane);
void lane_fault(struct lane *lane, enum trace_fault fault, u64 address, const char *detail);

static inline void lane_instruction(struct lane *lane, u64 address, u32 moves)
{
	const struct synthesis *synthesis = lane->synthesis;
	u64 slice = (lane->ticks + ++lane->since_tick) & synthesis->tick_mask;

	lane->since_sample++;
	if (!synthesis->instructions)
		return;
	/* Between time stamps, an instruction is taken to last one tick. */
	if (synthesis->tick_mask ? slice > lane->last_slice :
				   lane->since_sample >= synthesis->wanted.period) {
		lane->last_slice = slice;
		lane_sample_instruction(lane, address, moves);
	}
}
