#include "base/file.h"

#include "base/output.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_WHOLE_FILE (1024 * MIB)
#define READ_SIZE (64 * KIB)

#define FORMAT_PATH(path, format)                                 \
	do {                                                      \
		va_list arguments;                                \
		va_start(arguments, format);                      \
		vsnprintf(path, sizeof(path), format, arguments); \
		va_end(arguments);                                \
	} while (0)

void close_scoped(int *fd)
{
	int number = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = number;
}

int file_open_regular(const char *path)
{
	struct stat status;

	/* Look before opening: opening a device can itself have effects. */
	if (stat(path, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : ENODEV;
		return -1;
	}
	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

char *file_read_fd(int fd, size_t *size)
{
	struct output text = { 0 };
	struct stat status;

	size_t expected =
		!fstat(fd, &status) && S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;

	errno = EFBIG;
	if (expected > MAX_WHOLE_FILE)
		return NULL;
	output_room(&text, expected + READ_SIZE);
	for (;;) {
		char *room = output_room(&text, READ_SIZE);
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, text.capacity - text.length - 1));

		if (got < 0) {
			output_free(&text);
			return NULL;
		}
		if (!got)
			break;
		text.length += (size_t)got;
	}
	if (size)
		*size = text.length;
	output_string(&text);
	return text.data;
}

char *file_read(const char *path, size_t *size)
{
	AUTO_CLOSE int fd = file_open_regular(path);

	return fd < 0 ? NULL : file_read_fd(fd, size);
}

char *file_read_value(const char *path_format, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path, path_format);
	AUTO_FREE char *text = file_read(path, NULL);
	return text ? copy_text(text_trim(text)) : NULL;
}

int file_read_int(int otherwise, const char *path_format, ...)
{
	char path[PATH_MAX];
	int value;

	FORMAT_PATH(path, path_format);
	AUTO_FREE char *text = file_read_value("%s", path);
	return text && text_to_int(text, &value) ? value : otherwise;
}

bool file_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote =
			TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));

		if (wrote < 0)
			return false;
		done += (size_t)wrote;
	}
	return true;
}

bool file_copy_rest(int from, int to)
{
	AUTO_FREE char *buffer = reallocate(NULL, 4, READ_SIZE);

	for (;;) {
		ssize_t got = TEMP_FAILURE_RETRY(read(from, buffer, 4 * READ_SIZE));

		if (got <= 0)
			return !got;
		if (!file_write_all(to, buffer, (size_t)got))
			return false;
	}
}

bool file_exists(const char *path)
{
	return !access(path, F_OK);
}

bool file_make_parents(const char *path, mode_t mode)
{
	AUTO_FREE char *copy = copy_text(path);

	for (char *slash = *copy ? strchr(copy + 1, '/') : NULL; slash;
	     slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (mkdir(copy, mode) && errno != EEXIST)
			return false;
		*slash = '/';
	}
	return true;
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

bool file_list(text_vector *names, const char *path_format, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path, path_format);
	DIR *directory = opendir(path);
	if (!directory)
		return false;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (entry->d_name[0] != '.')
			vector_add(names, copy_text(entry->d_name));
	closedir(directory);
	vector_sort(names, compare_names);
	return true;
}

struct error *new_file_begin(struct new_file *file, const char *path, mode_t mode)
{
	file->temporary = format_text("%s.XXXXXX", path);
	file->fd = mkostemp(file->temporary, O_CLOEXEC);
	if (file->fd < 0) {
		struct error *error = error_system("cannot write %s", path);

		free(file->temporary);
		return error;
	}
	fchmod(file->fd, mode);
	file->path = copy_text(path);
	return NULL;
}

struct error *new_file_end(struct new_file *file, bool written)
{
	struct error *error = written ? NULL : error_system("cannot write %s", file->path);

	if ((close(file->fd) || (written && rename(file->temporary, file->path))) && !error)
		error = error_system("cannot write %s", file->path);
	if (error)
		unlink(file->temporary);
	free(file->temporary);
	free(file->path);
	return error;
}

u64 file_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	return limit.rlim_cur;
}

mode_t file_usual_mode(void)
{
	mode_t mask = umask(077);

	umask(mask);
	return 0666 & ~mask;
}

struct error *scratch_file_open(int *fd)
{
	const char *directory = getenv("TMPDIR") ?: "/tmp";
	AUTO_FREE char *path = format_text("%s/sear-input-XXXXXX", directory);

	*fd = mkostemp(path, O_CLOEXEC);
	return *fd >= 0 && !unlink(path) ?
		       NULL :
		       error_advise(error_system("cannot make a scratch file in %s", directory),
				    SCRATCH_ADVICE);
}
