#include "capture/aux_intake.h"

#include "base/clock.h"
#include "base/text.h"
#include "kernel/trace_pmus.h"

#define CORESIGHT_FRAME_SIZE 16

struct piece {
	struct trace_record record;
	struct output bytes;
};

/* For Intel PT it is the time stamp counter. For the others, perf only tells pieces apart by it. */
static u64 reference(void)
{
#if defined(__x86_64__) || defined(__i386__)
	return __builtin_ia32_rdtsc();
#else
	return clock_now();
#endif
}

static void take_pieces(struct aux_intake *aux)
{
	const struct capture_options *options = aux->sampler->options;
	const struct ring_set *set = &aux->sampler->samples;
	const struct target *target = set->target;
	size_t unit = aux->sampler->tracing->selector->traces == TRACE_CORESIGHT ?
			      CORESIGHT_FRAME_SIZE :
			      1;
	size_t most =
		options->snapshot_size ? MAX(options->snapshot_size / unit, 1) * unit : SIZE_MAX;

	for (u32 ring = 0; ring < ring_set_size(set); ring++) {
		const struct aux_ring *trace = &set->traces[ring];
		struct piece piece = {
			{ .ring = ring,
			  .tid = target->threads.items[target->by_thread ? ring : 0].tid,
			  .cpu = target->cpus.items[target->by_thread ? 0 : ring] }
		};

		if (trace->bytes)
			piece.record.offset = options->snapshots ?
						      aux_ring_snapshot(trace, most, &piece.bytes) :
						      aux_ring_drain(trace, &piece.bytes);
		piece.record.reference = reference();
		aux->has_begun |= piece.bytes.length > 0;
		if (piece.bytes.length)
			queue_put(&aux->pieces, copy_bytes(&piece, sizeof(piece)));
	}
}

void aux_intake_drain(struct aux_intake *aux, bool goes_on)
{
	if (!aux->sampler->tracing || aux->sampler->options->snapshots)
		return;
	take_pieces(aux);
	/* The kernel disables the event when its buffer is full, perhaps just after we emptied it.
	 */
	if (goes_on && aux->has_begun)
		counter_enable(aux->sampler->tracing, true);
}

void aux_intake_snapshot(struct aux_intake *aux, bool goes_on)
{
	if (!aux->sampler->tracing || !aux->sampler->options->snapshots)
		return;
	counter_enable(aux->sampler->tracing, false);
	take_pieces(aux);
	counter_enable(aux->sampler->tracing, goes_on);
}

void aux_intake_announce(const struct aux_intake *aux, struct output *records)
{
	const struct sampler *sampler = aux->sampler;
	const struct target *target = sampler->samples.target;
	const struct aux_ring *trace = sampler->samples.traces;
	SCOPED(free_scoped) int_vector online = { 0 };
	SCOPED(free_scoped) u64_vector facts = { 0 };

	if (!sampler->tracing)
		return;
	while (!trace->bytes)
		trace++;
	host_online_cpus(&sampler->options->sources->host, &online);

	const struct selector *selector = sampler->tracing->selector;
	struct trace_setup setup = { .attr = &selector->attr,
				     .cpus = target->by_thread ? &online : &target->cpus,
				     .clock = trace_clock(trace->page),
				     .by_cpu = !target->by_thread,
				     .whole_cpus = target->whole_cpus,
				     .snapshots = sampler->options->snapshots };
	vector_foreach(pmu, event_sources_pmus(sampler->options->sources))
		if (text_equal(pmu->name, selector->pmu))
			setup.pmu = pmu;
	trace_pmu_named(selector->pmu)->add_facts(&setup, &facts);

	size_t start = record_begin(records, RECORD_TIME_CONV, 0);
	output_bytes(records, &setup.clock, sizeof(setup.clock));
	record_end(records, start);
	start = record_begin(records, RECORD_AUXTRACE_INFO, 0);
	output_bytes(records, (u32[]){ selector->traces, 0 }, 2 * sizeof(u32));
	output_bytes(records, facts.items, facts.count * sizeof(u64));
	record_end(records, start);
}

struct error *aux_intake_write(struct aux_intake *aux, struct writer *writer)
{
	struct error *error = NULL;

	for (struct piece *piece; (piece = queue_poll(&aux->pieces));) {
		if (writer && !error)
			error = writer_add_trace(writer, piece->record, &piece->bytes);
		output_free(&piece->bytes);
		free(piece);
	}
	return error;
}

void aux_intake_free(struct aux_intake *aux)
{
	error_free(aux_intake_write(aux, NULL));
	queue_free(&aux->pieces);
}
