#include "unwind/unwinder.h"

#include "binary/catalog.h"
#include "perfdata/hidden_frames.h"
#include "replay/remedies.h"
#include "unwind/expression.h"
#include "unwind/generated_frames.h"
#include "unwind/python_trampolines.h"
#include "unwind/rewritten_frames.h"
#include "unwind/stack_start.h"

/* A frame that realigns the stack keeps its end in memory too, but is no further from it. */
#define REALIGNMENT_REACH 256
/* The link register and the program counter, in a mask of sampled registers. */
#define ARM64_ONLY_REGISTERS (BIT(30) | BIT(32))

struct unwinder unwinder_for(const struct header *header)
{
	/* An unfinished recording does not say; its mask of registers does. */
	const char *name = header_text(header, FEATURE_ARCH);

	vector_foreach(event, &header->events)
		if (!name && (*event)->attr.sample_regs_user)
			name = (*event)->attr.sample_regs_user & ARM64_ONLY_REGISTERS ? "aarch64" :
											"x86_64";
	/* The stack bytes of the other byte order stay as they are, so they cannot be read. */
	return (struct unwinder){ .arch_name = name && !header->swap ? name : "",
				  .times_dumps = header_times_dumps(header) };
}

void unwound_free(struct unwound *stack)
{
	vector_free(&stack->addresses);
	vector_free(&stack->slots);
	vector_free(&stack->places);
	vector_free(&stack->regions);
}

void unwinder_free(struct unwinder *unwinder)
{
	pair_map_free(&unwinder->rules);
	pair_map_free(&unwinder->rules_from_stack_pointer);
	pair_map_free(&unwinder->logged_rules);
	pair_map_free(&unwinder->python_loops);
	pair_map_free(&unwinder->calls);
	generated_frames_close(unwinder);
	unwound_free(&unwinder->stack);
	vector_free(&unwinder->chain);
}

static u64 lookup_address(const struct frame_state *state)
{
	return state->values[state->arch->program_counter] - !state->interrupted;
}

/* Binaries are aligned, which leaves room in the key. */
static u64 key_of(const struct mapping *mapping, const struct frame_state *state)
{
	return KEY(mapping->binary) | state->interrupted | (state->arch->word_size & 4);
}

static void forget_in(struct pair_map *cache, const struct pair_map *kept)
{
	SCOPED(pair_map_free) struct pair_map old = *cache;

	*cache = (struct pair_map){ 0 };
	pair_map_foreach(slot, &old)
		if (pair_map_get(kept, slot->first & ~7ULL, 0).number == KEPT_WHOLE)
			pair_map_set(cache, slot->first, slot->second, slot->value.number);
}

void unwinder_forget(struct unwinder *unwinder, const struct pair_map *kept)
{
	forget_in(&unwinder->rules, kept);
	forget_in(&unwinder->rules_from_stack_pointer, kept);
	forget_in(&unwinder->logged_rules, kept);
	forget_in(&unwinder->python_loops, kept);
	forget_in(&unwinder->calls, kept);
}

static const struct unwind_rule *rule_for(struct unwinder *unwinder, const struct mapping *mapping,
					  const struct frame_state *state)
{
	u64 offset = mapping_offset(mapping, lookup_address(state));
	u64 kind = key_of(mapping, state);
	const struct unwind_rule *rule = pair_map_get(&unwinder->rules, kind, offset).constant;

	if (!rule) {
		rule = binary_unwind_rule(mapping->binary, state->arch, offset,
					  !state->interrupted);
		pair_map_set_pointer(&unwinder->rules, kind, offset, rule);
	}
	return rule;
}

/* Of a thread that sleeps, /proc tells no register but the stack pointer and the program counter.
 */
static const struct unwind_rule *rule_from_stack_pointer(struct unwinder *unwinder,
							 const struct mapping *mapping,
							 const struct frame_state *state)
{
	u64 offset = mapping_offset(mapping, lookup_address(state)), kind = key_of(mapping, state);
	const struct unwind_rule *rule =
		pair_map_get(&unwinder->rules_from_stack_pointer, kind, offset).constant;

	if (!rule) {
		rule = binary_unwind_rule_from_stack_pointer(mapping->binary, state->arch, offset,
							     !state->interrupted);
		pair_map_set_pointer(&unwinder->rules_from_stack_pointer, kind, offset, rule);
	}
	return rule;
}

