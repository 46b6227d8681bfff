#include "binary/go_table.h"

#include "base/text.h"

/* The runtime's description of a module starts with the addresses of the table and of its names,
 * and has that of the text in this word. */
#define MODULE_TEXT_WORD 22
#define MAX_TRIED_HEADERS 16
#define LONGEST_VARINT 5
/* Among a function's extra lists, and among its data. */
#define INLINING_LIST 2
#define INLINING_DATA 3
#define MAX_RELEASE_LENGTH 64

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

static const char *text_at(struct cursor texts, u32 offset)
{
	struct cursor text = from_offset(texts, offset);

	return text.left && (!offset || !text.at[-1]) && memchr(text.at, 0, text.left) ?
		       (const char *)text.at :
		       NULL;
}

const char *go_table_name(const struct go_table *table, u32 offset)
{
	return text_at(table->names, offset);
}

bool go_table_function(const struct go_table *table, u64 index, struct go_function *function)
{
	u8 size = index_number_size(table);
	struct cursor row = from_offset(table->functions, (index * 2 + 1) * size);
	struct cursor fields = from_offset(table->functions, take_number(&row, size));

	function->start = table->text + take_number(&fields, size);
	function->end = start_of(table, index + 1);
	function->name = go_table_name(table, cursor_u32(&fields));
	cursor_array(&fields, 2, sizeof(u32));
	function->frame_sizes = cursor_u32(&fields);
	function->files = cursor_u32(&fields);
	function->lines = cursor_u32(&fields);
	function->extra_list_count = cursor_u32(&fields);
	function->unit = cursor_u32(&fields);
	cursor_array(&fields, table->format == GO_FORMAT_1_20, sizeof(u32));
	/* Its kind, its flags, padding, and the count. */
	const u8 *bytes = cursor_bytes(&fields, 4);
	function->flags = bytes ? bytes[1] : 0;
	function->data_count = bytes ? bytes[3] : 0;
	function->extras = fields;
	return !fields.overrun && function->name && function->start == start_of(table, index) &&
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
	return low && go_table_function(table, low - 1, function) && address < function->end;
}

static u32 take_varint(struct cursor *cursor)
{
	return (u32)cursor_short_leb(cursor, LONGEST_VARINT);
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

const char *go_table_file(const struct go_table *table, const struct go_function *function,
			  u64 address)
{
	s32 number;

	if (!go_table_value(table, function, function->files, address, &number) || number < 0)
		return NULL;
	struct cursor row =
		from_offset(table->units, ((u64)function->unit + (u32)number) * sizeof(u32));
	u32 offset = cursor_u32(&row);

	return row.overrun ? NULL : text_at(table->files, offset);
}

bool go_table_inlining(const struct go_table *table, const struct go_function *function,
		       struct go_inlining *inlining)
{
	struct cursor list = from_offset(function->extras, INLINING_LIST * sizeof(u32));
	struct cursor data =
		from_offset(function->extras, function->extra_list_count * sizeof(u32));

	inlining->list = cursor_u32(&list);
	if (table->format == GO_FORMAT_1_16) {
		u64 address = table->names_address + (table->names.left - data.left);

		inlining->place = ROUND_UP(address, (u64)table->word_size) +
				  INLINING_DATA * (u64)table->word_size;
	} else {
		cursor_array(&data, INLINING_DATA, sizeof(u32));
		inlining->place = cursor_u32(&data);
	}
	return function->extra_list_count > INLINING_LIST && function->data_count > INLINING_DATA &&
	       inlining->list && !data.overrun;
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

u64 go_pointer_at(const struct image *image, const struct go_table *table, u64 address)
{
	struct cursor bytes = image_data_at(image, address);
	u64 value = take_number(&bytes, table->word_size);

	if (!value && !bytes.overrun && address)
		find_relocation(image, bytes.swap, &address, &value);
	return value;
}

u64 go_module_of(const struct image *image, const struct go_table *table)
{
	static const char *const sections[] = { ".go.module", ".noptrdata", ".data" };
	u64 place = 0, names = table->names_address;
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		if (!image_section(image, sections[i], &header))
			continue;
		for (struct cursor words = image_section_bytes(image, sections[i]); words.left;) {
			if (take_number(&words, table->word_size) != table->address)
				continue;
			struct cursor next = words;

			if (take_number(&next, table->word_size) == names)
				return header.sh_addr + header.sh_size - words.left -
				       table->word_size;
		}
	}
	return find_relocation(image, table->names.swap, &place, &names) ?
		       place - table->word_size :
		       0;
}

/* Since Go 1.26 the header leaves out the address of the text. */
static bool locate_text(const struct image *image, struct cursor bytes, u64 address,
			struct go_table *table)
{
	struct go_function first;

	if (table->names.overrun)
		return false;
	table->address = address;
	table->names_address = address + (bytes.left - table->names.left);

	u64 module =
		table->format != GO_FORMAT_1_16 && !table->text ? go_module_of(image, table) : 0;
	if (module)
		table->text = go_pointer_at(image, table,
					    module + MODULE_TEXT_WORD * (u64)table->word_size);
	return (table->text || table->format == GO_FORMAT_1_16) &&
	       go_table_function(table, 0, &first) && image_is_code(image, first.start) &&
	       image_is_code(image, start_of(table, table->function_count) - 1);
}

bool image_is_go(const struct image *image)
{
	return image_section(image, ".go.buildinfo", NULL) ||
	       image_section(image, ".noptrdata", NULL);
}

/* An external linker merges the table of a position-independent file into a larger section. */
struct go_table go_table_of(const struct image *image)
{
	static const char *const sections[] = { ".gopclntab", ".data.rel.ro.gopclntab",
						".data.rel.ro" };
	struct go_table table;
	size_t tried = 0;
	GElf_Shdr header;

	if (!image_is_go(image))
		return (struct go_table){ GO_FORMAT_NONE };
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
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

/* After a mark, the size of a word and flags. Since Go 1.18 the text follows, after its length.
 * Before, a pointer led to a pointer and a length. */
static struct cursor release_of(const struct image *image)
{
	enum { MARK_SIZE = 14, HEADER_SIZE = 32, HAS_TEXTS = 2 };
	struct cursor all = image_section_bytes(image, ".go.buildinfo");
	struct cursor fields = from_offset(all, MARK_SIZE), text = from_offset(all, HEADER_SIZE);
	const u8 *sizes = cursor_bytes(&fields, 2);
	u32 length = take_varint(&text);

	if (!sizes || sizes[1] & HAS_TEXTS)
		return cursor_part(&text, length);
	fields = image_data_at(image, take_number(&fields, sizes[0]));
	text = image_data_at(image, take_number(&fields, sizes[0]));
	return cursor_part(&text, take_number(&fields, sizes[0]));
}

char *go_release_without_table(const struct image *image)
{
	if (!image_is_go(image) || go_table_of(image).format)
		return NULL;
	struct cursor release = release_of(image);
	AUTO_FREE char *text = release.left ?
				       copy_text_part((const char *)release.at,
						      MIN(release.left, MAX_RELEASE_LENGTH)) :
				       copy_text("an unknown release of Go");

	return text_printable(text);
}

void go_symbols_add(const struct image *image, struct symbol_table *symbols)
{
	struct go_table table = go_table_of(image);
	struct go_function function;

	for (u64 i = 0; i < table.function_count; i++)
		if (go_table_function(&table, i, &function) && *function.name)
			symbols_add(symbols, (struct symbol){ .start = function.start,
							      .end = function.end,
							      .raw_name = function.name,
							      .binding = BINDING_GLOBAL });
}
