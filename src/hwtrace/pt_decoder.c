/* Intel PT behind the interface of decoding.h. */
#include "hwtrace/decoding.h"
#include "hwtrace/pt_flow.h"

/* Bits of the event's config that the recording's facts do not name. */
#define POWER_STATES_BIT BIT(4)
#define EVENT_TRACE_BIT BIT(31)

struct pt_stream {
	struct trace_flow flow;
	struct pt_flow pt;
};

static bool find_pmu(const struct aux_index *aux, u32 *type)
{
	*type = (u32)aux->facts[PT_PMU_TYPE];
	return true;
}

static bool goes_to_trace(const struct perf_event_attr *attr)
{
	return attr->aux_output;
}

static struct error *describe(struct decoding *decoding, struct perf_event_attr attr)
{
	const struct itrace *wanted = &decoding->synthesis.wanted;
	const u64 *facts = decoding->aux.facts;

	if (wanted->newer_packets && (attr.config & EVENT_TRACE_BIT ||
				      header_any(decoding->recording->header, goes_to_trace)))
		return error_usage("the letters o and I of --itrace are not supported");
	if (!(attr.config & facts[PT_TSC_BIT]) || !facts[PT_HAS_TIME_ZERO]) {
		decoding->timed = false;
		attr.sample_type &= ~(u64)PERF_SAMPLE_TIME;
	}
	if (wanted->unit != PERIOD_INSTRUCTIONS)
		decoding->synthesis.tick_mask =
			~0ULL << (63 - __builtin_clzll(wanted->unit == PERIOD_TICKS ?
							       wanted->period :
							       pt_ticks(facts, wanted->period)));
	synthesis_describe(&decoding->synthesis, decoding->recording->reader, &attr,
			   attr.config & POWER_STATES_BIT);
	return NULL;
}

static struct error *open_flow(struct trace_flow *flow)
{
	struct decoding *decoding = flow->decoding;
	struct pt_flow *pt = &((struct pt_stream *)flow)->pt;

	pt->packets = (struct pt_packets){ decoding->recording->reader, flow->stream,
					   decoding->aux.facts[PT_SNAPSHOTS] };
	pt->clock = (struct pt_clock){ decoding->aux.facts, decoding->traced->attr.config };
	pt->lane = (struct lane){ &decoding->synthesis, .sample.cpu = flow->stream->cpu };
	pt->fetcher = &decoding->fetcher;
	pt->aux = &decoding->aux;
	pt->timed = decoding->timed;
	return pt_packets_open(&pt->packets);
}

static struct error *run(struct trace_flow *flow, u64 limit)
{
	struct pt_flow *pt = &((struct pt_stream *)flow)->pt;

	flow_enter(flow, &pt->lane, flow->tid);
	pt_flow_run(pt, limit);
	flow->time = pt->time;
	flow->ended = pt->ended;
	flow->is_blind = pt->lane.in_gap;
	return error_take(&pt->packets.error);
}

static void close_flow(struct trace_flow *flow)
{
	pt_packets_close(&((struct pt_stream *)flow)->pt.packets);
}

const struct trace_decoder pt_decoder = {
	sizeof(struct pt_stream), find_pmu, describe, open_flow, run, close_flow
};