/* From the table that a jitdump has for generated code, or NULL. */
static const struct unwind_rule *logged_rule(struct unwinder *unwinder,
					     const struct mapping *mapping,
					     const struct frame_state *state)
{
	if (unwinder->dumps.find)
		mapping = unwinder->dumps.find(unwinder->dumps.context, lookup_address(state));
	else if (!unwinder->times_dumps)
		return NULL;
	if (!mapping || mapping->binary->kind != BINARY_JIT_DUMP)
		return NULL;

	u64 offset = mapping_offset(mapping, lookup_address(state)), kind = key_of(mapping, state);
	const struct unwind_rule *rule =
		pair_map_get(&unwinder->logged_rules, kind, offset).constant;
	if (!rule) {
		rule = binary_logged_rule(mapping->binary, state->arch, offset);
		pair_map_set_pointer(&unwinder->logged_rules, kind, offset, rule);
	}
	return rule->kind == RULE_STEP ? rule : NULL;
}

/* Only a signal's trampoline and the base of a fiber are returned to without having called. */
static bool is_returned_to(struct unwinder *unwinder, const struct mapping *mapping,
			   const struct frame_state *caller)
{
	u64 offset = mapping_offset(mapping, lookup_address(caller)),
	    kind = key_of(mapping, caller);
	u64 answer = pair_map_get(&unwinder->calls, kind, offset).number;

	if (!answer) {
		const struct unwind_rule *rule = rule_for(unwinder, mapping, caller);

		answer = rule->uncalled || binary_call_ends_at(mapping->binary, caller->arch,
							       offset) ?
				 CHOICE_YES :
				 CHOICE_NO;
		pair_map_set(&unwinder->calls, kind, offset, answer);
	}
	return answer == CHOICE_YES;
}

static inline enum evaluation evaluate(const struct unwind_formula *formula,
				       const struct frame_state *state, u64 cfa,
				       const struct stack_memory *memory, u64 *result)
{
	if (formula->operations)
		return expression_evaluate(formula, state, cfa, memory, result);
	if (formula->base != BASE_CFA && !(state->known & BIT(formula->base)))
		return EVALUATION_UNKNOWN_REGISTER;
	*result = (formula->base == BASE_CFA ? cfa : state->values[formula->base]) +
		  (u64)formula->offset;
	return EVALUATED;
}

static enum evaluation find_cfa(const struct unwind_rule *rule, const struct frame_state *state,
				const struct stack_memory *memory, u64 *cfa)
{
	enum evaluation outcome = evaluate(&rule->cfa, state, 0, memory, cfa);

	if (outcome || !rule->loads_cfa)
		return outcome;
	if (!stack_memory_read(memory, *cfa, state->arch->word_size, cfa))
		return EVALUATION_OUT_OF_STACK;
	*cfa += (u64)rule->cfa_addend;
	return EVALUATED;
}

/* Computes the caller's registers. `slot` is set if the return address came from memory, or to
 * the place that could not be read. */
static enum evaluation step(const struct unwind_rule *rule, const struct frame_state *state,
			    const struct stack_memory *memory, struct frame_state *caller,
			    struct return_slot *slot)
{
	const struct arch *arch = state->arch;
	u64 stack_pointer = state->values[arch->stack_pointer], cfa = 0, value = 0;
	enum evaluation outcome = find_cfa(rule, state, memory, &cfa);

	/* Stacks grow down. Only a signal may lead to another stack, and only a leaf has no frame.
	 */
	if (outcome || (!rule->signal && cfa < stack_pointer + !state->interrupted))
		return outcome ?: EVALUATION_FAILED;
	*caller = *state;
	caller->values[arch->stack_pointer] = cfa;
	caller->interrupted = rule->signal;
	caller->known &= ~rule->lost;
	/* After a call, the link register no longer says where this frame returns to. */
	if (!state->interrupted || !arch->link_register)
		caller->known &= ~BIT(rule->return_register);

