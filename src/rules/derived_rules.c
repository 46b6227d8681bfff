#include "rules/derived_rules.h"

#include "rules/entry_walk.h"

/* How many likely entries are tried, and how many of them may turn out to be other functions. */
#define MAX_ENTRIES 100
#define MAX_OTHER_FUNCTIONS 2
#define MAX_FRAME_SIZE (1024 * MIB)

enum quality {
	QUALITY_NONE,
	QUALITY_LAST_RESORT, /* the path ends in what only looks like a tail call */
	QUALITY_PARTIAL, /* some of the caller's registers are lost */
	QUALITY_FULL,
};

static void begin_draft(const struct arch *arch, struct draft *draft)
{
	draft->rule = (struct unwind_rule){ .kind = RULE_STEP,
					    .derived = true,
					    .return_register =
						    arch->link_register ?: arch->program_counter };
}

static void add_formula(struct draft *draft, u8 target, u8 base, s64 offset, bool is_value)
{
	draft->room[draft->rule.count++] = (struct unwind_formula){
		.offset = offset, .base = base, .target = target, .is_value = is_value
	};
}

static bool is_in_frame(const struct arch *arch, struct value place)
{
	return place.root == arch->stack_pointer || place.root == arch->frame_pointer;
}

/* Two roots may both point into the frame. What the path stores through one is not there yet, and
 * may be just what it loads through the other. */
static bool may_be_saved_later(const struct walk *walk, struct value place, u8 reg)
{
	path_foreach_store(store, &walk->path, &walk->history)
		if (store->size && store->address.root != place.root &&
		    value_equal(store->value, first_value(reg)))
			return true;
	return false;
}

static bool has_pushed_a_register(const struct walk *walk)
{
	path_foreach_store(store, &walk->path, &walk->history)
		if (store->address.root == walk->walker->arch->stack_pointer &&
		    (s64)store->address.offset < 0 && store->value.root < ROOT_ZERO &&
		    !(walk->walker->arch->preserved & BIT(store->value.root)))
			return true;
	return false;
}

static bool express_cfa(const struct walk *walk, struct value cfa, struct unwind_rule *rule)
{
	const struct arch *arch = walk->walker->arch;
	const struct loaded *origin = value_origin(&walk->history, cfa);

	if (cfa.offset + MAX_FRAME_SIZE > 2 * MAX_FRAME_SIZE)
		return false;
	/* A stack pointer that comes from an argument is that of another coroutine. */
	if (cfa.root < ROOT_ZERO) {
		rule->cfa =
			(struct unwind_formula){ .base = (u8)cfa.root, .offset = (s64)cfa.offset };
		return !(arch->arguments & BIT(cfa.root)) &&
		       (cfa.root != arch->stack_pointer ||
			rule->cfa.offset >= arch_pushed_by_call(arch));
	}
	if (!origin || origin->stride || !is_in_frame(arch, origin->address) ||
	    (origin->address.root != arch->stack_pointer && has_pushed_a_register(walk)))
		return false;
	rule->cfa = (struct unwind_formula){ .base = (u8)origin->address.root,
					     .offset = (s64)origin->address.offset };
	rule->loads_cfa = true;
	rule->cfa_addend = (s32)cfa.offset;
	return true;
}

/* Says where a value that the caller gets is now. */
static bool express(const struct walk *walk, struct value cfa, u8 target, struct value value,
		    struct draft *draft)
{
	const struct loaded *origin = value_origin(&walk->history, value);

	if (value.offset || (origin ? origin->stride : value.root >= ROOT_ZERO))
		return false;
	if (!origin) {
		if (walk->walker->arch->arguments & BIT(value.root) &&
		    target != draft->rule.return_register)
			return false;
		if (value.root != target)
			add_formula(draft, target, (u8)value.root, 0, true);
		return true;
	}
	struct value place = origin->address;
	if (may_be_saved_later(walk, place, target))
		return false;
	if (place.root == cfa.root && (s64)(place.offset - cfa.offset) < 0)
		add_formula(draft, target, BASE_CFA, (s64)(place.offset - cfa.offset), false);
	else if (place.root != cfa.root && is_in_frame(walk->walker->arch, place))
		add_formula(draft, target, (u8)place.root, (s64)place.offset, false);
	else
		return false;
	return true;
}

