#include "base/file.h"
#include "base/text.h"
#include "kernel/trace_pmus.h"

#define FORMAT_VERSION 1
/* The id of a CPU's unit, unless the kernel tells of another in a record. */
#define FIXED_TRACE_ID(cpu) (0x10 + 2 * (u64)(cpu))
#define ETE_ARCHITECTURE 0x5a13
#define THREAD_ID_SIZE 4
/* Bits of the event's config, which older kernels have no terms for. */
#define CONFIG_THREADS_FROM_EL1 BIT(14)
#define CONFIG_THREADS_FROM_EL2 BIT(15)

static const char *const register_files[ETM_REGISTER_COUNT] = {
	[ETM_IDR0] = "trcidr/trcidr0",
	[ETM_IDR1] = "trcidr/trcidr1",
	[ETM_IDR2] = "trcidr/trcidr2",
	[ETM_IDR8] = "trcidr/trcidr8",
	[ETM_AUTHENTICATION] = "mgmt/trcauthstatus",
	[ETM_ARCHITECTURE] = "mgmt/trcdevarch",
};

/* 0 if the unit lacks it. */
static u64 read_register(const struct pmu *pmu, int cpu, enum etm_register which)
{
	AUTO_FREE char *text =
		file_read_value("%s/cpu%d/%s", pmu->directory, cpu, register_files[which]);
	u64 value;

	return text && text_to_u64(text, 16, &value) ? value : 0;
}

static void list_units(const struct pmu *pmu, int_vector *cpus)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	int cpu;

	file_list(&names, "%s", pmu->directory);
	vector_foreach(name, &names)
		if (text_starts(*name, "cpu") && text_to_int(*name + strlen("cpu"), &cpu) &&
		    read_register(pmu, cpu, ETM_IDR0))
			vector_add(cpus, cpu);
}

static struct error *set_defaults(const struct pmu *pmu, struct selector *selector)
{
	SCOPED(free_scoped) int_vector cpus = { 0 };
	bool from_el2 = pmu_term_bits(pmu, "contextid") == CONFIG_THREADS_FROM_EL2;
	bool has_times = true, has_threads = true, known;

	list_units(pmu, &cpus);
	if (!cpus.count)
		return error_new("no CPU has a trace unit of the kinds that sear supports, ETMv4 "
				 "and ETE. Is the module coresight-etm4x loaded?");
	vector_foreach(cpu, &cpus) {
		has_times &= !!(read_register(pmu, *cpu, ETM_IDR0) >> 24 & 0x1f);
		has_threads &= (read_register(pmu, *cpu, ETM_IDR2) >> (from_el2 ? 10 : 5) & 0x1f) >=
			       THREAD_ID_SIZE;
	}
	/* The kernel's record of a trace unit's id does not itself say whose it is. */
	selector->extra_fields = PERF_SAMPLE_CPU;
	TRY(pmu_set_term(pmu, "timestamp", has_times, selector, &known));
	return pmu_set_term(pmu, "contextid", has_threads, selector, &known);
}

/* What the driver makes of the event's config. */
static u64 config_register(const struct pmu *pmu, u64 config)
{
	static const struct {
		const char *term;
		u64 bit;
	} terms[] = { { "branch_broadcast", BIT(3) },
		      { "cycacc", BIT(4) },
		      { "timestamp", BIT(11) },
		      { "retstack", BIT(12) } };
	u64 value = (config & CONFIG_THREADS_FROM_EL1 ? ETM_THREADS_FROM_EL1 : 0) |
		    (config & CONFIG_THREADS_FROM_EL2 ? ETM_THREADS_FROM_EL2 : 0);

	for (size_t i = 0; i < ARRAY_SIZE(terms); i++)
		if (config & pmu_term_bits(pmu, terms[i].term))
			value |= terms[i].bit;
	return value;
}

static void add_unit(const struct trace_setup *setup, int cpu, u64_vector *facts)
{
	bool is_ete = (u16)read_register(setup->pmu, cpu, ETM_ARCHITECTURE) == ETE_ARCHITECTURE;
	enum etm_register count = is_ete ? ETM_REGISTER_COUNT : ETM_ARCHITECTURE;

	vector_add(facts, is_ete ? MAGIC_ETE : MAGIC_ETM4);
	vector_add(facts, (u64)cpu);
	vector_add(facts, count);
	vector_add(facts, config_register(setup->pmu, setup->attr->config));
	vector_add(facts, FIXED_TRACE_ID(cpu));
	for (enum etm_register which = ETM_IDR0; which < count; which++)
		vector_add(facts, read_register(setup->pmu, cpu, which));
}

static void add_facts(const struct trace_setup *setup, u64_vector *facts)
{
	vector_add(facts, FORMAT_VERSION);
	vector_add(facts, (u64)setup->pmu->type << 32);
	vector_add(facts, setup->snapshots);
	vector_foreach(cpu, setup->cpus) {
		if (!read_register(setup->pmu, *cpu, ETM_IDR0))
			continue;
		add_unit(setup, *cpu, facts);
		facts->items[CORESIGHT_TYPE_AND_CPUS]++;
	}
}

const struct trace_pmu coresight_pmu = {
	TRACE_CORESIGHT,
	"cs_etm",
	"It needs an Arm machine whose firmware describes it, and the coresight modules. Virtual "
	"machines hide it. For stacks, use -g.",
	set_defaults,
	NULL,
	add_facts,
};