	for (const struct unwind_formula *saved = rule->saved; saved < rule->saved + rule->count;
	     saved++) {
		u64 place = 0;

		outcome = evaluate(saved, state, cfa, memory, &place);
		value = place;
		if (!outcome && !saved->is_value) {
			/* In an epilogue the tables still name the places of registers that are
			 * already back. */
			if (place < stack_pointer && state->interrupted && !rule->derived &&
			    saved->target != rule->return_register &&
			    (rule->cfa.base == arch->stack_pointer || rule->pops) &&
			    !(rule->in_red_zone & BIT(saved->target)))
				continue;
			if (!stack_memory_read(memory, place, arch->word_size, &value))
				outcome = EVALUATION_OUT_OF_STACK;
			if (saved->target == rule->return_register)
				*slot = (struct return_slot){ place, value, cfa };
		}
		/* The callers may do without the other registers. */
		if (outcome == EVALUATION_OUT_OF_STACK && saved->target == rule->return_register)
			return outcome;
		caller->values[saved->target] = value;
		caller->known =
			(caller->known & ~BIT(saved->target)) | (outcome ? 0 : BIT(saved->target));
	}
	if (!(caller->known & BIT(rule->return_register)) ||
	    !(caller->known & BIT(arch->stack_pointer)))
		return EVALUATION_UNKNOWN_REGISTER;
	caller->values[arch->program_counter] =
		caller->values[rule->return_register] & arch->address_mask;
	caller->known |= BIT(arch->program_counter);
	return EVALUATED;
}

static const struct mapping *code_at(const struct space *space, const struct mapping *likely,
				     u64 address)
{
	if (likely && address - likely->start < likely->end - likely->start)
		return likely;
	likely = space_find(space, address);
	return likely && likely->executable ? likely : NULL;
}

static enum unwind_end end_after(enum evaluation outcome)
{
	return outcome == EVALUATION_OUT_OF_STACK     ? UNWOUND_OUT_OF_STACK :
	       outcome == EVALUATION_UNKNOWN_REGISTER ? UNWOUND_UNKNOWN_REGISTER :
							UNWOUND_IMPLAUSIBLE;
}

static bool leads_to_resumer(const struct unwind_rule *rule, const struct frame_state *state,
			     const struct return_slot *slot)
{
	return !rule->signal && (rule->cfa.operations || rule->loads_cfa) && slot->frame_end &&
	       slot->frame_end - state->values[state->arch->stack_pointer] > REALIGNMENT_REACH &&
	       slot->frame_end - state->values[state->arch->frame_pointer] > REALIGNMENT_REACH;
}

static u64 frame_pointer_of(const struct frame_state *state)
{
	u8 number = state->arch->frame_pointer;

	return state->known & BIT(number) ? state->values[number] : 0;
}

static inline void add_frame(const struct unwinder *unwinder, struct unwound *stack, u64 address)
{
	const struct frame_state *state = &stack->state;

	vector_add(&stack->addresses, address);
	if (unwinder->guide.step)
		vector_add(&stack->places,
			   (struct frame_place){ state->values[state->arch->stack_pointer],
						 frame_pointer_of(state), state->interrupted });
}

/* False if the frame is not the guide's. Otherwise `mapping` becomes the caller's, or NULL where
 * the stack ends. */
static bool step_with_guide(struct unwinder *unwinder, const struct space *space,
			    const struct stack_memory *memory, struct unwound *stack,
			    const struct mapping **mapping)
{
	struct guided_step guided = { &stack->state, *mapping, memory, { stack->state.arch } };
	enum guidance guidance = unwinder->guide.step(unwinder->guide.context, &guided);

	if (guidance == GUIDANCE_NONE)
		return false;
	*mapping = guidance == GUIDANCE_CALLER && stack->addresses.count < MAX_STACK_DEPTH ?
			   code_at(space, *mapping, lookup_address(&guided.caller)) :
			   NULL;
	if (!*mapping) {
		stack->wanted = guided.slot;
		stack->end = guidance == GUIDANCE_OUT_OF_STACK	      ? UNWOUND_OUT_OF_STACK :
			     stack->addresses.count < MAX_STACK_DEPTH ? UNWOUND_BY_RUNTIME :
									UNWOUND_TOO_DEEP;
		return true;
	}
	stack->state = guided.caller;
	add_frame(unwinder, stack, lookup_address(&stack->state));
	if (unwinder->notes_slots && guided.slot.place)
		vector_add(&stack->slots, guided.slot);
	return true;
}

