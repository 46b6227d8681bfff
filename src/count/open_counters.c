#include "count/open_counters.h"

#include "count/shared_counters.h"
#include "kernel/refusal.h"
#include "kernel/topdown.h"
#include "perfdata/sample.h"

#include <errno.h>
#include <unistd.h>

static void plan(const struct open_counters *opened, const struct open_counters_options *options,
		 u32 index)
{
	struct selector *selector = &opened->selectors->items[index];
	struct perf_event_attr *attr = &selector->attr;
	bool leads = selector->leader == index,
	     grouped = opened->selectors->items[selector->leader].members > 1;

	attr->sample_type = PERF_SAMPLE_IDENTIFIER;
	attr->sample_period = 0;
	attr->freq = 0;
	attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING |
			    (grouped ? PERF_FORMAT_ID | PERF_FORMAT_GROUP : 0);
	attr->inherit = selector->inherit ? selector->inherit == CHOICE_YES : !options->no_inherit;
	attr->disabled = leads;
	attr->enable_on_exec = leads && options->starts_at_exec;
}

static bool is_for_other_cores(const struct open_counters *opened, const struct selector *selector)
{
	return !selector->uncore && !selector_runs_on_any(selector, &opened->target->cpus);
}

static struct error *open_one(struct open_counters *opened,
			      const struct open_counters_options *options, u32 index)
{
	struct selector *selector = &opened->selectors->items[index];

	plan(opened, options, index);
	if (selector->tool || is_for_other_cores(opened, selector))
		return NULL;
	if (options->verbosity > 1)
		attr_show(options->host->notices, &selector->attr);
	return counter_open(&opened->counters[index], options->host, opened->target, selector,
			    selector->leader == index ? NULL : &opened->counters[selector->leader]);
}

/* Top-down shares stay with their slots, but for one that is `at_fault`. */
static void split_group(struct open_counters *opened, u32 leader, u32 at_fault)
{
	struct selector *items = opened->selectors->items;
	u32 members = items[leader].members, kept = topdown_members(&items[leader]);

	if (at_fault > leader && at_fault < leader + kept) {
		struct selector share = items[at_fault];

		kept--;
		memmove(items + at_fault, items + at_fault + 1,
			(leader + kept - at_fault) * sizeof(share));
		items[leader + kept] = share;
	} else if (at_fault == leader) {
		kept = 1;
	}
	for (u32 i = leader; i < leader + members; i++) {
		counter_close(&opened->counters[i]);
		items[i].leader = i < leader + kept ? leader : i;
		items[i].members = i == leader ? kept : 1;
	}
}

/* Reads the descriptor of a leader. Its `count` is valid once count_reader_next() has been called.
 */
static struct count_reader read_leader(int fd, const struct selector *leader, u64_vector *buffer)
{
	vector_reserve(buffer, 3 + 2 * (size_t)leader->members);

	ssize_t got = fd < 0 ? 0 : read(fd, buffer->items, buffer->capacity * sizeof(u64));
	return count_reader_over(cursor_over(buffer->items, got > 0 ? (size_t)got : 0, false),
				 leader->attr.read_format);
}

/* The kernel checks a group against all counters, so one that needs the watchdog's opens and never
 * runs. */
static bool group_never_runs(const struct open_counters *opened,
			     const struct open_counters_options *options, u32 leader)
{
	const struct selector *first = &opened->selectors->items[leader];
	AUTO_FREE struct selector *copies = copy_bytes(first, first->members * sizeof(*first));
	AUTO_FREE struct counter *counters = NEW_ARRAY(struct counter, first->members);
	SCOPED(free_scoped) u64_vector buffer = { 0 };
	struct error *error = NULL;
	bool never = false;

	/* On a hybrid CPU we may be on the other kind of core, where no group of this kind runs. */
	if (first->cpus.count || first->cgroup)
		return false;
	for (u32 i = 0; i < first->members && !error; i++) {
		copies[i].attr.enable_on_exec = 0;
		copies[i].levels_given = true;
		error = counter_open(&counters[i], options->host, &own_thread, &copies[i],
				     i ? counters : NULL);
	}
	if (!error) {
		counter_enable(counters, true);
		struct count_reader reader =
			read_leader(counter_fd(counters, 0, 0), copies, &buffer);
		never = reader.count.enabled && !reader.count.running;
	}
	for (u32 i = 0; i < first->members; i++)
		counter_close(&counters[i]);
	error_free(error);
	return never;
}

static bool watchdog_is_on(const struct open_counters_options *options)
{
	return host_setting(options->host, "nmi_watchdog", 0) > 0;
}

