#include "hwtrace/hwtrace.h"

#include "hwtrace/pt_flow.h"

#define NO_LIMIT (~0ULL)
/* Bits of the event's config that the recording's facts do not name. */
#define POWER_STATES_BIT BIT(4)
#define EVENT_TRACE_BIT BIT(31)

struct hwtrace {
	struct recording *recording;
	struct aux_index aux;
	struct synthesis synthesis;
	struct fetcher fetcher;
	VECTOR(struct pt_flow *) flows;
	bool timed;
	/* The machine has applied a record before the trace that comes ahead of it is decoded. */
	u32 epoch;
	struct pair_map threads_by_cpu, processes; /* each id is stored with one added */
};

static bool goes_to_trace(const struct perf_event_attr *attr)
{
	return attr->aux_output;
}

static const struct event *traced_event(const struct hwtrace *trace)
{
	vector_foreach(event, &trace->recording->header->events)
		if ((*event)->attr.type == trace->aux.facts[PT_PMU_TYPE])
			return *event;
	return NULL;
}

static struct error *add_flow(struct hwtrace *trace, const struct aux_stream *stream, u64 config)
{
	struct pt_flow *flow = vector_add(&trace->flows, NEW(struct pt_flow));

	flow->packets = (struct pt_packets){ trace->recording->reader, stream,
					     trace->aux.facts[PT_SNAPSHOTS] };
	flow->clock = (struct pt_clock){ trace->aux.facts, config };
	flow->lane = (struct lane){ &trace->synthesis, .sample.cpu = stream->cpu };
	flow->fetcher = &trace->fetcher;
	flow->aux = &trace->aux;
	flow->timed = trace->timed;
	return pt_packets_open(&flow->packets);
}

static struct error *add_flows(struct hwtrace *trace)
{
	vector_foreach(stream, &trace->aux.streams)
		TRY(add_flow(trace, *stream, traced_event(trace)->attr.config));
	return NULL;
}

static struct error *prepare(struct hwtrace *trace, const struct itrace *wanted)
{
	const struct header *header = trace->recording->header;
	const struct event *event = traced_event(trace);
	const u64 *facts = trace->aux.facts;

	if (!event)
		return error_new("%s is damaged: its trace belongs to none of its events. Record "
				 "again, or add --no-itrace.",
				 header->path);
	struct perf_event_attr attr = event->attr;
	if (wanted->newer_packets &&
	    (attr.config & EVENT_TRACE_BIT || header_any(header, goes_to_trace)))
		return error_usage("the letters o and I of --itrace are not supported");
	trace->timed = !wanted->timeless && attr.config & facts[PT_TSC_BIT] &&
		       facts[PT_HAS_TIME_ZERO] && attr.sample_type & PERF_SAMPLE_TIME;
	trace->synthesis.wanted = *wanted;
	if (wanted->unit != PERIOD_INSTRUCTIONS)
		trace->synthesis.tick_mask =
			~0ULL << (63 - __builtin_clzll(wanted->unit == PERIOD_TICKS ?
							       wanted->period :
							       pt_ticks(facts, wanted->period)));
	attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			   PERF_SAMPLE_PERIOD | (trace->timed ? PERF_SAMPLE_TIME : 0) |
			   (facts[PT_BY_CPU] ? PERF_SAMPLE_CPU : 0);
	synthesis_describe(&trace->synthesis, trace->recording->reader, &attr,
			   attr.config & POWER_STATES_BIT);
	return add_flows(trace);
}

static void free_flow(struct pt_flow *flow)
{
	pt_packets_close(&flow->packets);
	free(flow);
}

static void end_pass(struct hwtrace *trace)
{
	struct synthesis *synthesis = &trace->synthesis;

	vector_free_all(&trace->flows, free_flow);
	synthesis_free(synthesis);
	synthesis->error = NULL;
	synthesis->made = synthesis->faults = 0;
	fetcher_free(&trace->fetcher);
	pair_map_free(&trace->threads_by_cpu);
	pair_map_free(&trace->processes);
	trace->fetcher = (struct fetcher){ .recorded_machine = trace->fetcher.recorded_machine };
	trace->epoch = 0;
}

static void close_trace(void *own)
{
	struct hwtrace *trace = own;

	end_pass(trace);
	aux_index_free(&trace->aux);
	free(trace);
}

static s32 look_up(const struct pair_map *ids, s32 key, s32 otherwise)
{
	u64 stored = pair_map_get(ids, (u32)key, 0).number;

	return stored ? (s32)(stored - 1) : otherwise;
}

static void enter(struct hwtrace *trace, struct lane *lane, s32 tid)
{
	s32 pid = look_up(&trace->processes, tid, tid);
	struct scene scene = machine_scene(trace->recording->machine, pid, tid, trace->epoch);

	scene_name_by_number(&scene, tid, &trace->recording->catalog->pool);
	lane_enter(lane, pid, tid, &scene);
}

