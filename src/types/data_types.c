#include "types/data_types.h"

#include "base/output.h"
#include "binary/sources.h"

#include <dwarf.h>

#define MOST_MEMBERS 65536

struct data_types {
	struct sources *sources;
	struct intern_pool pool;
	struct pair_map by_die;
	struct data_type none;

	/* From one pass over all units, when either is first needed. */
	bool indexed;
	struct pair_map definitions; /* by name */
	VECTOR(struct fixed_variable) variables;
	struct global found;
};

struct fixed_variable {
	u64 address;
	Dwarf_Die die;
};

struct data_types *data_types_new(struct sources *sources)
{
	struct data_types *types = NEW(struct data_types);

	types->sources = sources;
	types->none = (struct data_type){ "void", .set = types, .has_members = true };
	return types;
}

void data_types_free(struct data_types *types)
{
	if (!types)
		return;
	intern_pool_free(&types->pool);
	pair_map_free(&types->by_die);
	pair_map_free(&types->definitions);
	vector_free(&types->variables);
	free(types);
}

static Dwarf_Die *type_die(Dwarf_Die *die, Dwarf_Die *result)
{
	Dwarf_Attribute attribute;

	return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), result);
}

static u64 number_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) ? 0 : value;
}

static bool is_record(int tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

static bool is_pointer(int tag)
{
	return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
	       tag == DW_TAG_rvalue_reference_type;
}

bool variable_address(Dwarf_Die *die, u64 *address)
{
	Dwarf_Attribute attribute, indexed;
	Dwarf_Op *operations;
	Dwarf_Addr value;
	size_t count;

	if (!dwarf_attr(die, DW_AT_location, &attribute) ||
	    dwarf_getlocation(&attribute, &operations, &count) || count != 1)
		return false;
	*address = operations->number;
	if (operations->atom == DW_OP_addr)
		return true;
	if ((operations->atom != DW_OP_addrx && operations->atom != DW_OP_GNU_addr_index) ||
	    dwarf_getlocation_attr(&attribute, operations, &indexed) ||
	    dwarf_formaddr(&indexed, &value))
		return false;
	*address = value;
	return true;
}

static void index_scope(struct data_types *types, Dwarf_Die *scope, u32 nesting)
{
	Dwarf_Die die;
	u64 address;

	for (int end = nesting < MAX_TYPE_NESTING ? dwarf_child(scope, &die) : 1; !end;
	     end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_namespace)
			index_scope(types, &die, nesting + 1);
		else if (tag == DW_TAG_variable && variable_address(&die, &address) && address)
			vector_add(&types->variables, (struct fixed_variable){ address, die });
		else if (is_record(tag) && !dwarf_hasattr(&die, DW_AT_declaration) &&
			 dwarf_diename(&die))
			pair_map_set_pointer(&types->definitions,
					     KEY(intern_text(&types->pool, dwarf_diename(&die))), 0,
					     arena_copy(&types->pool.arena, &die, sizeof(die)));
	}
}

static int compare_variables(const void *left, const void *right)
{
	return COMPARE(((const struct fixed_variable *)left)->address,
		       ((const struct fixed_variable *)right)->address);
}

static void index_units(struct data_types *types)
{
	Dwarf_Die root;

	for (Dwarf_CU *unit = NULL;
	     !types->indexed && sources_next_unit(types->sources, &unit, &root);)
		index_scope(types, &root, 0);
	if (!types->indexed)
		vector_sort(&types->variables, compare_variables);
	types->indexed = true;
}