/* After a plain step by that rule, from `callee`: finishes the stack if the rest is as last time.
 */
static bool meet_last_callers(struct last_callers *last, const struct unwind_rule *rule,
			      const struct stack_region *region, struct unwound *stack,
			      struct return_slot slot, u64 callee)
{
	struct frame_state *state = &stack->state;
	const struct arch *arch = state->arch;
	struct reached_frame frame = { slot.frame_end,		slot.value,
				       frame_pointer_of(state), *vector_last(&stack->addresses),
				       rule->return_depth,	rule->link_depth };

	if ((rule->cfa.base != arch->stack_pointer && rule->cfa.base != arch->frame_pointer) ||
	    slot.frame_end - callee < rule->plain_depth)
		last_callers_break_run(last);

	const struct reached_frame *outermost =
		last_callers_meet(last, &frame, region, &stack->addresses, MAX_STACK_DEPTH - 1);
	if (!outermost)
		return false;
	state->values[arch->stack_pointer] = outermost->stack_pointer;
	state->known = BIT(arch->stack_pointer);
	stack->end = UNWOUND_WHOLE;
	stack->migrates = last->migrates;
	return true;
}

/* Takes the steps that need none of the checks of unwind_further(), several times as fast, and
 * stops before any other. Returns the mapping of the frame that it has come to, or NULL if the
 * stack is finished. */
static const struct mapping *take_plain_steps(struct unwinder *unwinder, const struct space *space,
					      const struct stack_memory *memory,
					      struct unwound *stack, const struct mapping *mapping)
{
	struct frame_state *state = &stack->state;

	if (unwinder->last)
		last_callers_break_run(unwinder->last);
	if (state->interrupted)
		return mapping;

	const struct arch arch = *state->arch;
	const struct unwind_rule *rule = rule_for(unwinder, mapping, state);
	struct stack_region region = { 0 };
	/* Each step waits for these, so they are not read back from the state. */
	u64 stack_pointer = state->values[arch.stack_pointer], known = state->known;
	u64 earlier = state->values[arch.program_counter] - 1;

	vector_reserve(&stack->addresses, MAX_STACK_DEPTH);
	while (rule->plain_depth && known & BIT(rule->cfa.base) &&
	       stack->addresses.count < MAX_STACK_DEPTH) {
		u64 cfa = stack_pointer + (u64)rule->cfa.offset;

		if (__builtin_expect(rule->cfa.base != arch.stack_pointer, false))
			cfa = state->values[rule->cfa.base] + (u64)rule->cfa.offset;
		if (!stack_region_has(&region, cfa - rule->plain_depth, rule->plain_depth))
			region = stack_memory_region(memory, cfa - rule->plain_depth,
						     rule->plain_depth);
		if (!region.size || cfa <= stack_pointer)
			break;

		const u8 *top = region.bytes + (cfa - region.start);
		struct return_slot slot = { cfa - rule->return_depth,
					    *(const raw_u64 *)(top - rule->return_depth), cfa };
		u64 address = (slot.value & arch.address_mask) - 1;
		const struct mapping *callers =
			address == earlier ? mapping : code_at(space, mapping, address);
		if (!callers)
			break;
		known = (known & ~rule->lost) | rule->plain_saved | BIT(arch.program_counter);
		for (const struct unwind_formula *saved = rule->saved, *end = saved + rule->count;
		     saved < end; saved++)
			state->values[saved->target] = *(const raw_u64 *)(top + saved->offset);
		state->known = known;
		state->values[arch.stack_pointer] = cfa;
		state->values[arch.program_counter] = address + 1;

		/* A function that recurses has the same rule again. */
		const struct unwind_rule *next =
			address == earlier ? rule : rule_for(unwinder, callers, state);
		add_frame(unwinder, stack, address + next->uncalled);
		if (unwinder->notes_slots && !next->uncalled)
			vector_add(&stack->slots, slot);
		if (unwinder->last &&
		    meet_last_callers(unwinder->last, rule, &region, stack, slot, stack_pointer))
			return NULL;
		rule = next;
		mapping = callers;
		earlier = address;
		stack_pointer = cfa;
	}
	return mapping;
}

