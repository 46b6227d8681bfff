/* Leads the unwinder from a frame of V8 to its caller. */
#include "runtimes/v8_process.h"

enum { RBP = 6, RSP = 7 };

#define MOST_STEPS 16
/* Baseline code has called the built-in function that makes its frame by this offset. */
#define BASELINE_PROLOGUE 22

static u64 stack_pointer_of(const struct guided_step *step)
{
	return step->state->values[RSP];
}

static enum guidance return_to(struct guided_step *step, u64 address, u64 stack_pointer,
			       u64 frame_pointer)
{
	struct frame_state *caller = &step->caller;
	u8 program_counter = caller->arch->program_counter;

	caller->values[program_counter] = address;
	caller->values[RSP] = stack_pointer;
	caller->values[RBP] = frame_pointer;
	caller->known = BIT(program_counter) | BIT(RSP) | BIT(RBP);
	return GUIDANCE_CALLER;
}

static enum guidance return_through(struct guided_step *step, u64 place, u64 frame_pointer)
{
	step->slot = (struct return_slot){ place, 0, place + V8_WORD };
	if (!stack_memory_read(step->memory, place, V8_WORD, &step->slot.value))
		return GUIDANCE_OUT_OF_STACK;
	return return_to(step, step->slot.value, step->slot.frame_end, frame_pointer);
}

static enum guidance leave_linked(struct guided_step *step)
{
	u64 link = step->state->values[RBP], outer = 0;

	if (link < stack_pointer_of(step) || link % V8_WORD)
		return GUIDANCE_LOST;
	stack_memory_read(step->memory, link, V8_WORD, &outer);
	return return_through(step, link + V8_WORD, outer);
}

static enum guidance leave_bare(struct guided_step *step, struct v8_stance stance)
{
	const struct frame_state *state = step->state;

	if (stance.depth != V8_NOWHERE)
		return return_through(step, stack_pointer_of(step) + (u64)stance.depth,
				      state->values[RBP]);
	if (!state->interrupted || stance.holder >= MAX_REGISTERS ||
	    !(state->known & BIT(stance.holder)))
		return GUIDANCE_LOST;
	return return_to(step, state->values[stance.holder],
			 stack_pointer_of(step) + (stance.has_pushed_link ? V8_WORD : 0),
			 state->values[RBP]);
}

static enum guidance leave(struct guided_step *step, struct v8_stance stance)
{
	return stance.framing == V8_LINKED ? leave_linked(step) :
	       stance.framing == V8_BARE   ? leave_bare(step, stance) :
					     GUIDANCE_LOST;
}

/* Returns true once the action tells. */
static bool judge_action(const struct action *action, struct v8_stance *stance, bool *has_popped)
{
	bool on_stack = action->base == RSP;

	if (action->base == RBP || (action->kind == ACTION_LOAD && action->reg == RBP)) {
		stance->framing = V8_LINKED;
		return true;
	}
	if (action->reg == RBP && on_stack) {
		stance->framing = V8_BARE;
		stance->depth = action->kind == ACTION_STORE ? 0 : V8_WORD;
		stance->holder = NO_REGISTER;
		return true;
	}
	*has_popped |= action->kind == ACTION_LOAD && on_stack;
	if (action->kind == ACTION_STORE && on_stack && !*has_popped) {
		stance->depth = V8_NOWHERE;
		stance->holder = action->reg;
	}
	return false;
}

/* A compiled function always makes a frame. It is without it only on the straight way to `push
 * rbp`, and from `pop rbp` to its return, where it may pop the return address to drop its
 * arguments. */
static struct v8_stance look_ahead(const struct v8_process *v8, const struct v8_code *compiled,
				   struct cursor reading, u64 address)
{
	struct v8_stance stance = { V8_LOST, 0, NO_REGISTER };
	u64 size = cursor_u64(&reading);
	struct cursor code = cursor_part(&reading, size);
	bool has_popped = false;
	struct lifted next;

	for (int i = 0; i < MOST_STEPS; i++, address += next.size) {
		if (!v8_lift(v8->layout->builtins, &code, address, &next) ||
		    (next.stops && !next.pads && next.flow != FLOW_RETURN))
			return stance;
		for (u8 k = 0; k < next.action_count; k++)
			if (judge_action(&next.actions[k], &stance, &has_popped))
				return stance;
		if (next.flow == FLOW_RETURN) {
			stance.framing = V8_BARE;
			return stance;
		}
		/* A prologue may hand the call over to built-in code. */
		if (next.flow == FLOW_JUMP && next.through == NO_REGISTER &&
		    next.target - compiled->start >= compiled->size)
			return stance;
		if (next.stops || next.flow == FLOW_JUMP || next.flow == FLOW_CALL)
			break;
	}
	stance.framing = V8_LINKED;
	return stance;
}

/* Nothing in a baseline frame but the return address points to code. */
static enum guidance leave_baseline(const struct runtime_sample *sample, struct guided_step *step,
				    u64 offset)
{
	const struct mapping *mapping;
	u64 top;

	if (offset > BASELINE_PROLOGUE)
		return leave_linked(step);
	if (!stack_memory_read(step->memory, stack_pointer_of(step), V8_WORD, &top))
		return GUIDANCE_LOST;
	mapping = space_find(sample->space, top);
	return mapping && mapping->executable ? leave_bare(step, (struct v8_stance){ V8_BARE }) :
						leave_linked(step);
}

static enum guidance leave_frame(struct v8_process *v8, const struct runtime_sample *sample,
				 struct guided_step *step)
{
	const struct frame_state *frame = step->state;
	u64 address = frame->values[frame->arch->program_counter] - !frame->interrupted;
	struct v8_place place;

	if (frame->arch != &arch_x86_64 || !(frame->known & BIT(RBP)))
		return GUIDANCE_NONE;
	if (v8_builtin_at(v8, step->mapping, address, &place))
		return place.role == V8_ROLE_FOREIGN ? GUIDANCE_NONE : leave(step, place.stance);

	const struct v8_code *code = v8_compiled_at(v8, sample, address, frame->values[RBP]);
	if (!code || code->tier == V8_ENTRY_COPY)
		return GUIDANCE_NONE;
	if (code->tier == V8_BASELINE)
		return leave_baseline(sample, step, address - code->start);
	return frame->interrupted ? leave(step, look_ahead(v8, code, sample->reading, address)) :
				    leave_linked(step);
}

enum guidance v8_step_frame(void *state, const struct runtime_sample *sample,
			    struct guided_step *step)
{
	enum guidance guidance = leave_frame(state, sample, step);
	u64 address = step->caller.values[arch_x86_64.program_counter];
	const struct mapping *mapping = space_find(sample->space, address);
	struct v8_place place;

	/* The deoptimizer leaves return addresses that follow no call. */
	if (guidance == GUIDANCE_CALLER && mapping &&
	    v8_builtin_at(state, mapping, address, &place))
		step->caller.interrupted = place.is_entry && (place.role == V8_ROLE_RESUMES ||
							      place.role == V8_ROLE_CONTINUES);
	return guidance;
}