static void print_name(struct output *out, Dwarf_Die *die, u32 nesting)
{
	int tag = die ? dwarf_tag(die) : 0;
	Dwarf_Die inner, range;

	if (!die || nesting > MAX_TYPE_NESTING) {
		output_text(out, "void");
	} else if (is_record(tag) || tag == DW_TAG_enumeration_type) {
		output_text(out, tag == DW_TAG_class_type ? "class " :
				 tag == DW_TAG_union_type ? "union " :
				 is_record(tag)		  ? "struct " :
							    "enum ");
		output_text(out, dwarf_diename(die) ?: "(anonymous)");
	} else if (tag == DW_TAG_subroutine_type) {
		output_text(out, "(function)");
	} else if (dwarf_diename(die) && !is_pointer(tag)) {
		output_text(out, dwarf_diename(die));
	} else {
		print_name(out, type_die(die, &inner), nesting + 1);
		output_text(out, tag == DW_TAG_pointer_type ? "*" : is_pointer(tag) ? "&" : "");
		for (int end = tag == DW_TAG_array_type ? dwarf_child(die, &range) : 1; !end;
		     end = dwarf_siblingof(&range, &range)) {
			u64 count = dwarf_hasattr(&range, DW_AT_upper_bound) ?
					    number_of(&range, DW_AT_upper_bound) + 1 :
					    number_of(&range, DW_AT_count);

			output_printf(out, "[%.0llu]", count);
		}
	}
}

/* A unit may only declare a structure that another defines. */
static void find_definition(struct data_types *types, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;

	if (dwarf_attr(die, DW_AT_signature, &attribute) && dwarf_formref_die(&attribute, die))
		return;
	if (!is_record(dwarf_tag(die)) || !dwarf_hasattr(die, DW_AT_declaration) ||
	    !dwarf_diename(die))
		return;
	index_units(types);

	const Dwarf_Die *definition =
		pair_map_get(&types->definitions,
			     KEY(intern_text(&types->pool, dwarf_diename(die))), 0)
			.constant;
	if (definition)
		*die = *definition;
}

static struct data_type *make_type(struct data_types *types, Dwarf_Die *die)
{
	struct data_type *type = ARENA_NEW(&types->pool.arena, struct data_type);
	AUTO_OUTPUT struct output name = { 0 };
	Dwarf_Word size = 0;

	type->set = types;
	if (!dwarf_peel_type(die, &type->die)) {
		find_definition(types, &type->die);

		int tag = dwarf_tag(&type->die);
		type->kind = tag == DW_TAG_union_type	   ? TYPE_UNION :
			     is_record(tag)		   ? TYPE_RECORD :
			     is_pointer(tag)		   ? TYPE_POINTER :
			     tag == DW_TAG_array_type	   ? TYPE_ARRAY :
			     tag == DW_TAG_subroutine_type ? TYPE_VOID :
							     TYPE_SCALAR;
		type->size = dwarf_aggregate_size(&type->die, &size) ? 0 : size;
	}
	/* A structure is one row under all its typedefs, which in C++ are often as vague as
	 * value_type. */
	print_name(&name,
		   (type->kind == TYPE_RECORD || type->kind == TYPE_UNION) &&
				   dwarf_diename(&type->die) ?
			   &type->die :
			   die,
		   0);
	type->name = intern_printable(&types->pool, output_string(&name));
	return type;
}

struct data_type *data_type_of(struct data_types *types, Dwarf_Die *die)
{
	Dwarf_Die own;

	if (!type_die(die, &own))
		return &types->none;

	struct data_type *type = pair_map_get(&types->by_die, KEY(own.addr), 0).pointer;
	if (!type)
		pair_map_set_pointer(&types->by_die, KEY(own.addr), 0,
				     type = make_type(types, &own));
	return type;
}

struct data_type *data_type_inner(struct data_type *type)
{
	return type->kind == TYPE_POINTER || type->kind == TYPE_ARRAY ?
		       data_type_of(type->set, &type->die) :
		       &type->set->none;
}

static bool read_member(struct data_types *types, Dwarf_Die *die, struct member *member)
{
	int tag = dwarf_tag(die);

	/* Static members take no room, and a virtual base has no fixed place. */
	if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
	    dwarf_hasattr(die, DW_AT_declaration) || number_of(die, DW_AT_virtuality))
		return false;
	*member = (struct member){ intern_printable(&types->pool, dwarf_diename(die) ?: ""),
				   data_type_of(types, die),
				   number_of(die, DW_AT_data_member_location) };
	member->size = member->type->size;
	member->bits = (u32)number_of(die, DW_AT_bit_size);
	if (member->bits) {
		u64 first = dwarf_hasattr(die, DW_AT_data_bit_offset) ?
				    number_of(die, DW_AT_data_bit_offset) :
				    8 * (member->offset + member->size) -
					    number_of(die, DW_AT_bit_offset) - member->bits;

		member->offset = first / 8;
		member->size = (first % 8 + member->bits + 7) / 8;
	}
	/* An empty base class shares its place with what follows. */
	u32 count = 1;
	if (tag == DW_TAG_inheritance && member->size == 1)
		data_type_members(member->type, &count);
	return count;
}

