#include "types/type_flow.h"

#include "binary/sources.h"
#include "rules/unwind_rules.h"

#define REGISTERS 16
#define RESULT 0 /* rax */
#define SECOND_RESULT 1 /* rdx */
#define STACK_POINTER 7
#define SLOTS 24
#define PASSES 4
#define WORD 8

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_TYPED, /* an address so far into an object of the type */
	VALUE_FIXED, /* the address itself */
	VALUE_FRAME, /* an address so far from the frame's base */
	VALUE_DISPUTED, /* the ways here disagree */
};

struct value {
	struct data_type *type;
	s64 offset;
	enum value_kind kind;
};

struct state {
	bool reached;
	struct value registers[REGISTERS];
	/* What has been put aside on the stack. */
	struct slot {
		s64 place;
		struct value value;
	} slots[SLOTS];
	u32 next_slot;
};

struct tracker {
	struct binary *binary;
	struct data_types *types;
	step_vector *steps;
	placement_vector placements;
	VECTOR(const struct placement *) active;
	size_t next_placement;
	struct state **entries; /* by step, for those that are jumped to */
	struct state after_dispatch; /* at the function's indirect jumps */
	struct state state;
};

static struct value pointee_of(struct data_type *type)
{
	return type && type->kind == TYPE_POINTER ?
		       (struct value){ data_type_inner(type), 0, VALUE_TYPED } :
		       (struct value){ 0 };
}

/* A structure says more than the bytes that it is also seen as. */
static int worth(struct value value)
{
	if (value.kind != VALUE_TYPED)
		return value.kind == VALUE_FIXED || value.kind == VALUE_FRAME ? 3 : 0;
	return !value.type->size	       ? 1 :
	       value.type->kind >= TYPE_RECORD ? 4 :
	       value.type->size == 1	       ? 2 :
						 3;
}

static struct value merged(struct value a, struct value b)
{
	if (a.kind == VALUE_DISPUTED || b.kind == VALUE_DISPUTED)
		return (struct value){ .kind = VALUE_DISPUTED };
	/* A register that serves as an address does so on every way there, also where we lost track
	 * of it. */
	if (worth(a) != worth(b) || a.kind != b.kind)
		return worth(b) > worth(a) || (worth(b) == worth(a) && b.kind == VALUE_TYPED) ? b :
												a;
	if (a.kind == VALUE_TYPED && a.type != b.type && a.type->name != b.type->name)
		a.kind = a.type->size == b.type->size && a.type->kind < TYPE_RECORD ?
				 a.kind :
				 VALUE_DISPUTED;
	return a;
}

static struct slot *find_slot(struct state *state, s64 place)
{
	for (struct slot *slot = state->slots; slot < state->slots + SLOTS; slot++)
		if (slot->value.kind && slot->place == place)
			return slot;
	return NULL;
}

static void put_slot(struct state *state, s64 place, struct value value)
{
	struct slot *slot = find_slot(state, place);

	if (slot || value.kind)
		*(slot ?: &state->slots[state->next_slot++ % SLOTS]) =
			(struct slot){ place, value };
}

static void merge(struct state *into, const struct state *from)
{
	if (!into->reached) {
		*into = *from;
		return;
	}
	for (size_t i = 0; from->reached && i < REGISTERS; i++)
		into->registers[i] = merged(into->registers[i], from->registers[i]);
	for (const struct slot *slot = from->slots; from->reached && slot < from->slots + SLOTS;
	     slot++) {
		const struct slot *own = slot->value.kind ? find_slot(into, slot->place) : NULL;

		if (slot->value.kind)
			put_slot(into, slot->place,
				 own ? merged(own->value, slot->value) : slot->value);
	}
}

/* Where a variable in memory is, as a value. */
static struct value address_of(const struct tracker *tracker, const struct placement *placement)
{
	struct value base =
		placement->base == BASE_NONE  ? (struct value){ .kind = VALUE_FIXED } :
		placement->base == BASE_FRAME ? (struct value){ .kind = VALUE_FRAME } :
						tracker->state.registers[placement->base];

	base.offset += placement->offset;
	return base;
}

static void apply_frame(struct tracker *tracker, u64 address)
{
	struct value *registers = tracker->state.registers;
	u64 offset;

	if (!tracker->binary->layout || !image_offset_of(tracker->binary->layout, address, &offset))
		return;

	const struct unwind_rule *rule =
		binary_unwind_rule(tracker->binary, &arch_x86_64, offset, false);
	if (rule && rule->kind == RULE_STEP && !rule->cfa.operation_count &&
	    rule->cfa.base < REGISTERS)
		registers[rule->cfa.base] = (struct value){ NULL, -rule->cfa.offset, VALUE_FRAME };
}

