#include "types/access.h"

#include "binary/code.h"
#include "binary/sources.h"
#include "types/type_flow.h"

/* Of one instruction: its own access, and that of the one which a late sample on it is due to. */
struct finding {
	u64 address;
	struct access own, earlier;
};

struct function_findings {
	enum access_outcome failure;
	VECTOR(struct finding) findings;
};

struct accesses {
	struct data_types *types;
	struct pair_map by_symbol;
};

static void accesses_free(struct accesses *accesses)
{
	pair_map_foreach(slot, &accesses->by_symbol) {
		vector_free(&((struct function_findings *)slot->value.pointer)->findings);
		free(slot->value.pointer);
	}
	pair_map_free(&accesses->by_symbol);
	data_types_free(accesses->types);
	free(accesses);
}

static void link_steps(step_vector *steps)
{
	vector_foreach(step, steps) {
		size_t target = vector_partition_point(
			steps, each, each->instruction.address < step->instruction.target);

		step->target = NO_STEP;
		if (!step->instruction.has_target || step->instruction.flow == FLOW_CALL ||
		    target == steps->count ||
		    steps->items[target].instruction.address != step->instruction.target)
			continue;
		step->target = (u32)target;
		steps->items[target].jumps_here++;
		steps->items[target].jumper = (u32)(step - steps->items);
	}
}

static enum access_outcome decode(struct binary *binary, const struct symbol *symbol,
				  step_vector *steps)
{
	SCOPED(code_free) struct code code;
	struct disassembler *disassembler = NULL;
	struct error *error = code_read(&code, binary, symbol, 0);

	if (!error && code.elf_machine != EM_X86_64)
		return ACCESS_OTHER_MACHINE;
	if (error || (error = disassembler_new(EM_X86_64, false, &disassembler))) {
		error_free(error);
		return ACCESS_NO_CODE;
	}
	for (struct cursor rest = cursor_over(code.bytes.data, code.bytes.length, false);
	     rest.left;) {
		struct step step = { 0 };

		disassembler_next(disassembler, &rest,
				  symbol->start + code.bytes.length - rest.left, &step.instruction,
				  NULL);
		disassembler_effect(disassembler, &step.instruction, &step.effect);
		vector_add(steps, step);
	}
	disassembler_free(disassembler);
	link_steps(steps);
	return ACCESS_TYPED;
}

/* The time before a sample belongs to the last instruction that was finished, which for a fused
 * pair is its first. */
static struct access access_of_finished(const step_vector *steps, size_t index)
{
	const struct step *step = &steps->items[index];

	if (step->instruction.flow == FLOW_BRANCH && index && step[-1].instruction.fusion &&
	    !step[-1].instruction.flow)
		return step[-1].access;
	return step->instruction.flow == FLOW_CALL ? (struct access){ ACCESS_STACK_OPERATION } :
						     step->access;
}

static struct access access_before(const step_vector *steps, size_t index)
{
	const struct step *step = &steps->items[index];
	size_t before = index;

	while (before && steps->items[before - 1].effect.pads)
		before--;

	bool falls_in = before && steps->items[before - 1].instruction.flow != FLOW_JUMP &&
			steps->items[before - 1].instruction.flow != FLOW_RETURN;
	/* The head of a loop is reached from its end far more often than from above. */
	if (step->jumps_here && (step->jumper >= index || !falls_in))
		return access_of_finished(steps, step->jumper);
	return falls_in ? access_of_finished(steps, before - 1) :
			  (struct access){ index ? ACCESS_NO_MEMORY : ACCESS_STACK_OPERATION };
}

static struct function_findings *analyse(struct binary *binary, const struct symbol *symbol)
{
	struct function_findings *found = NEW(struct function_findings);
	SCOPED(free_scoped) step_vector steps = { 0 };
	Dwarf_Die function;

	binary_locate(binary, symbol->start, 0);
	if (!binary->sources || !sources_function(binary->sources, symbol->start, &function)) {
		found->failure = ACCESS_NO_DWARF;
		return found;
	}
	binary->accesses->types = binary->accesses->types ?: data_types_new(binary->sources);
	found->failure = decode(binary, symbol, &steps);
	if (!found->failure)
		type_flow_run(binary, binary->accesses->types, &function, &steps);
	for (size_t i = 0; i < steps.count; i++)
		vector_add(&found->findings,
			   (struct finding){ steps.items[i].instruction.address,
					     steps.items[i].access, access_before(&steps, i) });
	return found;
}

struct access access_at(const struct site *site, bool late)
{
	if (!site || !site->symbol)
		return (struct access){ ACCESS_NO_DWARF };

	struct binary *binary = site->binary;
	binary->accesses = binary->accesses ?: NEW(struct accesses);
	binary->free_accesses = accesses_free;

	struct function_findings *found =
		pair_map_get(&binary->accesses->by_symbol, site->symbol->start, 0).pointer;
	if (!found)
		pair_map_set_pointer(&binary->accesses->by_symbol, site->symbol->start, 0,
				     found = analyse(binary, site->symbol));

	size_t count = vector_partition_point(&found->findings, each,
					      each->address <= site->symbol->start + site->offset);
	if (!count)
		return (struct access){ found->failure ?: ACCESS_NO_CODE };
	return late ? found->findings.items[count - 1].earlier :
		      found->findings.items[count - 1].own;
}
