/*
 * The interface of a format's decoder, and what all decoders know of the recording.
 *
 * Each stream has a flow. The flows take turns with each other and with the recording's records, in
 * time order, so a flow always sees the threads and mappings of its own moment.
 */
#pragma once

#include "hwtrace/aux_index.h"
#include "hwtrace/synthesis.h"
#include "replay/fetch.h"

#define NO_LIMIT (~0ULL)

/* Code that a later mapping has taken the place of. */
struct replaced_code {
	s32 pid;
	u64 start, end, time;
};

/* What a thread was called before an exec. */
struct left_program {
	s32 tid;
	u32 program; /* as in its mappings */
	u64 time;
	const char *comm;
};

struct decoding {
	struct recording *recording;
	struct aux_index aux;
	struct synthesis synthesis;
	struct fetcher fetcher;
	const struct event *traced;
	bool timed; /* otherwise a flow runs once, when all its mappings are known */

	/* The machine has applied a record before the trace that comes ahead of it is decoded. */
	u32 epoch;
	struct pair_map flows_by_cpu, processes; /* a process's id is stored with one added */
	VECTOR(struct replaced_code) replaced;
	VECTOR(struct left_program) left_programs;
	bool whole_cpus;
};

/* A decoder's own state for a stream starts with this. */
struct trace_flow {
	struct decoding *decoding;
	const struct aux_stream *stream;
	u64 time; /* in nanoseconds: nothing that is still to come is earlier */
	bool ended;
	bool is_blind; /* until `time` its trace is missing, and the CPU's threads lose their calls
			*/

	/* What the records say of its CPU. */
	s32 tid; /* of the latest thread */
	bool is_occupied;
	u32 threads_since_run;
};

struct trace_decoder {
	size_t flow_size;
	/* False for a variant of the format that it cannot decode. */
	bool (*find_pmu)(const struct aux_index *aux, u32 *type);
	/* Checks what is wanted, may clear `timed`, and adds the new samples' events. They take
	 * after the attr. */
	struct error *(*describe)(struct decoding *decoding, struct perf_event_attr attr);
	/* A flow is closed even after an error. */
	struct error *(*open)(struct trace_flow *flow);
	/* Goes on while the flow's time is below the limit. */
	struct error *(*run)(struct trace_flow *flow, u64 limit);
	void (*close)(struct trace_flow *flow);
};

extern const struct trace_decoder pt_decoder, coresight_decoder, spe_decoder;

/* Takes in each record, once the flows have come to its time. */
void decoding_follow(struct decoding *decoding, const struct record *record,
		     const struct sample *id);
/* Forgets all that it has learnt in a pass. */
void decoding_restart(struct decoding *decoding);

/* The thread of trace that has no time of its own, or -1 if several ran since the flow's last turn.
 */
s32 flow_only_thread(const struct trace_flow *flow);
void flow_enter(const struct trace_flow *flow, struct lane *lane, s32 tid);
/* Whether other code has come to an address of a process since then. */
bool decoding_was_replaced(const struct decoding *decoding, s32 pid, u64 address, u64 since);
/* The name that a thread had while it ran the program at an address, if it has left that since. */
const char *decoding_former_name(const struct decoding *decoding, const struct lane *lane,
				 u64 address, u64 since);

static inline bool decoding_knows_thread(const struct decoding *decoding, s32 tid)
{
	return pair_map_get(&decoding->processes, (u32)tid, 0).number;
}
