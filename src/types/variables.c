#include "types/variables.h"

#include <dwarf.h>

#define MAX_NESTING 256
#define GENERAL_REGISTERS 16

struct finder {
	struct data_types *types;
	placement_vector *placements;
	u8 frame_base;
};

/* One piece's operations. Those that compute more than a sum are passed over. */
static bool read_piece(const struct finder *finder, const Dwarf_Op *operations, size_t count,
		       struct placement *placement)
{
	u8 atom = count ? operations->atom : 0;

	placement->offset = (s64)(count ? operations->number : 0);
	placement->whereabouts =
		count == 2 && operations[1].atom == DW_OP_stack_value ? IN_REGISTER : IN_MEMORY;
	if (count != 1U + (placement->whereabouts == IN_REGISTER))
		return false;
	if (atom >= DW_OP_reg0 && atom < DW_OP_reg0 + GENERAL_REGISTERS) {
		placement->whereabouts = IN_REGISTER;
		placement->base = (u8)(atom - DW_OP_reg0);
		placement->offset = 0;
		return true;
	}
	if (atom >= DW_OP_breg0 && atom < DW_OP_breg0 + GENERAL_REGISTERS) {
		placement->base = (u8)(atom - DW_OP_breg0);
		return true;
	}
	placement->base = finder->frame_base;
	return atom == DW_OP_fbreg && finder->frame_base != BASE_NONE &&
	       placement->whereabouts == IN_MEMORY;
}

static void add_pieces(const struct finder *finder, struct placement placement,
		       const Dwarf_Op *operations, size_t count)
{
	for (size_t first = 0, end = 0; first < count;
	     first = ++end, placement.piece += placement.size) {
		while (end < count && operations[end].atom != DW_OP_piece &&
		       operations[end].atom != DW_OP_bit_piece)
			end++;
		if (end < count && operations[end].atom == DW_OP_bit_piece)
			return;
		placement.size = end < count ? operations[end].number : placement.type->size;
		if (read_piece(finder, operations + first, end - first, &placement))
			vector_add(finder->placements, placement);
	}
}

static void add_variable(const struct finder *finder, Dwarf_Die *variable, Dwarf_Die *scope)
{
	Dwarf_Addr base, start, end, scope_base;
	Dwarf_Attribute location;
	Dwarf_Op *operations;
	size_t count;
	u64 address;

	if (!dwarf_attr(variable, DW_AT_location, &location))
		return;

	struct data_type *type = data_type_of(finder->types, variable);
	if (variable_address(variable, &address)) {
		vector_add(finder->placements,
			   (struct placement){ 0, ~0ULL, type, 0, type->size, (s64)address,
					       BASE_NONE, IN_MEMORY });
		return;
	}
	for (ptrdiff_t at = 0; (at = dwarf_getlocations(&location, at, &base, &start, &end,
							&operations, &count)) > 0;) {
		if (end != (Dwarf_Addr)-1) {
			add_pieces(finder, (struct placement){ start, end, type }, operations,
				   count);
			continue;
		}
		/* A single place holds wherever the variable is in scope. */
		for (ptrdiff_t range = 0;
		     (range = dwarf_ranges(scope, range, &scope_base, &start, &end)) > 0;)
			add_pieces(finder, (struct placement){ start, end, type }, operations,
				   count);
	}
}

static void add_scope(const struct finder *finder, Dwarf_Die *scope, Dwarf_Die *ranged, u32 nesting)
{
	Dwarf_Die die;

	if (dwarf_hasattr(scope, DW_AT_low_pc) || dwarf_hasattr(scope, DW_AT_ranges))
		ranged = scope;
	for (int end = nesting < MAX_NESTING ? dwarf_child(scope, &die) : 1; !end;
	     end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
			add_variable(finder, &die, ranged);
		else if (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine ||
			 tag == DW_TAG_GNU_formal_parameter_pack)
			add_scope(finder, &die, ranged, nesting + 1);
	}
}

static int compare_placements(const void *left, const void *right)
{
	return COMPARE(((const struct placement *)left)->start,
		       ((const struct placement *)right)->start);
}

void variables_place(struct data_types *types, Dwarf_Die *function, placement_vector *placements)
{
	struct finder finder = { types, placements, BASE_NONE };
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_attr(function, DW_AT_frame_base, &attribute) &&
	    !dwarf_getlocation(&attribute, &operations, &count) && count == 1) {
		if (operations->atom == DW_OP_call_frame_cfa)
			finder.frame_base = BASE_FRAME;
		else if (operations->atom >= DW_OP_reg0 &&
			 operations->atom < DW_OP_reg0 + GENERAL_REGISTERS)
			finder.frame_base = (u8)(operations->atom - DW_OP_reg0);
	}
	add_scope(&finder, function, function, 0);
	vector_sort(placements, compare_placements);
}
