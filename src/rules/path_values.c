#include "rules/path_values.h"

#define FIRST_LOAD (ROOT_ZERO + 1)
#define FIRST_UNKNOWN 0x80000000U
#define MAX_TABLE_ENTRIES 2048

void path_history_free(struct path_history *history)
{
	vector_free(&history->loads);
	vector_free(&history->stores);
}

const struct loaded *value_origin(const struct path_history *history, struct value value)
{
	return value.root >= FIRST_LOAD && value.root < FIRST_UNKNOWN ?
		       &history->loads.items[value.root - FIRST_LOAD] :
		       NULL;
}

static struct value constant(u64 number)
{
	return (struct value){ number, ROOT_ZERO };
}

static struct value unknown(struct path_history *history)
{
	return (struct value){ .root = FIRST_UNKNOWN + history->unknowns++ };
}

static struct value from_memory(struct path_history *history, struct loaded loaded)
{
	vector_add(&history->loads, loaded);
	return (struct value){ .root = FIRST_LOAD + (u32)history->loads.count - 1 };
}

void path_begin(struct path *path, u64 address)
{
	*path = (struct path){ address, .call_stack = constant(0), .aligned_stack = constant(0) };
	for (u8 reg = 0; reg < MAX_REGISTERS; reg++)
		path->registers[reg] = first_value(reg);
}

struct value path_load(const struct path *path, struct path_history *history, struct value address)
{
	path_foreach_store(store, path, history) {
		u64 distance = address.offset - store->address.offset;

		history->stores_searched++;
		if (store->address.root != address.root ||
		    (distance >= store->size && -distance >= sizeof(u64)))
			continue;
		return !distance && store->size == sizeof(u64) ? store->value : unknown(history);
	}
	return from_memory(history, (struct loaded){ address });
}

static struct value value_of(const struct path *path, u8 reg)
{
	return reg == NO_REGISTER ? constant(0) : path->registers[reg];
}

static bool is_bounded(const struct path *path, u8 reg)
{
	return reg != NO_REGISTER && path->bounded & BIT(reg);
}

static struct value operand_of(const struct path *path, struct path_history *history,
			       const struct action *action)
{
	struct value base = value_plus(value_of(path, action->base), action->constant);
	struct value index = value_of(path, action->index);
	const struct loaded *entry = value_origin(history, index);
	u64 scaled = index.offset * (u64)action->scale;

	if (index.root == ROOT_ZERO)
		return value_plus(base, (s64)scaled);
	if (base.root == ROOT_ZERO && action->scale == 1)
		return value_plus(index, (s64)base.offset);
	if (base.root == ROOT_ZERO && entry && entry->stride && entry->scale == 1) {
		struct loaded multiple = *entry;

		multiple.scale = action->scale;
		return value_plus(from_memory(history, multiple), (s64)(base.offset + scaled));
	}
	return unknown(history);
}

static struct value load(const struct path *path, struct path_history *history,
			 const struct action *action)
{
	struct value base = value_plus(value_of(path, action->base), action->constant);
	struct value index = value_of(path, action->index);

	if (base.root == ROOT_ZERO && action->index != NO_REGISTER && action->scale == action->size)
		return from_memory(
			history,
			(struct loaded){ base, action->size, action->size, action->is_signed, 1,
					 is_bounded(path, action->index) ? path->bound + 1 : 0 });
	/* Unoptimised code scales the index first, and has the table in the other register. */
	if (index.root == ROOT_ZERO && action->index != NO_REGISTER && action->scale == 1 &&
	    base.root != ROOT_ZERO && action->size == sizeof(u32))
		return from_memory(history, (struct loaded){ index, action->size, action->size,
							     action->is_signed, 1 });
	return action->size == sizeof(u64) && action->index == NO_REGISTER ?
		       path_load(path, history, base) :
		       unknown(history);
}

static struct value narrow(struct path_history *history, struct value value,
			   const struct action *action)
{
	const struct loaded *origin = value_origin(history, value);

	if (value.root == ROOT_ZERO && action->size >= sizeof(u32) && value.offset <= INT32_MAX)
		return value;
	if (!origin || !origin->stride || origin->size != action->size || value.offset)
		return unknown(history);
	struct loaded entry = *origin;
	entry.is_signed = action->is_signed;
	return from_memory(history, entry);
}

static void remember(struct path *path, struct path_history *history, struct store store)
{
	store.earlier = path->last_store;
	vector_add(&history->stores, store);
	path->last_store = (u32)history->stores.count;
}

