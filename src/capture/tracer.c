#include "capture/tracer.h"

#include "kernel/intel_pt.h"

/* Where a decoder learns which thread is on a CPU. */
enum { SWITCHES_UNKNOWN, SWITCHES_OF_TASKS = 2, SWITCHES_OF_CPUS };

struct piece {
	struct trace_record record;
	struct output bytes;
};

static u64 time_stamp_counter(void)
{
#if defined(__x86_64__) || defined(__i386__)
	return __builtin_ia32_rdtsc();
#else
	return 0;
#endif
}

static void take_pieces(struct tracer *tracer)
{
	const struct capture_options *options = tracer->sampler->options;
	const struct ring_set *set = &tracer->sampler->samples;
	const struct target *target = set->target;

	for (u32 ring = 0; ring < ring_set_size(set); ring++) {
		const struct trace_ring *trace = &set->traces[ring];
		struct piece piece = {
			{ .ring = ring,
			  .tid = target->threads.items[target->by_thread ? ring : 0].tid,
			  .cpu = target->cpus.items[target->by_thread ? 0 : ring] }
		};

		if (trace->bytes)
			piece.record.offset =
				options->snapshots ?
					trace_ring_snapshot(trace,
							    options->snapshot_size ?: SIZE_MAX,
							    &piece.bytes) :
					trace_ring_drain(trace, &piece.bytes);
		piece.record.reference = time_stamp_counter();
		if (piece.bytes.length)
			queue_put(&tracer->pieces, copy_bytes(&piece, sizeof(piece)));
	}
}

void tracer_drain(struct tracer *tracer)
{
	if (tracer->sampler->tracing && !tracer->sampler->options->snapshots)
		take_pieces(tracer);
}

void tracer_snapshot(struct tracer *tracer, bool goes_on)
{
	if (!tracer->sampler->tracing || !tracer->sampler->options->snapshots)
		return;
	counter_enable(tracer->sampler->tracing, false);
	take_pieces(tracer);
	counter_enable(tracer->sampler->tracing, goes_on);
}

void tracer_announce(const struct tracer *tracer, struct output *records)
{
	const struct sampler *sampler = tracer->sampler;
	const struct target *target = sampler->samples.target;
	const struct trace_ring *trace = sampler->samples.traces;
	u64 facts[PT_FACT_COUNT] = { [PT_SNAPSHOTS] = sampler->options->snapshots,
				     [PT_BY_CPU] = !target->by_thread,
				     [PT_SWITCH_SOURCE] = target->by_thread  ? SWITCHES_UNKNOWN :
							  target->whole_cpus ? SWITCHES_OF_CPUS :
									       SWITCHES_OF_TASKS };

	if (!sampler->tracing)
		return;
	while (!trace->bytes)
		trace++;
	vector_foreach(pmu, event_sources_pmus(sampler->options->sources))
		if (pmu_is_intel_pt(pmu))
			intel_pt_find_facts(pmu, trace->page, facts);
	size_t start = record_begin(records, RECORD_TIME_CONV, 0);
	output_bytes(records, &facts[PT_TIME_SHIFT], 3 * sizeof(u64));
	record_end(records, start);
	start = record_begin(records, RECORD_AUXTRACE_INFO, 0);
	output_bytes(records, (u32[]){ TRACE_INTEL_PT, 0 }, 2 * sizeof(u32));
	output_bytes(records, facts, sizeof(facts));
	record_end(records, start);
}

struct error *tracer_write(struct tracer *tracer, struct writer *writer)
{
	struct error *error = NULL;

	for (struct piece *piece; (piece = queue_poll(&tracer->pieces));) {
		if (writer && !error)
			error = writer_add_trace(writer, piece->record, &piece->bytes);
		output_free(&piece->bytes);
		free(piece);
	}
	return error;
}

void tracer_free(struct tracer *tracer)
{
	error_free(tracer_write(tracer, NULL));
	queue_free(&tracer->pieces);
}
