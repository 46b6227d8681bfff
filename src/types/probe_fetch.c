#include "types/probe_fetch.h"

#include "base/text.h"
#include "binary/files.h"
#include "rules/unwind_rules.h"

#include <ctype.h>
#include <dwarf.h>

#define MAX_NESTING 64
#define ARM64_STACK_POINTER 31
#define WIDEST_OPERAND 8

/* In DWARF's order, and those that pass the first whole numbers. */
static const char *const x86_registers[] = { "ax", "dx", "cx",	"bx",  "si",  "di",  "bp",  "sp",
					     "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15" };
static const u8 x86_passing[] = { 5, 4, 1, 2, 8, 9 };
#define ARM64_PASSING 8

struct place {
	char *fetch; /* of the value; or if it is in memory, of an address `offset` before it */
	bool in_memory, is_fixed; /* the second if `offset` is added to the fetch's own address */
	s64 offset;
	struct data_type *type;
};

typedef VECTOR(Dwarf_Die) die_vector;

struct fetching {
	const struct probe_finder *finder;
	const struct probe_point *point;
	bool in_kernel;
};

static u16 machine_of(const struct fetching *fetching)
{
	return binary_executable(fetching->finder->binary)->header.e_machine;
}

/* On the heap, or NULL. */
static char *register_fetch(u16 machine, u64 number)
{
	if (machine == EM_X86_64 && number < ARRAY_SIZE(x86_registers))
		return format_text("%%%s", x86_registers[number]);
	if (machine != EM_AARCH64 || number > ARM64_STACK_POINTER)
		return NULL;
	return number == ARM64_STACK_POINTER ? copy_text("%sp") : format_text("%%x%llu", number);
}

static u64 encoding_of(struct data_type *type)
{
	Dwarf_Attribute attribute;
	Dwarf_Word encoding = 0;

	if (type->kind == TYPE_SCALAR)
		dwarf_formudata(dwarf_attr(&type->die, DW_AT_encoding, &attribute), &encoding);
	return encoding;
}

static bool is_float(struct data_type *type)
{
	return encoding_of(type) == DW_ATE_float || encoding_of(type) == DW_ATE_complex_float;
}

/* Unoptimised code gives a parameter's place on the stack, where it is not yet. Then the calling
 * convention says where it is, as long as only plain values are passed and returned. */
static char *fetch_as_passed(const struct fetching *fetching, const Dwarf_Die *parameter)
{
	struct data_types *types = fetching->finder->types;
	Dwarf_Die function = fetching->point->function, die;
	bool is_x86 = machine_of(fetching) == EM_X86_64;
	size_t place = 0;

	if (data_type_of(types, &function)->kind > TYPE_POINTER ||
	    strchr(fetching->point->symbol->raw_name, '.'))
		return NULL;
	for (int end = dwarf_child(&function, &die); !end; end = dwarf_siblingof(&die, &die)) {
		if (dwarf_tag(&die) != DW_TAG_formal_parameter)
			continue;

		struct data_type *type = data_type_of(types, &die);
		if (type->kind > TYPE_POINTER || type->size > sizeof(u64))
			return NULL;
		if (die.addr == parameter->addr)
			return is_float(type) || place >= (is_x86 ? ARRAY_SIZE(x86_passing) :
								    ARM64_PASSING) ?
				       NULL :
				       register_fetch(machine_of(fetching),
						      is_x86 ? x86_passing[place] : place);
		place += !is_float(type);
	}
	return NULL;
}

static const Dwarf_Op *location_at(Dwarf_Die *die, unsigned name, u64 address, size_t *count)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;

	return dwarf_getlocation_addr(dwarf_attr(die, name, &attribute), address, &operations,
				      count, 1) == 1 &&
			       *count ?
		       operations :
		       NULL;
}

/* The register that the function's frame is counted from, and the distance. */
static char *fetch_frame_base(const struct fetching *fetching, s64 *offset)
{
	Dwarf_Die function = fetching->point->function;
	const struct arch *arch = arch_of_machine(machine_of(fetching));
	size_t count;
	const Dwarf_Op *base =
		location_at(&function, DW_AT_frame_base, fetching->point->address, &count);

	if (!base || count != 1 || !arch)
		return NULL;
	if (base->atom >= DW_OP_reg0 && base->atom <= DW_OP_reg31)
		return register_fetch(arch->elf_machine, base->atom - DW_OP_reg0);

	const struct unwind_rule *rule = binary_unwind_rule(fetching->finder->binary, arch,
							    fetching->point->file_offset, false);
	if (base->atom != DW_OP_call_frame_cfa || rule->kind == RULE_NONE ||
	    rule->cfa.operation_count || rule->loads_cfa)
		return NULL;
	*offset += rule->cfa.offset;
	return register_fetch(arch->elf_machine, rule->cfa.base);
}

