#include "hwtrace/etm_units.h"

#include "base/library.h"

#define LATEST_VERSION 2
#define ID_MASK 0x7f
#define ANY_ID 0x10
#define FIRST_MINOR_WITH_SIGNED_BRANCHES 4

typedef VECTOR(struct etm_unit) unit_vector;

static bool read_units(const struct aux_index *aux, unit_vector *units)
{
	struct cursor facts = cursor_over(aux->facts, aux->fact_count * sizeof(u64), false);
	u64 version = aux->facts[CORESIGHT_VERSION];

	cursor_array(&facts, CORESIGHT_FACT_COUNT, sizeof(u64));
	for (u32 left = (u32)aux->facts[CORESIGHT_TYPE_AND_CPUS]; left && !facts.overrun; left--) {
		u64 magic = cursor_u64(&facts);
		struct etm_unit unit = { (s32)cursor_u64(&facts), magic == MAGIC_ETE };
		u64 count = version ? cursor_u64(&facts) : ETM_ARCHITECTURE;
		const raw_u64 *registers = cursor_array(&facts, count, sizeof(u64));

		if (!registers || (magic != MAGIC_ETM4 && magic != MAGIC_ETE))
			return false;
		memcpy(unit.registers, registers, MIN(count, ETM_REGISTER_COUNT) * sizeof(u64));
		vector_add(units, unit);
	}
	return version <= LATEST_VERSION && units->count && !facts.overrun;
}

bool etm_can_decode(const struct aux_index *aux)
{
	SCOPED(free_scoped) unit_vector units = { 0 };

	return read_units(aux, &units);
}

/* The CPU's own, or else the first. */
static struct etm_unit unit_like(const unit_vector *units, s32 cpu)
{
	struct etm_unit unit = *units->items;

	vector_foreach(each, units)
		if (each->cpu == cpu)
			unit = *each;
	unit.cpu = cpu;
	return unit;
}

static void add_unit(struct etm_tree *tree, struct etm_unit unit, u64 id)
{
	vector_foreach(each, &tree->units)
		if (etm_unit_id(each) == id)
			return;
	unit.registers[ETM_TRACE_ID] = id;
	if (id && id < ETM_ID_COUNT)
		vector_add(&tree->units, unit);
}

static u32 sink_of(const struct hardware_id *id)
{
	return (u32)(id->id >> 8);
}

/* Newer kernels give out the ids as they go, and the same id may be in use at each sink. */
static void add_told_units(struct etm_tree *tree, const struct aux_index *aux,
			   const unit_vector *units, s32 cpu)
{
	const struct hardware_id *own = NULL;

	vector_foreach(each, &aux->hardware_ids)
		if (cpu >= 0 && each->cpu == cpu)
			own = each;
	vector_foreach(each, &aux->hardware_ids)
		if (!own || sink_of(each) == sink_of(own))
			add_unit(tree, unit_like(units, each->cpu), each->id & ID_MASK);
}

