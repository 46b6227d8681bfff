/* Arm SPE behind the interface of decoding.h. An operation is a sample of each of its events. */
#include "hwtrace/aux_segments.h"
#include "hwtrace/decoding.h"
#include "hwtrace/spe_packets.h"

/* Up to Linux 6.12, perf wrote two facts. Since then it writes these, and a block for each CPU. */
#define EARLY_FACT_COUNT 2
enum { FACT_VERSION, FACT_COUNT, FACT_PMU_TYPE };
enum { BLOCK_MAGIC, BLOCK_CPU, BLOCK_COUNT, BLOCK_CORE };

static const struct {
	const char *name;
	u8 letter; /* its bit among the operations that are wanted; 0 for that of branches */
	u64 event; /* 0 for every access */
} kinds[OPERATION_EVENT_COUNT] = {
	{ "l1d-miss", OPERATIONS_L1, SPE_L1_MISS },
	{ "l1d-access", OPERATIONS_L1, SPE_L1_ACCESS },
	{ "llc-miss", OPERATIONS_LAST_LEVEL, SPE_LAST_LEVEL_MISS },
	{ "llc-access", OPERATIONS_LAST_LEVEL, SPE_LAST_LEVEL_ACCESS },
	{ "tlb-miss", OPERATIONS_TLB, SPE_TLB_MISS },
	{ "tlb-access", OPERATIONS_TLB, SPE_TLB_ACCESS },
	{ "branch-miss", 0, SPE_MISPREDICTED },
	{ "remote-access", OPERATIONS_REMOTE, SPE_REMOTE },
	{ "memory", OPERATIONS_MEMORY, 0 },
};

struct spe_flow {
	struct trace_flow flow;
	struct aux_segments segments;
	struct lane lane;
	u64 core;
	struct spe_operation next;
	bool knows_time; /* of that operation, not only of its segment */
};

static bool find_pmu(const struct aux_index *aux, u32 *type)
{
	*type = (u32)aux->facts[aux->fact_count > EARLY_FACT_COUNT ? FACT_PMU_TYPE : 0];
	return true;
}

static struct error *describe(struct decoding *decoding, struct perf_event_attr attr)
{
	struct synthesis *synthesis = &decoding->synthesis;
	struct itrace *wanted = &synthesis->wanted;
	struct reader *reader = decoding->recording->reader;
	bool all = wanted->everything || (!wanted->typed && !wanted->operations);

	if (wanted->typed &&
	    (wanted->calls || wanted->returns || wanted->chain_size || wanted->history_size))
		return error_usage(
			"Arm SPE samples single operations, so it has no calls, stacks or "
			"branch stacks. Leave out the letters c, r, g and l of --itrace.");
	if (wanted->has_period && wanted->unit != PERIOD_INSTRUCTIONS)
		return error_usage(
			"for Arm SPE, the period of --itrace is a number of samples, as in i10i");
	wanted->period = wanted->has_period ? wanted->period : 1;
	attr = synthesis_attr(&attr);
	attr.sample_type |= PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT |
			    (decoding->traced->attr.sample_type & PERF_SAMPLE_PHYS_ADDR);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (all ||
		    (kinds[i].letter ? wanted->operations & kinds[i].letter : wanted->branches))
			synthesis->operations[i] = synthesis_add_event(
				reader, attr, PERF_TYPE_HARDWARE, 0, kinds[i].name);
	attr.sample_period = wanted->period;
	if (wanted->instructions)
		synthesis->instructions =
			synthesis_add_event(reader, attr, PERF_TYPE_HARDWARE,
					    PERF_COUNT_HW_INSTRUCTIONS, "instructions");
	return NULL;
}

