#include "kernel/abilities.h"

#include <errno.h>
#include <unistd.h>

/* Gives errno, or 0. */
static int try_on_own_thread(struct selector trial)
{
	trial.attr.disabled = trial.attr.exclude_kernel = trial.attr.exclude_hv = 1;

	int fd = selector_open(&trial, 0, -1, -1, 0);
	if (fd < 0)
		return errno;
	close(fd);
	return 0;
}

static bool lacks_with(struct perf_event_attr attr, u64 config3)
{
	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;

	int number = try_on_own_thread((struct selector){ .attr = attr, .config3 = config3 });
	return number == EINVAL || number == E2BIG;
}

#define LACKS(...) lacks_with((struct perf_event_attr){ __VA_ARGS__ }, 0)

static bool lacks_field(const struct perf_event_attr *attr, u64 field)
{
	return attr->sample_type & field && LACKS(.sample_type = field);
}

bool abilities_adapt(struct selector *selector)
{
	struct perf_event_attr *attr = &selector->attr, before = *attr;

	if (attr->read_format & PERF_FORMAT_LOST && LACKS(.read_format = PERF_FORMAT_LOST))
		attr->read_format &= ~(u64)PERF_FORMAT_LOST;
	if (lacks_field(attr, PERF_SAMPLE_WEIGHT_STRUCT))
		attr->sample_type ^= PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_WEIGHT;
	if (attr->inherit && attr->sample_type & PERF_SAMPLE_READ &&
	    LACKS(.inherit = 1,
		  .sample_type = attr->sample_type & (PERF_SAMPLE_READ | PERF_SAMPLE_TID)))
		attr->inherit = 0;
	attr->build_id = attr->build_id && !LACKS(.build_id = 1);
	attr->bpf_event = attr->bpf_event && !LACKS(.bpf_event = 1);
	attr->ksymbol = attr->ksymbol && !LACKS(.ksymbol = 1);
	return attr->read_format != before.read_format || attr->sample_type != before.sample_type ||
	       attr->inherit != before.inherit || attr->build_id != before.build_id ||
	       attr->bpf_event != before.bpf_event || attr->ksymbol != before.ksymbol;
}

const char *abilities_missing(const struct selector *selector)
{
	const struct perf_event_attr *attr = &selector->attr;

	if (selector->config3 && lacks_with((struct perf_event_attr){ 0 }, selector->config3))
		return "A term in config3 needs Linux 6.3";
	if (lacks_field(attr, PERF_SAMPLE_DATA_PAGE_SIZE))
		return "--data-page-size needs Linux 5.11";
	if (lacks_field(attr, PERF_SAMPLE_CODE_PAGE_SIZE))
		return "--code-page-size needs Linux 5.11";
	if (lacks_field(attr, PERF_SAMPLE_CGROUP))
		return "--all-cgroups needs Linux 5.7 with CONFIG_CGROUP_PERF";
	if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX &&
	    LACKS(.sample_type = PERF_SAMPLE_BRANCH_STACK,
		  .branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX | PERF_SAMPLE_BRANCH_ANY))
		return "The branch filter hw_index needs Linux 5.7";
	if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_PRIV_SAVE &&
	    LACKS(.sample_type = PERF_SAMPLE_BRANCH_STACK,
		  .branch_sample_type = PERF_SAMPLE_BRANCH_PRIV_SAVE | PERF_SAMPLE_BRANCH_ANY))
		return "The branch filter priv needs Linux 6.1";
	return NULL;
}

bool abilities_choose_core(const struct selector *selector)
{
	u64 cycles = (selector->attr.config & ~(u64)PERF_HW_EVENT_MASK) | PERF_COUNT_HW_CPU_CYCLES;
	int number = try_on_own_thread(
		(struct selector){ .attr = { .type = PERF_TYPE_HARDWARE, .config = cycles } });

	return number != ENOENT && number != EINVAL;
}