/* Sets *split if the group has been broken up and must be opened again. */
static struct error *open_group(struct open_counters *opened,
				const struct open_counters_options *options, u32 leader,
				bool *split)
{
	struct selector *selectors = opened->selectors->items;
	u32 members = selectors[leader].members, at_fault = leader;

	*split = members > 1 && is_for_other_cores(opened, &selectors[leader]);
	for (u32 i = leader; !*split && i < leader + members; i++) {
		struct error *error = open_one(opened, options, i);

		if (!error)
			continue;
		/* An uncore event's advice, to add -a, is worth more than "not supported". */
		if (!counter_is_unsupported(error) ||
		    (selectors[i].uncore && !opened->target->whole_cpus))
			return error;
		bool no_room = i > leader && refusal_is_for_group(opened->target, &selectors[i]);
		if (options->verbosity)
			notice(options->host->notices, "%s", error->message);
		error_free(error);
		*split = members > 1;
		at_fault = i;
		selectors[i].unsupported = members == 1;
		if (no_room && !options->quiet)
			notice(options->host->notices,
			       "Note: the group of %s does not fit in the PMU, so its events take "
			       "turns and are scaled. %s",
			       selectors[leader].name,
			       watchdog_is_on(options) ? WATCHDOG_ADVICE :
							 "Use smaller groups for exact ratios.");
		break;
	}
	if (!*split && members > topdown_members(&selectors[leader]) && watchdog_is_on(options) &&
	    group_never_runs(opened, options, leader)) {
		*split = true;
		at_fault = leader + members;
		if (!options->quiet)
			notice(options->host->notices,
			       "Note: the group of %s is split, so its events take turns and are "
			       "scaled. " WATCHDOG_ADVICE,
			       selectors[leader].name);
	}
	if (*split)
		split_group(opened, leader, at_fault);
	return NULL;
}

struct error *counters_open(struct open_counters *opened,
			    const struct open_counters_options *options,
			    const struct target *target, selector_vector *selectors)
{
	*opened = (struct open_counters){ target, selectors,
					  NEW_ARRAY(struct counter, selectors->count) };
	if (options->through_bpf)
		return shared_counters_open(options, target, selectors, &opened->shared);
	for (u32 leader = 0; leader < selectors->count;) {
		bool split = false;

		TRY(open_group(opened, options, leader, &split));
		leader += split ? 0 : selectors->items[leader].members;
	}
	return NULL;
}

void counters_close(struct open_counters *opened)
{
	for (size_t i = 0; opened->counters && i < opened->selectors->count; i++)
		counter_close(&opened->counters[i]);
	free(opened->counters);
	opened->counters = NULL;
	shared_counters_close(opened->shared);
	opened->shared = NULL;
}

void counters_enable(const struct open_counters *opened, bool enable)
{
	if (opened->shared)
		shared_counters_enable(opened->shared, enable);
	for (size_t i = 0; i < opened->selectors->count; i++)
		if (opened->selectors->items[i].leader == i)
			counter_enable(&opened->counters[i], enable);
}

/* A place where nothing could be opened still gets its reading, of zeros, so that it gets its row.
 */
static void read_group(const struct open_counters *opened, u32 leader, u64_vector *buffer,
		       reading_vector *readings)
{
	const struct selector *first = &opened->selectors->items[leader];
	const struct counter *counter = &opened->counters[leader];
	const struct target *target = opened->target;

	for (size_t cpu = 0; cpu < target->cpus.count; cpu++) {
		for (u32 thread = 0; thread < target->threads.count; thread++) {
			struct count_reader reader =
				read_leader(counter->fds ? counter_fd(counter, cpu, thread) : -1,
					    first, buffer);

			for (u32 event = leader; event < leader + first->members; event++) {
				if (!selector_runs_on(&opened->selectors->items[event],
						      target->cpus.items[cpu]))
					continue;
				struct count count = count_reader_next(&reader) ?
							     reader.count :
							     (struct count){ 0 };
				vector_add(readings,
					   (struct reading){ event, thread, target->cpus.items[cpu],
							     count.value, count.enabled,
							     count.running });
			}
		}
	}
}

void counters_read(const struct open_counters *opened, const u64 *tool_times,
		   reading_vector *readings)
{
	SCOPED(free_scoped) u64_vector buffer = { 0 };

	readings->count = 0;
	if (opened->shared)
		shared_counters_settle(opened->shared);
	for (u32 i = 0; i < opened->selectors->count; i += opened->selectors->items[i].members) {
		enum tool_event tool = opened->selectors->items[i].tool;
		u64 time = tool ? tool_times[tool - TOOL_DURATION] : 0;

		if (tool)
			vector_add(readings, (struct reading){ i, 0, opened->target->cpus.items[0],
							       time, time ?: tool_times[0],
							       time ?: tool_times[0] });
		else if (opened->shared)
			shared_counters_read(opened->shared, i, readings);
		else
			read_group(opened, i, &buffer, readings);
	}
}
