/*
 * Reads binary data without passing its end. A read that would pass it gives zeros and sets
 * `overrun`, which stays set, so a parser reads a whole structure and checks once.
 */
#pragma once

#include "base/types.h"

#include <string.h>

struct cursor {
	const u8 *at;
	size_t left;
	bool swap; /* the data has the other byte order */
	bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size, bool swap)
{
	return (struct cursor){ .at = bytes, .left = size, .swap = swap };
}

/* The next `count` items of `size` bytes, or NULL. */
static inline const void *cursor_array(struct cursor *cursor, u64 count, size_t size)
{
	const u8 *bytes = cursor->at;

	if (!bytes || count > cursor->left / size) {
		cursor->overrun = true;
		cursor->left = 0;
		return NULL;
	}
	cursor->at += count * size;
	cursor->left -= count * size;
	return bytes;
}

static inline const void *cursor_bytes(struct cursor *cursor, u64 size)
{
	return cursor_array(cursor, size, 1);
}

static inline u8 cursor_u8(struct cursor *cursor)
{
	const u8 *byte = cursor_bytes(cursor, 1);

	return byte ? *byte : 0;
}

/* The next bytes as a cursor of their own. */
static inline struct cursor cursor_part(struct cursor *cursor, u64 size)
{
	const void *bytes = cursor_bytes(cursor, size);

	return (struct cursor){ bytes, bytes ? size : 0, cursor->swap, !bytes };
}

#define CURSOR_READER(bits)                                                 \
	static inline u##bits cursor_u##bits(struct cursor *cursor)         \
	{                                                                   \
		const void *bytes = cursor_bytes(cursor, sizeof(u##bits));  \
		u##bits value = 0;                                          \
                                                                            \
		if (bytes)                                                  \
			memcpy(&value, bytes, sizeof(value));               \
		return cursor->swap ? __builtin_bswap##bits(value) : value; \
	}

CURSOR_READER(16)
CURSOR_READER(32)
CURSOR_READER(64)

/* LEB128: seven bits in each byte, the lowest first. `bits` is set to how many there were. */
static inline u64 cursor_leb_bits(struct cursor *cursor, unsigned *bits)
{
	u64 value = 0;
	u8 byte = 0x80;

	for (*bits = 0; byte & 0x80; *bits = MIN(*bits + 7, 64)) {
		byte = cursor_u8(cursor);
		value |= *bits < 64 ? (u64)(byte & 0x7f) << *bits : 0;
	}
	return value;
}

static inline u64 cursor_leb(struct cursor *cursor)
{
	return cursor_leb_bits(cursor, &(unsigned){ 0 });
}

/* One that is cut, or has more bytes than that, is an overrun and gives 0. */
static inline u64 cursor_short_leb(struct cursor *cursor, size_t most_bytes)
{
	struct cursor part = cursor_over(cursor->at, MIN(most_bytes, cursor->left), false);
	size_t size = part.left;
	u64 value = cursor_leb(&part);

	cursor_bytes(cursor, size - part.left);
	cursor->overrun |= part.overrun;
	return part.overrun ? 0 : value;
}

static inline s64 cursor_signed_leb(struct cursor *cursor)
{
	unsigned bits;
	u64 value = cursor_leb_bits(cursor, &bits);

	return (s64)(value << (64 - bits)) >> (64 - bits);
}

/* A string that ends with a NUL within a field of `size` bytes; "" on overrun. */
static inline const char *cursor_text_field(struct cursor *cursor, u64 size)
{
	const char *text = cursor_bytes(cursor, size);

	if (text && memchr(text, 0, size))
		return text;
	cursor->overrun |= size != 0;
	return "";
}

/* A string, up to its NUL. */
static inline const char *cursor_text(struct cursor *cursor)
{
	return cursor_text_field(
		cursor, (cursor->left ? strnlen((const char *)cursor->at, cursor->left) : 0) + 1);
}

/* A field, after its size in 32 bits. */
static inline const char *cursor_sized_text(struct cursor *cursor)
{
	return cursor_text_field(cursor, cursor_u32(cursor));
}
