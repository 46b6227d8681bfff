#include "kernel/topdown.h"

#include "base/text.h"
#include "kernel/event_terms.h"

#define SHARE_CODES 0x8000 /* an event of 0, and a umask from 0x80 on */
#define SHARE_INDEX 0x0f00

typedef VECTOR(size_t) index_vector;

/* Roles go by the code, so that no spelling is missed. */
static void find_roles(const struct pmu *pmu, selector_vector *selectors, size_t first)
{
	u64 slots;

	if (!pmu->core || !event_alias_config(pmu, "slots", &slots))
		return;
	for (size_t i = first; i < selectors->count; i++) {
		struct selector *each = &selectors->items[i];

		if (each->attr.type != pmu->type || each->topdown)
			continue;
		if (each->attr.config == slots)
			each->topdown = TOPDOWN_SLOTS;
		else if ((each->attr.config & ~(u64)SHARE_INDEX) == SHARE_CODES)
			each->topdown = TOPDOWN_SHARE;
	}
}

static bool is_alone(const selector_vector *selectors, size_t index)
{
	return selectors->items[selectors->items[index].leader].members == 1;
}

/* The PMU has one counter for the slots, and one place for each share. */
static bool can_join(const selector_vector *selectors, const index_vector *group,
		     const struct selector *newcomer)
{
	vector_foreach(index, group) {
		const struct selector *member = &selectors->items[*index];

		if (member->attr.exclude_user != newcomer->attr.exclude_user ||
		    member->attr.exclude_kernel != newcomer->attr.exclude_kernel ||
		    !text_equal(member->cgroup ?: "", newcomer->cgroup ?: "") ||
		    (member->topdown == newcomer->topdown &&
		     member->attr.config == newcomer->attr.config))
			return false;
	}
	return true;
}

/* The group that starts at `start`: as it was typed, or gathered from events that are in none. */
static void gather(const selector_vector *selectors, size_t start, const bool *taken,
		   index_vector *group)
{
	bool gathers = selectors->items[start].topdown && is_alone(selectors, start);

	for (size_t i = start; i < selectors->count; i++) {
		const struct selector *each = &selectors->items[i];

		if (gathers ? !taken[i] && each->topdown && is_alone(selectors, i) &&
				      can_join(selectors, group, each) :
			      each->leader == start)
			vector_add(group, i);
	}
}

static const struct selector *find_role(const selector_vector *selectors, const index_vector *group,
					enum topdown_role role)
{
	vector_foreach(index, group)
		if (selectors->items[*index].topdown == role)
			return &selectors->items[*index];
	return NULL;
}

static struct error *add_slots(struct event_sources *sources, const struct selector *share,
			       selector_vector *arranged)
{
	const struct pmu *chosen = sources->only_core;

	sources->only_core = NULL;

	struct error *error = events_parse(sources, "slots", arranged);
	sources->only_core = chosen;
	TRY(error);

	struct selector *slots = vector_last(arranged);
	u32 type = slots->attr.type;
	u64 config = slots->attr.config;

	slots->attr = share->attr;
	slots->attr.type = type;
	slots->attr.config = config;
	slots->topdown = TOPDOWN_SLOTS;
	slots->levels_given = share->levels_given;
	slots->guest_given = share->guest_given;
	slots->read_on_sample = share->read_on_sample;
	slots->cgroup = share->cgroup ? copy_text(share->cgroup) : NULL;
	slots->cgroup_path = share->cgroup ? copy_text(share->cgroup_path) : NULL;
	slots->metric_name = share->metric_name ? copy_text("slots") : NULL;
	return NULL;
}

static struct error *add_group(struct event_sources *sources, const selector_vector *selectors,
			       const index_vector *group, size_t first, selector_vector *arranged)
{
	static const enum topdown_role order[] = { TOPDOWN_SLOTS, TOPDOWN_SHARE, TOPDOWN_NONE };
	const struct selector *share = find_role(selectors, group, TOPDOWN_SHARE);
	const struct selector *old_leader = &selectors->items[*group->items];
	size_t start = arranged->count;
	struct error *error = share && !find_role(selectors, group, TOPDOWN_SLOTS) ?
				      add_slots(sources, share, arranged) :
				      NULL;

	for (size_t turn = 0; turn < (share ? ARRAY_SIZE(order) : 1); turn++)
		vector_foreach(index, group)
			if (!share || selectors->items[*index].topdown == order[turn])
				vector_add(arranged, selectors->items[*index]);
	for (size_t i = start; i < arranged->count; i++) {
		struct selector *each = &arranged->items[i];

		each->leader = (u32)(first + start);
		each->members = i == start ? (u32)(arranged->count - start) : 1;
		each->group_name = i == start ? old_leader->group_name : NULL;
		each->attr.pinned = i == start && old_leader->attr.pinned;
		each->attr.exclusive = i == start && old_leader->attr.exclusive;
	}
	return error;
}

struct error *topdown_arrange(struct event_sources *sources, selector_vector *selectors,
			      size_t first)
{
	AUTO_FREE bool *taken = NEW_ARRAY(bool, selectors->count + 1);
	SCOPED(free_scoped) selector_vector arranged = { 0 };
	struct error *error = NULL;

	/* Nothing has named a PMU's event if they have not been read. */
	vector_foreach(pmu, &sources->pmus)
		find_roles(pmu, selectors, first);
	for (size_t i = first; i < selectors->count; i++) {
		SCOPED(free_scoped) index_vector group = { 0 };

		if (taken[i])
			continue;
		gather(selectors, i, taken, &group);
		vector_foreach(index, &group)
			taken[*index] = true;
		error = error_first(error, add_group(sources, selectors, &group, first, &arranged));
	}
	selectors->count = first;
	vector_foreach(each, &arranged)
		vector_add(selectors, *each);
	return error;
}

u32 topdown_members(const struct selector *leader)
{
	u32 count = 1;

	while (leader->topdown == TOPDOWN_SLOTS && count < leader->members &&
	       leader[count].topdown == TOPDOWN_SHARE)
		count++;
	return count;
}