/* The calls that were passed must have been made from within this frame, and aligned as it is. */
static bool fits_calls(const struct walk *walk, struct value cfa)
{
	const struct path *path = &walk->path;

	return (path->call_stack.root != cfa.root ||
		(s64)(cfa.offset - path->call_stack.offset) > 0) &&
	       (path->aligned_stack.root != cfa.root ||
		(cfa.offset - path->aligned_stack.offset) % STACK_ALIGNMENT == 0);
}

static bool draft_from_leaving(struct walk *walk, struct draft *draft)
{
	const struct arch *arch = walk->walker->arch;
	struct value cfa = walk_caller_stack(walk);

	begin_draft(arch, draft);
	if (!fits_calls(walk, cfa) || !express_cfa(walk, cfa, &draft->rule) ||
	    !express(walk, cfa, draft->rule.return_register, walk_return_address(walk), draft))
		return false;
	for (u8 reg = 0; reg < arch->register_count; reg++)
		if (arch->preserved & BIT(reg) &&
		    !express(walk, cfa, reg, walk->path.registers[reg], draft))
			draft->rule.lost |= BIT(reg);
	return true;
}

/* An indirect jump after an epilogue is a tail call. */
static bool follows_epilogue(const struct walk *walk)
{
	const struct arch *arch = walk->walker->arch;

	return walk->path.pops &&
	       walk->path.reloaded &
		       (arch->link_register ? BIT(arch->link_register) : arch->preserved);
}

static enum quality follow_to_return(struct walker *walker, u64 address, struct draft *draft)
{
	SCOPED(walk_free) struct walk walk;
	enum quality quality = QUALITY_NONE;
	struct draft found;

	walk_begin(&walk, walker, address);
	walk.is_wary = true;
	while (walk_next(&walk)) {
		enum leaving leaving = walk_execute(&walk);

		if (leaving == LEAVES_NOT ||
		    (leaving == LEAVES_PERHAPS && (quality || !follows_epilogue(&walk))) ||
		    !draft_from_leaving(&walk, &found))
			continue;
		*draft = found;
		if (leaving != LEAVES_PERHAPS)
			return found.rule.lost ? QUALITY_PARTIAL : QUALITY_FULL;
		quality = QUALITY_LAST_RESORT;
	}
	return quality;
}

/* A register that is saved may have changed on another path than the one that was followed. */
static bool express_followed(struct entry_walk *follower, u8 reg, bool survives,
			     struct draft *draft)
{
	bool intact = survives && value_equal(follower->path.registers[reg], first_value(reg));
	s64 offset;

	if (!entry_walk_find_saved(follower, &follower->path, reg, &offset))
		return intact;
	add_formula(draft, reg, BASE_CFA, offset - arch_pushed_by_call(follower->walk.walker->arch),
		    false);
	return true;
}

static bool draft_from_walk(struct entry_walk *follower, bool is_return_address,
			    struct draft *draft)
{
	const struct arch *arch = follower->walk.walker->arch;
	u8 base = follower->steady ? arch->stack_pointer : arch->frame_pointer;

	if (!follower->steady && !entry_walk_is_linked(follower, &follower->path))
		return false;
	begin_draft(arch, draft);
	draft->rule.cfa.base = base;
	draft->rule.cfa.offset =
		(s64)((u64)arch_pushed_by_call(arch) - follower->path.registers[base].offset);
	if (!arch->link_register)
		add_formula(draft, arch->program_counter, BASE_CFA, -arch->word_size, false);
	else if (!express_followed(follower, arch->link_register, !is_return_address, draft))
		return false;
	for (u8 reg = 0; reg < arch->register_count; reg++)
		if (arch->preserved & BIT(reg) && !express_followed(follower, reg, true, draft))
			draft->rule.lost |= BIT(reg);
	return true;
}

