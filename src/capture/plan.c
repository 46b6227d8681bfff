#include "capture/plan.h"

#include "base/text.h"
#include "capture/bpf/messages.h"
#include "capture/heap_library.h"
#include "perfdata/hwtrace_format.h"

#define DEFAULT_FREQUENCY 4000
#define UNWINDING_FREQUENCY 1000
#define DEFAULT_COPY_SIZE 8192
/* The kernel reserves the whole copy in the ring for each sample, however little it fills. */
#define LARGEST_COPY_SIZE (60 * KIB)
#define SAMPLES_IN_RING 16
/* Beside BPF, the kernel's copy serves only if the ring has had no room for the real one. Most
 * timers do without it: see selector_withheld_fields(). */
#define SPARE_COPY_SIZE 512
#define STACK_FIELDS (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

static void set_field(struct perf_event_attr *attr, u64 field, bool wanted)
{
	attr->sample_type = wanted ? attr->sample_type | field : attr->sample_type & ~field;
}

static bool decide(enum choice own, enum choice general, bool otherwise)
{
	return own ? own == CHOICE_YES : general ? general == CHOICE_YES : otherwise;
}

static struct stack_choice stacks_of(const struct capture_options *options,
				     const struct selector *selector)
{
	const struct stack_choice *own = &selector->stacks, *general = &options->stacks;

	enum stack_method method = own->method ?: general->method;

	/* The kernel follows its own frames, and a trace has no samples to take stacks with. */
	if (selector->traces ||
	    ((options->kernel_chains_only || selector_is_function_tracer(selector)) &&
	     method > STACKS_NONE))
		method = selector->traces ? STACKS_NONE : STACKS_FRAME_POINTER;
	return (struct stack_choice){ method, own->copy_size ?: general->copy_size,
				      own->max_depth ?: general->max_depth };
}

enum stack_method plan_stack_method(const struct capture_options *options,
				    const struct selector *selector)
{
	return stacks_of(options, selector).method;
}

bool plan_uses(const struct capture_options *options, enum stack_method method)
{
	vector_foreach(selector, options->selectors)
		if (stacks_of(options, selector).method == method)
			return true;
	return false;
}

/* A program on a tracepoint would run for every process, and for every other tracer. */
static bool takes_bpf(const struct capture_options *options, const struct selector *selector)
{
#if defined(__aarch64__)
	/* With a program, older kernels do not step over the access, which then traps for ever. */
	if (selector->attr.type == PERF_TYPE_BREAKPOINT)
		return false;
#endif
	return stacks_of(options, selector).method == STACKS_UNWIND &&
	       selector->attr.type != PERF_TYPE_TRACEPOINT && !capture_probes_heap(options);
}

bool plan_wants_bpf(const struct capture_options *options)
{
	vector_foreach(selector, options->selectors)
		if (takes_bpf(options, selector))
			return true;
	return false;
}

bool plan_needs_guards(const struct capture_options *options)
{
	vector_foreach(selector, options->selectors)
		if (stacks_of(options, selector).method == STACKS_UNWIND && !selector->runs_bpf &&
		    !selector->woken_offset)
			return true;
	return false;
}

bool plan_traces(const struct capture_options *options)
{
	vector_foreach(selector, options->selectors)
		if (selector->traces)
			return true;
	return false;
}

static void plan_rate(const struct capture_options *options, struct selector *selector)
{
	struct perf_event_attr *attr = &selector->attr;
	u64 usual = stacks_of(options, selector).method == STACKS_UNWIND ? UNWINDING_FREQUENCY :
									   DEFAULT_FREQUENCY;
	bool every_time = attr->type == PERF_TYPE_TRACEPOINT ||
			  attr->type == PERF_TYPE_BREAKPOINT || options->alloc_interval;

	if (selector->traces == TRACE_ARM_SPE) {
		if (!selector->rate_given && options->period)
			attr->sample_period = options->period;
		return;
	}
	if (!selector->rate_given) {
		attr->freq = options->frequency || (!options->period && !every_time);
		attr->sample_period = options->frequency      ?:
					      options->period ?:
					      every_time      ? 1 :
								MIN(usual, options->most_frequency);
	}
	if (selector->traces || options->no_samples) {
		attr->freq = 0;
		attr->sample_period = !!selector->traces;
	}
	set_field(attr, PERF_SAMPLE_PERIOD,
		  decide(CHOICE_UNSET, options->store_period,
			 attr->freq || attr->type == PERF_TYPE_TRACEPOINT));
}