/* In a program, "@+N" is the address at which the file's byte N would lie beside the probe. */
static char *fetch_global(const struct fetching *fetching, u64 address, s64 *offset)
{
	const struct probe_point *point = fetching->point;
	const struct symbol *symbol = symbols_find(&fetching->finder->binary->symbols, address);

	*offset = (s64)(address - (!fetching->in_kernel ? point->address - point->file_offset :
				   symbol		? symbol->start :
							  0));
	return !fetching->in_kernel ? copy_text("@") :
	       symbol		    ? format_text("@%s", symbol->raw_name) :
				      NULL;
}

/* A constant in a fixed number of bytes has no sign: a negative one is stored in another form. */
static char *fetch_constant(Dwarf_Attribute *attribute)
{
	unsigned form = dwarf_whatform(attribute);
	Dwarf_Sword with_sign;
	Dwarf_Word plain;

	if (form == DW_FORM_sdata || form == DW_FORM_implicit_const)
		return dwarf_formsdata(attribute, &with_sign) ?
			       NULL :
			       format_text("\\%lld", (s64)with_sign);
	return dwarf_formudata(attribute, &plain) ? NULL : format_text("\\%llu", (u64)plain);
}

/* What lies above the call's frame is the caller's, and is in place from the start. */
static bool is_passed_on_stack(const struct fetching *fetching, const Dwarf_Op *place)
{
	Dwarf_Die function = fetching->point->function;
	size_t count;
	const Dwarf_Op *base =
		location_at(&function, DW_AT_frame_base, fetching->point->address, &count);

	return base && base->atom == DW_OP_call_frame_cfa && (s64)place->number >= 0;
}

/* Its `fetch` is NULL if the variable cannot be had there. */
static struct place locate(const struct fetching *fetching, Dwarf_Die *variable)
{
	const struct probe_point *point = fetching->point;
	struct place place = { .type = data_type_of(fetching->finder->types, variable) };
	Dwarf_Attribute attribute;
	size_t count;
	u64 address;
	const Dwarf_Op *first = location_at(variable, DW_AT_location, point->address, &count);
	u8 atom = first && count == 1 ? first->atom : 0;

	if (variable_address(variable, &address)) {
		place.in_memory = place.is_fixed = true;
		place.fetch = fetch_global(fetching, address, &place.offset);
	} else if (!first && !is_float(place.type) &&
		   dwarf_attr(variable, DW_AT_const_value, &attribute)) {
		place.fetch = fetch_constant(&attribute);
	} else if (first && count == 2 && first[1].atom == DW_OP_stack_value &&
		   first->atom >= DW_OP_lit0 && first->atom <= DW_OP_lit31) {
		place.fetch = format_text("\\%d", first->atom - DW_OP_lit0);
	} else if (atom >= DW_OP_reg0 && atom <= DW_OP_reg31) {
		place.fetch = register_fetch(machine_of(fetching), atom - DW_OP_reg0);
	} else if (atom == DW_OP_fbreg && point->symbol && point->address == point->symbol->start &&
		   !is_passed_on_stack(fetching, first)) {
		place.fetch = fetch_as_passed(fetching, variable);
	} else if (atom == DW_OP_fbreg || (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)) {
		place.in_memory = true;
		place.offset = (s64)first->number;
		place.fetch = atom == DW_OP_fbreg ?
				      fetch_frame_base(fetching, &place.offset) :
				      register_fetch(machine_of(fetching), atom - DW_OP_breg0);
	}
	return place;
}

/* Those of the scope and of its blocks at the address, the innermost last. */
static void add_variables(Dwarf_Die *scope, u64 address, die_vector *variables, u32 nesting)
{
	Dwarf_Die die;

	for (int blocks = 0; blocks < 2 && nesting < MAX_NESTING; blocks++)
		for (int end = dwarf_child(scope, &die); !end; end = dwarf_siblingof(&die, &die)) {
			int tag = dwarf_tag(&die);

			if (blocks && tag == DW_TAG_lexical_block && dwarf_haspc(&die, address) > 0)
				add_variables(&die, address, variables, nesting + 1);
			else if (!blocks &&
				 (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) &&
				 dwarf_diename(&die) && !dwarf_hasattr(&die, DW_AT_declaration))
				vector_add(variables, die);
		}
}

