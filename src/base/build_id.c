#include "base/build_id.h"

#include "base/cursor.h"
#include "base/text.h"

#include <elf.h>
#include <stdio.h>

struct build_id build_id_from(const void *bytes, size_t size)
{
	struct build_id id = { .size = (u8)MIN(size, BUILD_ID_MAX) };

	memcpy(id.bytes, bytes, id.size);
	return id;
}

bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	return !memcmp(a->bytes, b->bytes, BUILD_ID_MAX);
}

struct build_id_text build_id_text(const struct build_id *id)
{
	struct build_id_text hex = { "" };

	for (size_t i = 0; i < id->size; i++)
		snprintf(hex.text + 2 * i, 3, "%02x", id->bytes[i]);
	return hex;
}

bool build_id_parse(const char *text, struct build_id *id)
{
	size_t length = strlen(text);

	*id = (struct build_id){ 0 };
	if (!length || length % 2 || length / 2 > BUILD_ID_MAX)
		return false;
	for (; *text; text += 2) {
		const char digits[] = { text[0], text[1], '\0' };
		u64 byte;

		if (!text_to_u64(digits, 16, &byte))
			return false;
		id->bytes[id->size++] = (u8)byte;
	}
	return true;
}

struct build_id build_id_in_notes(const void *notes, size_t size)
{
	for (struct cursor cursor = cursor_over(notes, size, false); cursor.left;) {
		u64 name_size = cursor_u32(&cursor), id_size = cursor_u32(&cursor);
		u32 type = cursor_u32(&cursor);
		const char *name = cursor_bytes(&cursor, ROUND_UP(name_size, 4));
		const void *id = cursor_bytes(&cursor, ROUND_UP(id_size, 4));

		if (name && id && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    !memcmp(name, "GNU", 4))
			return build_id_from(id, id_size);
	}
	return (struct build_id){ 0 };
}