static void plan_stacks(struct selector *selector, struct stack_choice stacks, size_t ring_size)
{
	struct perf_event_attr *attr = &selector->attr;
	u32 roomy_size =
		(u32)MIN(MAX(ring_size / SAMPLES_IN_RING, MIN(DEFAULT_COPY_SIZE, ring_size / 4)),
			 LARGEST_COPY_SIZE);

	if (stacks.method <= STACKS_NONE)
		return;
	attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr->sample_max_stack = stacks.max_depth;
	if (stacks.method == STACKS_BRANCHES) {
		attr->sample_type |= PERF_SAMPLE_BRANCH_STACK;
		attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
					   PERF_SAMPLE_BRANCH_NO_CYCLES |
					   PERF_SAMPLE_BRANCH_NO_FLAGS;
	}
#if defined(__aarch64__)
	if (stacks.method == STACKS_FRAME_POINTER) {
		attr->sample_type |= PERF_SAMPLE_REGS_USER;
		attr->sample_regs_user |= ARM64_LINK_REGISTER;
	}
#endif
	if (stacks.method <= STACKS_BRANCHES)
		return;
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	attr->sample_regs_user = USER_REGISTERS;
	attr->sample_stack_user = stacks.copy_size		       ?:
					  stacks.method == STACKS_COPY ? DEFAULT_COPY_SIZE :
				  selector->runs_bpf		       ? SPARE_COPY_SIZE :
									 roomy_size;
	attr->exclude_callchain_user = 1;
	/* Addresses bring the mappings of data with them, which perf needs in order to unwind. */
	if (stacks.method == STACKS_COPY)
		attr->sample_type |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
}

static bool starts_at_exec(const struct capture_options *options, const struct target *target)
{
	return options->command && !target->attached && !target->whole_cpus;
}

static void plan_contents(const struct capture_options *options, struct perf_event_attr *attr)
{
	if (attr->sample_type & PERF_SAMPLE_CALLCHAIN) {
		attr->exclude_callchain_kernel |= options->user_chains_only;
		attr->exclude_callchain_user |= options->kernel_chains_only;
	}
	attr->sample_regs_user |= options->user_registers;
	attr->sample_regs_intr = options->interrupt_registers;
	attr->sample_type |= (options->user_registers ? PERF_SAMPLE_REGS_USER : 0) |
			     (options->interrupt_registers ? PERF_SAMPLE_REGS_INTR : 0);
	attr->read_format |= options->read_fields;
	attr->inherit_stat = options->counts_by_thread;
}

/* The leader; but the slots cannot sample while they lead top-down shares. */
static const struct selector *sampling_member(const struct selector *leader)
{
	for (u32 i = 1; leader->topdown == TOPDOWN_SLOTS && i < leader->members; i++)
		if (!leader[i].topdown)
			return leader[1].topdown ? &leader[i] : leader;
	return leader;
}

/* A report is in the first three registers. The program waits once too many are unread. */
static void plan_bell(struct perf_event_attr *attr, size_t ring_size)
{
	attr->sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_PERIOD;
	attr->sample_regs_user |= BIT(0) | BIT(1) | BIT(2);
	attr->watermark = 0;
	attr->wakeup_events = (heap_library_window(ring_size) + 1) / 2 *
			      (attr->sample_type & PERF_SAMPLE_CALLCHAIN ? 1 : FLOW_STACK_COST);
}