/* What DWARF says holds over what we have worked out, unless it says less. */
static void apply_variables(struct tracker *tracker, u64 address)
{
	struct value said[REGISTERS] = { 0 };
	size_t kept = 0;

	for (; tracker->next_placement < tracker->placements.count &&
	       tracker->placements.items[tracker->next_placement].start <= address;
	     tracker->next_placement++)
		vector_add(&tracker->active, &tracker->placements.items[tracker->next_placement]);
	vector_foreach(each, &tracker->active) {
		const struct placement *it = *each;

		if (it->end <= address)
			continue;
		tracker->active.items[kept++] = it;
		if (it->base >= REGISTERS || it->base == STACK_POINTER ||
		    (it->whereabouts == IN_MEMORY &&
		     tracker->state.registers[it->base].kind == VALUE_FRAME))
			continue;

		struct value value =
			it->whereabouts == IN_MEMORY ?
				(struct value){ it->type, (s64)it->piece, VALUE_TYPED } :
				pointee_of(data_type_leaf_at(it->type, it->piece));
		struct value *best = &said[it->base];
		value.offset -= it->offset;
		if (worth(value) > worth(*best) ||
		    (value.type && best->type && worth(value) == worth(*best) &&
		     value.type->size > best->type->size))
			*best = value;
	}
	tracker->active.count = kept;
	for (size_t i = 0; i < REGISTERS; i++)
		if (said[i].kind && worth(said[i]) >= worth(tracker->state.registers[i]))
			tracker->state.registers[i] = said[i];
}

static struct access inside(struct data_type *type, s64 offset)
{
	for (u32 i = 0; type->kind == TYPE_ARRAY && i < MAX_TYPE_NESTING; i++)
		type = data_type_inner(type);
	if (!type->size || type->size > INT64_MAX)
		return (struct access){ ACCESS_UNTYPED_POINTER };
	if ((u64)offset < type->size)
		return (struct access){ ACCESS_TYPED, type, (u64)offset };

	const struct member *tail = offset > 0 ? data_type_member_at(type, (u64)offset) : NULL;
	if (tail) {
		u64 element = data_type_inner(tail->type)->size;

		return (struct access){
			ACCESS_TYPED, type,
			tail->offset + (element ? ((u64)offset - tail->offset) % element : 0)
		};
	}
	/* Another element of an array, if a member starts there. Otherwise the pointer has been
	 * cast. */
	u64 wrapped =
		(u64)(offset % (s64)type->size + (offset < 0 ? (s64)type->size : 0)) % type->size;
	return type->kind < TYPE_RECORD || data_type_leaf_at(type, wrapped) ?
		       (struct access){ ACCESS_TYPED, type,
					type->kind < TYPE_RECORD ? 0 : wrapped } :
		       (struct access){ ACCESS_BAD_OFFSET };
}

/* The variable on the stack, or static in the function, at an address. The largest wins. */
static struct value variable_at(const struct tracker *tracker, struct value address)
{
	struct value best = { 0 };

	vector_foreach(each, &tracker->active) {
		const struct placement *it = *each;
		struct value start = address_of(tracker, it);

		if (it->whereabouts == IN_MEMORY && start.kind == address.kind &&
		    (u64)(address.offset - start.offset) < it->size &&
		    (!best.kind || it->type->size > best.type->size))
			best = (struct value){ it->type,
					       address.offset - start.offset + (s64)it->piece,
					       VALUE_TYPED };
	}
	const struct global *global =
		!best.kind && address.kind == VALUE_FIXED ?
			data_types_global(tracker->types, (u64)address.offset) :
			NULL;
	return global ? (struct value){ global->type, address.offset - (s64)global->address,
					VALUE_TYPED } :
			best;
}

static struct value operand_address(const struct tracker *tracker, const struct step *step)
{
	const struct effect *effect = &step->effect;
	struct value base = effect->base < REGISTERS ? tracker->state.registers[effect->base] :
						       (struct value){ 0 };

	if (step->instruction.data)
		return (struct value){ NULL, (s64)step->instruction.data, VALUE_FIXED };
	if (effect->index < REGISTERS && effect->scale == 1 &&
	    worth(tracker->state.registers[effect->index]) > worth(base))
		base = tracker->state.registers[effect->index];
	/* Without position-independent code, the displacement may be the array and the register its
	 * index. */
	if (!worth(base) && effect->displacement > UINT16_MAX)
		base.kind = VALUE_FIXED, base.offset = 0;
	base.offset += effect->displacement;
	return base;
}

static struct access resolve(const struct tracker *tracker, const struct effect *effect,
			     struct value address)
{
	if (!effect->accesses)
		return (struct access){ effect->uses_stack ? ACCESS_STACK_OPERATION :
							     ACCESS_NO_MEMORY };
	if (effect->thread_local)
		return (struct access){ ACCESS_THREAD_LOCAL };
	if (address.kind == VALUE_FIXED || address.kind == VALUE_FRAME) {
		struct value variable = variable_at(tracker, address);

		if (!variable.kind)
			return (struct access){ address.kind == VALUE_FIXED ? ACCESS_UNNAMED_DATA :
									      ACCESS_SPILL };
		address = variable;
	}
	if (address.kind != VALUE_TYPED)
		return (struct access){ effect->base == STACK_POINTER ? ACCESS_SPILL :
									ACCESS_UNKNOWN_REGISTER };
	return inside(address.type, address.offset);
}

