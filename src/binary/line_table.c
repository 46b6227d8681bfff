#include "binary/line_table.h"

#include "base/arena.h"
#include "binary/spans.h"

#include <dwarf.h>

#define LONG_FORM UINT32_MAX
#define DIGEST_SIZE 16

/* A directory or a file. */
struct entry {
	const char *name; /* or NULL */
	u64 directory;
	char *path; /* once it has been asked for */
};

typedef VECTOR(struct entry) entry_vector;

/* The rows of one stretch of code, in rising order. */
struct sequence {
	size_t first, count;
};

struct line_table {
	entry_vector directories, files;
	VECTOR(struct line_row) rows;
	span_vector sequences;
	struct arena arena;
};

struct parser {
	const struct line_sections *sections;
	struct line_table *table;
	struct cursor cursor;
	bool is_long; /* offsets have 64 bits */
	u8 instruction_size, line_range, opcode_base;
	int line_base;
	const u8 *operand_counts;
	struct line_row row;
	size_t first; /* of the rows of the sequence at hand */
};

/* libdw has unpacked those with the older name. */
static struct cursor section_of(const struct image *image, const char *name)
{
	AUTO_FREE char *older = format_text(".z%s", name + 1);

	return image_debug_bytes(image, image_section(image, name, NULL) ? name : older);
}

struct line_sections line_sections_of(const struct image *image, const struct image *shared)
{
	return (struct line_sections){ section_of(image, ".debug_line"),
				       section_of(image, ".debug_line_str"),
				       section_of(image, ".debug_str"),
				       shared ? section_of(shared, ".debug_str") :
						(struct cursor){ 0 } };
}

static u64 read_offset(struct parser *parser)
{
	return parser->is_long ? cursor_u64(&parser->cursor) : cursor_u32(&parser->cursor);
}

static const char *text_at(struct cursor section, u64 offset)
{
	cursor_bytes(&section, offset);

	const char *text = cursor_text(&section);
	return section.overrun ? NULL : text;
}

/* Gives a number, or sets the text. */
static u64 read_form(struct parser *parser, u64 form, const char **text)
{
	struct cursor *cursor = &parser->cursor;

	switch (form) {
	case DW_FORM_string:
		*text = cursor_text(cursor);
		return 0;
	case DW_FORM_line_strp:
		*text = text_at(parser->sections->line_strings, read_offset(parser));
		return 0;
	case DW_FORM_strp:
		*text = text_at(parser->sections->strings, read_offset(parser));
		return 0;
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		*text = text_at(parser->sections->shared_strings, read_offset(parser));
		return 0;
	case DW_FORM_data1:
		return cursor_u8(cursor);
	case DW_FORM_data2:
		return cursor_u16(cursor);
	case DW_FORM_data4:
		return cursor_u32(cursor);
	case DW_FORM_data8:
		return cursor_u64(cursor);
	case DW_FORM_udata:
		return cursor_leb(cursor);
	default:
		cursor_bytes(cursor, form == DW_FORM_data16 ? DIGEST_SIZE :
				     form == DW_FORM_block  ? cursor_leb(cursor) :
							      UINT64_MAX);
		return 0;
	}
}

/* In version 5, a list starts by saying what its entries hold. */
static void read_described_entries(struct parser *parser, entry_vector *entries)
{
	struct cursor *cursor = &parser->cursor;
	u8 part_count = cursor_u8(cursor);
	const struct cursor description = *cursor;

	for (int i = 0; i < part_count * 2; i++)
		cursor_leb(cursor);
	for (u64 count = cursor_leb(cursor); count && part_count && !cursor->overrun; count--) {
		struct cursor parts = description;
		struct entry entry = { 0 };

		for (int i = 0; i < part_count; i++) {
			const char *text = NULL;
			u64 content = cursor_leb(&parts),
			    number = read_form(parser, cursor_leb(&parts), &text);

			entry.name = content == DW_LNCT_path ? text : entry.name;
			entry.directory =
				content == DW_LNCT_directory_index ? number : entry.directory;
		}
		vector_add(entries, entry);
	}
}

static bool read_plain_file(struct line_table *table, struct cursor *cursor)
{
	struct entry file = { cursor_text(cursor) };

	if (!*file.name)
		return false;
	file.directory = cursor_leb(cursor);
	cursor_leb(cursor); /* its time */
	cursor_leb(cursor); /* and size */
	vector_add(&table->files, file);
	return true;
}

/* Before version 5, both lists count from 1. */
static void read_plain_entries(struct parser *parser, const char *directory)
{
	vector_add(&parser->table->directories, (struct entry){ directory });
	for (const char *name; *(name = cursor_text(&parser->cursor));)
		vector_add(&parser->table->directories, (struct entry){ name });
	vector_add(&parser->table->files, (struct entry){ 0 });
	while (read_plain_file(parser->table, &parser->cursor))
		;
}