void probe_variables_list(const struct probe_finder *finder, const struct probe_point *point,
			  probe_variable_vector *variables)
{
	SCOPED(free_scoped) die_vector dies = { 0 };
	Dwarf_Die scope = point->scope;

	if (point->has_scope)
		add_variables(&scope, point->address, &dies, 0);
	vector_foreach(die, &dies) {
		struct place place = locate(&(struct fetching){ finder, point }, die);

		if (place.fetch)
			vector_add(variables, (struct probe_variable){
						      dwarf_diename(die), place.type->name,
						      dwarf_tag(die) == DW_TAG_formal_parameter,
						      place.type->kind <= TYPE_POINTER });
		free(place.fetch);
	}
}

/* Its own come first, and then those of its bases and of members that have no name. */
static bool find_member(struct data_type *type, const char *name, size_t length,
			struct member *found, u32 nesting)
{
	u32 count;
	const struct member *members = data_type_members(type, &count);

	for (u32 i = 0; i < count; i++)
		if (length && strlen(members[i].name) == length &&
		    !strncmp(members[i].name, name, length)) {
			*found = members[i];
			return true;
		}
	for (u32 i = 0; i < count && nesting < MAX_NESTING; i++)
		if (!*members[i].name &&
		    find_member(members[i].type, name, length, found, nesting + 1)) {
			found->offset += members[i].offset;
			return true;
		}
	return false;
}

static void load(struct place *place)
{
	AUTO_FREE char *old = place->fetch;

	place->fetch = place->is_fixed	? format_text("%s%+lld", old, place->offset) :
		       place->in_memory ? format_text("%+lld(%s)", place->offset, old) :
					  copy_text(old);
	place->offset = 0;
	place->is_fixed = false;
}

/* Whether the array has several dimensions, of which its type gives only the element. */
static bool is_grid(struct data_type *type)
{
	Dwarf_Die die;

	return type->kind == TYPE_ARRAY && !dwarf_child(&type->die, &die) &&
	       !dwarf_siblingof(&die, &die);
}

/* Takes one "->member", ".member" or "[index]" off the path. */
static struct error *take_step(struct place *place, const char **rest)
{
	const char *path = *rest, *type = place->type->name;
	bool is_pointer = place->type->kind == TYPE_POINTER, arrow = text_starts(path, "->");
	const char *name = path + 1 + arrow;
	size_t length = strcspn(name, "-.[]");
	struct member member = { .type = data_type_inner(place->type) };

	if (*path == '[' && name[length] == ']' && length && strspn(name, "0123456789") == length &&
	    (is_pointer || place->type->kind == TYPE_ARRAY)) {
		member.offset = strtoull(name, NULL, 10) * member.type->size;
		length++;
	} else if (!(arrow ? is_pointer : *path == '.') ||
		   !find_member(arrow ? member.type : place->type, name, length, &member, 0)) {
		return error_new("%s has nothing to fetch at %s. Check the member's name, and . "
				 "against ->.",
				 type, path);
	}
	if (member.bits || is_grid(place->type) || !(is_pointer || place->in_memory))
		return error_new("sear cannot fetch %s of %s, which is %s. Give its place in the "
				 "kernel's syntax, as in +8(%%di):s32.",
				 path, type,
				 member.bits	  ? "a bit field" :
				 place->in_memory ? "an array of several dimensions" :
						    "in a register");
	if (is_pointer)
		load(place);
	place->in_memory = true;
	place->offset = (s64)((u64)place->offset + member.offset);
	place->type = member.type;
	*rest = name + length;
	return NULL;
}

static struct error *follow(struct place *place, const char *path, const char *type,
			    struct output *out)
{
	while (*path)
		TRY(take_step(place, &path));

	bool is_text = type && text_ends(type, "string");
	if (place->type->kind > TYPE_POINTER && !(is_text && place->type->kind == TYPE_ARRAY))
		return error_new("%s is no single value. Name one of its members.",
				 place->type->name);
	load(place);
	output_printf(out, is_text && place->type->kind == TYPE_POINTER ? "+0(%s):" : "%s:",
		      place->fetch);

