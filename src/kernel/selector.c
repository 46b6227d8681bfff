#include "kernel/selector.h"

#include "base/text.h"

#include <sys/syscall.h>
#include <unistd.h>

/* A record's size has 16 bits, and the copy must be a whole number of words. */
#define MAX_COPY_SIZE 65528

const struct generic_event tool_events[TOOL_SYSTEM + 1] = {
	[TOOL_DURATION] = { .name = "duration_time",
			    .description = "Time by the clock on the wall" },
	[TOOL_USER] = { .name = "user_time",
			.description = "The command's CPU time in user space" },
	[TOOL_SYSTEM] = { .name = "system_time",
			  .description = "The command's CPU time in the kernel" },
};

struct error *stack_choice_parse(const char *text, struct stack_choice *choice)
{
	AUTO_FREE char *copy = copy_text(text);
	char *size_text = copy;
	const char *method = strsep(&size_text, ",");
	u64 size = 0;

	if (size_text && ((!text_to_u64(size_text, 0, &size) &&
			   (!strcasecmp(method, "fp") || !text_to_size(size_text, &size))) ||
			  !size || size > MAX_COPY_SIZE))
		return error_usage("the size in '%s' must be a number from 1 to %d", text,
				   MAX_COPY_SIZE);
	if (!strcasecmp(method, "fp")) {
		choice->method = STACKS_FRAME_POINTER;
		choice->max_depth = (u16)size ?: choice->max_depth;
	} else if (!strcasecmp(method, "dwarf") || !strcasecmp(method, "unwind")) {
		choice->method = strcasecmp(method, "dwarf") ? STACKS_UNWIND : STACKS_COPY;
		choice->copy_size = size ? (u32)ROUND_UP(size, 8) : choice->copy_size;
	} else if (!strcasecmp(method, "lbr")) {
		choice->method = STACKS_BRANCHES;
	} else if (!strcasecmp(method, "no")) {
		choice->method = STACKS_NONE;
	} else {
		return error_usage("the call-graph method '%s' is not supported: use unwind, fp, "
				   "dwarf, lbr or no",
				   method);
	}
	return NULL;
}

static void selector_free(struct selector *selector)
{
	free(selector->name);
	free(selector->probed_file);
	free(selector->pmu);
	free(selector->group_name);
	free(selector->unit);
	free(selector->tracepoint);
	free(selector->filter);
	free(selector->cgroup);
	free(selector->cgroup_path);
	free(selector->metric_name);
	vector_free(&selector->cpus);
}

void selectors_cut(selector_vector *selectors, size_t first)
{
	while (selectors->count > first)
		selector_free(&selectors->items[--selectors->count]);
}

void selectors_free(selector_vector *selectors)
{
	selectors_cut(selectors, 0);
	vector_free(selectors);
}

static void choose_level(struct selector *selector, char letter)
{
	struct perf_event_attr *attr = &selector->attr;

	if (!selector->levels_given)
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
	selector->levels_given = true;
	attr->exclude_user &= letter != 'u';
	attr->exclude_kernel &= letter != 'k';
	attr->exclude_hv &= letter != 'h';
}

static void choose_guest(struct selector *selector, char letter)
{
	struct perf_event_attr *attr = &selector->attr;

	if (!selector->guest_given)
		attr->exclude_host = attr->exclude_guest = 1;
	selector->guest_given = true;
	attr->exclude_host &= letter != 'H';
	attr->exclude_guest &= letter != 'G';
}

static bool apply_letter(struct selector *selector, char letter)
{
	struct perf_event_attr *attr = &selector->attr;

	if (strchr("up", letter) && !selector->guest_given)
		attr->exclude_guest = 1;
	if (strchr("ukh", letter))
		choose_level(selector, letter);
	else if (strchr("GH", letter))
		choose_guest(selector, letter);
	else if (letter == 'p' && attr->precise_ip < 3)
		attr->precise_ip++;
	else if (!strchr("IDePSW", letter))
		return false;
	attr->exclude_idle |= letter == 'I';
	attr->pinned |= letter == 'D';
	attr->exclusive |= letter == 'e';
	selector->most_precise |= letter == 'P';
	selector->read_on_sample |= letter == 'S';
	selector->weak_group |= letter == 'W';
	return true;
}

