#include "base/output.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#define BUFFER_SIZE (128 * KIB)
#define NUMBER_ROOM 24

struct output output_to(int fd, const char *name)
{
	return (struct output){ .fd = fd, .name = name };
}

void output_flush(struct output *out)
{
	if (!out->name)
		return;
	if (!out->failure && !file_write_all(out->fd, out->data, out->length))
		out->failure = errno;
	out->length = 0;
}

struct error *output_finish(struct output *out)
{
	output_flush(out);
	output_free(out);
	errno = out->failure;
	out->failure = 0;
	return errno ? error_system("cannot write to %s", out->name) : NULL;
}

void output_free(struct output *out)
{
	free(out->data);
	out->data = NULL;
	out->length = out->capacity = 0;
}

void output_make_room(struct output *out, size_t size)
{
	output_flush(out);
	if (out->capacity - out->length > size)
		return;
	out->capacity = MAX(out->capacity * 2, out->length + size + (out->name ? BUFFER_SIZE : 64));
	out->data = reallocate(out->data, out->capacity, 1);
}

void output_repeat(struct output *out, char character, s64 count)
{
	if (count <= 0)
		return;
	memset(output_room(out, (size_t)count), character, (size_t)count);
	out->length += (size_t)count;
}

void output_padded(struct output *out, const char *text, int width)
{
	size_t length = strlen(text);

	output_repeat(out, ' ', width - (s64)length);
	output_bytes(out, text, length);
	output_repeat(out, ' ', -width - (s64)length);
}

void output_printable(struct output *out, const char *text)
{
	AUTO_FREE char *safe = text_printable(text);

	output_text(out, safe);
}

void output_printf(struct output *out, const char *format, ...)
{
	for (size_t size = 128;;) {
		char *room = output_room(out, size);
		va_list arguments;

		va_start(arguments, format);
		int length = vsnprintf(room, size + 1, format, arguments);
		va_end(arguments);
		if (length < 0)
			return;
		if ((size_t)length <= size) {
			out->length += (size_t)length;
			return;
		}
		size = (size_t)length;
	}
}

/* The digits fill the first half from its end; copying a fixed size avoids a call to memcpy. */
#define OUTPUT_NUMBER(base)                                                \
	char digits[2 * NUMBER_ROOM];                                      \
	int length = 0;                                                    \
                                                                           \
	memset(digits, pad, sizeof(digits));                               \
	do                                                                 \
		digits[NUMBER_ROOM - ++length] = "0123456789abcdef"[value % (base)]; \
	while (value /= (base));                                           \
	length = MAX(length, MIN(width, NUMBER_ROOM));                     \
	memcpy(output_room(out, NUMBER_ROOM), digits + NUMBER_ROOM - length, NUMBER_ROOM); \
	out->length += (size_t)length

void output_decimal(struct output *out, u64 value, int width, char pad)
{
	OUTPUT_NUMBER(10);
}

void output_hex(struct output *out, u64 value, int width, char pad)
{
	OUTPUT_NUMBER(16);
}

const char *output_string(struct output *out)
{
	*output_room(out, 1) = '\0';
	return out->data;
}

void output_u32(struct output *out, u32 value)
{
	output_bytes(out, &value, sizeof(value));
}

void output_u64(struct output *out, u64 value)
{
	output_bytes(out, &value, sizeof(value));
}
