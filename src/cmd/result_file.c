#include "cmd/result_file.h"

#include "base/file.h"
#include "base/text.h"
#include "perfdata/file_claim.h"

#include <fcntl.h>
#include <unistd.h>

struct error *result_file_check(const char *path, const char *recording)
{
	struct stat from, to;

	if (!stat(recording, &from) && !stat(path, &to) && file_is_same(&from, &to))
		return error_new("%s is the recording itself. Choose another name to write to.",
				 path);
	return result_file_check_parts(path, recording);
}

struct error *result_file_check_parts(const char *path, const char *recording)
{
	AUTO_FREE char *real = realpath(path, NULL);
	const char *whole = real ?: path, *name = text_basename(whole);
	AUTO_FREE char *parent = format_text("%.*s.", (int)(name - whole), whole);
	struct stat from, to;

	if (!stat(recording, &from) && !stat(parent, &to) && file_is_same(&from, &to) &&
	    text_matches_whole(RECORDING_PART_PATTERN, name))
		return error_new(
			"%s would be a part of the recording itself. Choose another name to "
			"write to.",
			path);
	return NULL;
}

static struct error *write_to(int fd, const char *path, result_writer *write, void *context)
{
	struct output out = output_to(fd, path);
	struct error *error = write(context, &out);

	return error_first(error, output_finish(&out));
}

struct error *result_file_write(const char *path, result_writer *write, void *context)
{
	struct new_file file;
	struct stat status;

	if (text_equal(path, "-"))
		return write_to(STDOUT_FILENO, path, write, context);
	TRY(file_check_unclaimed(path));
	/* A link, a device or a FIFO is written to, and not replaced. */
	if (!lstat(path, &status) && !S_ISREG(status.st_mode)) {
		AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);

		return fd < 0 ? error_system("cannot write %s", path) :
				write_to(fd, path, write, context);
	}
	TRY(new_file_begin(&file, path, file_usual_mode()));

	struct error *error = write_to(file.fd, path, write, context);
	return error_first(error, new_file_end(&file, !error));
}