static bool is_always_outermost(const struct unwind_rule *rule)
{
	return rule->kind == RULE_OUTERMOST && !rule->generated && !rule->clones && !rule->switches;
}

void unwind_further(struct unwinder *unwinder, const struct space *space,
		    const struct stack_memory *memory, struct unwound *stack)
{
	const struct mapping *mapping = code_at(space, NULL, lookup_address(&stack->state));
	struct frame_state caller;
	struct draft room;

	stack->end = UNWOUND_NO_RULE;
	while (mapping) {
		if (!(mapping = take_plain_steps(unwinder, space, memory, stack, mapping)))
			return;

		const struct unwind_rule *rule = rule_for(unwinder, mapping, &stack->state);
		struct return_slot slot = { 0 };

		if (unwinder->last && is_always_outermost(rule))
			last_callers_keep_run(unwinder->last, rule->migrates);
		stack->has_generated |= rule->generated;
		if (unwinder->guide.step &&
		    (rule->generated || rule->derived || rule->kind == RULE_NONE) &&
		    step_with_guide(unwinder, space, memory, stack, &mapping))
			continue;
		if (rule->generated)
			rule = logged_rule(unwinder, mapping, &stack->state)	      ?:
				       python_trampoline_rule(unwinder, space, stack) ?:
				       generated_frame_rule(unwinder, space, &stack->state, memory,
							    rule, &room);
		if (frame_starts_stack(rule, &stack->state)) {
			stack->end = UNWOUND_WHOLE;
			return;
		}
		if (rule->kind != RULE_STEP || stack->addresses.count >= MAX_STACK_DEPTH) {
			stack->end = rule->kind == RULE_OUTERMOST ? UNWOUND_WHOLE :
				     rule->kind == RULE_NONE	  ? UNWOUND_NO_RULE :
								    UNWOUND_TOO_DEEP;
			stack->migrates = rule->migrates;
			return;
		}
		enum evaluation outcome = step(rule, &stack->state, memory, &caller, &slot);
		if (outcome == EVALUATION_UNKNOWN_REGISTER) {
			rule = rule_from_stack_pointer(unwinder, mapping, &stack->state);
			if (rule->kind == RULE_STEP)
				outcome = step(rule, &stack->state, memory, &caller, &slot);
		}
		stack->resumed |= leads_to_resumer(rule, &stack->state, &slot);
		if (outcome) {
			stack->end = end_after(outcome);
			stack->wanted = slot;
			return;
		}
		/* What does not point at code is no caller, so it is left out. */
		mapping = code_at(space, mapping, lookup_address(&caller));
		if (!mapping || (rule->derived && !is_returned_to(unwinder, mapping, &caller))) {
			/* It may be a fiber's, but only a table is trusted to have found that. */
			stack->migrates = !rule->derived && frame_is_null(&caller);
			stack->end = stack->migrates ? UNWOUND_WHOLE : UNWOUND_IMPLAUSIBLE;
			return;
		}
		if ((rule->throws || rule->leaves_signal) &&
		    frame_is_rewritten(rule, &stack->state, memory, &slot, mapping)) {
			stack->end = UNWOUND_REWRITTEN;
			return;
		}
		stack->state = caller;
		/* A signal's trampoline is returned to at its first byte, without a call. */
		bool to_trampoline =
			!caller.interrupted && rule_for(unwinder, mapping, &caller)->uncalled;
		add_frame(unwinder, stack, lookup_address(&caller) + to_trampoline);
		if (unwinder->notes_slots && slot.place && !to_trampoline && !rule->signal)
			vector_add(&stack->slots, slot);
	}
}

