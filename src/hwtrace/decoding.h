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

struct decoding {
	struct recording *recording;
	struct aux_index aux;
	struct synthesis synthesis;
	struct fetcher fetcher;
	const struct event *traced;
	bool timed; /* otherwise a flow runs once, when all its mappings are known */

	/* The machine has applied a record before the trace that comes ahead of it is decoded. */
	u32 epoch;
	struct pair_map threads_by_cpu, processes; /* each id is stored with one added */
	VECTOR(struct replaced_code) replaced;
	bool whole_cpus;
};

/* A decoder's own state for a stream starts with this. */
struct trace_flow {
	struct decoding *decoding;
	const struct aux_stream *stream;
	u64 time; /* in nanoseconds: nothing that is still to come is earlier */
	bool ended;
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

/* The thread that the records put on the flow's stream now. */
s32 flow_thread(const struct trace_flow *flow);
/* The same for trace that has no time of its own, and may be from any of a CPU's threads: -1. */
s32 flow_only_thread(const struct trace_flow *flow);
void flow_enter(const struct trace_flow *flow, struct lane *lane, s32 tid);
/* Whether other code has come to an address of a process since then. */
bool decoding_was_replaced(const struct decoding *decoding, s32 pid, u64 address, u64 since);