/* The follower is to be freed only if there is one. */
static bool follow_from_some_entry(struct walker *walker, u64 address, struct entry_walk *follower)
{
	u64 named = code_map_named_start(walker->map, address), entry = address + 1;

	if (named) {
		if (entry_walk_run(follower, walker, named, address))
			return true;
		entry_walk_free(follower);
	}
	for (u32 i = 0, functions = 0; i < MAX_ENTRIES && functions < MAX_OTHER_FUNCTIONS; i++) {
		entry = code_map_likely_start(walker->map, entry - 1, ENTRY_REACH);
		if (entry <= named || walker->work_left < 0)
			break;
		if (entry_walk_try(follower, walker, entry, address))
			return true;
		functions += follower->confirmed;
		entry_walk_free(follower);
	}
	return false;
}

static bool follow_from_entry(struct walker *walker, u64 address, bool is_return_address,
			      struct draft *draft)
{
	struct entry_walk follower;
	struct draft followed;

	walker_begin_question(walker);
	if (!follow_from_some_entry(walker, address, &follower))
		return false;
	bool drafted = draft_from_walk(&follower, is_return_address, &followed);
	entry_walk_free(&follower);
	if (drafted)
		*draft = followed;
	return drafted;
}

/* A caller's frame is as it was at its call. */
static bool find_instruction(struct walker *walker, u64 *address, bool is_return_address)
{
	struct lifted call;

	walker_begin_question(walker);
	if (!is_return_address)
		return true;
	if (!code_map_call_before(walker->map, *address + 1, &call))
		return false;
	*address = call.address;
	return true;
}

bool derive_rule(struct walker *walker, u64 address, bool is_return_address, struct draft *draft)
{
	if (!find_instruction(walker, &address, is_return_address))
		return false;
	enum quality quality = follow_to_return(walker, address, draft);
	/* Only the frame pointer is worth a second search, since callers' rules may need it. */
	if (quality == QUALITY_FULL ||
	    (quality == QUALITY_PARTIAL && !(draft->rule.lost & BIT(walker->arch->frame_pointer))))
		return true;
	return follow_from_entry(walker, address, is_return_address, draft) || quality;
}

bool derive_rule_from_entry(struct walker *walker, u64 address, bool is_return_address,
			    struct draft *draft)
{
	return find_instruction(walker, &address, is_return_address) &&
	       follow_from_entry(walker, address, is_return_address, draft);
}

static bool rebase(const struct entry_walk *follower, struct unwind_rule *rule)
{
	const struct arch *arch = follower->walk.walker->arch;
	struct value cfa = value_plus(first_value(arch->stack_pointer), arch_pushed_by_call(arch));

	/* That the rule agrees with the walk proves the entry. */
	if (!follower->steady ||
	    !value_equal(value_plus(follower->path.registers[rule->cfa.base], rule->cfa.offset),
			 cfa))
		return false;
	rule->cfa.base = arch->stack_pointer;
	rule->cfa.offset = (s64)(cfa.offset - follower->path.registers[arch->stack_pointer].offset);
	rule->derived = true;
	return true;
}

bool derive_from_stack_pointer(struct walker *walker, u64 address, bool is_return_address,
			       struct unwind_rule *rule)
{
	struct entry_walk follower;

	if (rule->kind != RULE_STEP || rule->cfa.operations || rule->loads_cfa ||
	    rule->cfa.base >= MAX_REGISTERS ||
	    !find_instruction(walker, &address, is_return_address))
		return false;
	u64 listed = rule->derived ? 0 : code_map_listed_start(walker->map, address);
	if (!listed && !follow_from_some_entry(walker, address, &follower))
		return false;
	bool rebased = (!listed || entry_walk_run(&follower, walker, listed, address)) &&
		       rebase(&follower, rule);
	entry_walk_free(&follower);
	return rebased;
}
