#include "binary/skeleton.h"

#include "binary/made_elf.h"

#include <dwarf.h>

#define STANDARD_VERSION 5

struct split_unit {
	struct output info, abbreviations; /* of the stand-in */
	bool swap;
	struct image *image;
	Dwarf *dwarf;
	Dwarf_Die root;
};

bool skeleton_from(Dwarf_Die root, struct skeleton *skeleton)
{
	Dwarf_Attribute attribute;
	uint64_t id = 0;

	if (dwarf_cu_info(root.cu, NULL, NULL, NULL, NULL, &id, NULL, NULL))
		return false;
	*skeleton = (struct skeleton){ root, id };
	skeleton->name =
		dwarf_formstring(dwarf_attr(&root, DW_AT_dwo_name, &attribute) ?:
					 dwarf_attr(&root, DW_AT_GNU_dwo_name, &attribute));
	skeleton->directory =
		dwarf_formstring(dwarf_attr(&root, DW_AT_comp_dir, &attribute)) ?: ".";
	return skeleton->name;
}

static void write_leb128(struct output *out, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		output_char(out, (char)(value | 0x80));
	output_char(out, (char)value);
}

bool image_has_skeletons(const struct image *image)
{
	if (!image_section(image, ".debug_addr", NULL))
		return false;
	for (struct cursor table = image_debug_bytes(image, ".debug_abbrev"); table.left;) {
		if (!cursor_leb(&table))
			continue;
		cursor_leb(&table); /* the tag, and whether it has children */
		cursor_bytes(&table, 1);
		for (u64 name = 1, form = 1; name || form;) {
			name = cursor_leb(&table);
			form = cursor_leb(&table);
			if (name == DW_AT_dwo_name || name == DW_AT_GNU_dwo_name)
				return true;
			if (form == DW_FORM_implicit_const)
				cursor_leb(&table);
		}
	}
	return false;
}

bool image_has_split_unit(const struct image *image, u64 id)
{
	/* A package has the same sections, but libdw would read it wrongly. */
	Dwarf *dwarf = image_section(image, ".debug_info.dwo", NULL) &&
				       !image_section(image, ".debug_cu_index", NULL) ?
			       image_begin_dwarf(image, false, NULL) :
			       NULL;
	bool found = false;
	uint64_t own;
	u8 type;

	for (Dwarf_CU *unit = NULL;
	     dwarf && !found && !dwarf_get_units(dwarf, unit, &unit, NULL, &type, NULL, NULL);)
		found = type != DW_UT_split_type &&
			!dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &own, NULL, NULL) && own == id;
	dwarf_end(dwarf);
	return found;
}

static void add_attribute(struct split_unit *unit, struct output *values, u32 name, u32 form,
			  u64 value, size_t size)
{
	write_leb128(&unit->abbreviations, name);
	write_leb128(&unit->abbreviations, form);
	output_number(values, value, size, unit->swap);
}

/* The root's attributes: all that the split unit takes from its skeleton, but the lines. */
static void write_root(struct split_unit *unit, const struct skeleton *skeleton, bool is_standard,
		       u8 address_size, const char *path, struct output *values)
{
	static const u32 bases[] = { DW_AT_addr_base, DW_AT_GNU_addr_base, DW_AT_rnglists_base,
				     DW_AT_GNU_ranges_base };
	Dwarf_Die root = skeleton->root;
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	write_leb128(values, 1);
	write_leb128(&unit->abbreviations, 1);
	write_leb128(&unit->abbreviations,
		     is_standard ? DW_TAG_skeleton_unit : DW_TAG_compile_unit);
	output_char(&unit->abbreviations, DW_CHILDREN_no);
	add_attribute(unit, values, is_standard ? DW_AT_dwo_name : DW_AT_GNU_dwo_name,
		      DW_FORM_string, 0, 0);
	output_bytes(values, path, strlen(path) + 1);
	if (!is_standard)
		add_attribute(unit, values, DW_AT_GNU_dwo_id, DW_FORM_data8, skeleton->id,
			      sizeof(u64));
	if (!dwarf_lowpc(&root, &value))
		add_attribute(unit, values, DW_AT_low_pc, DW_FORM_addr, value, address_size);
	for (size_t i = 0; i < ARRAY_SIZE(bases); i++)
		if (!dwarf_formudata(dwarf_attr(&root, bases[i], &attribute), &value))
			add_attribute(unit, values, bases[i], DW_FORM_sec_offset, value,
				      sizeof(u32));
	/* The ends of the attributes, and of the table. */
	output_repeat(&unit->abbreviations, 0, 3);
}

static void write_stand_in(struct split_unit *unit, const struct skeleton *skeleton,
			   const char *path)
{
	AUTO_OUTPUT struct output body = { 0 };
	Dwarf_Half version = 0;
	u8 address_size = 0;

	dwarf_cu_info(skeleton->root.cu, &version, NULL, NULL, NULL, NULL, &address_size, NULL);
	address_size = address_size == sizeof(u32) ? sizeof(u32) : sizeof(u64);
	output_number(&body, version, sizeof(u16), unit->swap);
	if (version >= STANDARD_VERSION) {
		output_char(&body, DW_UT_skeleton);
		output_char(&body, (char)address_size);
		output_u32(&body, 0); /* where its abbreviations start */
		output_number(&body, skeleton->id, sizeof(u64), unit->swap);
	} else {
		output_u32(&body, 0);
		output_char(&body, (char)address_size);
	}
	write_root(unit, skeleton, version >= STANDARD_VERSION, address_size, path, &body);
	output_number(&unit->info, body.length, sizeof(u32), unit->swap);
	output_bytes(&unit->info, body.data, body.length);
}

struct split_unit *split_unit_open(const struct image *image, const struct skeleton *skeleton,
				   const char *path)
{
	struct split_unit *unit = NEW(struct split_unit);
	struct cursor addresses = image_debug_bytes(image, ".debug_addr");
	Dwarf_CU *first;

	unit->swap = addresses.swap;
	write_stand_in(unit, skeleton, path);

	const struct made_section sections[] = {
		{ ".debug_info", cursor_over(unit->info.data, unit->info.length, false) },
		{ ".debug_abbrev",
		  cursor_over(unit->abbreviations.data, unit->abbreviations.length, false) },
		{ ".debug_addr", addresses },
		{ ".debug_ranges", image_debug_bytes(image, ".debug_ranges") },
		{ ".debug_rnglists", image_debug_bytes(image, ".debug_rnglists") },
	};
	unit->image = made_elf_open(&(struct made_elf){ image->header.e_machine, unit->swap,
							sections, ARRAY_SIZE(sections) });
	unit->dwarf = unit->image ? dwarf_begin_elf(unit->image->elf, DWARF_C_READ, NULL) : NULL;
	if (unit->dwarf &&
	    !dwarf_get_units(unit->dwarf, NULL, &first, NULL, NULL, NULL, &unit->root) &&
	    unit->root.addr)
		return unit;
	split_unit_close(unit);
	return NULL;
}

Dwarf_Die split_unit_root(const struct split_unit *unit)
{
	return unit->root;
}

void split_unit_close(struct split_unit *unit)
{
	if (!unit)
		return;
	dwarf_end(unit->dwarf);
	image_close(unit->image);
	output_free(&unit->info);
	output_free(&unit->abbreviations);
	free(unit);
}