static void plan_switches(const struct capture_options *options, struct selector *selector,
			  size_t ring_size)
{
	struct perf_event_attr *attr = &selector->attr;

	attr->sample_regs_intr = 0;
	attr->sample_type &= PERF_SAMPLE_CPU;
	attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr->branch_sample_type = 0;
	attr->exclude_callchain_kernel =
		options->user_chains_only || options->selectors->items[0].attr.exclude_kernel;
	plan_stacks(selector, stacks_of(options, selector), ring_size);
}

static void plan_probe(struct perf_event_attr *attr)
{
	attr->sample_type =
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER;
	attr->sample_regs_user = STACK_POINTER_REGISTER;
	/* For the return address. */
#if defined(__aarch64__)
	attr->sample_regs_user |= ARM64_LINK_REGISTER;
#else
	attr->sample_type |= PERF_SAMPLE_STACK_USER;
	attr->sample_stack_user = sizeof(u64);
#endif
	attr->sample_period = 1;
}

static void plan_event(const struct capture_options *options, const struct target *target,
		       struct selector *selector, const struct selector *leader, size_t ring_size)
{
	struct perf_event_attr *attr = &selector->attr;

	attr->sample_type =
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | options->extra_fields | selector->extra_fields;
	attr->read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;
	attr->sample_id_all = 1;
	attr->inherit = !target->by_thread &&
			decide(selector->inherit, options->inherit, !target->single_threads);
	attr->disabled = selector == leader;
	attr->enable_on_exec =
		selector == leader && starts_at_exec(options, target) && !options->delay_ms;
	attr->use_clockid = options->has_clock;
	attr->clockid = options->has_clock ? options->clock : 0;
	attr->watermark = 1;
	attr->wakeup_watermark = options->unbuffered ? 1 : (u32)MIN(ring_size / 4, UINT32_MAX);
	if (selector->on_whole_cpus) {
		attr->disabled = !attr->enable_on_exec;
		attr->inherit = attr->enable_on_exec = 0;
	}
	if (selector->span_role) {
		plan_probe(attr);
		return;
	}
	set_field(attr, PERF_SAMPLE_TIME,
		  decide(selector->time, options->time, true) || plan_uses(options, STACKS_UNWIND));
	if (target->whole_cpus || options->target.cpus)
		attr->sample_type |= PERF_SAMPLE_CPU;
	/* A trace is matched to its threads by the times and CPUs of other records. */
	if (plan_traces(options) && !target->by_thread)
		attr->sample_type |= PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	if (attr->type == PERF_TYPE_TRACEPOINT)
		attr->sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
	attr->branch_sample_type = options->branch_filter;
	set_field(attr, PERF_SAMPLE_BRANCH_STACK, options->branch_filter);
	plan_rate(options, selector);
	plan_stacks(selector, stacks_of(options, selector), ring_size);
	plan_contents(options, attr);
	attr->exclude_callchain_user |= selector_is_function_tracer(selector);
	if (capture_probes_heap(options))
		attr->sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_PERIOD;
	else if (options->alloc_interval)
		plan_bell(attr, ring_size);
	if (capture_counts_waits(options) && selector == vector_last(options->selectors))
		plan_switches(options, selector, ring_size);
	if ((options->wall && selector == options->selectors->items) ||
	    (capture_counts_waits(options) && selector == vector_last(options->selectors)))
		attr->sample_type |= PERF_SAMPLE_PERIOD;

	if (selector->read_on_sample || leader->read_on_sample) {
		attr->sample_type |= PERF_SAMPLE_READ | PERF_SAMPLE_ID;
		attr->read_format |= leader->members > 1 ? PERF_FORMAT_GROUP : 0;
	}
	/* One member samples for its whole group. */
	if (leader->read_on_sample && selector != sampling_member(leader)) {
		attr->freq = 0;
		attr->sample_period = 0;
		attr->sample_type = leader->attr.sample_type;
		attr->sample_regs_user = leader->attr.sample_regs_user;
		attr->sample_stack_user = leader->attr.sample_stack_user;
	}
}

