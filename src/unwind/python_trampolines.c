#include "unwind/python_trampolines.h"

#include "base/text.h"

#define LOOP "_PyEval_EvalFrameDefault"
#define ORIGINAL "_Py_trampoline_func_start"
#define WHOLE_BINARY UINT64_MAX

/* endbr64, which only some builds have; sub $8, %rsp; call *%rcx; add $8, %rsp; ret */
static const u8 trampoline[] = { 0xf3, 0x0f, 0x1e, 0xfa, 0x48, 0x83, 0xec, 0x08,
				 0xff, 0xd1, 0x48, 0x83, 0xc4, 0x08, 0xc3 };

enum { AT_LANDING = 0, AT_SUBTRACTION = 4, AT_CALL = 8 };
enum { STACK_POINTER = 7, RETURN_ADDRESS = 16 };

#define RULE_FOR_FRAME_OF(size)                                                            \
	{                                                                                  \
		RULE_STEP, .derived = true, .return_register = RETURN_ADDRESS, .count = 1, \
			   .cfa = { .base = STACK_POINTER, .offset = (size) },             \
			   .saved = &return_address                                        \
	}

static const struct unwind_formula return_address = { .base = BASE_CFA,
						      .offset = -8,
						      .target = RETURN_ADDRESS };
static const struct unwind_rule at_entry = RULE_FOR_FRAME_OF(8), in_call = RULE_FOR_FRAME_OF(16);

static bool goes_on_from(struct cursor code, size_t place)
{
	const void *bytes = cursor_bytes(&code, sizeof(trampoline) - place);

	return bytes && !memcmp(bytes, trampoline + place, sizeof(trampoline) - place);
}

static bool starts_trampoline(struct cursor code)
{
	return goes_on_from(code, AT_LANDING) || goes_on_from(code, AT_SUBTRACTION);
}

static bool has_trampoline(struct binary *binary)
{
	LOCK(&binary->mutex);

	binary_symbol_at(binary, 0);

	const struct symbol *original =
		binary->layout ? symbols_find_name(&binary->symbols, ORIGINAL) : NULL;
	return original && starts_trampoline(image_bytes_at(binary->layout, original->start,
							    sizeof(trampoline)));
}

/* Whether any jump or branch with a 32-bit distance leads into a function. */
static bool jumps_into(const struct image *image, const struct symbol *from,
		       const struct symbol *to)
{
	struct cursor code = image_bytes_at(image, from->start, from->end - from->start);

	for (size_t at = 2; at + sizeof(u32) <= code.left; at++) {
		struct cursor distance = cursor_over(code.at + at, sizeof(u32), code.swap);
		u64 target = from->start + at + sizeof(u32) + (u64)(s32)cursor_u32(&distance);

		if ((code.at[at - 1] == 0xe9 ||
		     (code.at[at - 2] == 0x0f && code.at[at - 1] >> 4 == 8)) &&
		    target - to->start < to->end - to->start)
			return true;
	}
	return false;
}

/* The loop's cold part has no name in a stripped binary. It is what the loop jumps into. */
static bool is_in_loop(struct binary *binary, u64 offset)
{
	LOCK(&binary->mutex);
	const struct symbol *loop = symbols_find_name(&binary->symbols, LOOP), *function;
	u64 address;

	if (!loop || !image_address_of(binary->layout, offset, &address))
		return false;
	if (address - loop->start < loop->end - loop->start)
		return true;
	function = binary_function_at(binary, address);
	return function && (function->nameless || text_starts(function->raw_name, LOOP ".")) &&
	       jumps_into(binary->layout, loop, function);
}

static bool remembers_yes(struct unwinder *unwinder, struct binary *binary, u64 offset)
{
	u64 answer = pair_map_get(&unwinder->python_loops, KEY(binary), offset).number;

	if (!answer) {
		bool yes = offset == WHOLE_BINARY ? has_trampoline(binary) :
						    is_in_loop(binary, offset);

		answer = yes ? CHOICE_YES : CHOICE_NO;
		pair_map_set(&unwinder->python_loops, KEY(binary), offset, answer);
	}
	return answer == CHOICE_YES;
}

/* Its last two instructions need no help: see generated_frames.h. */
static const struct unwind_rule *rule_by_instructions(struct stack_region known, u64 address)
{
	struct cursor code = cursor_over(known.bytes, known.size, false);

	cursor_bytes(&code, address - known.start);
	return starts_trampoline(code) ? &at_entry : goes_on_from(code, AT_CALL) ? &in_call : NULL;
}

const struct unwind_rule *python_trampoline_rule(struct unwinder *unwinder,
						 const struct space *space,
						 const struct unwound *stack)
{
	const struct frame_state *state = &stack->state;

	if (state->arch != &arch_x86_64)
		return NULL;
	if (state->interrupted)
		return rule_by_instructions(unwinder->code,
					    state->values[state->arch->program_counter]);
	if (stack->addresses.count < 2)
		return NULL;

	u64 callee = vector_last(&stack->addresses)[-1];
	const struct mapping *mapping = space_find(space, callee);
	return mapping && mapping->binary->kind == BINARY_FILE &&
			       remembers_yes(unwinder, mapping->binary, WHOLE_BINARY) &&
			       remembers_yes(unwinder, mapping->binary,
					     mapping_offset(mapping, callee)) ?
		       &in_call :
		       NULL;
}