/* Only what may be the stack is remembered. */
static void store(struct path *path, struct path_history *history, const struct arch *arch,
		  const struct action *action)
{
	struct value address = operand_of(path, history, action);
	struct value value =
		action->reg == NO_REGISTER ? unknown(history) : path->registers[action->reg];

	if (address.root != path->registers[arch->stack_pointer].root &&
	    address.root != path->registers[arch->frame_pointer].root &&
	    address.root != arch->stack_pointer)
		return;
	remember(path, history, (struct store){ address, value, MAX(action->size, 1) });
}

static void set(struct path *path, u8 reg, struct value value)
{
	path->registers[reg] = value;
	path->reloaded &= ~BIT(reg);
	path->bounded &= ~BIT(reg);
	if (path->comparison.reg == reg || path->comparison.base == reg)
		path->comparison.kind = ACTION_SET;
}

void path_forget(struct path *path, struct path_history *history, u64 registers)
{
	for (; registers; registers &= registers - 1)
		set(path, (u8)__builtin_ctzll(registers), unknown(history));
}

static struct value result_of(const struct path *path, struct path_history *history,
			      const struct action *action)
{
	struct value old = path->registers[action->reg];

	switch (action->kind) {
	case ACTION_SET:
		return operand_of(path, history, action);
	case ACTION_NARROW:
		return narrow(history, value_of(path, action->base), action);
	case ACTION_LOAD:
		return load(path, history, action);
	case ACTION_INSERT:
		if (old.root != ROOT_ZERO)
			return unknown(history);
		return constant((old.offset & ~(0xffffULL << action->size)) |
				(u64)action->constant << action->size);
	default:
		return unknown(history);
	}
}

static void assign(struct path *path, struct path_history *history, const struct arch *arch,
		   const struct action *action)
{
	struct value value = result_of(path, history, action), old = path->registers[action->reg];
	bool loads = action->kind == ACTION_LOAD;
	bool bounded = loads ? path->memory_bounded && action->size < sizeof(u64) :
			       is_bounded(path, action->base) && action->index == NO_REGISTER &&
				       !action->constant;

	if (action->reg == arch->stack_pointer)
		path->pops = value.root == old.root && (s64)(value.offset - old.offset) > 0;
	if (loads && value_equal(value, first_value(action->reg)))
		remember(path, history, (struct store){ unknown(history), value });
	set(path, action->reg, value);
	if (action->kind == ACTION_MASK && (u64)action->constant < MAX_TABLE_ENTRIES) {
		path->bound = (u32)action->constant;
		path->bounded = BIT(action->reg);
	}
	path->bounded |= bounded ? BIT(action->reg) : 0;
	path->reloaded |= loads ? BIT(action->reg) : 0;
	path->memory_bounded &= !loads;
}

void path_execute(struct path *path, struct path_history *history, const struct arch *arch,
		  const struct lifted *lifted)
{
	if (!lifted->keeps_flags)
		path->comparison.kind = ACTION_SET;
	for (u8 i = 0; i < lifted->action_count; i++) {
		const struct action *action = &lifted->actions[i];

		if (action->kind == ACTION_COMPARE)
			path->comparison = *action;
		else if (action->kind == ACTION_STORE)
			store(path, history, arch, action);
		else
			assign(path, history, arch, action);
	}
	path_forget(path, history, lifted->clobbered);
}

bool path_compares_stack(const struct path *path, const struct arch *arch)
{
	const struct action *compared = &path->comparison;

	return compared->kind == ACTION_COMPARE && compared->reg != NO_REGISTER &&
	       compared->base != NO_REGISTER &&
	       (compared->reg == arch->stack_pointer || compared->base == arch->stack_pointer);
}

void path_decide(struct path *path, const struct arch *arch, enum condition condition, bool taken)
{
	const struct action *compared = &path->comparison;

	path->memory_bounded = false;
	/* This ends a loop that touches each page of a large frame. */
	if (condition == (taken ? WHEN_EQUAL : WHEN_UNEQUAL) && path_compares_stack(path, arch))
		path->registers[arch->stack_pointer] =
			path->registers[compared->reg == arch->stack_pointer ? compared->base :
									       compared->reg];
	/* And this guards a jump table. */
	if (condition == (taken ? WHEN_NOT_ABOVE : WHEN_ABOVE) &&
	    compared->kind == ACTION_COMPARE && compared->base == NO_REGISTER &&
	    (u64)compared->constant < MAX_TABLE_ENTRIES) {
		path->bound = (u32)compared->constant;
		path->memory_bounded = compared->reg == NO_REGISTER;
		path->bounded = path->memory_bounded ? 0 : BIT(compared->reg);
	}
}
