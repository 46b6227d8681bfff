/* The module for V8, as Node has it. See docs/javascript.md. */
#include "runtimes/v8_process.h"

#define OFFSET_REGISTER 9
#define UNKNOWN_OFFSET (-2)

struct weaving {
	struct v8_process *v8;
	const struct runtime_sample *sample;
	const struct unwound *stack;
	struct weave *weave;
	/* The run of frames that the next function's frame would stand for. */
	size_t first_helper;
	struct v8_place innermost;
};

static void *attach(struct runtime_process *process)
{
	struct v8_process *v8 = NEW(struct v8_process);

	v8->process = v8->codes.functions.process = process;
	v8->layout = process->layout;
	return v8;
}

static void detach(void *state)
{
	v8_codes_clear(&((struct v8_process *)state)->codes);
	free(state);
}

static bool set_probe(void *state, struct probe_setting *setting)
{
	const struct v8_process *v8 = state;
	struct v8_setting *own = (struct v8_setting *)setting->words;

	setting->kind = PROBE_V8;
	*own = v8->layout->setting;
	own->file_start += v8->process->bias;
	own->builtins_start += v8->process->bias;
	return true;
}

static void stand_for(struct weaving *weaving, size_t native)
{
	for (size_t i = weaving->first_helper; i <= native; i++)
		weave_hide(weaving->weave, i);
}

static bool is_full(const struct runtime_sample *sample)
{
	return sample->reading.left >= PROBE_MESSAGE_SIZE;
}

static void miss(struct weaving *weaving, size_t native)
{
	if (!weaving->sample->reading.at)
		weave_remark_because(
			weaving->weave,
			"lack their JavaScript frames, but for those that Node names itself "
			"under --perf-basic-prof --interpreted-frames-native-stack.",
			weaving->sample->without_probe);
	else if (is_full(weaving->sample) && native)
		weave_cut(weaving->weave, native - 1);
	else
		weave_remark(weaving->weave, "have a JavaScript frame without a name. V8's "
					     "description of it was being moved, swapped out, "
					     "damaged or left behind by a fork, or it found no "
					     "room in the buffer, which a larger -m mends.");
}

/* The frame has the place in the bytecode as of the last call. Until a handler has put it there, it
 * is in a register. Both count from the tagged start of the array. */
static s64 bytecode_offset(const struct weaving *weaving, size_t native)
{
	const struct unwound *stack = weaving->stack;
	struct stack_memory memory = unwound_memory(stack);
	struct v8_stance stance = weaving->innermost.stance;
	s64 first = weaving->v8->layout->setting.bytecode_bytes - 1;
	u64 word;

	if (!native)
		return UNKNOWN_OFFSET;
	if (native == 1 && weaving->innermost.role == V8_ROLE_HANDLER) {
		if (stance.offset_in_register && stack->first.known & BIT(OFFSET_REGISTER))
			return (s32)stack->first.values[OFFSET_REGISTER] - first;
		if (!stance.offset_in_frame)
			return UNKNOWN_OFFSET;
	}
	return stack_memory_read(&memory,
				 stack->places.items[native].frame_pointer + (u64)V8_FRAME_OFFSET,
				 V8_WORD, &word) ?
		       (s32)(word >> 32) - first :
		       UNKNOWN_OFFSET;
}

static void weave_interpreted(struct weaving *weaving, size_t native)
{
	const struct frame_place *place = &weaving->stack->places.items[native];
	struct stack_memory memory = unwound_memory(weaving->stack);
	u64 marker;

	/* The frame is still being built, or is one for a call into the runtime. */
	if (place->stack_pointer > place->frame_pointer + (u64)V8_FRAME_OFFSET ||
	    !stack_memory_read(&memory, place->frame_pointer + (u64)V8_FRAME_CONTEXT, V8_WORD,
			       &marker) ||
	    !(marker & 1))
		return;

	const struct v8_code *code =
		v8_frame_code(weaving->v8, weaving->sample, V8_INTERPRETED, place->frame_pointer);
	if (!code) {
		miss(weaving, native);
		return;
	}
	v8_code_weave(code, bytecode_offset(weaving, native), weaving->weave, native);
	stand_for(weaving, native);
}

static void weave_leaving(struct weaving *weaving, size_t native)
{
	const struct v8_code *code =
		v8_frame_code(weaving->v8, weaving->sample, V8_INTERPRETED,
			      weaving->stack->places.items[native].frame_pointer);

	if (!code) {
		miss(weaving, native);
		return;
	}
	v8_code_weave(code, UNKNOWN_OFFSET, weaving->weave, native);
	stand_for(weaving, native);
}

static void weave_generated(struct weaving *weaving, size_t native)
{
	struct v8_process *v8 = weaving->v8;
	u64 address = weaving->stack->addresses.items[native];
	u64 frame_pointer = weaving->stack->places.items[native].frame_pointer;
	const struct v8_code *code = v8_compiled_at(v8, weaving->sample, address, frame_pointer);

	/* Code that a complete reading lacks is WebAssembly's. */
	if (!code && (!weaving->sample->reading.at || is_full(weaving->sample)))
		miss(weaving, native);
	if (code && code->tier == V8_ENTRY_COPY && native)
		weave_interpreted(weaving, native);
	if (!code || code->tier == V8_ENTRY_COPY)
		return;
	if (code->function)
		v8_code_weave(code, (s64)(address - code->start), weaving->weave, native);
	else
		weave_add(weaving->weave, native,
			  language_function_add(v8->process->functions, "(regular expression)",
						"[V8]", 0));
	stand_for(weaving, native);
}

static void weave_frames(void *state, const struct runtime_sample *sample,
			 const struct unwound *stack, struct weave *weave)
{
	struct weaving weaving = { state, sample, stack, weave };
	struct v8_process *v8 = state;

	for (size_t native = 0; native < stack->addresses.count; native++) {
		u64 address = stack->addresses.items[native];
		const struct mapping *mapping = space_find(sample->space, address);
		struct v8_place place = { V8_ROLE_OWN };

		if (mapping && !v8_builtin_at(v8, mapping, address, &place) &&
		    binary_is_generated(mapping->binary))
			weave_generated(&weaving, native);
		if (!native)
			weaving.innermost = place;
		if (place.stance.framing == V8_LINKED &&
		    (place.role == V8_ROLE_INTERPRETER || place.role == V8_ROLE_RESUMES))
			weave_interpreted(&weaving, native);
		if (place.stance.framing == V8_LINKED && place.role == V8_ROLE_LEAVE_BASELINE)
			weave_leaving(&weaving, native);
		if (place.role != V8_ROLE_GLUE && place.role != V8_ROLE_HANDLER &&
		    place.role != V8_ROLE_ENTER_BASELINE)
			weaving.first_helper = native + 1;
	}
	if (v8->generation != v8->process->facts->generation)
		v8_codes_clear(&v8->codes);
	v8->generation = v8->process->facts->generation;
}

const struct runtime_module v8_module = {
	.library = "libnode.so*",
	.program = "node*",
	.examine = v8_examine,
	.forget = v8_layout_free,
	.attach = attach,
	.detach = detach,
	.step = v8_step_frame,
	.set_probe = set_probe,
	.weave = weave_frames,
};