static struct value loaded(struct tracker *tracker, const struct step *step, struct value address)
{
	const struct slot *slot =
		address.kind == VALUE_FRAME ? find_slot(&tracker->state, address.offset) : NULL;
	struct value member =
		step->access.type ?
			pointee_of(data_type_leaf_at(step->access.type, step->access.offset)) :
			(struct value){ 0 };

	return slot && worth(slot->value) > worth(member) ? slot->value : member;
}

static struct value result_of_call(const struct tracker *tracker, const struct instruction *call)
{
	Dwarf_Die callee;

	if (!call->has_target || !sources_function(tracker->binary->sources, call->target, &callee))
		return (struct value){ 0 };
	return pointee_of(data_type_leaf_at(data_type_of(tracker->types, &callee), 0));
}

static struct value sum_of(struct value a, struct value b)
{
	return worth(b) > worth(a) ? b : a;
}

static struct value result_of(struct tracker *tracker, const struct step *step,
			      struct value address)
{
	const struct effect *effect = &step->effect;
	struct value old = tracker->state.registers[effect->target];
	struct value source = effect->source < REGISTERS ?
				      tracker->state.registers[effect->source] :
			      effect->accesses ? loaded(tracker, step, address) :
						 (struct value){ 0 };

	switch (effect->operation) {
	case OPERATION_MOVE:
		return source;
	case OPERATION_CHOOSE:
		return merged(old, source);
	case OPERATION_ADD:
		return sum_of(old, source);
	case OPERATION_ADD_CONSTANT:
		old.offset = (s64)((u64)old.offset + (u64)effect->constant);
		return old;
	case OPERATION_SET:
		return (struct value){ NULL, effect->constant,
				       effect->constant > UINT16_MAX &&
						       data_types_global(tracker->types,
									 (u64)effect->constant) ?
					       VALUE_FIXED :
					       VALUE_UNKNOWN };
	case OPERATION_ADDRESS:
		return address;
	default:
		return (struct value){ 0 };
	}
}

static void take_step(struct tracker *tracker, struct step *step)
{
	const struct effect *effect = &step->effect;
	struct state *state = &tracker->state;

	apply_frame(tracker, step->instruction.address);
	apply_variables(tracker, step->instruction.address);

	struct value address = operand_address(tracker, step);
	step->access = resolve(tracker, effect, address);

	struct value result = effect->target < REGISTERS ? result_of(tracker, step, address) :
							   (struct value){ 0 };
	if (effect->stores && address.kind == VALUE_FRAME && effect->index >= REGISTERS &&
	    effect->operation != OPERATION_ADD_CONSTANT && effect->operation != OPERATION_ADD)
		put_slot(state, address.offset,
			 effect->operation == OPERATION_MOVE && effect->source < REGISTERS ?
				 state->registers[effect->source] :
				 (struct value){ 0 });
	for (size_t i = 0; i < REGISTERS; i++)
		if (effect->written & BIT(i) && i != STACK_POINTER)
			state->registers[i] = (struct value){ 0 };
	state->registers[STACK_POINTER].offset -= effect->pushed;
	if (effect->target < REGISTERS)
		state->registers[effect->target] = result;
	/* Any other register that is used unwritten after a call has been kept by it. */
	if (step->instruction.flow == FLOW_CALL) {
		state->registers[RESULT] = result_of_call(tracker, &step->instruction);
		state->registers[SECOND_RESULT] = (struct value){ 0 };
	}
}

static void run_pass(struct tracker *tracker)
{
	tracker->state = (struct state){ true };
	tracker->active.count = tracker->next_placement = 0;
	vector_foreach(step, tracker->steps) {
		struct state *entry = tracker->entries[step - tracker->steps->items];

		if (entry)
			merge(&tracker->state, entry);
		else if (!tracker->state.reached && !step->effect.pads)
			tracker->state = tracker->after_dispatch;
		if (step->effect.pads) {
			step->access.outcome = ACCESS_NO_MEMORY;
			continue;
		}
		tracker->state.reached = true;
		take_step(tracker, step);
		if (step->target != NO_STEP)
			merge(tracker->entries[step->target], &tracker->state);
		else if (step->instruction.flow == FLOW_JUMP && !step->instruction.has_target)
			merge(&tracker->after_dispatch, &tracker->state);
		if (step->instruction.flow == FLOW_JUMP || step->instruction.flow == FLOW_RETURN)
			tracker->state = (struct state){ 0 };
	}
}

void type_flow_run(struct binary *binary, struct data_types *types, Dwarf_Die *function,
		   step_vector *steps)
{
	SCOPED(arena_free) struct arena arena = { 0 };
	struct tracker *tracker = ARENA_NEW(&arena, struct tracker);

	*tracker = (struct tracker){ binary, types, steps,
				     .entries = ARENA_ARRAY(&arena, struct state *, steps->count) };
	variables_place(types, function, &tracker->placements);
	for (size_t i = 0; i < steps->count; i++)
		tracker->entries[i] =
			steps->items[i].jumps_here ? ARENA_NEW(&arena, struct state) : NULL;
	for (int pass = 0; pass < PASSES; pass++)
		run_pass(tracker);
	vector_free(&tracker->placements);
	vector_free(&tracker->active);
}
