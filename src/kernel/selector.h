/* An event that the user has asked for, before it is opened. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "perfdata/attr.h"

enum stack_method {
	STACKS_UNSET,
	STACKS_NONE,
	STACKS_FRAME_POINTER,
	STACKS_BRANCHES, /* the calls that the CPU has kept: LBR */
	STACKS_COPY, /* store registers and a stack copy, as perf's dwarf mode does */
	STACKS_UNWIND, /* ask for the same, but unwind at once and store a call chain */
};

struct stack_choice {
	enum stack_method method;
	u32 copy_size; /* 0 for the default */
	u16 max_depth; /* 0 for the default */
};

/* "fp", "fp,64", "dwarf", "dwarf,16384", "unwind" or "no". */
FALLIBLE struct error *stack_choice_parse(const char *text, struct stack_choice *choice);

/* Such as "any_call,u". */
FALLIBLE struct error *branch_filter_parse(const char *text, u64 *filter);

/* Times that we measure ourselves, in nanoseconds. */
enum tool_event { TOOL_NONE, TOOL_DURATION, TOOL_USER, TOOL_SYSTEM };

extern const struct generic_event tool_events[TOOL_SYSTEM + 1];

#define WATCHDOG_ADVICE \
	"The NMI watchdog holds one of the counters; `sysctl kernel.nmi_watchdog=0` frees it."

/* Intel's PMU gives the top-down shares only in a group that the count of slots leads. */
enum topdown_role { TOPDOWN_NONE, TOPDOWN_SLOTS, TOPDOWN_SHARE };

/* What a probe of `record --span` tells. */
enum span_role {
	SPAN_NONE,
	SPAN_ENTRY,
	SPAN_LOOPING_ENTRY, /* the function also jumps back to it */
	SPAN_RETURN, /* its own, or that of a function to which it jumps */
	SPAN_JUMP, /* to code that is not known: the end, unless a return follows */
	SPAN_BEGIN_MARK, /* these two are USDT probes */
	SPAN_END_MARK,
};

struct selector {
	struct perf_event_attr attr;
	u64 config3; /* it lies beyond the attr that perf 6.1 reads, so no file has it */
	char *name;
	char *pmu; /* its name, or NULL if the kernel chooses */
	/* A group's selectors are neighbours. One outside any group leads itself. */
	u32 leader, members;
	char *group_name;
	u32 typed_group; /* equal for those that were asked for as one group, or 0 */

	int_vector cpus; /* empty when any CPU will do */
	bool uncore;
	u32 traces; /* the TRACE_* type of what it writes into a buffer of its own, or 0 */
	u64 least_period; /* its driver would raise a shorter one in silence */
	u64 extra_fields; /* PERF_SAMPLE_* that a reader of its trace needs */
	bool needs_precision; /* without it, its samples have no address */
	enum topdown_role topdown;
	/* A generic event of one kind of Arm core, as that core's PMU spells it. */
	struct {
		enum { CODE_NOT_NEEDED, CODE_UNKNOWN, CODE_KNOWN, CODE_IN_USE } state;
		u32 type;
		u64 config;
	} own_code;
	u32 origin; /* equal for those that one name has turned into */
	char *unit;
	double scale;
	enum tool_event tool;
	char *tracepoint, *filter; /* "system:name", and a condition on its fields */
	char *cgroup, *cgroup_path;
	char *metric_name; /* as a metric's expression names it, if it is counted for one */
	enum span_role span_role;
	char *probed_file; /* with such a role; the offset is in the attr */
	/* For the wake-ups of --wall: where its samples have the id of the woken thread; or 0. */
	u32 woken_offset;
	bool switches_output; /* its samples only start a new file */
	bool on_whole_cpus; /* whatever the target is */
	bool unsupported; /* the kernel has said so */

	bool levels_given; /* u, k or h */
	bool guest_given; /* G or H */
	bool most_precise; /* P */
	bool read_on_sample; /* S */
	bool weak_group; /* W */

	bool rate_given; /* period= or freq= has set the attr */
	struct stack_choice stacks;
	bool runs_bpf; /* a BPF program copies its stacks */
	bool bpf_has_registers; /* and can stand in for the kernel: see selector_withheld_fields()
				 */
	enum choice time, inherit;
};

typedef VECTOR(struct selector) selector_vector;

/* The recorder uses its samples, and does not store them. */
static inline bool selector_is_helper(const struct selector *selector)
{
	return selector->span_role || selector->woken_offset || selector->switches_output;
}

/* Frees those from `first` on. */
void selectors_cut(selector_vector *selectors, size_t first);
void selectors_free(selector_vector *selectors);

/* Makes a group of the selectors from `first` on. The kernel wants one for each PMU. `name` may be
 * NULL. */
void selectors_group(selector_vector *selectors, size_t first, const char *name);
/* Whether all of them can be one group, in the order that they have. */
bool selectors_fit_one_group(const selector_vector *selectors);
/* It also runs in page faults, so the kernel will not read user space for it. */
bool selector_is_function_tracer(const struct selector *selector);
bool selector_runs_on(const struct selector *selector, int cpu);
bool selector_runs_on_any(const struct selector *selector, const int_vector *cpus);
/* Drops the events of the kinds of core that are not among the CPUs, if any other kind's is left.
 */
void selectors_keep_to_cpus(selector_vector *selectors, const int_vector *cpus,
			    struct notices *notices);

/* The attr that the kernel is given, with the withheld fields still in it. */
struct perf_event_attr selector_kernel_attr(const struct selector *selector);
/* The last fields of that attr's samples, which the kernel is not asked for. The recorder adds them
 * from what BPF has sent, which takes the workload less time. */
u64 selector_withheld_fields(const struct selector *selector);
/* perf_event_open(2). With a cgroup's flag, `tid` is its descriptor. */
int selector_open(const struct selector *selector, int tid, int cpu, int group,
		  unsigned long flags);

/* Applies letters such as "upp". Returns the first one that is wrong, or NULL. */
const char *selector_modify(struct selector *selector, const char *letters, size_t count,
			    bool for_group);
/* Leaves the kernel out, and adds a "u" to the name. */
void selector_keep_to_user(struct selector *selector);
