/*
 * CoreSight behind the interface of decoding.h. Its time stamps may come from a clock that the
 * kernel does not know. So each segment is decoded whole, at the time when it ended.
 */
#include "base/library.h"
#include "hwtrace/aux_segments.h"
#include "hwtrace/etm_path.h"

#include <elf.h>

struct etm_flow {
	struct trace_flow flow;
	struct aux_segments segments;
	struct etm_tree tree;
	struct etm_path *paths, *by_id[ETM_ID_COUNT]; /* one for each of the tree's units */
	u64 last_time;
};

static bool find_pmu(const struct aux_index *aux, u32 *type)
{
	*type = (u32)(aux->facts[CORESIGHT_TYPE_AND_CPUS] >> 32);
	return etm_can_decode(aux);
}

static struct error *describe(struct decoding *decoding, struct perf_event_attr attr)
{
	struct itrace *wanted = &decoding->synthesis.wanted;

	if (wanted->has_period && wanted->unit != PERIOD_INSTRUCTIONS)
		return error_usage("for CoreSight, the period of --itrace is a number of "
				   "instructions, as in i1000i");
	/* As in perf, `script` shows every branch unless it is told otherwise. */
	wanted->calls &= wanted->typed;
	wanted->transactions = wanted->ptwrites = wanted->power = false;
	decoding->fetcher.recorded_machine = EM_AARCH64;
	synthesis_describe(&decoding->synthesis, decoding->recording->reader, &attr, false);
	return NULL;
}

static struct etm_path *path_of(const struct etm_flow *etm, u8 id)
{
	return etm->tree.framed ? etm->by_id[id % ETM_ID_COUNT] : etm->paths;
}

static ocsd_datapath_resp_t take_element(const void *etm, UNUSED ocsd_trc_index_t index, u8 id,
					 const ocsd_generic_trace_elem *element)
{
	struct etm_path *path = path_of(etm, id);

	if (path)
		etm_path_take(path, element);
	return OCSD_RESP_CONT;
}

static u32 read_code(const void *etm, ocsd_vaddr_t address, UNUSED ocsd_mem_space_acc_t space,
		     u8 id, u32 size, u8 *bytes)
{
	const struct etm_path *path = path_of(etm, id);

	return path ? etm_path_read(path, address, bytes, size) : 0;
}

static struct error *advance(struct etm_flow *etm)
{
	etm->flow.ended = !aux_segments_next(&etm->segments);
	etm->flow.is_blind = etm->segments.after_gap;
	if (etm->flow.is_blind)
		synthesis_forget_all_calls(&etm->flow.decoding->synthesis);
	if (etm->flow.decoding->timed)
		etm->flow.time = MIN(etm->segments.time, NO_LIMIT - 1);
	return error_take(&etm->segments.error);
}

static struct error *open_flow(struct trace_flow *flow)
{
	struct etm_flow *etm = (struct etm_flow *)flow;
	struct decoding *decoding = flow->decoding;
	const struct etm_tree *tree = &etm->tree;

	TRY(etm_tree_open(&etm->tree, &decoding->aux, flow->stream, OCSD_CREATE_FLG_FULL_DECODER));
	etm->paths = NEW_ARRAY(struct etm_path, tree->units.count + 1);
	for (size_t i = 0; i < tree->units.count; i++) {
		const struct etm_unit *unit = &tree->units.items[i];

		etm->paths[i] =
			(struct etm_path){ flow,
					   unit,
					   { &decoding->synthesis,
					     .sample.cpu =
						     decoding->aux.by_cpu ? unit->cpu : -1 } };
		etm->by_id[etm_unit_id(unit)] = &etm->paths[i];
	}
	if (LIBRARY_CALL(tree->library, ocsd_dt_set_gen_elem_outfn, tree->handle, take_element,
			 etm) ||
	    LIBRARY_CALL(tree->library, ocsd_dt_add_callback_trcid_mem_acc, tree->handle, 0, ~0ULL,
			 OCSD_MEM_SPACE_ANY, read_code, etm))
		out_of_memory();
	etm->segments = (struct aux_segments){ decoding->recording->reader, flow->stream,
					       tree->framed ? OCSD_DFRMTR_FRAME_SIZE : 1 };
	return advance(etm);
}

static void decode_segment(struct etm_flow *etm)
{
	const struct trace_flow *flow = &etm->flow;
	size_t count = etm->tree.units.count;
	struct lane aside = {
		&flow->decoding->synthesis,
		.sample = { .time = flow->time, .cpu = flow->stream->cpu, .pid = -1, .tid = -1 }
	};

	if (etm->segments.after_gap)
		synthesis_forget_all_calls(aside.synthesis);
	for (struct etm_path *path = etm->paths; path < etm->paths + count; path++) {
		/* Who ran on the other CPUs of a shared sink, only the trace can say. */
		bool is_own = flow->stream->cpu < 0 || flow->stream->cpu == path->unit->cpu;

		etm_path_enter(path, is_own ? flow_only_thread(flow) : -1);
		path->lane.sample.time = flow->time;
		path->since = etm->last_time;
		path->has_begun = false;
	}
	while (etm->segments.bytes.left && !aside.synthesis->error) {
		bool is_whole = etm_tree_feed(&etm->tree, &etm->segments.bytes);

		for (struct etm_path *path = etm->paths; path < etm->paths + count; path++)
			etm_path_end(path, 0);
		if (!is_whole) {
			synthesis_forget_all_calls(aside.synthesis);
			lane_fault(&aside, FAULT_PACKET, 0, NULL);
		}
	}
	if (etm->segments.has_own_time)
		etm->last_time = flow->time;
}

static struct error *run(struct trace_flow *flow, u64 limit)
{
	struct etm_flow *etm = (struct etm_flow *)flow;

	while (!flow->ended && flow->time < limit && !flow->decoding->synthesis.error) {
		decode_segment(etm);
		TRY(advance(etm));
	}
	return NULL;
}

static void close_flow(struct trace_flow *flow)
{
	struct etm_flow *etm = (struct etm_flow *)flow;

	etm_tree_close(&etm->tree);
	aux_segments_free(&etm->segments);
	free(etm->paths);
}

const struct trace_decoder coresight_decoder = {
	sizeof(struct etm_flow), find_pmu, describe, open_flow, run, close_flow
};