	u64 encoding = encoding_of(place->type);
	if (type)
		output_text(out, type);
	else
		output_printf(out, "%c%llu",
			      encoding == DW_ATE_signed || encoding == DW_ATE_signed_char   ? 's' :
			      place->type->kind == TYPE_POINTER || encoding == DW_ATE_float ? 'x' :
											      'u',
			      8 * (place->type->size ?: sizeof(u64)));
	return NULL;
}

struct error *probe_fetch(const struct probe_finder *finder, const struct probe_point *point,
			  bool in_kernel, const char *expression, const char *type,
			  struct output *out)
{
	AUTO_FREE char *name = copy_text_part(expression, strcspn(expression, "-.["));
	SCOPED(free_scoped) die_vector variables = { 0 };
	Dwarf_Die scope = point->scope, root, *found = NULL;

	if (!point->has_scope)
		return error_new("a variable by name needs code that is built with -g. Give a "
				 "register, as in %s=%%di.",
				 name);
	if (dwarf_diecu(&scope, &root, NULL, NULL))
		add_variables(&root, point->address, &variables, 0);
	add_variables(&scope, point->address, &variables, 0);
	vector_foreach(variable, &variables)
		found = text_equal(dwarf_diename(variable), name) ? variable : found;
	if (!found)
		return error_new(
			"%s has no parameter or variable %s there. -V lists those that it has.",
			dwarf_diename(&scope) ?: "the function", name);

	struct place place = locate(&(struct fetching){ finder, point, in_kernel }, found);
	struct error *error =
		place.fetch ?
			follow(&place, expression + strlen(name), type, out) :
			error_new("%s is in no general register and no place in memory at %s+%llu: "
				  "it is optimised away, or not yet set. -V lists the variables "
				  "that are.",
				  name, point->symbol ? point->symbol->raw_name : "0",
				  point->address - (point->symbol ? point->symbol->start : 0));
	free(place.fetch);
	return error;
}

/* The kernel has one name for all widths of a register: "%r8d" is r8, "%sil" is si, "w3" is x3. */
static bool print_register(struct output *out, const char *name, size_t length)
{
	bool is_x86 = *name == '%';
	AUTO_FREE char *own = copy_text_part(name + is_x86, length - is_x86);
	size_t digits = strspn(own + !!*own, "0123456789");

	if (!is_x86 && (text_equal(own, "sp") || (digits && strchr("xw", *own)))) {
		output_printf(out, "%%%s%s", digits ? "x" : "", own + !!digits);
		return true;
	}
	for (size_t i = 0; is_x86 && i < ARRAY_SIZE(x86_registers); i++) {
		const char *known = x86_registers[i];
		bool is_low_byte =
			known[1] == 'x' && own[0] == known[0] && text_equal(own + 1, "l");

		if (digits ?
			    strlen(known) == digits + 1 && text_starts(own, known) :
			    is_low_byte || text_starts(own + (*own == 'r' || *own == 'e'), known)) {
			output_printf(out, "%%%s", known);
			return true;
		}
	}
	return false;
}

bool probe_fetch_operand(const char *operand, struct output *out)
{
	char *rest;
	long size = strtol(operand, &rest, 10);

	if (*rest++ != '@' || !size || size < -WIDEST_OPERAND || size > WIDEST_OPERAND)
		return false;

	const char *comma = strchr(rest, ','), *open = strchr(rest, '(');
	bool fits;
	if (*rest == '[') {
		output_printf(out, "%+ld(",
			      comma ? strtol(comma + 1 + strspn(comma + 1, " #"), &rest, 0) : 0);
		fits = print_register(out, strchr(operand, '[') + 1,
				      strcspn(strchr(operand, '[') + 1, ",]")) &&
		       (!comma || *rest == ']');
		output_char(out, ')');
	} else if (open) {
		output_printf(out, "%+ld(", strtol(rest, &rest, 0));
		fits = rest == open && !comma &&
		       print_register(out, open + 1, strcspn(open + 1, ")"));
		output_char(out, ')');
	} else if (*rest == '$' || *rest == '-' || isdigit((u8)*rest)) {
		output_printf(out, "\\%ld", strtol(rest + (*rest == '$'), &rest, 0));
		fits = !*rest;
	} else {
		fits = print_register(out, rest, strlen(rest));
	}
	output_printf(out, ":%c%ld", size < 0 ? 's' : 'u', 8 * labs(size));
	return fits;
}
