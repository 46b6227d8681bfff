#include "perfdata/input.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static struct error *check_kind(const struct input *input, const struct stat *status, bool force)
{
	if (isatty(input->fd))
		return error_new("%s is a terminal. Name a recording with -i FILE.", input->name);
	if (!force && status->st_uid && status->st_uid != geteuid())
		return error_new("%s belongs to another user. Add -f to read it all the same.",
				 input->name);
	return NULL;
}

static struct error *open_parts(struct input *input, const char *directory)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	u64 end = input->size, number;

	if (!file_list(&names, "%s", directory))
		return error_system("cannot list %s", directory);
	vector_foreach(name, &names) {
		if (!text_starts(*name, "data.") ||
		    !text_to_u64(*name + strlen("data."), 10, &number))
			continue;

		AUTO_FREE char *path = format_text("%s/%s", directory, *name);
		int fd = file_open_regular(path);
		if (fd < 0)
			return error_system("cannot open %s", path);

		u64 size = (u64)lseek(fd, 0, SEEK_END);
		vector_add(&input->parts, (struct input_part){ fd, end, size });
		end += size;
	}
	return NULL;
}

static struct error *enter_directory(struct input *input, struct stat *status)
{
	AUTO_FREE char *path = format_text("%s/data", input->name);

	close(input->fd);
	input->fd = file_open_regular(path);
	if (input->fd < 0 || fstat(input->fd, status))
		return error_advise(error_system("%s is a directory, and its file `data` cannot be "
						 "opened",
						 input->name),
				    "Name a recording with -i FILE.");
	input->size = (u64)status->st_size;
	return open_parts(input, input->name);
}

struct error *input_open(struct input *input, const char *path, bool force)
{
	bool standard = text_equal(path, "-");
	struct stat status;

	*input = (struct input){ .name = standard ? "standard input" : path };
	input->fd = standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	if (input->fd < 0 || fstat(input->fd, &status)) {
		struct error *error = error_system("cannot open %s", input->name);

		return error->number != ENOENT ?
			       error :
			       error_advise(error, "Make a recording with `sear record`, or name "
						   "one with -i FILE.");
	}
	if (S_ISDIR(status.st_mode))
		TRY(enter_directory(input, &status));
	input->seekable = S_ISREG(status.st_mode);
	input->size = (u64)status.st_size;
	input->modified = status.st_mtime;
	return check_kind(input, &status, force || standard);
}

void input_copy(struct input *copy, const struct input *input)
{
	*copy = (struct input){
		fcntl(input->fd, F_DUPFD_CLOEXEC, 0), input->name,    true, input->size,
		.modified = input->modified,	      .forgets = true
	};
	vector_foreach(part, &input->parts)
		vector_add(&copy->parts, (struct input_part){ fcntl(part->fd, F_DUPFD_CLOEXEC, 0),
							      part->start, part->size });
}

void input_close(struct input *input)
{
	vector_foreach(part, &input->parts)
		close_scoped(&part->fd);
	vector_free(&input->parts);
	close_scoped(&input->fd);
	input_forget(input);
}

struct error *input_spool(struct input *input)
{
	int fd;

	TRY(scratch_file_open(&fd));
	bool copied = file_write_all(fd, input->taken.data, input->taken.length) &&
		      file_copy_rest(input->fd, fd);
	struct error *error = copied ? NULL : error_system("cannot keep a copy of %s", input->name);
	close(input->fd);
	input->fd = fd;
	input->seekable = true;
	input->size = (u64)lseek(fd, 0, SEEK_END);
	return error ? error_advise(error, SCRATCH_ADVICE) : NULL;
}

void input_forget(struct input *input)
{
	output_free(&input->taken);
	input->forgets = true;
}

static struct error *became_shorter(const struct input *input)
{
	return error_new("%s became shorter while it was being read. Run the command again when "
			 "nothing else changes the file.",
			 input->name);
}

struct error *input_read(struct input *input, u64 offset, void *buffer, size_t size, size_t *got)
{
	size_t before = vector_partition_point(&input->parts, each, each->start <= offset);
	struct input_part part = before ? input->parts.items[before - 1] :
					  (struct input_part){ input->fd, 0, input->size };
	ssize_t count = 0;

	*got = 0;
	if (input->seekable && size && offset - part.start < part.size &&
	    !(count = TEMP_FAILURE_RETRY(
		      pread(part.fd, buffer, size, (off_t)(offset - part.start)))))
		return became_shorter(input);
	for (bool skipping = !input->seekable; skipping;) {
		skipping = input->consumed < offset;
		count = TEMP_FAILURE_RETRY(read(
			input->fd, buffer, skipping ? MIN(size, offset - input->consumed) : size));
		if (count <= 0)
			break;
		input->consumed += (u64)count;
		if (!input->forgets)
			output_bytes(&input->taken, buffer, (size_t)count);
	}
	*got = count > 0 ? (size_t)count : 0;
	return count < 0 ? error_system("cannot read %s", input->name) : NULL;
}

struct error *input_read_all(struct input *input, u64 offset, void *buffer, size_t size,
			     size_t *got)
{
	size_t more = 1;

	for (*got = 0; *got < size && more; *got += more)
		TRY(input_read(input, offset + *got, (char *)buffer + *got, size - *got, &more));
	return NULL;
}

struct error *input_damaged(const struct input *input, u64 offset, const char *format, ...)
{
	char cause[256];
	va_list arguments;
	struct stat status;

	/* A read that meets the cutting can give zeros. */
	if (input->seekable && !fstat(input->fd, &status) && (u64)status.st_size < input->size)
		return became_shorter(input);
	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	return error_new(
		"%s is damaged at offset 0x%llx (%llu): %s.\n"
		"Copy or record it again. `sear script` prints any samples before that point.",
		input->name, offset, offset, cause);
}