static void load_registers(struct frame_state *state, const struct sample_registers *registers)
{
	const struct arch *arch = state->arch;
	u64 by_bit[64];
	const raw_u64 *next = registers->values;

	for (u64 left = registers->mask; left; left &= left - 1)
		by_bit[__builtin_ctzll(left)] = *next++;
	for (u8 number = 0; number < arch->register_count; number++) {
		u8 bit = arch->sample_bits[number];

		if (!(registers->mask & BIT(bit)))
			continue;
		state->values[number] =
			arch->word_size == sizeof(u64) ? by_bit[bit] : (u32)by_bit[bit];
		state->known |= BIT(number);
	}
}

void unwind_sample(struct unwinder *unwinder, const struct sample *sample,
		   const struct space *space, const struct stack_memory *memory)
{
	const struct sample_registers *registers = &sample->extra.user_registers;
	const struct arch *arch =
		arch_find(unwinder->arch_name, registers->abi == PERF_SAMPLE_REGS_ABI_32);
	struct unwound *stack = &unwinder->stack;

	stack->addresses.count = stack->slots.count = 0;
	stack->places.count = stack->regions.count = 0;
	stack->migrates = stack->resumed = stack->is_woven = stack->has_generated = false;
	/* A kernel thread has no user part. */
	stack->end = registers->values ? UNWOUND_UNKNOWN_REGISTER : UNWOUND_WHOLE;
	stack->state = (struct frame_state){ .arch = arch, .interrupted = true };
	if (registers->values && arch)
		load_registers(&stack->state, registers);
	if (!arch ||
	    ~stack->state.known & (BIT(arch->program_counter) | BIT(arch->stack_pointer))) {
		if (sample->cpumode == PERF_RECORD_MISC_USER) {
			vector_add(&stack->addresses, sample->ip);
			stack->end = UNWOUND_UNKNOWN_REGISTER;
		}
		return;
	}

	stack->copy = (struct stack_region){ stack->state.values[arch->stack_pointer],
					     sample->extra.stack_size, sample->extra.stack };

	struct stack_memory known = memory ? *memory : (struct stack_memory){ &stack->copy, 1 };
	if (unwinder->guide.step) {
		stack->first = stack->state;
		for (size_t i = 0; i < known.count; i++)
			vector_add(&stack->regions, known.regions[i]);
	}
	if (unwinder->last)
		last_callers_begin(unwinder->last, space);
	add_frame(unwinder, stack, lookup_address(&stack->state));
	unwind_further(unwinder, space, &known, stack);
}

static void start_with_kernel_part(u64_vector *chain, const struct sample *sample)
{
	u64 count = sample_kernel_words(sample);

	chain->count = 0;
	for (u64 i = 0; i < count; i++)
		vector_add(chain, sample->chain[i]);
}

void unwinder_give_chain(struct unwinder *unwinder, struct sample *sample)
{
	static const u8 causes[] = { [UNWOUND_OUT_OF_STACK] = CUT_BEYOND_COPY,
				     [UNWOUND_NO_RULE] = CUT_NO_RULE,
				     [UNWOUND_UNKNOWN_REGISTER] = CUT_UNKNOWN_REGISTER,
				     [UNWOUND_IMPLAUSIBLE] = CUT_IMPLAUSIBLE,
				     [UNWOUND_REWRITTEN] = CUT_REWRITTEN,
				     [UNWOUND_TOO_DEEP] = CUT_TOO_MANY_FRAMES,
				     [UNWOUND_BY_RUNTIME] = CUT_BY_RUNTIME };
	const struct unwound *stack = &unwinder->stack;
	u64_vector *chain = &unwinder->chain;

	sample->cut_cause = stack->resumed && stack->end == UNWOUND_OUT_OF_STACK ?
				    CUT_OTHER_STACK :
				    causes[stack->end];
	start_with_kernel_part(chain, sample);
	if (stack->addresses.count || stack->end != UNWOUND_WHOLE)
		vector_add(chain, USER_MARKER);
	vector_reserve(chain, chain->count + stack->addresses.count);

	/* No address may pass for a marker. */
	u64 highest = stack->is_woven ? UINT64_MAX : CHAIN_CUT - 1;
	u64 *next = chain->items + chain->count;
	for (size_t i = 0, count = stack->addresses.count; i < count; i++)
		next[i] = MIN(stack->addresses.items[i], highest);
	chain->count += stack->addresses.count;
	if (stack->end != UNWOUND_WHOLE)
		vector_add(chain, CHAIN_CUT);
	sample->chain = chain->items;
	sample->chain_length = chain->count;
}

