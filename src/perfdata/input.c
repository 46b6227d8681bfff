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
	if (S_ISDIR(status->st_mode))
		return error_new("%s is a directory. Name a recording; those of `perf record "
				 "--threads` are not supported.",
				 input->name);
	if (isatty(input->fd))
		return error_new("%s is a terminal. Name a recording with -i FILE.", input->name);
	if (!force && status->st_uid && status->st_uid != geteuid())
		return error_new("%s belongs to another user. Add -f to read it all the same.",
				 input->name);
	return NULL;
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
	input->seekable = S_ISREG(status.st_mode);
	input->size = (u64)status.st_size;
	input->modified = status.st_mtime;
	return check_kind(input, &status, force || standard);
}

void input_close(struct input *input)
{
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

struct error *input_read(struct input *input, u64 offset, void *buffer, size_t size, size_t *got)
{
	ssize_t count = 0;

	*got = 0;
	if (input->seekable && size && offset < input->size &&
	    !(count = TEMP_FAILURE_RETRY(pread(input->fd, buffer, size, (off_t)offset))))
		return error_new("%s became shorter while it was being read. Run the command again "
				 "when nothing else changes the file.",
				 input->name);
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

	va_start(arguments, format);
	vsnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	return error_new(
		"%s is damaged at offset 0x%llx (%llu): %s.\n"
		"Copy or record it again. `sear script` prints any samples before that point.",
		input->name, offset, offset, cause);
}