static struct error *run_flow(struct hwtrace *trace, struct pt_flow *flow, u64 limit)
{
	const struct aux_stream *stream = flow->packets.stream;

	enter(trace, &flow->lane,
	      stream->cpu < 0 ? stream->tid :
				look_up(&trace->threads_by_cpu, stream->cpu, stream->tid));
	pt_flow_run(flow, limit);
	struct error *error = error_first(trace->synthesis.error, flow->packets.error);
	trace->synthesis.error = flow->packets.error = NULL;
	return error;
}

/* The earliest stream runs until it has passed the next. */
static struct error *run_until(struct hwtrace *trace, u64 limit)
{
	for (;;) {
		struct pt_flow *first = NULL;
		u64 next = limit;

		vector_foreach(each, &trace->flows) {
			struct pt_flow *flow = *each;

			if (flow->ended || flow->time >= limit)
				continue;
			if (first)
				next = MIN(next, MAX(first->time, flow->time) + 1);
			if (!first || flow->time < first->time)
				first = flow;
		}
		if (!first)
			return NULL;
		TRY(run_flow(trace, first, trace->timed ? next : NO_LIMIT));
	}
}

static void note_thread(struct hwtrace *trace, s32 cpu, s32 pid, s32 tid)
{
	pair_map_set(&trace->processes, (u32)tid, 0, (u32)pid + 1ULL);
	if (cpu >= 0)
		pair_map_set(&trace->threads_by_cpu, (u32)cpu, 0, (u32)tid + 1ULL);
}

static void follow_threads(struct hwtrace *trace, const struct record *record,
			   const struct sample *id)
{
	const struct thread_record *thread = (const void *)record;
	const struct task_record *task = (const void *)record;
	bool leaves = record->misc & PERF_RECORD_MISC_SWITCH_OUT;

	if (record->type == PERF_RECORD_ITRACE_START ||
	    (record->type == PERF_RECORD_SWITCH_CPU_WIDE && leaves))
		note_thread(trace, id->cpu, thread->pid, thread->tid);
	else if (record_is_switch(record) && !leaves)
		note_thread(trace, id->cpu, id->pid, id->tid);
	else if (record->type == PERF_RECORD_FORK)
		note_thread(trace, -1, task->pid, task->tid);
	else if (record->type == PERF_RECORD_COMM)
		note_thread(trace, -1, thread->pid, thread->tid);
	if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		synthesis_forget_calls(&trace->synthesis, thread->tid);
}

static struct error *visit(void *context, const struct record *record, u64 offset)
{
	struct hwtrace *trace = context;
	const struct header *header = trace->recording->header;
	struct lane aside = { &trace->synthesis };

	if (trace->timed)
		TRY(run_until(trace, record_time(header, record)));
	/* Without times, a thread's trace is decoded when all its mappings are known. */
	vector_foreach(flow, &trace->flows)
		if (!trace->timed && record->type == PERF_RECORD_EXIT &&
		    (*flow)->packets.stream->cpu < 0 &&
		    (*flow)->packets.stream->tid == ((const struct task_record *)record)->tid)
			TRY(run_flow(trace, *flow, NO_LIMIT));
	trace->epoch = machine_epoch(trace->recording->machine);
	if (record->type != PERF_RECORD_SAMPLE) {
		sample_id_parse(header, record, &aside.sample);
		follow_threads(trace, record, &aside.sample);
	}
	if (record->type == PERF_RECORD_AUX && record_word(record, 2) & PERF_AUX_FLAG_TRUNCATED)
		lane_fault(&aside, FAULT_LOSS, 0, NULL);
	return trace->synthesis.sink.record(trace->synthesis.sink.context, record, offset);
}

static struct error *play(void *own, struct sink sink)
{
	struct hwtrace *trace = own;
	struct record_counts *counts = &trace->recording->counts;

	if (trace->synthesis.sink.sample) {
		end_pass(trace);
		TRY(add_flows(trace));
	}
	trace->synthesis.sink = sink;
	TRY(recording_play(trace->recording, true, visit, trace));
	trace->epoch = EPOCH_NOW;
	TRY(run_until(trace, NO_LIMIT));
	counts->by_type[RECORD_AUXTRACE] = 0;
	counts->by_type[RECORD_AUXTRACE_ERROR] += trace->synthesis.faults;
	return NULL;
}

struct error *hwtrace_attach(struct recording *recording, const struct itrace *wanted)
{
	struct hwtrace *trace = NEW(struct hwtrace);
	struct error *error = aux_index_read(&trace->aux, recording->reader);

	trace->recording = recording;
	if (!error && trace->aux.found)
		error = prepare(trace, wanted);
	if (error || !trace->aux.found)
		close_trace(trace);
	else
		recording->decoder = (struct decoder){ play, close_trace, trace };
	return error;
}
