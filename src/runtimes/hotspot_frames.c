#include "runtimes/hotspot_frames.h"

#include "disasm/instruction.h"

/* HotSpot calls directly, through a register, or through a field at a register. */
static bool follows_call(const struct jvm_blob *blob, u64 address)
{
	static const struct {
		u8 size, opcode, mask, form;
	} calls[] = { { 5, 0xe8 },
		      { 2, 0xff, 0xf8, 0xd0 },
		      { 3, 0xff, 0xf8, 0x50 },
		      { 6, 0xff, 0xf8, 0x90 } };

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		struct cursor code = jvm_blob_code(blob, address - calls[i].size);

		if (code.left >= calls[i].size && code.at[0] == calls[i].opcode &&
		    (code.at[1] & calls[i].mask) == calls[i].form)
			return true;
	}
	return false;
}

static struct jvm_exit find_exit(struct jvm *jvm, const struct jvm_site *site)
{
	const struct jvm_blob *blob = site->blob;
	struct jvm_exit exit = { EXIT_UNKNOWN };

	if (blob->kind == BLOB_IS_TRAP || blob->kind == BLOB_IS_DEOPTIMIZER)
		return site->is_return_address ? jvm_exit_by_size(blob) : exit;
	if (site->is_return_address && jvm_scope_at(blob, site->address))
		return jvm_exit_by_size(blob);
	if (!jvm->decoder || (blob->kind == BLOB_IS_COMPILED && site->address >= blob->handlers))
		return exit;
	exit = jvm_exit_from(jvm, blob, site->address);
	if (!exit.kind && site->is_return_address && blob->kind != BLOB_IS_COMPILED)
		return jvm_exit_by_size(blob);
	return exit;
}

static struct jvm_site *site_at(struct jvm *jvm, u64 address, bool is_return_address)
{
	struct jvm_site *site = pair_map_get(&jvm->sites, address, is_return_address).pointer;

	if (site && jvm_blob_holds(jvm, site->blob))
		return site;
	if (jvm_is_overfull(jvm))
		return jvm_fail(jvm, JVM_DAMAGED);

	struct jvm_blob *blob = jvm_blob_at(jvm, address);
	if (!blob)
		return NULL;
	jvm_blob_refresh(jvm, blob);
	site = ARENA_NEW(&jvm->arena, struct jvm_site);
	*site = (struct jvm_site){ blob, address, is_return_address };
	site->is_plausible = !is_return_address || blob->kind == BLOB_IS_INTERPRETER ||
			     jvm_scope_at(blob, address) || follows_call(blob, address);
	if (site->is_plausible)
		site->exit = find_exit(jvm, site);
	pair_map_set_pointer(&jvm->sites, address, is_return_address, site);
	return site;
}

struct jvm_site *jvm_site_of(struct jvm *jvm, const struct frame_state *state,
			     const struct stack_memory *memory)
{
	u64 address = state->values[JVM_RIP];
	struct jvm_site *site = site_at(jvm, address, !state->interrupted);

	if (!site ||
	    (address != site->blob->deoptimizers[0] && address != site->blob->deoptimizers[1]))
		return site;

	const struct jvm_blob *blob = site->blob;
	if (!stack_memory_read(memory, state->values[JVM_RSP] + (u64)blob->original_return,
			       JVM_WORD, &address) ||
	    !jvm_scope_at(blob, address))
		return site;
	return site_at(jvm, address, true);
}

static struct jvm_value slot_value(int slot)
{
	return (struct jvm_value){ JVM_RBP, 1, { (s32)(slot * JVM_WORD) } };
}

/* The interpreter pushes the slots in their order. */
static bool has_slot(const struct frame_state *state, int slot)
{
	return state->values[JVM_RBP] + (u64)(slot * JVM_WORD) >= state->values[JVM_RSP];
}

static struct jvm_exit exit_by_link(const struct frame_state *state)
{
	return (struct jvm_exit){ EXIT_PLAIN, slot_value(SLOT_RETURN_ADDRESS),
				  has_slot(state, SLOT_CALLERS_STACK) ?
					  slot_value(SLOT_CALLERS_STACK) :
					  (struct jvm_value){ JVM_R13 },
				  slot_value(SLOT_LINK) };
}

/* `place` is where it was loaded from, or could not be. */
static bool evaluate(const struct frame_state *state, const struct stack_memory *memory,
		     struct jvm_value value, u64 *result, u64 *place)
{
	*place = 0;
	if (value.reg >= JVM_RIP || !(state->known & BIT(value.reg)))
		return false;
	*result = state->values[value.reg];
	for (u8 i = 0; i < value.loads; i++) {
		*place = *result + (u64)value.places[i];
		if (*place < state->values[JVM_RSP])
			*place = 0;
		if (!*place || !stack_memory_read(memory, *place, JVM_WORD, result))
			return false;
	}
	*result += (u64)value.offset;
	return true;
}

static enum guidance lose(struct jvm *jvm, enum jvm_trouble trouble)
{
	jvm_fail(jvm, trouble);
	return GUIDANCE_LOST;
}

static enum guidance take_exit(struct jvm *jvm, const struct jvm_exit *exit,
			       struct guided_step *step)
{
	const struct frame_state *state = step->state;
	u64 *values = step->caller.values, place;