/* The kernel's part, the user's own address, and then the calls that the CPU has kept. */
static void chain_from_calls(struct unwinder *unwinder, struct sample *sample)
{
	u64_vector *chain = &unwinder->chain;

	start_with_kernel_part(chain, sample);

	u64 at = chain->count;
	if (!sample->extra.branch_count)
		return;
	vector_add(chain, USER_MARKER);
	vector_add(chain, at + 1 < sample->chain_length ? sample->chain[at + 1] :
							  sample->extra.branches->to);
	for (u64 i = 0; i < sample->extra.branch_count; i++)
		vector_add(chain, sample->extra.branches[i].from);
	sample->chain = chain->items;
	sample->chain_length = chain->count;
}

static bool keeps_link_register(const struct unwind_rule *rule, const struct arch *arch)
{
	if (rule->kind != RULE_STEP || rule->generated)
		return false;
	for (u8 i = 0; i < rule->count; i++)
		if (rule->saved[i].target == rule->return_register)
			return rule->saved[i].is_value && !rule->saved[i].offset &&
			       rule->saved[i].base == arch->link_register;
	return rule->return_register == arch->link_register &&
	       !(rule->lost & BIT(rule->return_register));
}

/* A function that has not stored its return address has no frame record. Frame pointers then lead
 * past its caller. */
static void add_leafs_caller(struct unwinder *unwinder, struct sample *sample,
			     const struct space *space)
{
	const struct sample_registers *registers = &sample->extra.user_registers;
	struct frame_state state = { .arch = arch_find(unwinder->arch_name, false),
				     .interrupted = true };
	u64 leaf = 1;

	while (leaf < sample->chain_length && sample->chain[leaf - 1] != (u64)PERF_CONTEXT_USER)
		leaf++;
	if (!state.arch || !state.arch->link_register || leaf >= sample->chain_length ||
	    registers->abi != PERF_SAMPLE_REGS_ABI_64)
		return;
	load_registers(&state, registers);
	state.values[state.arch->program_counter] = sample->chain[leaf];

	u64 caller = state.values[state.arch->link_register] & state.arch->address_mask;
	/* Some compilers describe a frame only some instructions after they have linked it. */
	if (leaf + 1 < sample->chain_length && sample->chain[leaf + 1] == caller)
		return;

	const struct mapping *mapping = code_at(space, NULL, sample->chain[leaf]);
	if (!mapping || !code_at(space, mapping, caller) ||
	    !keeps_link_register(rule_for(unwinder, mapping, &state), state.arch))
		return;
	unwinder->chain.count = 0;
	for (u64 i = 0; i < sample->chain_length; i++) {
		vector_add(&unwinder->chain, sample->chain[i]);
		if (i == leaf)
			vector_add(&unwinder->chain, caller);
	}
	sample->chain = unwinder->chain.items;
	sample->chain_length = unwinder->chain.count;
}

void unwind_if_needed(struct unwinder *unwinder, struct sample *sample, const struct space *space)
{
	if (!attr_needs_unwinding(&sample->event->attr)) {
		add_leafs_caller(unwinder, sample, space);
		return;
	}
	if (attr_has_call_branches(&sample->event->attr)) {
		chain_from_calls(unwinder, sample);
		return;
	}
	for (u64 i = 0; i + 1 < sample->chain_length; i++)
		if (sample->chain[i] == (u64)PERF_CONTEXT_USER)
			return;
	unwinder->trusts_links = false;
	unwind_sample(unwinder, sample, space, NULL);
	if (unwinder->stack.end == UNWOUND_NO_RULE && runtime_in(space) == RUNTIME_NODE) {
		unwinder->trusts_links = true;
		unwind_sample(unwinder, sample, space, NULL);
	}
	unwinder_give_chain(unwinder, sample);
}
