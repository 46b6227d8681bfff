/*
 * Buffered output to a file descriptor, or to memory when there is none: a zero-filled output
 * collects bytes. The first write error is kept for output_finish(), so callers check once.
 */
#pragma once

#include "base/error.h"
#include "base/memory.h"

struct output {
	char *data;
	size_t length, capacity;
	const char *name; /* set when there is a descriptor */
	int fd;
	int failure; /* errno */
	const struct signal_watch *signals; /* set it while signals are watched */
	struct background_writer *writer;
	bool may_write_behind;
	u8 slow_writes;
	void (*before_writing)(void); /* called once, if it is set */
};

struct output output_to(int fd, const char *name);
/* Once writes prove slow, leaves them to another thread, until the next flush. For long output. */
void output_write_behind(struct output *out);
void output_flush(struct output *out);
/* Flushes and frees the buffer. The descriptor stays open. */
FALLIBLE struct error *output_finish(struct output *out);
void output_free(struct output *out);
#define AUTO_OUTPUT SCOPED(output_free)

void output_make_room(struct output *out, size_t size);

/* Space for so many more bytes; the caller adds what it used to `length`. */
static inline char *output_room(struct output *out, size_t size)
{
	if (out->capacity - out->length <= size)
		output_make_room(out, size);
	return out->data + out->length;
}

static inline void output_bytes(struct output *out, const void *bytes, size_t size)
{
	if (size)
		memcpy(output_room(out, size), bytes, size);
	out->length += size;
}

static inline void output_text(struct output *out, const char *text)
{
	output_bytes(out, text, strlen(text));
}

static inline void output_char(struct output *out, char character)
{
	*output_room(out, 1) = character;
	out->length++;
}

/* The same as output_bytes(), for so many that a file's buffer should not grow to hold them. */
void output_many_bytes(struct output *out, const char *bytes, size_t size);
/* Writes nothing for a count below one. */
void output_repeat(struct output *out, char character, s64 count);
/* Like %*s: a negative width pads on the right. */
void output_padded(struct output *out, const char *text, int width);
/* Text from a recording, with control characters made visible. */
void output_printable(struct output *out, const char *text);
PRINTF(2, 3) void output_printf(struct output *out, const char *format, ...);
/* Right-aligned in at most 24 columns, several times faster than printf. */
void output_decimal(struct output *out, u64 value, int width, char pad);
void output_hex(struct output *out, u64 value, int width, char pad);
/* For people, in powers of 1000: "64.0 MB". */
void output_byte_count(struct output *out, u64 bytes);

/* Overwrites the digits that end at a place. */
static inline void write_digits(char *end, u32 value, int count)
{
	for (; count; count--, value /= 10)
		*--end = (char)('0' + value % 10);
}

/* What a memory output holds, as a string that lasts until the next write. */
const char *output_string(struct output *out);

/* Binary values in this machine's byte order. */
void output_u32(struct output *out, u32 value);
void output_u64(struct output *out, u64 value);