const char *selector_modify(struct selector *selector, const char *letters, size_t count,
			    bool for_group)
{
	/* As in perf, guests are left out by default, but only by u and p once there are modifiers.
	 */
	if (count && !for_group)
		selector->attr.exclude_guest = 0;
	for (size_t i = 0; i < count; i++)
		if (!apply_letter(selector, letters[i]))
			return letters + i;
	return NULL;
}

void selector_keep_to_user(struct selector *selector)
{
	AUTO_FREE char *old = selector->name;
	const char *slash = strrchr(old, '/'), *colon = strrchr(old, ':');
	bool has_place = slash || (colon && selector->attr.type != PERF_TYPE_TRACEPOINT &&
				   selector->attr.type != PERF_TYPE_BREAKPOINT);

	selector->name = format_text("%s%su", old, has_place ? "" : ":");
	selector->attr.exclude_kernel = selector->attr.exclude_hv = 1;
}

bool selector_is_function_tracer(const struct selector *selector)
{
	return selector->tracepoint && text_equal(selector->tracepoint, "ftrace:function");
}

bool selector_runs_on(const struct selector *selector, int cpu)
{
	size_t at = vector_partition_point(&selector->cpus, each, *each < cpu);

	return cpu < 0 || !selector->cpus.count ||
	       (at < selector->cpus.count && selector->cpus.items[at] == cpu);
}

bool selector_runs_on_any(const struct selector *selector, const int_vector *cpus)
{
	vector_foreach(cpu, cpus)
		if (selector_runs_on(selector, *cpu))
			return true;
	return false;
}

static bool can_share_group(const struct selector *a, const struct selector *b)
{
	if (a->tool || b->tool || a->uncore || b->uncore)
		return a->uncore && b->uncore && a->attr.type == b->attr.type;
	return !a->cpus.count || !b->cpus.count ||
	       (a->cpus.count == b->cpus.count &&
		!memcmp(a->cpus.items, b->cpus.items, a->cpus.count * sizeof(int)));
}

/* `origin` is that of the name which it must come from, or 0 for any. */
static bool has_core_event(const selector_vector *selectors, const int_vector *cpus, u32 origin)
{
	vector_foreach(each, selectors)
		if (each->cpus.count && !each->uncore && selector_runs_on_any(each, cpus) &&
		    (!origin || each->origin == origin))
			return true;
	return false;
}

void selectors_keep_to_cpus(selector_vector *selectors, const int_vector *cpus,
			    struct notices *notices)
{
	selector_vector kept = { 0 };
	u32 old_leader = UINT32_MAX, leader = 0, typed_group = 0;
	bool drops = false;

	vector_foreach(each, selectors)
		drops |= !each->uncore && !selector_runs_on_any(each, cpus);
	if (!drops || !has_core_event(selectors, cpus, 0))
		return;
	vector_foreach(each, selectors)
		if (!each->uncore && !selector_runs_on_any(each, cpus) &&
		    !has_core_event(selectors, cpus, each->origin))
			notice(notices, "Note: %s is left out, as it runs on none of these CPUs.",
			       each->name);
	vector_foreach(each, selectors) {
		if (!each->uncore && !selector_runs_on_any(each, cpus)) {
			selector_free(each);
			continue;
		}
		/* What was typed as one group has become one for each kind. */
		if (each->leader != old_leader &&
		    (!each->typed_group || each->typed_group != typed_group ||
		     !can_share_group(vector_last(&kept), each)))
			leader = (u32)kept.count;
		old_leader = each->leader;
		typed_group = each->typed_group;
		each->members = 1;
		each->leader = leader;
		each->attr.pinned &= leader == kept.count;
		each->attr.exclusive &= leader == kept.count;
		vector_add(&kept, *each);
		kept.items[leader].members = (u32)kept.count - leader;
	}
	vector_free(selectors);
	*selectors = kept;
}

struct perf_event_attr selector_kernel_attr(const struct selector *selector)
{
	struct perf_event_attr attr = selector->attr;

	if (selector->probed_file)
		attr.uprobe_path = (uintptr_t)selector->probed_file;
	if (selector->own_code.state == CODE_IN_USE) {
		attr.type = selector->own_code.type;
		attr.config = selector->own_code.config;
	}
	return attr;
}

