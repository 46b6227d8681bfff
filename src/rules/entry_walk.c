#include "rules/entry_walk.h"

void entry_walk_free(struct entry_walk *follower)
{
	walk_free(&follower->walk);
}

bool entry_walk_find_saved(struct entry_walk *follower, const struct path *path, u8 reg,
			   s64 *offset)
{
	struct path_history *history = &follower->walk.history;
	const struct store *first = NULL;

	path_foreach_store(store, path, history) {
		history->stores_searched++;
		if (!value_equal(store->value, first_value(reg)))
			continue;
		/* Once the register is restored, other paths need not have it in that place. */
		if (!store->size && (first || value_equal(path->registers[reg], store->value)))
			break;
		if (store->size == sizeof(u64))
			first = store;
	}
	if (!first || first->address.root != follower->walk.walker->arch->stack_pointer)
		return false;
	*offset = (s64)first->address.offset;
	return *offset < 0 && value_equal(path_load(path, history, first->address), first->value);
}

bool entry_walk_is_linked(struct entry_walk *follower, const struct path *path)
{
	const struct arch *arch = follower->walk.walker->arch;
	struct value frame = path->registers[arch->frame_pointer];
	s64 saved;

	return frame.root == arch->stack_pointer &&
	       entry_walk_find_saved(follower, path, arch->frame_pointer, &saved) &&
	       (u64)saved == frame.offset;
}

/* A function that calls has saved its return address, and has aligned the stack. */
static bool is_ready_to_call(struct entry_walk *follower)
{
	const struct arch *arch = follower->walk.walker->arch;
	const struct path *path = &follower->walk.path;
	struct value stack = path->registers[arch->stack_pointer];
	s64 saved;

	if (arch->link_register)
		return entry_walk_find_saved(follower, path, arch->link_register, &saved);
	if (stack.root != arch->stack_pointer)
		return entry_walk_is_linked(follower, path);
	return (s64)stack.offset < 0 && (stack.offset - arch->word_size) % STACK_ALIGNMENT == 0;
}

/* These two are false for what no function does that starts at the entry. */
static bool check_call(struct entry_walk *follower)
{
	struct walk *walk = &follower->walk;

	if (is_ready_to_call(follower)) {
		follower->confirmed = true;
		return true;
	}
	return code_map_named_start(walk->walker->map, walk->start) == walk->start ||
	       walk->path.registers[walk->walker->arch->stack_pointer].root !=
		       walk->walker->arch->stack_pointer ||
	       (walk->lifted.through == NO_REGISTER && !walk->walker->arch->link_register &&
		walker_judge(walk->walker, walk->lifted.target) == RETURNS_SURELY);
}

static bool check_leaving(struct entry_walk *follower, enum leaving leaving)
{
	struct walk *walk = &follower->walk;
	u8 stack_pointer = walk->walker->arch->stack_pointer;

	if (walk_is_balanced(walk)) {
		follower->confirmed |= leaving != LEAVES_PERHAPS;
		return true;
	}
	walk->partial |= leaving == LEAVES_PERHAPS;
	return leaving == LEAVES_PERHAPS ||
	       walk->path.registers[stack_pointer].root != stack_pointer;
}

/* The loop that touches each page of a large frame moves the stack pointer by design. It is left
 * at once, as if on its last turn. */
static bool closes_probing_loop(const struct walk *walk)
{
	return walk->lifted.flow == FLOW_BRANCH && walk->lifted.condition == WHEN_UNEQUAL &&
	       walk->lifted.target < walk->path.address &&
	       path_compares_stack(&walk->path, walk->walker->arch);
}

bool entry_walk_run(struct entry_walk *follower, struct walker *walker, u64 entry, u64 address)
{
	struct walk *walk = &follower->walk;
	u8 stack_pointer = walker->arch->stack_pointer;
	bool reached = false;
	u64 reach = 0;

	walk_begin(walk, walker, entry);
	walk->stays_within = follower->steady = true;
	walk->goes_far =
		!walker->hides_tables && code_map_listed_start(walker->map, entry) == entry;
	walk->is_wary = !walk->goes_far && code_map_named_start(walker->map, address) != entry;
	follower->confirmed = false;
	follower->reach = 0;
	while (walk_next(walk)) {
		struct value stack = walk->path.registers[stack_pointer];

		if (walk->path.address - entry <= ENTRY_REACH)
			reach = MAX(reach, walk->path.address - entry + 1);
		if (walk->path.address == address && !reached)
			follower->path = walk->path;
		if (walk->path.address == address) {
			follower->steady &=
				value_equal(stack, follower->path.registers[stack_pointer]);
			reached = true;
		}
		if (closes_probing_loop(walk)) {
			follower->steady &=
				address < walk->lifted.target || address > walk->path.address;
			walk->lifted.target = walk->path.address + walk->lifted.size;
			path_decide(&walk->path, walker->arch, WHEN_UNEQUAL, false);
		}
		if ((stack.root == stack_pointer && (s64)stack.offset > 0) ||
		    (walk->lifted.flow == FLOW_CALL && !check_call(follower)))
			return false;

		enum leaving leaving = walk_execute(walk);
		if (leaving != LEAVES_NOT && !check_leaving(follower, leaving))
			return false;
	}
	follower->reach = reach;
	if (!reached)
		return false;
	/* What was not followed may call alloca(), but only in a function with a frame pointer. */
	follower->steady &= !walk->unsteady &&
			    follower->path.registers[stack_pointer].root == stack_pointer &&
			    !(walk->partial && entry_walk_is_linked(follower, &follower->path));
	return true;
}

bool entry_walk_try(struct entry_walk *follower, struct walker *walker, u64 entry, u64 address)
{
	enum { KNOWN = 1, CONFIRMED = 2, REACH_SHIFT = 2 };
	u64 known = pair_map_get(&walker->entries, entry, 0).number;

	if (known && address - entry >= known >> REACH_SHIFT) {
		walk_begin(&follower->walk, walker, entry);
		follower->confirmed = known & CONFIRMED;
		return false;
	}
	bool reached = entry_walk_run(follower, walker, entry, address);
	bool is_sound = follower->confirmed && !follower->walk.misaligned;

	if (walker->work_left >= 0)
		pair_map_set(&walker->entries, entry, 0,
			     KNOWN | (follower->confirmed ? CONFIRMED : 0) |
				     (is_sound ? follower->reach << REACH_SHIFT : 0));
	return reached && is_sound;
}