static bool add_decoder(const struct etm_tree *tree, const struct etm_unit *unit, int depth)
{
	const u64 *values = unit->registers;
	ocsd_ete_cfg ete = { .reg_idr0 = (u32)values[ETM_IDR0],
			     .reg_idr1 = (u32)values[ETM_IDR1],
			     .reg_idr2 = (u32)values[ETM_IDR2],
			     .reg_idr8 = (u32)values[ETM_IDR8],
			     .reg_devarch = (u32)values[ETM_ARCHITECTURE],
			     .reg_configr = (u32)values[ETM_CONFIG],
			     .reg_traceidr = etm_unit_id(unit),
			     .arch_ver = ARCH_AA64,
			     .core_prof = profile_CortexA };
	ocsd_etmv4_cfg etm = { .reg_idr0 = ete.reg_idr0,
			       .reg_idr1 = ete.reg_idr1,
			       .reg_idr2 = ete.reg_idr2,
			       .reg_idr8 = ete.reg_idr8,
			       .reg_configr = ete.reg_configr,
			       .reg_traceidr = ete.reg_traceidr,
			       .arch_ver = (ete.reg_idr1 >> 4 & 0xf) >=
							   FIRST_MINOR_WITH_SIGNED_BRANCHES ?
						   ARCH_AA64 :
						   ARCH_V8,
			       .core_prof = profile_CortexA };
	bool as_ete = unit->is_ete && depth == OCSD_CREATE_FLG_FULL_DECODER;
	u8 id;

	/* OpenCSD hands out packets only for ETMv4, whose reader takes ETE as its version 5. */
	if (unit->is_ete)
		etm.reg_idr1 = (ete.reg_devarch >> 12 & 0xf) << 8 | (ete.reg_devarch >> 16 & 0xf)
									    << 4;
	return !LIBRARY_CALL(tree->library, ocsd_dt_create_decoder, tree->handle,
			     as_ete ? OCSD_BUILTIN_DCD_ETE : OCSD_BUILTIN_DCD_ETMV4I, depth,
			     as_ete ? (void *)&ete : (void *)&etm, &id);
}

struct error *etm_tree_open(struct etm_tree *tree, const struct aux_index *aux,
			    const struct aux_stream *stream, int depth)
{
	SCOPED(free_scoped) unit_vector units = { 0 };

	*tree = (struct etm_tree){ .framed = !stream->unframed };
	if (!read_units(aux, &units))
		return error_new("the trace's units are not ETMv4 or ETE");
	if (!tree->framed)
		add_unit(tree, unit_like(&units, stream->cpu), ANY_ID);
	else if (aux->hardware_ids.count)
		add_told_units(tree, aux, &units, stream->cpu);
	else
		vector_foreach(unit, &units)
			add_unit(tree, *unit, unit->registers[ETM_TRACE_ID] & UINT8_MAX);
	TRY(library_load(LIBRARY_OPENCSD_C_API, &tree->library));
	tree->handle =
		LIBRARY_CALL(tree->library, ocsd_create_dcd_tree,
			     tree->framed ? OCSD_TRC_SRC_FRAME_FORMATTED : OCSD_TRC_SRC_SINGLE,
			     OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC);
	if (!tree->handle)
		out_of_memory();
	vector_foreach(unit, &tree->units)
		if (!add_decoder(tree, unit, depth))
			return error_new(
				"OpenCSD cannot decode what the trace unit of CPU %d was set up "
				"to write. Add --no-itrace to read the rest.",
				unit->cpu);
	return NULL;
}

void etm_tree_close(struct etm_tree *tree)
{
	if (tree->handle)
		LIBRARY_CALL(tree->library, ocsd_destroy_dcd_tree, tree->handle);
	vector_free(&tree->units);
}

bool etm_tree_feed(struct etm_tree *tree, struct cursor *bytes)
{
	BLAME_CRASHES("OpenCSD has crashed on this trace, which may be damaged. Add --no-itrace to "
		      "read the rest.");
	__typeof__(&ocsd_dt_process_data) process =
		LIBRARY_FUNCTION(tree->library, ocsd_dt_process_data);
	size_t step = tree->framed ? OCSD_DFRMTR_FRAME_SIZE : 1;
	u32 size = (u32)(bytes->left - bytes->left % step), taken = 0;
	ocsd_datapath_resp_t answer = process(tree->handle, OCSD_OP_RESET, 0, 0, NULL, NULL);

	if (size)
		answer = process(tree->handle, OCSD_OP_DATA, 0, size, bytes->at, &taken);
	if (!OCSD_DATA_RESP_IS_FATAL(answer) && taken == size) {
		cursor_bytes(bytes, bytes->left);
		return !OCSD_DATA_RESP_IS_FATAL(
			process(tree->handle, OCSD_OP_EOT, 0, 0, NULL, NULL));
	}
	cursor_bytes(bytes, MIN(bytes->left, MAX(ROUND_UP(taken, step), step)));
	return false;
}
