#include "binary/go_table.h"

/* The runtime's description of a module starts with the addresses of the table and of its names,
 * and has that of the text in this word. */
#define MODULE_TEXT_WORD 22
#define MAX_TRIED_HEADERS 16

static u64 take_number(struct cursor *cursor, u8 size)
{
	return size == sizeof(u64) ? cursor_u64(cursor) : cursor_u32(cursor);
}

static struct cursor from_offset(struct cursor cursor, u64 offset)
{
	cursor_bytes(&cursor, offset);
	return cursor;
}

/* Of the two numbers in a row of the index: a function's address, and its place in the table. */
static u8 index_number_size(const struct go_table *table)
{
	return table->format == GO_FORMAT_1_16 ? table->word_size : sizeof(u32);
}

static u64 start_of(const struct go_table *table, u64 index)
{
	u8 size = index_number_size(table);
	struct cursor row = from_offset(table->functions, index * 2 * size);

	return table->text + take_number(&row, size);
}

static bool function_at(const struct go_table *table, u64 index, struct go_function *function)
{
	u8 size = index_number_size(table);
	struct cursor row = from_offset(table->functions, (index * 2 + 1) * size);
	struct cursor fields = from_offset(table->functions, take_number(&row, size));

	function->start = table->text + take_number(&fields, size);
	function->end = start_of(table, index + 1);
	struct cursor name = from_offset(table->names, cursor_u32(&fields));
	function->name = cursor_text_field(&name, name.left);
	cursor_array(&fields, 2, sizeof(u32));
	function->frame_sizes = cursor_u32(&fields);
	function->files = cursor_u32(&fields);
	function->lines = cursor_u32(&fields);
	cursor_u32(&fields);
	function->unit = cursor_u32(&fields);
	cursor_array(&fields, table->format == GO_FORMAT_1_20, sizeof(u32));
	const u8 *kind_and_flags = cursor_bytes(&fields, 2);
	function->flags = kind_and_flags ? kind_and_flags[1] : 0;
	return !fields.overrun && !name.overrun && function->start == start_of(table, index) &&
	       function->start < function->end;
}

bool go_table_find(const struct go_table *table, u64 address, struct go_function *function)
{
	u64 low = 0, high = table->function_count;

	while (low < high) {
		u64 middle = low + (high - low) / 2;

		if (start_of(table, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && function_at(table, low - 1, function) && address < function->end;
}

static u32 take_varint(struct cursor *cursor)
{
	u32 value = 0;

	for (unsigned shift = 0; shift < 32; shift += 7) {
		const u8 *byte = cursor_bytes(cursor, 1);

		if (!byte)
			return 0;
		value |= (u32)(*byte & 0x7f) << shift;
		if (*byte < 0x80)
			return value;
	}
	cursor->overrun = true;
	return 0;
}

/* A list is pairs: a change of the value, with its sign in the lowest bit, and a length of code. */
bool go_table_value(const struct go_table *table, const struct go_function *function, u32 list,
		    u64 address, s32 *value)
{
	struct cursor pairs = from_offset(table->lists, list);
	u32 current = (u32)-1;

	for (u64 end = function->start; list && end <= address;) {
		u32 change = take_varint(&pairs);
		u64 length = (u64)take_varint(&pairs) * table->instruction_unit;

		if (pairs.overrun || !length || (!change && end != function->start))
			return false;
		current += change & 1 ? ~(change >> 1) : change >> 1;
		end += length;
	}
	*value = (s32)current;
	return list && address >= function->start;
}

static enum go_format format_of(u32 magic)
{
	return magic == 0xfffffffa ? GO_FORMAT_1_16 :
	       magic == 0xfffffff0 ? GO_FORMAT_1_18 :
	       magic == 0xfffffff1 ? GO_FORMAT_1_20 :
				     GO_FORMAT_NONE;
}

static bool read_header(struct cursor bytes, struct go_table *table)
{
	struct cursor header = bytes;
	struct cursor *parts[] = { &table->names, &table->units, &table->files, &table->lists,
				   &table->functions };
	enum go_format format = format_of(cursor_u32(&header));
	const u8 *sizes = cursor_bytes(&header, 4);

	if (!format || !sizes || sizes[0] || sizes[1] || !sizes[2] ||
	    (sizes[3] != sizeof(u32) && sizes[3] != sizeof(u64)))
		return false;
	*table = (struct go_table){ format, sizes[2], sizes[3] };
	table->function_count = take_number(&header, table->word_size);
	take_number(&header, table->word_size);
	if (format != GO_FORMAT_1_16)
		table->text = take_number(&header, table->word_size);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		*parts[i] = from_offset(bytes, take_number(&header, table->word_size));
	return !header.overrun &&
	       table->function_count < table->functions.left / 2 / index_number_size(table);
}

static struct cursor section_data(Elf_Scn *section, bool swap)
{
	const Elf_Data *data = elf_rawdata(section, NULL);

	return cursor_over(data ? data->d_buf : NULL, data && data->d_buf ? data->d_size : 0, swap);
}

/* In a position-independent file a pointer may be only in its relocation. Finds the one that has
 * `*place` or `*value`, whichever is not 0, and fills in the other. */
static bool find_relocation(const struct image *image, bool swap, u64 *place, u64 *value)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
		    header.sh_entsize != sizeof(Elf64_Rela))
			continue;
		for (struct cursor rows = section_data(section, swap); rows.left;) {
			u64 offset = cursor_u64(&rows), symbol = ELF64_R_SYM(cursor_u64(&rows)),
			    addend = cursor_u64(&rows);

			if (!symbol && (*place ? offset == *place : addend == *value)) {
				*place = offset;
				*value = addend;
				return true;
			}
		}
	}
	return false;
}