const struct member *data_type_members(struct data_type *type, u32 *count)
{
	AUTO_VECTOR(struct member) members = { 0 };
	struct member member;
	Dwarf_Die die;

	if (!type->has_members && (type->kind == TYPE_RECORD || type->kind == TYPE_UNION)) {
		type->has_members = true;
		for (int end = dwarf_child(&type->die, &die); !end && members.count < MOST_MEMBERS;
		     end = dwarf_siblingof(&die, &die)) {
			if (!read_member(type->set, &die, &member))
				continue;
			vector_add(&members, member);
			for (struct member *at = vector_last(&members);
			     at > members.items && at[-1].offset > member.offset; at--) {
				at[0] = at[-1];
				at[-1] = member;
			}
		}
		type->members = arena_copy(&type->set->pool.arena, members.items,
					   members.count * sizeof(member));
		type->member_count = (u32)members.count;
	}
	*count = type->member_count;
	return type->members;
}

static bool covers(const struct member *member, u64 offset, bool is_last)
{
	return offset >= member->offset &&
	       (offset - member->offset < member->size ||
		(is_last && !member->size && member->type->kind == TYPE_ARRAY));
}

const struct member *data_type_member_at(struct data_type *type, u64 offset)
{
	u32 count;
	const struct member *members = data_type_members(type, &count), *found = NULL;

	/*
	 * C++ members overlap. One in the padding at the end of a base class is meant before the
	 * base, and one of an empty class gives way to whatever shares its place.
	 */
	for (u32 i = 0; i < count && !(found && type->kind == TYPE_UNION); i++)
		if (covers(&members[i], offset, i + 1 == count) &&
		    (!found || members[i].offset > found->offset || members[i].size > found->size))
			found = &members[i];
	return found;
}

static struct data_type *leaf_at(struct data_type *type, u64 offset, u32 *budget)
{
	struct data_type *found = NULL;
	u32 count;

	if (!*budget)
		return NULL;
	--*budget;
	if (type->kind == TYPE_ARRAY)
		return data_type_inner(type)->size ?
			       leaf_at(data_type_inner(type), offset % data_type_inner(type)->size,
				       budget) :
			       NULL;
	if (type->kind == TYPE_RECORD) {
		const struct member *member = data_type_member_at(type, offset);

		return member ? leaf_at(member->type, member->bits ? 0 : offset - member->offset,
					budget) :
				NULL;
	}
	if (type->kind != TYPE_UNION)
		return offset || type->kind == TYPE_VOID ? NULL : type;
	for (const struct member *member = data_type_members(type, &count);
	     count-- && !(found && found->kind == TYPE_POINTER); member++)
		found = (covers(member, offset, false) ? leaf_at(member->type, offset - member->offset, budget) : NULL) ?:
				found;
	return found;
}

struct data_type *data_type_leaf_at(struct data_type *type, u64 offset)
{
	/* Damaged DWARF may have a type hold itself. */
	return leaf_at(type, offset, &(u32){ 8 * MAX_TYPE_NESTING });
}

const struct global *data_types_global(struct data_types *types, u64 address)
{
	index_units(types);

	size_t count = vector_partition_point(&types->variables, each, each->address <= address);
	if (!count)
		return NULL;
	types->found =
		(struct global){ types->variables.items[count - 1].address,
				 data_type_of(types, &types->variables.items[count - 1].die) };
	return address - types->found.address < types->found.type->size ? &types->found : NULL;
}

void type_print_path(struct output *out, struct data_type *type, u64 offset)
{
	size_t start = out->length;
	const struct member *member;

	for (u32 depth = 0;
	     depth < MAX_TYPE_NESTING && (member = data_type_member_at(type, offset)); depth++) {
		output_printf(out, "%s%s", out->length > start && *member->name ? "." : "",
			      member->name);
		offset -= member->offset;
		type = member->type;
	}
	output_text(out, out->length > start ? "" : "no field");
}