	if (!evaluate(state, step->memory, exit->program_counter, &values[JVM_RIP],
		      &step->slot.place))
		return step->slot.place ? GUIDANCE_OUT_OF_STACK : GUIDANCE_LOST;
	if (!evaluate(state, step->memory, exit->stack_pointer, &values[JVM_RSP], &place) ||
	    values[JVM_RSP] < state->values[JVM_RSP] + !state->interrupted)
		return lose(jvm, JVM_BETWEEN_FRAMES);
	step->caller.known = BIT(JVM_RIP) | BIT(JVM_RSP);
	if (evaluate(state, step->memory, exit->frame_pointer, &values[JVM_RBP], &place))
		step->caller.known |= BIT(JVM_RBP);
	values[JVM_R13] = state->values[JVM_R13];
	step->caller.known |= exit->keeps_r13 ? state->known & BIT(JVM_R13) : 0;
	if (step->slot.place)
		step->slot = (struct return_slot){ step->slot.place, values[JVM_RIP],
						   step->slot.place + JVM_WORD };
	return GUIDANCE_CALLER;
}

/* The frames of a virtual thread come back from the heap a few at a time, as it returns. */
static bool is_return_barrier(const struct jvm *jvm, u64 address)
{
	u64 variable = jvm->file->symbols[RETURN_BARRIER];

	return variable && address == jvm_number(jvm, variable + jvm->process->bias, JVM_WORD);
}

/* Only stubs are called by native code. The VM's second call from a deoptimizer is over frames
 * that are not filled in yet. */
static enum guidance check_caller(struct jvm *jvm, const struct jvm_blob *callee,
				  const struct guided_step *step)
{
	u64 address = step->caller.values[JVM_RIP];

	if (!jvm_has_code_at(jvm, address))
		return callee->kind == BLOB_IS_STUB ? GUIDANCE_CALLER :
						      lose(jvm, JVM_BETWEEN_FRAMES);

	const struct jvm_site *site = jvm_site_of(jvm, &step->caller, step->memory);
	if (!site)
		return GUIDANCE_LOST;
	if (!site->is_plausible)
		return lose(jvm, is_return_barrier(jvm, address) ? JVM_FRAMES_IN_HEAP :
								   JVM_BETWEEN_FRAMES);
	if ((callee->kind == BLOB_IS_TRAP || callee->kind == BLOB_IS_DEOPTIMIZER) &&
	    site->blob->kind != BLOB_IS_COMPILED)
		return lose(jvm, JVM_BETWEEN_FRAMES);
	return GUIDANCE_CALLER;
}

enum guidance jvm_step(struct jvm *jvm, struct guided_step *step)
{
	const struct frame_state *state = step->state;
	const struct jvm_site *site = jvm_site_of(jvm, state, step->memory);

	if (!site)
		return GUIDANCE_LOST;
	if (!site->exit.kind)
		return lose(jvm, jvm->decoder ? JVM_BETWEEN_FRAMES : JVM_NO_DECODER);

	struct jvm_exit exit = site->exit;
	exit.keeps_r13 &= site->blob->kind == BLOB_IS_STUB;
	if (exit.kind == EXIT_INTERPRETED)
		exit = exit_by_link(state);
	/* Of a thread that sleeps in a native method, rbp may not be known. */
	else if (site->blob->kind == BLOB_IS_WRAPPER && !state->interrupted &&
		 !(state->known & BIT(JVM_RBP)))
		exit = jvm_exit_by_size(site->blob);

	enum guidance outcome = take_exit(jvm, &exit, step);
	return outcome == GUIDANCE_CALLER ? check_caller(jvm, site->blob, step) : outcome;
}

struct jvm_call jvm_interpreted_call(struct jvm *jvm, const struct jvm_site *site,
				     const struct frame_state *state,
				     const struct stack_memory *memory)
{
	bool has_frame = site->exit.kind == EXIT_INTERPRETED;
	bool is_complete = has_frame && has_slot(state, SLOT_BYTECODE);
	struct jvm_call call = { 0 };
	u64 address, cache, bytecode, place;

	if (!evaluate(state, memory,
		      has_frame && has_slot(state, SLOT_METHOD) ? slot_value(SLOT_METHOD) :
								  (struct jvm_value){ JVM_RBX },
		      &address, &place) ||
	    (is_complete &&
	     (!evaluate(state, memory, slot_value(SLOT_POOL_CACHE), &cache, &place) ||
	      !evaluate(state, memory, slot_value(SLOT_BYTECODE), &bytecode, &place))) ||
	    !(call.method = jvm_method_at(jvm, address)))
		return call;
	if (!is_complete)
		return (struct jvm_call){ call.method, jvm_method_line(jvm, call.method, 0) };
	if (cache != call.method->pool_cache)
		return (struct jvm_call){ jvm_fail(jvm, JVM_DAMAGED) };

	/* The slot is brought up to date only for calls. */
	if (state->known & BIT(JVM_R13) &&
	    state->values[JVM_R13] - call.method->bytecode < call.method->bytecode_size)
		bytecode = state->values[JVM_R13];
	if (bytecode - call.method->bytecode < call.method->bytecode_size)
		call.line =
			jvm_method_line(jvm, call.method, (s64)(bytecode - call.method->bytecode));
	return call;
}