void plan_events(const struct capture_options *options, const struct target *target,
		 size_t ring_size, bool has_bpf)
{
	const selector_vector *selectors = options->selectors;
	bool alike = !capture_counts_waits(options) && !plan_traces(options);

	vector_foreach(selector, selectors) {
		selector->runs_bpf = has_bpf && takes_bpf(options, selector);
		plan_event(options, target, selector, &selectors->items[selector->leader],
			   ring_size);
		selector->bpf_has_registers =
			selector->runs_bpf && !options->span &&
			(selector->attr.sample_type & ~(u64)LEADING_FIELDS) == STACK_FIELDS;
		alike &= selector->attr.sample_type == selectors->items[0].attr.sample_type &&
			 stacks_of(options, selector).method ==
				 stacks_of(options, selectors->items).method;
	}
	/* Only an identifier can be found without knowing the layout. */
	vector_foreach(selector, selectors)
		if (selectors->count > 1 || plan_traces(options))
			selector->attr.sample_type |=
				alike ? PERF_SAMPLE_ID : PERF_SAMPLE_IDENTIFIER;
}

struct selector plan_tracker(const struct capture_options *options, const struct target *target)
{
	const struct perf_event_attr *first = &options->selectors->items[0].attr;
	bool inherit = capture_probes_heap(options), addresses = false;

	vector_foreach(selector, options->selectors) {
		inherit |= selector->attr.inherit;
		addresses |= selector->attr.sample_type & PERF_SAMPLE_ADDR;
	}
	return (struct selector){
		.name = "that tracks processes",
		.members = 1,
		.levels_given = true,
		.attr = {
			.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .size = PERF_ATTR_SIZE_VER7,
			.sample_period = 1, .sample_type = first->sample_type & ID_FIELDS, .sample_id_all = 1,
			.read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST,
			.disabled = 1, .enable_on_exec = starts_at_exec(options, target), .inherit = inherit,
			.exclude_kernel = 1, .exclude_hv = 1,
			.mmap = 1, .mmap2 = 1, .comm = 1, .comm_exec = 1, .task = 1, .ksymbol = 1,
			.bpf_event = !options->no_bpf_events, .namespaces = options->namespaces,
			.cgroup = !!(options->extra_fields & PERF_SAMPLE_CGROUP),
			.mmap_data = addresses,
			.build_id = !options->no_build_ids,
			.context_switch = options->switch_events || capture_counts_waits(options) ||
					  (plan_traces(options) && !target->by_thread),
			.use_clockid = first->use_clockid, .clockid = first->clockid,
			/* A wake-up for each switch would slow the program, so then we poll. */
			.watermark = 1, .wakeup_watermark = capture_counts_waits(options) ? UINT32_MAX : 1,
		},
	};
}

struct perf_event_attr plan_stored_attr(const struct capture_options *options,
					const struct selector *selector,
					const struct selector *tracker)
{
	struct perf_event_attr attr = selector->attr;

	attr.watermark = 0;
	attr.wakeup_watermark = 0;
	/* How much of a stack was read stays, as the sign that these chains were unwound. */
	if (attr_has_stack_copy(&attr) && stacks_of(options, selector).method == STACKS_UNWIND) {
		attr.sample_type &= ~(u64)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
		attr.sample_regs_user = 0;
		attr.sample_stack_user = selector->runs_bpf ? MOST_STACK : attr.sample_stack_user;
		attr.exclude_callchain_user = 0;
	}
	if (selector == options->selectors->items) {
		attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = 1;
		attr.ksymbol = tracker->attr.ksymbol;
		attr.bpf_event = tracker->attr.bpf_event;
		attr.mmap_data = tracker->attr.mmap_data;
		attr.namespaces = tracker->attr.namespaces;
		attr.cgroup = tracker->attr.cgroup;
		attr.context_switch = capture_counts_waits(options) ? options->switch_events :
								      tracker->attr.context_switch;
	}
	return attr;
}
