#include "hwtrace/hwtrace.h"

#include "hwtrace/decoding.h"

struct hwtrace {
	struct decoding decoding;
	const struct trace_decoder *decoder;
	VECTOR(struct trace_flow *) flows;
};

static struct error *open_flows(struct hwtrace *trace)
{
	vector_foreach(stream, &trace->decoding.aux.streams) {
		struct trace_flow *flow =
			vector_add(&trace->flows, (void *)NEW_ARRAY(u8, trace->decoder->flow_size));

		*flow = (struct trace_flow){ &trace->decoding, *stream, .tid = (*stream)->tid };
		if ((*stream)->cpu >= 0)
			pair_map_set_pointer(&trace->decoding.flows_by_cpu, (u32)(*stream)->cpu, 0,
					     flow);
		TRY(trace->decoder->open(flow));
	}
	return NULL;
}

static struct error *prepare(struct hwtrace *trace, u32 pmu, const struct itrace *wanted)
{
	struct decoding *decoding = &trace->decoding;
	const struct header *header = decoding->recording->header;

	vector_foreach(event, &header->events)
		if (!decoding->traced && (*event)->attr.type == pmu)
			decoding->traced = *event;
	if (!decoding->traced)
		return error_new("%s is damaged: its trace belongs to none of its events. Record "
				 "again, or add --no-itrace.",
				 header->path);
	if (wanted->typed && wanted->operations && decoding->aux.type != TRACE_ARM_SPE)
		return error_usage("the letters f, m, t, a and M of --itrace are for Arm SPE, and "
				   "%s has %s",
				   header->path, trace_name(decoding->aux.type));
	if (decoding->aux.type != TRACE_INTEL_PT && !wanted->instructions && !wanted->branches &&
	    !wanted->errors && !wanted->operations)
		return error_usage(
			"the letters x, w and p of --itrace are for Intel PT, and %s has %s",
			header->path, trace_name(decoding->aux.type));

	struct perf_event_attr attr = decoding->traced->attr;
	decoding->timed = !wanted->timeless && attr.sample_type & PERF_SAMPLE_TIME;
	decoding->synthesis.wanted = *wanted;
	attr.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			   PERF_SAMPLE_PERIOD | (decoding->timed ? PERF_SAMPLE_TIME : 0) |
			   (decoding->aux.by_cpu ? PERF_SAMPLE_CPU : 0);
	TRY(trace->decoder->describe(decoding, attr));
	return open_flows(trace);
}

static void end_pass(struct hwtrace *trace)
{
	vector_foreach(flow, &trace->flows)
		trace->decoder->close(*flow);
	vector_free_all(&trace->flows, free);
	decoding_restart(&trace->decoding);
}

static void close_trace(void *own)
{
	struct hwtrace *trace = own;

	end_pass(trace);
	aux_index_free(&trace->decoding.aux);
	free(trace);
}

static struct error *run_flow(struct hwtrace *trace, struct trace_flow *flow, u64 limit)
{
	struct error *of_decoder = trace->decoder->run(flow, limit);

	flow->threads_since_run = flow->is_occupied;
	return error_first(error_take(&trace->decoding.synthesis.error), of_decoder);
}

/* The earliest stream runs until it has passed the next. */
static struct error *run_until(struct hwtrace *trace, u64 limit)
{
	for (;;) {
		struct trace_flow *first = NULL;
		u64 next = limit;

		vector_foreach(each, &trace->flows) {
			struct trace_flow *flow = *each;

			if (flow->ended || flow->time >= limit)
				continue;
			if (first)
				next = MIN(next, MAX(first->time, flow->time) + 1);
			if (!first || flow->time < first->time)
				first = flow;
		}
		if (!first)
			return NULL;
		TRY(run_flow(trace, first, trace->decoding.timed ? next : NO_LIMIT));
	}
}

static struct error *visit(void *context, const struct record *record, u64 offset)
{
	struct hwtrace *trace = context;
	struct decoding *decoding = &trace->decoding;
	const struct header *header = decoding->recording->header;
	struct lane aside = { &decoding->synthesis };

	if (decoding->timed)
		TRY(run_until(trace, record_time(header, record)));
	/* Without times, a thread's trace is decoded when all its mappings are known. */
	vector_foreach(flow, &trace->flows)
		if (!decoding->timed && record->type == PERF_RECORD_EXIT &&
		    (*flow)->stream->cpu < 0 &&
		    (*flow)->stream->tid == ((const struct task_record *)record)->tid)
			TRY(run_flow(trace, *flow, NO_LIMIT));
	if (record->type != PERF_RECORD_SAMPLE)
		sample_id_parse(header, record, &aside.sample);
	decoding_follow(decoding, record, &aside.sample);
	if (record->type == PERF_RECORD_AUX &&
	    aux_ends_in_loss(&decoding->aux, record_word(record, 2)))
		lane_fault(&aside, FAULT_LOSS, 0, NULL);
	return sink_record(&decoding->synthesis.sink, record, offset);
}

static struct error *play(void *own, struct sink sink)
{
	struct hwtrace *trace = own;
	struct decoding *decoding = &trace->decoding;
	struct record_counts *counts = &decoding->recording->counts;

	if (decoding->synthesis.sink.sample) {
		end_pass(trace);
		TRY(open_flows(trace));
	}
	decoding->synthesis.sink = sink;
	TRY(recording_play(decoding->recording, true, visit, trace));
	decoding->epoch = EPOCH_NOW;
	TRY(run_until(trace, NO_LIMIT));
	counts->by_type[RECORD_AUXTRACE] = 0;
	counts->by_type[RECORD_AUXTRACE_ERROR] += decoding->synthesis.faults;
	return NULL;
}

struct error *hwtrace_attach(struct recording *recording, const struct itrace *wanted)
{
	static const struct trace_decoder *const decoders[] = { [TRACE_INTEL_PT] = &pt_decoder,
								[TRACE_CORESIGHT] =
									&coresight_decoder,
								[TRACE_ARM_SPE] = &spe_decoder };
	struct hwtrace *trace = NEW(struct hwtrace);
	struct aux_index *aux = &trace->decoding.aux;
	struct error *error = aux_index_read(aux, recording->reader);
	u32 pmu = 0;

	trace->decoding.recording = recording;
	trace->decoder = aux->type < ARRAY_SIZE(decoders) ? decoders[aux->type] : NULL;

	if (error || !trace->decoder || !trace->decoder->find_pmu(aux, &pmu)) {
		aux_index_free(aux);
		free(trace);
		return error;
	}
	error = prepare(trace, pmu, wanted);
	if (error)
		close_trace(trace);
	else
		recording->decoder = (struct decoder){ play, close_trace, trace };
	return error;
}
