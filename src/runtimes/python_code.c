#include "runtimes/python_code.h"

#include "base/text.h"
#include "binary/files.h"

#define NO_LINE (-1)
#define FIRST_ESCAPED_BYTE 0xdc80

enum { ONE_LINE_FORM = 10, NO_COLUMNS_FORM = 13, LONG_FORM, NO_PLACE_FORM };

/* In 3.10, pairs of bytes: how far the line reaches, and how it differs from the last. */
static s64 line_in_pairs(struct cursor table, s64 line, s64 instruction)
{
	for (s64 end = 0; table.left >= 2;) {
		end += cursor_u8(&table);

		s64 step = cursor_u8(&table);
		step -= step > INT8_MAX ? UINT8_MAX + 1 : 0;
		line += step == INT8_MIN ? 0 : step;
		if (instruction * 2 < end)
			return step == INT8_MIN ? NO_LINE : line;
	}
	return NO_LINE;
}

/* Six bits in each byte, the lowest first, and the sign lowest of all. */
static s64 next_step(struct cursor *table)
{
	u64 value = 0;
	u8 byte = 64;

	for (u32 shift = 0; byte & 64 && shift < 32; shift += 6) {
		byte = cursor_u8(table);
		value |= (u64)(byte & 63) << shift;
	}
	return value & 1 ? -(s64)(value >> 1) : (s64)(value >> 1);
}

/* From 3.11, entries whose first byte alone has its top bit set, and gives a form and a length. */
static s64 line_in_entries(struct cursor table, s64 line, s64 instruction)
{
	bool has_begun = false;

	for (s64 end = 0; table.left;) {
		u8 first = cursor_u8(&table), form = first >> 3 & 15;

		if (!(first & 128))
			continue;
		if (form == NO_COLUMNS_FORM || form == LONG_FORM)
			line += next_step(&table);
		else if (form >= ONE_LINE_FORM && form < NO_COLUMNS_FORM)
			line += form - ONE_LINE_FORM;
		has_begun |= form != NO_PLACE_FORM;
		end += (first & 7) + 1;
		/* What sets up a function's cells belongs to its `def`. */
		if (instruction < end)
			return table.overrun || (form == NO_PLACE_FORM && has_begun) ? NO_LINE :
										       line;
	}
	return NO_LINE;
}

/* The kernel cannot read a page that was never touched. A part of a built-in module may lie in one,
 * and is then in the file too. */
static void read_constant(const struct runtime_process *process,
			  const struct python_setting *setting, bool is_text,
			  struct python_part *part, struct output *bytes)
{
	const struct image *image = binary_executable(process->binary);
	u64 head[PYTHON_HEAD_SIZE / sizeof(u64)], address = part->address - process->bias;

	if (!image || !runtime_constant(image, address, head, sizeof(head)))
		return;
	address += python_measure_part(setting, (const u8 *)head, is_text, part);
	if (runtime_constant(image, address, output_room(bytes, part->size + 1), part->size))
		bytes->length = part->size;
	else
		part->width = 0;
}

static char *text_of(const struct python_part *part, const struct output *bytes)
{
	return part->width ? runtime_text(bytes->data, bytes->length, part->width) :
			     copy_text("[unknown]");
}

/* Python keeps a byte of a path that is not UTF-8 as a lone surrogate. */
static char *path_of(const struct python_part *part, const struct output *bytes)
{
	AUTO_OUTPUT struct output path = { 0 };
	size_t width = part->width, start = 0;

	if (width < 2 || width > sizeof(u32) || !bytes->length)
		return text_of(part, bytes);
	for (size_t at = 0; at <= bytes->length; at += width) {
		bool is_end = at + width > bytes->length;
		u32 unit = 0;

		memcpy(&unit, bytes->data + at, is_end ? 0 : width);
		if (!is_end && unit >> 7 != FIRST_ESCAPED_BYTE >> 7)
			continue;

		AUTO_FREE char *text = runtime_text(bytes->data + start, at - start, part->width);
		output_bytes(&path, text, strlen(text));
		output_bytes(&path, &(u8){ (u8)unit }, 1);
		start = at + width;
	}
	return copy_text(output_string(&path));
}

u64 python_code_frame(const struct runtime_process *process, const struct python_setting *setting,
		      const struct python_frame *frame)
{
	const struct probe_fact *fact = probe_facts_find(process->facts, frame->key);
	struct output parts[PYTHON_PARTS] = { 0 };
	struct python_code code;

	if (!fact || fact->size < sizeof(code))
		return 0;
	memcpy(&code, fact->bytes, sizeof(code));

	struct cursor rest =
		cursor_over(fact->bytes + sizeof(code), fact->size - sizeof(code), false);
	for (size_t i = 0; i < PYTHON_PARTS; i++) {
		struct cursor told = cursor_part(&rest, code.parts[i].size);

		output_bytes(&parts[i], told.at, told.left);
		if (!code.parts[i].width)
			read_constant(process, setting, i != PYTHON_LINES, &code.parts[i],
				      &parts[i]);
	}

	AUTO_FREE char *name = text_of(&code.parts[PYTHON_NAME], &parts[PYTHON_NAME]);
	AUTO_FREE char *file = path_of(&code.parts[PYTHON_FILE], &parts[PYTHON_FILE]);
	struct cursor table =
		cursor_over(parts[PYTHON_LINES].data, parts[PYTHON_LINES].length, false);
	s64 line = frame->instruction < 0 ?
			   (s32)code.first_line :
			   (setting->minor == 10 ? line_in_pairs : line_in_entries)(
				   table, (s32)code.first_line, frame->instruction);

	for (size_t i = 0; i < PYTHON_PARTS; i++)
		output_free(&parts[i]);
	if (text_equal(name, "__init__") && text_equal(file, "__init__"))
		return PYTHON_SHIM;
	return language_frame(
		language_function_add(process->functions, name, file, (u32)code.first_line), line);
}
