#include "binary/dwarf_package.h"

#include "binary/made_elf.h"

#define GNU_VERSION 2
#define STANDARD_VERSION 5
#define LENGTH_OF_DWARF64 0xffffffff

/* The kinds of the index's columns. Strings have none, since all units share them. */
enum { STRINGS, INFO, ABBREVIATIONS = 3, LOCATIONS = 5, STRING_OFFSETS, RANGES = 8, KINDS };

static const char *const gnu_sections[KINDS] = {
	[STRINGS] = ".debug_str.dwo",
	[INFO] = ".debug_info.dwo",
	[ABBREVIATIONS] = ".debug_abbrev.dwo",
	[LOCATIONS] = ".debug_loc.dwo",
	[STRING_OFFSETS] = ".debug_str_offsets.dwo",
};

static const char *const standard_sections[KINDS] = {
	[STRINGS] = ".debug_str.dwo",
	[INFO] = ".debug_info.dwo",
	[ABBREVIATIONS] = ".debug_abbrev.dwo",
	[LOCATIONS] = ".debug_loclists.dwo",
	[STRING_OFFSETS] = ".debug_str_offsets.dwo",
	[RANGES] = ".debug_rnglists.dwo",
};

const char *dwarf_package_open(const struct image *image, struct dwarf_package *package)
{
	struct cursor index = image_debug_bytes(image, ".debug_cu_index"), start = index;

	if (!index.left)
		return "it has no index of units";
	*package = (struct dwarf_package){ image, cursor_u32(&index) };
	if (package->version != GNU_VERSION && cursor_u16(&start) != STANDARD_VERSION)
		return "its index has an unknown version";
	package->column_count = cursor_u32(&index);
	package->row_count = cursor_u32(&index);
	package->slot_count = cursor_u32(&index);
	if (package->column_count > KINDS || package->slot_count & (package->slot_count - 1))
		return "its index has an impossible size";

	u64 table_size = (u64)package->row_count * package->column_count * sizeof(u32);
	package->ids = cursor_part(&index, package->slot_count * sizeof(u64));
	package->rows = cursor_part(&index, package->slot_count * sizeof(u32));
	package->columns = cursor_part(&index, package->column_count * sizeof(u32));
	package->offsets = cursor_part(&index, table_size);
	package->sizes = cursor_part(&index, table_size);
	return index.overrun ? "its index is cut short" : NULL;
}

static struct cursor from(struct cursor table, u64 offset)
{
	cursor_bytes(&table, offset);
	return table;
}

static u32 entry_of(struct cursor table, u64 number)
{
	table = from(table, number * sizeof(u32));
	return cursor_u32(&table);
}

/* From 1, or 0 for none. */
static u32 row_of(const struct dwarf_package *package, u64 id)
{
	u64 slot = id, stride = id >> 32 | 1;

	for (u32 tries = 0; tries < package->slot_count; tries++, slot += stride) {
		slot &= package->slot_count - 1;

		struct cursor stored = from(package->ids, slot * sizeof(u64));
		u32 row = entry_of(package->rows, slot);

		if (!row || cursor_u64(&stored) == id)
			return row;
	}
	return 0;
}

bool dwarf_package_has(const struct dwarf_package *package, u64 id)
{
	return row_of(package, id);
}

/* Leaves the unit with only its own strings, which are few of a large package's. */
static const char *select_strings(const struct dwarf_package *package, struct made_section *parts,
				  struct output *offsets, struct output *strings)
{
	struct cursor unit = parts[INFO].bytes, old = parts[STRING_OFFSETS].bytes;
	struct cursor all = parts[STRINGS].bytes;
	size_t width = cursor_u32(&unit) == LENGTH_OF_DWARF64 ? sizeof(u64) : sizeof(u32);
	struct cursor header = cursor_part(&old, package->version == GNU_VERSION ? 0 : 2 * width);

	output_bytes(offsets, header.at, header.left);
	while (old.left >= width) {
		struct cursor text =
			from(all, width == sizeof(u64) ? cursor_u64(&old) : cursor_u32(&old));
		const u8 *end = text.left ? memchr(text.at, 0, text.left) : NULL;

		if (!end)
			return "a name lies outside its strings";
		/* Strings may overlap, so that the whole is less than the parts. */
		if (strings->length > all.left)
			return NULL;
		output_number(offsets, strings->length, width, all.swap);
		output_bytes(strings, text.at, (size_t)(end + 1 - text.at));
	}
	parts[STRING_OFFSETS].bytes = cursor_over(offsets->data, offsets->length, all.swap);
	parts[STRINGS].bytes = cursor_over(strings->data, strings->length, all.swap);
	return NULL;
}

const char *dwarf_package_extract(const struct dwarf_package *package, u64 id, struct output *out)
{
	const char *const *names =
		package->version == GNU_VERSION ? gnu_sections : standard_sections;
	struct made_section parts[KINDS] = {
		[STRINGS] = { names[STRINGS], image_debug_bytes(package->image, names[STRINGS]) }
	};
	AUTO_OUTPUT struct output offsets = { 0 }, strings = { 0 };
	u64 row = row_of(package, id) - 1ULL;

	if (row >= package->row_count)
		return "its index names a row that it does not have";
	for (u32 column = 0; column < package->column_count; column++) {
		u32 kind = entry_of(package->columns, column);
		u64 cell = row * package->column_count + column;
		u32 size = entry_of(package->sizes, cell);

		if (kind == STRINGS || kind >= KINDS || !names[kind] || !size)
			continue;
		struct cursor rest = from(image_debug_bytes(package->image, names[kind]),
					  entry_of(package->offsets, cell));
		parts[kind] = (struct made_section){ names[kind], cursor_part(&rest, size) };
		if (rest.overrun)
			return "a unit lies outside its section";
	}

	const char *fault = select_strings(package, parts, &offsets, &strings);
	if (!fault)
		made_elf_write(&(struct made_elf){ package->image->header.e_machine,
						   package->ids.swap, parts, KINDS },
			       out);
	return fault;
}
