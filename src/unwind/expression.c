#include "unwind/expression.h"

#include <dwarf.h>

#define STACK_SIZE 32
#define MAX_STEPS 1000

struct evaluator {
	u64 stack[STACK_SIZE];
	size_t depth;
	enum evaluation outcome;
};

static void push(struct evaluator *evaluator, u64 value)
{
	if (evaluator->depth < STACK_SIZE)
		evaluator->stack[evaluator->depth++] = value;
	else
		evaluator->outcome = EVALUATION_FAILED;
}

static u64 peek(struct evaluator *evaluator, u64 below)
{
	if (below < evaluator->depth)
		return evaluator->stack[evaluator->depth - 1 - below];
	evaluator->outcome = EVALUATION_FAILED;
	return 0;
}

static u64 pop(struct evaluator *evaluator)
{
	u64 value = peek(evaluator, 0);

	evaluator->depth -= evaluator->depth > 0;
	return value;
}

static bool combine(u8 atom, u64 a, u64 b, u64 *result)
{
#define CASE(name, value)          \
	case DW_OP_##name:         \
		*result = (value); \
		return true
	switch (atom) {
		CASE(plus, a + b);
		CASE(minus, a - b);
		CASE(mul, a * b);
		CASE(and, a & b);
		CASE(or, a | b);
		CASE(xor, a ^ b);
		CASE(shl, b < 64 ? a << b : 0);
		CASE(shr, b < 64 ? a >> b : 0);
		CASE(shra, (u64)((s64)a >> MIN(b, 63)));
		CASE(eq, a == b);
		CASE(ne, a != b);
		CASE(lt, (s64)a < (s64)b);
		CASE(le, (s64)a <= (s64)b);
		CASE(gt, (s64)a > (s64)b);
		CASE(ge, (s64)a >= (s64)b);
	default:
		return false;
	}
#undef CASE
}

static void compute(struct evaluator *evaluator, const Dwarf_Op *operation)
{
	u8 atom = operation->atom;
	u64 top = pop(evaluator), below, result;

	if (atom == DW_OP_plus_uconst) {
		push(evaluator, top + operation->number);
	} else if (atom == DW_OP_neg || atom == DW_OP_not) {
		push(evaluator, ~top + (atom == DW_OP_neg));
	} else if (atom == DW_OP_swap) {
		below = pop(evaluator);
		push(evaluator, top);
		push(evaluator, below);
	} else if (atom != DW_OP_drop) {
		if (combine(atom, pop(evaluator), top, &result))
			push(evaluator, result);
		else
			evaluator->outcome = EVALUATION_FAILED;
	}
}

static void push_register(struct evaluator *evaluator, const struct frame_state *state, u64 number,
			  u64 offset)
{
	if (number < MAX_REGISTERS && state->known & BIT(number))
		push(evaluator, state->values[number] + offset);
	else
		evaluator->outcome = EVALUATION_UNKNOWN_REGISTER;
}

static void execute(struct evaluator *evaluator, const Dwarf_Op *operation,
		    const struct frame_state *state, u64 cfa, const struct stack_memory *memory)
{
	u8 atom = operation->atom;
	u64 value = 0;

	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
		push(evaluator, atom - (u64)DW_OP_lit0);
	} else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
		push(evaluator, operation->number);
	} else if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
		push_register(evaluator, state, atom - (u64)DW_OP_breg0, operation->number);
	} else if (atom == DW_OP_bregx) {
		push_register(evaluator, state, operation->number, operation->number2);
	} else if (atom == DW_OP_call_frame_cfa) {
		push(evaluator, cfa);
	} else if (atom == DW_OP_dup || atom == DW_OP_over || atom == DW_OP_pick) {
		push(evaluator, peek(evaluator, atom == DW_OP_pick ? operation->number :
								     (u64)(atom == DW_OP_over)));
	} else if (atom == DW_OP_deref) {
		if (!stack_memory_read(memory, pop(evaluator), state->arch->word_size, &value) &&
		    !evaluator->outcome)
			evaluator->outcome = EVALUATION_OUT_OF_STACK;
		push(evaluator, value);
	} else if (atom != DW_OP_nop) {
		compute(evaluator, operation);
	}
}

/* A jump counts bytes from the end of its own three. */
static size_t jump_target(const struct unwind_formula *formula, const Dwarf_Op *jump)
{
	u64 offset = (u64)jump->offset + 3 + (u64)(int16_t)(u16)jump->number;
	size_t index = 0;

	while (index < formula->operation_count && formula->operations[index].offset != offset)
		index++;
	return index;
}

enum evaluation expression_evaluate(const struct unwind_formula *formula,
				    const struct frame_state *state, u64 cfa,
				    const struct stack_memory *memory, u64 *result)
{
	struct evaluator evaluator = { .depth = 0 };

	for (size_t next = 0, steps = 0; next < formula->operation_count && !evaluator.outcome;
	     steps++) {
		const Dwarf_Op *operation = &formula->operations[next++];

		if (steps == MAX_STEPS)
			return EVALUATION_FAILED;
		if (operation->atom != DW_OP_skip && operation->atom != DW_OP_bra)
			execute(&evaluator, operation, state, cfa, memory);
		else if (operation->atom == DW_OP_skip || pop(&evaluator))
			next = jump_target(formula, operation);
	}
	*result = evaluator.outcome ? 0 : pop(&evaluator);
	return evaluator.outcome;
}
