#include "types/probe_point.h"

#include "base/text.h"
#include "binary/files.h"
#include "binary/sources.h"
#include "types/data_types.h"

#include <dwarf.h>

/* In DWARF's order, and those that pass the first whole numbers. */
static const char *const registers[] = { "ax", "dx", "cx",  "bx",  "si",  "di",	 "bp",	"sp",
					 "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15" };
static const char *const passing[] = { "di", "si", "dx", "cx", "r8", "r9" };

struct error *probe_point_find(struct binary *binary, const char *function, u64 offset,
			       struct probe_point *point)
{
	struct suggestion suggestion = { .word = function };
	size_t length = strlen(function);

	*point = (struct probe_point){ binary };
	binary_symbol_at(binary, 0);
	vector_foreach(symbol, &binary->symbols.symbols) {
		const char *name = symbol->raw_name;

		if (symbol->stub)
			continue;
		suggestion_offer(&suggestion, name);
		if (strncmp(name, function, length) != 0 ||
		    (name[length] && !text_starts(name + length, "@@")))
			continue;
		if (point->symbol && point->symbol->start != symbol->start)
			return error_new("%s has several functions named %s, and sear cannot tell "
					 "which is meant. Probe a caller.",
					 binary->path, function);
		point->symbol = symbol;
	}
	if (!point->symbol && suggestion.best)
		return error_new("%s has no function %s. Did you mean %s?", binary->path, function,
				 suggestion.best);
	if (!point->symbol)
		return error_new("%s has no function %s. It may be inlined or stripped; -F lists "
				 "those that it has.",
				 binary->path, function);
	point->address = point->symbol->start + offset;

	const struct image *image = binary_executable(binary);
	if (image && offset < MAX(point->symbol->end - point->symbol->start, 1) &&
	    image_is_code(image, point->address) &&
	    image_offset_of(image, point->address, &point->file_offset))
		return NULL;
	return error_new("%s+%llu is not in the code of that function. Give a function, and an "
			 "offset within it.",
			 function, offset);
}

static u64 encoding_of(struct data_type *type)
{
	Dwarf_Attribute attribute;
	Dwarf_Word encoding = 0;

	if (type->kind == TYPE_SCALAR)
		dwarf_formudata(dwarf_attr(&type->die, DW_AT_encoding, &attribute), &encoding);
	return encoding;
}

/* Unoptimised code gives a parameter's place on the stack, where it is not yet. Then the calling
 * convention says where it is, as long as only plain values are passed and returned. */
static const char *find_parameter(const struct probe_point *point, struct data_types *types,
				  Dwarf_Die *function, const char *name, struct data_type **type)
{
	bool plain = point->address == point->symbol->start &&
		     data_type_of(types, function)->kind <= TYPE_POINTER;
	size_t place = 0, count;
	Dwarf_Attribute location;
	Dwarf_Op *operations;
	Dwarf_Die die;

	for (int end = dwarf_child(function, &die); !end; end = dwarf_siblingof(&die, &die)) {
		if (dwarf_tag(&die) != DW_TAG_formal_parameter)
			continue;
		*type = data_type_of(types, &die);
		plain &= (*type)->kind <= TYPE_POINTER && (*type)->size <= sizeof(u64);

		bool is_float = encoding_of(*type) == DW_ATE_float ||
				encoding_of(*type) == DW_ATE_complex_float;
		if (!text_equal(dwarf_diename(&die) ?: "", name)) {
			place += !is_float;
			continue;
		}
		if (dwarf_getlocation_addr(dwarf_attr(&die, DW_AT_location, &location),
					   point->address, &operations, &count, 1) != 1 ||
		    count != 1 || is_float)
			return NULL;
		if ((size_t)(operations->atom - DW_OP_reg0) < ARRAY_SIZE(registers))
			return registers[operations->atom - DW_OP_reg0];
		return plain && operations->atom == DW_OP_fbreg && place < ARRAY_SIZE(passing) &&
				       !strchr(point->symbol->raw_name, '.') ?
			       passing[place] :
			       NULL;
	}
	return NULL;
}

static const struct member *member_named(struct data_type *type, const char *name, size_t length)
{
	u32 count;

	for (const struct member *member = data_type_members(type, &count); count--; member++)
		if (strlen(member->name) == length && !strncmp(member->name, name, length) &&
		    !member->bits)
			return member;
	return NULL;
}

struct place {
	char *fetch; /* of the value; or if it is in memory, of an address `offset` before it */
	bool in_memory;
	u64 offset;
	struct data_type *type;
};

static void load(struct place *place)
{
	AUTO_FREE char *old = place->fetch;

	place->fetch =
		place->in_memory ? format_text("+%llu(%s)", place->offset, old) : copy_text(old);
	place->offset = 0;
}

static struct error *follow(struct place *place, const char *path, const char *type,
			    struct output *out)
{
	while (*path) {
		bool arrow = text_starts(path, "->");
		const char *name = path + 1 + arrow;
		size_t length = strcspn(name, "-.");
		const struct member *member =
			(arrow ? place->type->kind == TYPE_POINTER :
				 *path == '.' && place->in_memory) ?
				member_named(arrow ? data_type_inner(place->type) : place->type,
					     name, length) :
				NULL;

		if (!member)
			return error_new("%s has nothing to fetch at %s. Check the member's name, "
					 "and . against ->.",
					 place->type->name, path);
		if (arrow)
			load(place);
		place->in_memory = true;
		place->offset += member->offset;
		place->type = member->type;
		path = name + length;
	}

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

struct error *probe_point_fetch(const struct probe_point *point, const char *expression,
				const char *type, struct output *out)
{
	const struct image *image = binary_executable(point->binary);
	AUTO_FREE char *name = copy_text_part(expression, strcspn(expression, "-."));
	struct sources *sources = sources_open(point->binary);
	struct data_types *types = NULL;
	struct place place = { 0 };
	const char *home = NULL;
	struct error *error;
	Dwarf_Die function;

	if (!image || image->header.e_machine != EM_X86_64 || !sources ||
	    !sources_function(sources, point->address, &function)) {
		error = error_new("an argument by name needs x86-64 code built with -g. Give a "
				  "register, as in %s=%%di.",
				  name);
	} else if (!(home = find_parameter(point, types = data_types_new(sources), &function, name,
					   &place.type))) {
		error = error_new("%s has no parameter %s in a general register there. Check the "
				  "name, or give a register, as in %%di.",
				  point->symbol->raw_name, name);
	} else {
		place.fetch = format_text("%%%s", home);
		error = follow(&place, expression + strlen(name), type, out);
	}
	free(place.fetch);
	data_types_free(types);
	sources_free(sources);
	return error;
}
