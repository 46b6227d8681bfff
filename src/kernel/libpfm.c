#include "kernel/libpfm.h"

#include "base/library.h"
#include "base/text.h"

#include <ctype.h>
#include <perfmon/pfmlib_perf_event.h>

struct lister {
	void *library;
	libpfm_visitor *visit;
	void *context;
	pfm_pmu_info_t pmu;
};

#define PFM(function, ...) LIBRARY_CALL(lister->library, function, __VA_ARGS__)

#define HASWELL "hsw|hsw_ep|bdw|bdw_ep"
#define SKYLAKE "skl|skx|clx"
#define ICE_LAKE "icl|icx"

/* libpfm 4.13 has other codes for these than Intel's tables, and would count something else. */
static const struct {
	const char *cpus, *name;
	u64 config, config1;
} corrections[] = {
	{ ".*", "inst_retired.any", 0xc0 },
	{ ".*", "cpu_clk_unhalted.thread", 0x3c },
	{ "glm", "cpu_clk_unhalted.core", 0x3c },
	{ "glm", "cpu_clk_unhalted.core_p", 0x3c },
	{ "glm|tmt", "cpu_clk_unhalted.ref", 0x300 },
	{ "ivb|ivb_ep", "move_elimination.int_eliminated", 0x158 },
	{ "ivb|ivb_ep", "move_elimination.int_not_eliminated", 0x458 },
	{ HASWELL, "l2_rqsts.demand_data_rd_hit", 0xc124 },
	{ HASWELL, "l2_rqsts.rfo_hit", 0xc224 },
	{ HASWELL, "l2_rqsts.code_rd_hit", 0xc424 },
	{ HASWELL, "l2_rqsts.l2_pf_miss", 0x3024 },
	{ HASWELL, "l2_rqsts.l2_pf_hit", 0xd024 },
	{ HASWELL, "uops_retired.total_cycles", 0x108001c2 },
	{ SKYLAKE, "uops_retired.stall_cycles", 0x18002c2 },
	{ SKYLAKE, "uops_retired.total_cycles", 0x108002c2 },
	{ ICE_LAKE, "mem_load_misc_retired.uc", 0x4d4 },
	{ ICE_LAKE "|spr", "topdown.backend_bound_slots", 0x2a4 },
	{ ICE_LAKE "|spr", "topdown.br_mispredict_slots", 0x8a4 },
	{ "spr", "topdown.bad_spec_slots", 0x4a4 },
	{ "spr", "topdown.memory_bound_slots", 0x10a4 },
	{ "spr", "mem_trans_retired.store_sample", 0x2cd },
	{ "spr", "uops_retired.ms", 0x4c2, 0x8 },
	{ "spr", "exe.amx_busy", 0x2b7 },
	{ "spr", "arith.idiv_active", 0x10008b0 },
	{ "spr", "arith.int_divider_active", 0x10008b0 },
	{ "spr", "int_misc.unknown_branch_cycles", 0x40ad, 0x7 },
};

static char *terms_of(const char *cpu, const char *name, u64 config, u64 config1)
{
	for (size_t i = 0; i < ARRAY_SIZE(corrections); i++) {
		if (text_equal(corrections[i].name, name) &&
		    text_matches_whole(corrections[i].cpus, cpu)) {
			config = corrections[i].config;
			config1 = corrections[i].config1;
		}
	}
	return config1 ? format_text("config=%#llx,config1=%#llx", config, config1) :
			 format_text("config=%#llx", config);
}

/* `mask` is NULL for the event by itself. One that needs more to be said is passed over. */
static void offer(const struct lister *lister, const pfm_event_info_t *event,
		  const pfm_event_attr_info_t *mask)
{
	const char *part = mask ? mask->name : "";
	AUTO_FREE char *own_name =
		format_text("%s::%s%s%s", lister->pmu.name, event->name, mask ? ":" : "", part);
	struct perf_event_attr attr = { 0 };
	pfm_perf_encode_arg_t encoding = { .attr = &attr, .size = sizeof(encoding) };

	if (PFM(pfm_get_os_event_encoding, own_name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT,
		&encoding) != PFM_SUCCESS ||
	    attr.type == PERF_TYPE_HARDWARE)
		return;

	AUTO_FREE char *name = format_text("%s%s%s", event->name, mask ? "." : "", part);
	AUTO_FREE char *description = text_printable((mask ? mask->desc : event->desc) ?: "");

	for (char *at = name; *at; at++)
		*at = (char)tolower((u8)*at);

	AUTO_FREE char *terms = terms_of(lister->pmu.name, name, attr.config, attr.config1);
	lister->visit(lister->context,
		      &(struct libpfm_event){ name, terms, description, attr.type });
}

static void list_event(const struct lister *lister, int index)
{
	pfm_event_info_t event = { .size = sizeof(event) };

	if (PFM(pfm_get_event_info, index, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return;
	offer(lister, &event, NULL);
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (PFM(pfm_get_event_attr_info, index, i, PFM_OS_NONE, &mask) == PFM_SUCCESS &&
		    mask.type == PFM_ATTR_UMASK)
			offer(lister, &event, &mask);
	}
}

struct error *libpfm_list(libpfm_visitor *visit, void *context)
{
	struct lister *lister = &(struct lister){ .visit = visit, .context = context };

	TRY(library_load(LIBRARY_PFM, &lister->library));
	if (LIBRARY_FUNCTION(lister->library, pfm_initialize)() != PFM_SUCCESS)
		return NULL;
	/* A newer library than our header has more of them, and says where they end. */
	for (int number = PFM_PMU_NONE, status = 0; status != PFM_ERR_INVAL; number++) {
		lister->pmu = (pfm_pmu_info_t){ .size = sizeof(lister->pmu) };
		status = PFM(pfm_get_pmu_info, (pfm_pmu_t)number, &lister->pmu);
		if (status != PFM_SUCCESS || !lister->pmu.is_present ||
		    lister->pmu.type != PFM_PMU_TYPE_CORE)
			continue;
		for (int index = lister->pmu.first_event; index != -1;
		     index = PFM(pfm_get_event_next, index))
			list_event(lister, index);
	}
	LIBRARY_FUNCTION(lister->library, pfm_terminate)();
	return NULL;
}

bool libpfm_is_forced(void)
{
	return getenv("LIBPFM_FORCE_PMU");
}