static u64 core_of(const struct decoding *decoding, s32 cpu)
{
	const struct aux_index *aux = &decoding->aux;
	u64 at = aux->fact_count > EARLY_FACT_COUNT ? aux->facts[FACT_COUNT] : aux->fact_count;

	for (; at < aux->fact_count && aux->fact_count - at > BLOCK_CORE;
	     at += BLOCK_CORE + MIN(aux->facts[at + BLOCK_COUNT], aux->fact_count))
		if (cpu < 0 || aux->facts[at + BLOCK_CPU] == (u64)cpu)
			return aux->facts[at + BLOCK_CORE];
	return strtoull(header_text(decoding->recording->header, FEATURE_CPUID) ?: "", NULL, 16);
}

/* A record that a full buffer has cut is dropped. */
static void advance(struct spe_flow *spe)
{
	const struct decoding *decoding = spe->flow.decoding;

	do {
		while (!spe_operation_next(&spe->segments.bytes, &spe->next)) {
			if ((spe->flow.ended = !aux_segments_next(&spe->segments)))
				return;
			if (spe->segments.starts_anywhere)
				spe_find_record(&spe->segments.bytes);
		}
	} while (!spe->next.has_instruction && !spe->next.damaged);
	spe->knows_time = decoding->timed && spe->next.has_ticks && decoding->aux.clock.multiplier;
	if (decoding->timed)
		spe->flow.time =
			MIN(NO_LIMIT - 1,
			    spe->knows_time ? time_of_ticks(&decoding->aux.clock, spe->next.ticks) :
					      spe->segments.time);
}

static struct error *open_flow(struct trace_flow *flow)
{
	struct spe_flow *spe = (struct spe_flow *)flow;

	spe->segments = (struct aux_segments){ flow->decoding->recording->reader, flow->stream, 1 };
	spe->lane = (struct lane){ &flow->decoding->synthesis, .sample.cpu = flow->stream->cpu };
	spe->core = core_of(flow->decoding, flow->stream->cpu);
	advance(spe);
	return error_take(&spe->segments.error);
}

static void make_samples(struct spe_flow *spe)
{
	const struct spe_operation *operation = &spe->next;
	struct lane *lane = &spe->lane;
	const struct synthesis *synthesis = lane->synthesis;
	u64 ip = operation->addresses[SPE_INSTRUCTION],
	    source = spe_data_source(operation, spe->core);

	lane->sample.extra.weight = operation->latency;
	lane->sample.extra.data_source = source;
	lane->sample.extra.physical_address = operation->addresses[SPE_PHYSICAL];
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!synthesis->operations[i] ||
		    !(kinds[i].event ? operation->events & kinds[i].event : source))
			continue;
		lane->sample.address =
			operation->addresses[kinds[i].letter ? SPE_DATA : SPE_TARGET];
		lane_sample(lane, synthesis->operations[i], ip, 1, 0);
	}
	lane->sample.address = operation->addresses[SPE_DATA];
	lane_instruction(lane, ip, 0);
}

static struct error *run(struct trace_flow *flow, u64 limit)
{
	struct spe_flow *spe = (struct spe_flow *)flow;
	struct lane *lane = &spe->lane;

	for (bool first = true; !flow->ended && flow->time < limit && !lane->synthesis->error;
	     first = false) {
		s32 tid = spe->knows_time ? flow->tid : flow_only_thread(flow);

		/* The hardware's id may be of another namespace than the recording's. */
		if (spe->next.has_tid && flow->stream->cpu >= 0 &&
		    (tid < 0 || decoding_knows_thread(flow->decoding, spe->next.tid)))
			tid = spe->next.tid;
		if (first || tid != lane->sample.tid)
			flow_enter(flow, lane, tid);
		lane->sample.time = flow->time;
		if (spe->next.damaged)
			lane_fault(lane, FAULT_PACKET, spe->next.addresses[SPE_INSTRUCTION], NULL);
		else
			make_samples(spe);
		advance(spe);
	}
	return error_take(&spe->segments.error);
}

static void close_flow(struct trace_flow *flow)
{
	aux_segments_free(&((struct spe_flow *)flow)->segments);
}

const struct trace_decoder spe_decoder = {
	sizeof(struct spe_flow), find_pmu, describe, open_flow, run, close_flow
};
