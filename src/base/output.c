#include "base/output.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/handoff.h"
#include "base/signal_watch.h"
#include "base/text.h"
#include "base/workers.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#define BUFFER_SIZE (256 * KIB)
/* Passing a buffer to another thread costs about as much, since it leaves the cache. */
#define SLOW_WRITE (15 * NS_PER_US)
#define SLOW_WRITES_IN_ROW 3
#define NUMBER_ROOM 24

struct output output_to(int fd, const char *name)
{
	return (struct output){ .fd = fd, .name = name };
}

struct background_writer {
	struct handoff handoff;
	pthread_t thread;
	int fd, failure;
};

static void *write_in_background(void *context)
{
	struct background_writer *writer = context;
	AUTO_OUTPUT struct output buffer = { 0 };

	while (!writer->failure && handoff_receive(&writer->handoff, &buffer))
		writer->failure =
			file_write_all(writer->fd, buffer.data, buffer.length) ? 0 : errno;
	handoff_close(&writer->handoff);
	return NULL;
}

static void prepare_to_write(struct output *out)
{
	if (out->before_writing)
		out->before_writing();
	out->before_writing = NULL;
}

void output_write_behind(struct output *out)
{
	prepare_to_write(out);
	out->may_write_behind = workers_available() > 1;
}

static void start_writer(struct output *out)
{
	struct background_writer *writer = NEW(struct background_writer);

	writer->fd = out->fd;
	if (thread_start(&writer->thread, write_in_background, writer))
		out->writer = writer;
	else
		free(writer);
}

static void stop_writer(struct output *out)
{
	handoff_close(&out->writer->handoff);
	pthread_join(out->writer->thread, NULL);
	handoff_free(&out->writer->handoff);
	out->failure = out->writer->failure;
	free(out->writer);
	out->writer = NULL;
}

void output_flush(struct output *out)
{
	if (!out->name)
		return;
	if (out->writer)
		stop_writer(out);
	out->may_write_behind = false;
	if (out->length)
		prepare_to_write(out);
	if (!out->failure && !signal_watch_write(out->signals, out->fd, out->data, out->length))
		out->failure = errno;
	out->length = 0;
}

struct error *output_finish(struct output *out)
{
	output_flush(out);
	output_free(out);
	errno = out->failure;
	out->failure = 0;
	return errno ? error_writing(out->name) : NULL;
}

void output_free(struct output *out)
{
	free(out->data);
	out->data = NULL;
	out->length = out->capacity = 0;
}

static void flush_and_judge(struct output *out)
{
	u64 began = clock_now();

	output_flush(out);
	out->slow_writes = clock_now() - began > SLOW_WRITE ? out->slow_writes + 1 : 0;
	out->may_write_behind = out->slow_writes < SLOW_WRITES_IN_ROW;
	if (!out->may_write_behind && !out->failure)
		start_writer(out);
}

void output_make_room(struct output *out, size_t size)
{
	if (out->may_write_behind)
		flush_and_judge(out);
	else if (!out->writer || !handoff_send(&out->writer->handoff, out))
		output_flush(out);
	if (out->capacity - out->length > size)
		return;
	out->capacity = MAX(out->capacity * 2, out->length + size + (out->name ? BUFFER_SIZE : 64));
	out->data = reallocate(out->data, out->capacity, 1);
}

void output_many_bytes(struct output *out, const char *bytes, size_t size)
{
	for (size_t done = 0; done < size; done += BUFFER_SIZE)
		output_bytes(out, bytes + done, MIN(BUFFER_SIZE, size - done));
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

/* Pads for a number of so many digits, and returns the place after its last one. */
static inline char *number_room(struct output *out, int digits, int width, char pad)
{
	char *room = memset(output_room(out, NUMBER_ROOM), pad, NUMBER_ROOM);
	size_t length = (size_t)MAX(digits, MIN(width, NUMBER_ROOM));

	out->length += length;
	return room + length;
}

void output_decimal(struct output *out, u64 value, int width, char pad)
{
#define TENS(ten) ten "0" ten "1" ten "2" ten "3" ten "4" ten "5" ten "6" ten "7" ten "8" ten "9"
	static const char pairs[] = TENS("0") TENS("1") TENS("2") TENS("3") TENS("4") TENS("5")
		TENS("6") TENS("7") TENS("8") TENS("9");
	int digits = 1;

	for (u64 power = 10; digits < 20 && power <= value; power *= 10)
		digits++;

	char *end = number_room(out, digits, width, pad);
	for (; value >= 100; value /= 100)
		memcpy(end -= 2, pairs + value % 100 * 2, 2);
	if (value >= 10)
		memcpy(end - 2, pairs + value * 2, 2);
	else
		end[-1] = (char)('0' + value);
}

void output_hex(struct output *out, u64 value, int width, char pad)
{
	char *end = number_room(out, (67 - __builtin_clzll(value | 1)) / 4, width, pad);

	do
		*--end = "0123456789abcdef"[value % 16];
	while (value /= 16);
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

void output_byte_count(struct output *out, u64 bytes)
{
	static const char *const units[] = { "B", "kB", "MB", "GB", "TB" };
	double value = (double)bytes;
	size_t power = 0;

	for (; value >= 1000 && power + 1 < ARRAY_SIZE(units); power++)
		value /= 1000;
	output_printf(out, "%.*f %s", !!power, value, units[power]);
}