u64 selector_withheld_fields(const struct selector *selector)
{
	const struct perf_event_attr *attr = &selector->attr;

	/* A PMU may interrupt while the registers are being saved, which only the kernel can tell.
	 */
	if (!selector->bpf_has_registers || attr->type != PERF_TYPE_SOFTWARE ||
	    attr->config > PERF_COUNT_SW_TASK_CLOCK)
		return 0;
	return PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
	       (attr->exclude_kernel ? PERF_SAMPLE_CALLCHAIN : 0);
}

int selector_open(const struct selector *selector, int tid, int cpu, int group, unsigned long flags)
{
	struct perf_event_attr attr = selector_kernel_attr(selector);
	u64 words[PERF_ATTR_SIZE_VER7 / sizeof(u64) + 1];

	attr.sample_type &= ~selector_withheld_fields(selector);
	attr.size = selector->config3 ? sizeof(words) : PERF_ATTR_SIZE_VER7;
	memcpy(words, &attr, PERF_ATTR_SIZE_VER7);
	words[ARRAY_SIZE(words) - 1] = selector->config3;
	return (int)syscall(SYS_perf_event_open, words, tid, cpu, group,
			    flags | PERF_FLAG_FD_CLOEXEC);
}

static bool spans_kinds(const selector_vector *selectors, size_t first)
{
	const struct selector *seen = NULL;

	for (size_t i = first; i < selectors->count; i++) {
		const struct selector *each = &selectors->items[i];

		if (!each->cpus.count || each->uncore)
			continue;
		if (seen && !can_share_group(seen, each))
			return true;
		seen = each;
	}
	return false;
}

bool selectors_fit_one_group(const selector_vector *selectors)
{
	vector_foreach(each, selectors)
		if (each->topdown || !can_share_group(selectors->items, each))
			return false;
	return !spans_kinds(selectors, 0);
}

void selectors_group(selector_vector *selectors, size_t first, const char *name)
{
	/* In one kind's group, a software event would not run on the other kind's CPUs. */
	bool sets_apart = spans_kinds(selectors, first);

	for (size_t i = first; i < selectors->count; i++)
		selectors->items[i].typed_group = (u32)first + 1;
	for (size_t leader = first, end; leader < selectors->count; leader = end) {
		struct selector *items = selectors->items;
		size_t bound = leader; /* the first member that is tied to a PMU */

		end = leader + 1;
		for (size_t i = end; i < selectors->count; i++) {
			struct selector member = items[i];

			if (!can_share_group(&items[bound], &member) ||
			    (sets_apart && !items[bound].cpus.count != !member.cpus.count))
				continue;
			memmove(items + end + 1, items + end, (i - end) * sizeof(member));
			bound = items[bound].cpus.count ? bound : end;
			items[end++] = member;
		}
		for (size_t i = leader; i < end; i++) {
			items[i].leader = (u32)leader;
			items[i].members = 1;
			free(items[i].group_name);
			items[i].group_name = NULL;
			/* Only a leader can be pinned or exclusive. */
			items[i].attr.pinned &= i == leader;
			items[i].attr.exclusive &= i == leader;
		}
		items[leader].members = (u32)(end - leader);
		items[leader].group_name = name && *name ? copy_text(name) : NULL;
	}
}

struct error *branch_filter_parse(const char *text, u64 *filter)
{
	/* By their bits. */
	static const char *const names[] = { "u",	  "k",	      "hv",	  "any",
					     "any_call",  "any_ret",  "ind_call", "abort_tx",
					     "in_tx",	  "no_tx",    "cond",	  "stack",
					     "ind_jmp",	  "call",     "no_flags", "no_cycles",
					     "save_type", "hw_index", "priv" };
	SCOPED(text_vector_free) text_vector words = { 0 };

	text_split(text, ",", &words);
	vector_foreach(word, &words) {
		size_t bit = 0;

		while (bit < ARRAY_SIZE(names) && strcasecmp(names[bit], *word) != 0)
			bit++;
		if (bit == ARRAY_SIZE(names))
			return error_usage("the branch filter '%s' is not supported", *word);
		*filter |= BIT(bit);
	}
	/* Levels and what to store choose no branches by themselves. */
	if (!(*filter & ~(u64)PERF_SAMPLE_BRANCH_PLM_ALL & (PERF_SAMPLE_BRANCH_NO_FLAGS - 1)))
		*filter |= PERF_SAMPLE_BRANCH_ANY;
	return NULL;
}
