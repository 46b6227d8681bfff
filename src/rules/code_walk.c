#include "rules/code_walk.h"

#include "base/text.h"

/* In instructions. */
#define MAX_WALK_STEPS 30000
#define MAX_QUESTION_WORK 200000
#define STORES_PER_STEP 32
#define MAX_CALLEE_DEPTH 40
#define MAX_PADDING 64
#define MAX_LABELS 256
#define FAR (32 * KIB)

/* In walker->callees, beside the verdicts. Above it is the number of the one question for which a
 * callee counts as never returning. */
#define BEING_JUDGED 4

static bool is_named_as_never_returning(const char *name)
{
	static const char *const names[] = {
		"abort",
		"exit",
		"_exit",
		"_Exit",
		"quick_exit",
		"pthread_exit",
		"thrd_exit",
		"err",
		"errx",
		"verr",
		"verrx",
		"longjmp",
		"_longjmp",
		"siglongjmp",
		"__longjmp_chk",
		"__assert",
		"__assert_fail",
		"__assert_perror_fail",
		"__stack_chk_fail",
		"__chk_fail",
		"__fortify_fail",
		"__libc_fatal",
		"__libc_start_main",
		"__pthread_unwind_next",
		"_Unwind_Resume",
		"__cxa_rethrow",
		"__cxa_bad_cast",
		"__cxa_bad_typeid",
		"__cxa_pure_virtual",
		"__cxa_call_unexpected",
		"__cxa_call_terminate",
		"_ZSt9terminatev",
		"_ZSt10unexpectedv",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (text_equal(name, names[i]))
			return true;
	return text_starts(name, "__cxa_throw") ||
	       (text_starts(name, "_ZSt") &&
		(strstr(name, "__throw_") || strstr(name, "assert_fail") ||
		 strstr(name, "rethrow_exception")));
}

/* Whether a value is the word at a fixed address. */
static bool is_from_slot(const struct walk *walk, struct value value, u64 *slot)
{
	const struct loaded *origin = value_origin(&walk->history, value);

	if (!origin || origin->stride || origin->address.root != ROOT_ZERO || value.offset)
		return false;
	*slot = origin->address.offset;
	return true;
}

static enum returning judge_callee(struct walk *walk, struct value callee)
{
	const struct import *import;
	u64 slot;

	if (callee.root == ROOT_ZERO)
		return walker_judge(walk->walker, callee.offset);
	if (!is_from_slot(walk, callee, &slot) ||
	    !(import = code_map_import(walk->walker->map, slot)))
		return RETURNS_PRESUMABLY;
	if (is_named_as_never_returning(import->name) ||
	    (import->definition && walker_judge(walk->walker, import->definition) == RETURNS_NEVER))
		return RETURNS_NEVER;
	return RETURNS_PRESUMABLY;
}

static enum returning find_return(struct walker *walker, u64 function)
{
	SCOPED(walk_free) struct walk walk;
	bool returns = false;

	walk_begin(&walk, walker, function);
	while (!(returns && walk.calls_out) && walk_next(&walk)) {
		enum leaving leaving = walk_execute(&walk);

		walk.calls_out |= leaving == LEAVES_BY_SLOT;
		if (leaving != LEAVES_NOT && walk_is_balanced(&walk))
			returns |= leaving == LEAVES_BY_RETURN ||
				   judge_callee(&walk, walk.path.registers[walk.lifted.through]) !=
					   RETURNS_NEVER;
	}
	return !returns ? RETURNS_NEVER : walk.calls_out ? RETURNS_PRESUMABLY : RETURNS_SURELY;
}

enum returning walker_judge(struct walker *walker, u64 function)
{
	u64 known = pair_map_get(&walker->callees, function, 0).number;
	u64 for_now = BEING_JUDGED + walker->question;
	u64 cycles = walker->cycles, shortages = walker->shortages;

	if (known && known < BEING_JUDGED)
		return (enum returning)known;
	if (known == BEING_JUDGED || known == for_now) {
		walker->cycles++;
		return RETURNS_NEVER;
	}
	if (walker->depth == MAX_CALLEE_DEPTH) {
		walker->shortages++;
		return RETURNS_NEVER;
	}
	pair_map_set(&walker->callees, function, 0, BEING_JUDGED);
	walker->depth++;
	enum returning verdict = find_return(walker, function);
	walker->depth--;

	/* Within a recursion, a way out may yet be found through a function further up. */
	bool lasts = verdict != RETURNS_NEVER || (walker->shortages == shortages &&
						  (walker->cycles == cycles || !walker->depth));
	pair_map_set(&walker->callees, function, 0, lasts ? verdict : for_now);
	return verdict;
}

void walker_begin_question(struct walker *walker)
{
	walker->question++;
	walker->work_left = MAX_QUESTION_WORK;
}

void walker_free(struct walker *walker)
{
	code_map_free(walker->map);
	pair_map_free(&walker->callees);
	pair_map_free(&walker->entries);
}

void walk_begin(struct walk *walk, struct walker *walker, u64 address)
{
	*walk = (struct walk){ .walker = walker, .start = address, .running = true };
	path_begin(&walk->path, address);
}

void walk_free(struct walk *walk)
{
	path_history_free(&walk->history);
	vector_free(&walk->ready);
	vector_free(&walk->calling);
	pair_map_free(&walk->seen);
}

static bool starts_other_function(const struct walk *walk, u64 address)
{
	return address != walk->start &&
	       code_map_named_start(walk->walker->map, address) == address;
}

static u64 after_padding(struct code_map *map, u64 address)
{
	struct lifted lifted;

	for (u64 limit = address + MAX_PADDING; address < limit; address += lifted.size) {
		code_map_lift(map, address, &lifted);
		if (!lifted.pads)
			break;
	}
	return address;
}

/* Whether the path would leave its function by running on to an address. */
static bool is_end_of_function(const struct walk *walk, u64 address)
{
	struct code_map *map = walk->walker->map;

	return code_map_named_start(map, address) !=
		       code_map_named_start(map, walk->path.address - 1) ||
	       (!walk->walker->hides_tables && code_map_listed_start(map, address) == address);
}

/* Whether a path is the first to get to the block at its address. */
static bool arrives_first(struct walk *walk, const struct path *path)
{
	struct value stack = path->registers[walk->walker->arch->stack_pointer];
	u64 digest = ((u64)stack.root << 32 ^ stack.offset) << 1 | 1;
	u64 earlier = pair_map_get(&walk->seen, path->address, 0).number;

	if (earlier)
		walk->unsteady |= earlier != digest;
	else
		pair_map_set(&walk->seen, path->address, 0, digest);
	return !earlier && !(walk->stays_within && starts_other_function(walk, path->address));
}

/*
 * The ABI aligns the stack at every call. Code that is wrongly run into after a call that never
 * returns mostly breaks that. Compilers waive it only for callees that they can see.
 */
static bool pass_call(struct walk *walk, struct value callee)
{
	struct path *path = &walk->path;
	struct value stack = path->registers[walk->walker->arch->stack_pointer];
	enum returning returning = judge_callee(walk, callee);
	u64 next = after_padding(walk->walker->map, path->address);

	walk->calls_out |= returning != RETURNS_SURELY;
	if (returning == RETURNS_NEVER || is_end_of_function(walk, next))
		return false;
	if (walk->is_wary && callee.root == ROOT_ZERO &&
	    code_map_is_last_callee(walk->walker->map, callee.offset)) {
		walk->partial = true;
		return false;
	}
	if (returning != RETURNS_SURELY || next != path->address) {
		if (stack.root == path->aligned_stack.root &&
		    (stack.offset - path->aligned_stack.offset) % STACK_ALIGNMENT) {
			walk->misaligned = true;
			return false;
		}
		path->aligned_stack = stack;
	}
	path->call_stack = stack;
	path->pops = false;
	path->reloaded = 0;
	path_forget(path, &walk->history,
		    (BIT(MAX_REGISTERS) - 1) & ~walk->walker->arch->preserved &
			    ~BIT(walk->walker->arch->stack_pointer));
	return true;
}

static bool take_up_a_path(struct walk *walk)
{
	if (walk->ready.count) {
		walk->path = walk->ready.items[--walk->ready.count];
		return true;
	}
	while (walk->calls_judged < walk->calling.count) {
		const struct calling_path *calling = &walk->calling.items[walk->calls_judged++];

		walk->path = calling->path;
		if (pass_call(walk, calling->callee) && arrives_first(walk, &walk->path))
			return true;
	}
	return false;
}

bool walk_next(struct walk *walk)
{
	struct walker *walker = walk->walker;

	if (!walk->running && !take_up_a_path(walk))
		return false;
	walker->work_left -= 1 + (s64)(walk->history.stores_searched / STORES_PER_STEP);
	walk->history.stores_searched %= STORES_PER_STEP;
	if (walker->work_left < 0 || walk->steps++ > MAX_WALK_STEPS) {
		walker->shortages += walker->work_left < 0;
		walk->partial = true;
		return false;
	}
	walk->running = false;
	code_map_lift(walker->map, walk->path.address, &walk->lifted);
	return true;
}

/*
 * Compilers gather the cold parts of all functions far from the rest, and many of those end in a
 * call that could return, but does not there. A path that has passed a call may thus have run into
 * another function's cold part, and must not follow that back.
 */
static bool may_jump_to(struct walk *walk, u64 target)
{
	bool may = walk->goes_far || walk->path.pops || walk->path.call_stack.root == ROOT_ZERO ||
		   target - walk->path.address + FAR <= 2 * FAR;

	walk->partial |= !may;
	return may;
}

static struct path *fork_to(struct walk *walk, u64 address)
{
	struct path *fork = &vector_reserve(&walk->ready, walk->ready.count + 1)[walk->ready.count];

	*fork = walk->path;
	fork->address = address;
	return fork;
}

static void branch(struct walk *walk)
{
	const struct arch *arch = walk->walker->arch;
	struct path *taken = fork_to(walk, walk->lifted.target);

	path_decide(taken, arch, walk->lifted.condition, true);
	walk->ready.count += may_jump_to(walk, taken->address) && arrives_first(walk, taken);
	path_decide(&walk->path, arch, walk->lifted.condition, false);
	walk->running = arrives_first(walk, &walk->path);
}

static bool read_entry(struct cursor *table, const struct loaded *entry, u64 *number)
{
	const u8 *bytes = cursor_bytes(table, entry->size);
	u64 sign = entry->is_signed ? BIT(8 * MIN(entry->size, sizeof(u64)) - 1) : 0;

	*number = 0;
	for (u8 i = entry->size; bytes && i--;)
		*number = *number << 8 | bytes[i];
	*number = (*number ^ sign) - sign;
	return bytes;
}

static void fork_to_entry(struct walk *walk, u64 target)
{
	bool is_new = arrives_first(walk, fork_to(walk, target));

	walk->ready.count += is_new;
	walk->walker->work_left--;
}

/* An interpreter jumps through a table of addresses without checking the index. Whatever the
 * table's length, an address inside the function is one of its labels. */
static bool follow_labels(struct walk *walk, const struct loaded *entry)
{
	struct code_map *map = walk->walker->map;
	struct cursor table = code_map_bytes(map, entry->address.offset);
	u64 function = code_map_named_start(map, walk->lifted.address), target;
	bool found = false;

	for (u32 i = 0; function && i < MAX_LABELS && read_entry(&table, entry, &target); i++) {
		if (target != function && code_map_named_start(map, target) == function) {
			fork_to_entry(walk, target);
			found = true;
		}
	}
	return found;
}

/* Of any other table whose length is not known, only the first entry is sure to be one. */
static bool follow_table(struct walk *walk, const struct loaded *entry, u64 origin)
{
	struct cursor table = code_map_bytes(walk->walker->map, entry->address.offset);
	u64 number;

	/* An interpreter has the same jump at the end of each operation. */
	if (walk->labels && walk->labels == entry->address.offset)
		return true;
	walk->partial |= !entry->count;
	if (!entry->count && entry->size == sizeof(u64) && !origin && follow_labels(walk, entry)) {
		walk->labels = entry->address.offset;
		return true;
	}
	for (u32 i = 0; i < MAX(entry->count, 1); i++) {
		if (!read_entry(&table, entry, &number))
			return false;
		u64 target = origin + number * (u64)entry->scale;

		if (!target || !code_map_has_code(walk->walker->map, target))
			return false;
		fork_to_entry(walk, target);
	}
	return true;
}

static enum leaving jump(struct walk *walk, struct value target)
{
	const struct loaded *origin = value_origin(&walk->history, target);
	u64 slot;

	if (target.root == ROOT_ZERO) {
		if (!may_jump_to(walk, target.offset))
			return LEAVES_NOT;
		walk->path.address = target.offset;
		walk->running = arrives_first(walk, &walk->path);
		return LEAVES_NOT;
	}
	if (origin && origin->stride && follow_table(walk, origin, target.offset))
		return LEAVES_NOT;
	return is_from_slot(walk, target, &slot) ? LEAVES_BY_SLOT : LEAVES_PERHAPS;
}

static bool never_comes_back(const struct walk *walk)
{
	const struct arch *arch = walk->walker->arch;
	struct value number = walk->path.registers[arch->system_call_register];

	for (size_t i = 0; i < ARRAY_SIZE(arch->final_system_calls); i++)
		if (number.root == ROOT_ZERO && number.offset == arch->final_system_calls[i])
			return true;
	return is_end_of_function(walk, after_padding(walk->walker->map, walk->path.address));
}

enum leaving walk_execute(struct walk *walk)
{
	const struct lifted *lifted = &walk->lifted;
	struct path *path = &walk->path;

	path->address += lifted->size;
	if (lifted->stops || (lifted->calls_system && never_comes_back(walk)))
		return LEAVES_NOT;
	path_execute(path, &walk->history, walk->walker->arch, lifted);

	struct value target = lifted->through == NO_REGISTER ?
				      (struct value){ lifted->target, ROOT_ZERO } :
				      path->registers[lifted->through];
	switch (lifted->flow) {
	case FLOW_RETURN:
		return LEAVES_BY_RETURN;
	case FLOW_JUMP:
		return jump(walk, target);
	case FLOW_BRANCH:
		branch(walk);
		break;
	case FLOW_CALL:
		vector_add(&walk->calling, (struct calling_path){ *path, target });
		break;
	default:
		walk->running = true;
	}
	return LEAVES_NOT;
}

struct value walk_return_address(struct walk *walk)
{
	const struct arch *arch = walk->walker->arch;

	if (!arch->link_register)
		return path_load(&walk->path, &walk->history,
				 walk->path.registers[arch->stack_pointer]);
	return walk->path.registers[walk->lifted.flow == FLOW_RETURN ? walk->lifted.through :
								       arch->link_register];
}

struct value walk_caller_stack(const struct walk *walk)
{
	const struct arch *arch = walk->walker->arch;

	return value_plus(walk->path.registers[arch->stack_pointer], arch_pushed_by_call(arch));
}

bool walk_is_balanced(struct walk *walk)
{
	const struct arch *arch = walk->walker->arch;
	struct value stack = first_value(arch->stack_pointer), to = walk_return_address(walk);
	const struct loaded *origin = value_origin(&walk->history, to);

	if (!value_equal(walk->path.registers[arch->stack_pointer], stack))
		return false;
	return arch->link_register ? value_equal(to, first_value(arch->link_register)) :
				     origin && !to.offset && value_equal(origin->address, stack);
}