/* Leaves the cursor on the program. */
static bool read_header(struct parser *parser, const char *directory)
{
	struct cursor *cursor = &parser->cursor;
	u64 length = cursor_u32(cursor);

	parser->is_long = length == LONG_FORM;
	*cursor = cursor_part(cursor, parser->is_long ? cursor_u64(cursor) : length);

	u16 version = cursor_u16(cursor);
	cursor_bytes(cursor, version >= 5 ? 2 : 0); /* the sizes of an address and a segment */
	length = read_offset(parser);

	struct cursor program = *cursor;
	*cursor = cursor_part(&program, length);
	parser->instruction_size = cursor_u8(cursor);

	u8 operations = version >= 4 ? cursor_u8(cursor) : 1;
	cursor_u8(cursor); /* whether rows start as statements */
	parser->line_base = (cursor_u8(cursor) ^ 0x80) - 0x80;
	parser->line_range = cursor_u8(cursor);
	parser->opcode_base = cursor_u8(cursor);
	parser->operand_counts = cursor_bytes(cursor, parser->opcode_base - 1U);
	if (version < 2 || version > 5 || operations > 1 || !parser->line_range || cursor->overrun)
		return false;
	if (version < 5) {
		read_plain_entries(parser, directory);
	} else {
		read_described_entries(parser, &parser->table->directories);
		read_described_entries(parser, &parser->table->files);
	}
	if (cursor->overrun)
		parser->table->files.count = 0;
	program.overrun |= cursor->overrun;
	*cursor = program;
	return true;
}

/* Of the rows at one address, the last counts. */
static inline void add_row(struct parser *parser)
{
	__auto_type rows = &parser->table->rows;
	struct line_row *last = rows->count > parser->first ? vector_last(rows) : NULL;

	if (last && last->address == parser->row.address)
		*last = parser->row;
	else if (!last || last->file != parser->row.file || last->line != parser->row.line)
		vector_add(rows, parser->row);
}

/* The linker leaves code that it has dropped at address 0, or at the very top. */
static void end_sequence(struct parser *parser)
{
	struct line_table *table = parser->table;
	struct sequence rows = { parser->first, table->rows.count - parser->first };
	u64 start = rows.count ? table->rows.items[rows.first].address : 0;

	if (start && start < parser->row.address)
		vector_add(&table->sequences,
			   (struct span){ start, parser->row.address, 0,
					  arena_copy(&table->arena, &rows, sizeof(rows)) });
	else
		table->rows.count = parser->first;
	parser->first = table->rows.count;
	parser->row = (struct line_row){ 0, 1, 1 };
}

static void run_extended(struct parser *parser)
{
	struct cursor part = cursor_part(&parser->cursor, cursor_leb(&parser->cursor));
	u8 opcode = cursor_u8(&part);

	if (opcode == DW_LNE_end_sequence)
		end_sequence(parser);
	else if (opcode == DW_LNE_set_address)
		parser->row.address =
			part.left == sizeof(u32) ? cursor_u32(&part) : cursor_u64(&part);
	else if (opcode == DW_LNE_define_file)
		read_plain_file(parser->table, &part);
}

static u64 special_advance(const struct parser *parser, u8 opcode)
{
	return (u64)((u8)(opcode - parser->opcode_base) / parser->line_range) *
	       parser->instruction_size;
}

static void run_standard(struct parser *parser, u8 opcode)
{
	struct cursor *cursor = &parser->cursor;
	struct line_row *row = &parser->row;

	switch (opcode) {
	case 0:
		run_extended(parser);
		break;
	case DW_LNS_copy:
		add_row(parser);
		break;
	case DW_LNS_advance_pc:
		row->address += cursor_leb(cursor) * parser->instruction_size;
		break;
	case DW_LNS_advance_line:
		row->line += (u32)cursor_signed_leb(cursor);
		break;
	case DW_LNS_set_file:
		row->file = (u32)cursor_leb(cursor);
		break;
	case DW_LNS_const_add_pc:
		row->address += special_advance(parser, UINT8_MAX);
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += cursor_u16(cursor);
		break;
	default:
		for (u8 left = parser->operand_counts[opcode - 1]; left; left--)
			cursor_leb(cursor);
	}
}

static void run_program(struct parser *parser)
{
	while (parser->cursor.left && !parser->cursor.overrun) {
		u8 opcode = cursor_u8(&parser->cursor);

		if (opcode < parser->opcode_base) {
			run_standard(parser, opcode);
			continue;
		}
		parser->row.address += special_advance(parser, opcode);
		parser->row.line += (u32)(parser->line_base +
					  (opcode - parser->opcode_base) % parser->line_range);
		add_row(parser);
	}
}

struct line_table *line_table_read(const struct line_sections *sections, u64 offset,
				   const char *directory)
{
	struct parser parser = { sections, NEW(struct line_table), sections->lines,
				 .row = { 0, 1, 1 } };

	cursor_bytes(&parser.cursor, offset);
	if (read_header(&parser, directory))
		run_program(&parser);
	spans_seal(&parser.table->sequences);
	return parser.table;
}

void line_table_free(struct line_table *table)
{
	vector_free(&table->directories);
	vector_free(&table->files);
	vector_free(&table->rows);
	vector_free(&table->sequences);
	arena_free(&table->arena);
	free(table);
}

const struct line_row *line_table_row(const struct line_table *table, u64 address)
{
	const struct sequence *sequence = spans_find(&table->sequences, address);

	if (!sequence)
		return NULL;

	VECTOR(const struct line_row) rows = { table->rows.items + sequence->first,
					       sequence->count };
	size_t before = vector_partition_point(&rows, row, row->address <= address);
	return before ? &rows.items[before - 1] : NULL;
}

const char *line_table_file(struct line_table *table, u64 number)
{
	struct entry *file = number < table->files.count ? &table->files.items[number] : NULL;

	if (!file || !file->name || file->directory >= table->directories.count)
		return NULL;

	const char *directory = table->directories.items[file->directory].name;
	if (*file->name == '/' || !directory || !*directory)
		return file->name;
	if (!file->path) {
		AUTO_FREE char *path = format_text("%s/%s", directory, file->name);

		file->path = arena_text(&table->arena, path);
	}
	return file->path;
}