static u64 text_in_relocations(const struct image *image, const struct go_table *table, u64 names)
{
	u64 place = 0, text = 0;

	if (!find_relocation(image, table->names.swap, &place, &names))
		return 0;
	place += (MODULE_TEXT_WORD - 1ULL) * table->word_size;
	return find_relocation(image, table->names.swap, &place, &text) ? text : 0;
}

static u64 text_in_data(const struct image *image, const struct go_table *table, u64 start,
			u64 names)
{
	static const char *const sections[] = { ".go.module", ".noptrdata", ".data" };

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		for (struct cursor words = image_section_bytes(image, sections[i]); words.left;) {
			if (take_number(&words, table->word_size) != start)
				continue;
			struct cursor module = words;

			if (take_number(&module, table->word_size) != names)
				continue;
			cursor_array(&module, MODULE_TEXT_WORD - 2, table->word_size);
			return take_number(&module, table->word_size);
		}
	}
	return 0;
}

/* Since Go 1.26 the header leaves out the address of the text. */
static bool locate_text(const struct image *image, struct cursor bytes, u64 address,
			struct go_table *table)
{
	struct go_function first;

	if (table->names.overrun)
		return false;
	u64 names = address + (bytes.left - table->names.left);
	if (table->format != GO_FORMAT_1_16 && !table->text)
		table->text = text_in_data(image, table, address, names) ?:
				      text_in_relocations(image, table, names);
	return (table->text || table->format == GO_FORMAT_1_16) && function_at(table, 0, &first) &&
	       image_is_code(image, first.start) &&
	       image_is_code(image, start_of(table, table->function_count) - 1);
}

/* An external linker merges the table of a position-independent file into a larger section. */
struct go_table go_table_of(const struct image *image)
{
	static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab",
						".data.rel.ro" };
	bool is_go = image_section(image, ".go.buildinfo", NULL) ||
		     image_section(image, ".noptrdata", NULL);
	struct go_table table;
	size_t tried = 0;
	GElf_Shdr header;

	for (size_t i = 0; is_go && i < ARRAY_SIZE(sections); i++) {
		if (!image_section(image, sections[i], &header))
			continue;
		for (struct cursor bytes = image_section_bytes(image, sections[i]); bytes.left;
		     cursor_u32(&bytes))
			if (read_header(bytes, &table) && tried++ < MAX_TRIED_HEADERS &&
			    locate_text(image, bytes, header.sh_addr + header.sh_size - bytes.left,
					&table))
				return table;
	}
	return (struct go_table){ GO_FORMAT_NONE };
}

void go_symbols_add(const struct image *image, struct symbol_table *symbols)
{
	struct go_table table = go_table_of(image);
	struct go_function function;

	for (u64 i = 0; i < table.function_count; i++)
		if (function_at(&table, i, &function) && *function.name)
			symbols_add(symbols, (struct symbol){ .start = function.start,
							      .end = function.end,
							      .raw_name = function.name,
							      .binding = BINDING_GLOBAL });
}
