/* The bytes of a recording: a file, or a pipe that is read once or first copied to a scratch file.
 * Of a directory, they are those of its file `data`, and then of each data.N that holds more
 * records.
 */
#pragma once

#include "base/error.h"
#include "base/output.h"

#include <sys/stat.h>

struct input_part {
	int fd;
	u64 start, size;
};

struct input {
	int fd;
	const char *name; /* for messages */
	bool seekable;
	u64 size; /* if seekable; without the parts */
	VECTOR(struct input_part) parts;
	u64 consumed; /* if not */
	time_t modified;
	struct output taken; /* what a pipe has given, until input_forget() */
	bool forgets;
};

/* "-" is standard input. Without `force`, a file of another user is refused, as perf does. */
FALLIBLE struct error *input_open(struct input *input, const char *path, bool force);
/* Of a seekable input. The copy has descriptors of its own. */
void input_copy(struct input *copy, const struct input *input);
void input_close(struct input *input);

/* Makes a pipe seekable by copying it to its end, after the bytes that were already taken from it.
 */
FALLIBLE struct error *input_spool(struct input *input);
/* That will not be asked any more. */
void input_forget(struct input *input);

/* Reads what is there, up to `size` bytes; none at the end. A pipe can only skip forward. It
 * is an error if a file ends before the size that it had. */
FALLIBLE struct error *input_read(struct input *input, u64 offset, void *buffer, size_t size,
				  size_t *got);
/* The same, but it waits for all the bytes or the end. */
FALLIBLE struct error *input_read_all(struct input *input, u64 offset, void *buffer, size_t size,
				      size_t *got);

MAKES_ERROR PRINTF(3, 4) struct error *input_damaged(const struct input *input, u64 offset,
						     const char *format, ...);
