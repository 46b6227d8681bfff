#include "kernel/process_root.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int root_of_thread(const struct host *host, int tid)
{
	AUTO_FREE char *path = format_text("%s/%d/root", host->procfs, tid);

	return open(path, O_PATH | O_CLOEXEC);
}

/* For kernels before 5.6, and sandboxes that refuse openat2. It follows no link at all. */
static int find_by_steps(int root, const char *path)
{
	SCOPED(text_vector_free) text_vector steps = { 0 };
	int at = fcntl(root, F_DUPFD_CLOEXEC, 0);

	text_split(path, "/", &steps);
	for (size_t i = 0; at >= 0 && i < steps.count; i++) {
		AUTO_CLOSE int parent = at;
		struct stat status;

		at = openat(parent, steps.items[i], O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (at >= 0 && (text_equal(steps.items[i], "..") || fstat(at, &status) ||
				S_ISLNK(status.st_mode))) {
			errno = ELOOP;
			close_scoped(&at);
		}
	}
	return at;
}

/* The descriptor only names the file: opening a device can itself have effects. */
static int find(int root, const char *path, enum links links)
{
	AUTO_CLOSE int own = root < 0 ? open("/", O_PATH | O_CLOEXEC) : -1;
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT |
					   (links == LINKS_REFUSED ? RESOLVE_NO_SYMLINKS :
								     RESOLVE_NO_MAGICLINKS) };

	root = MAX(root, own);
	if (root < 0)
		return -1;

	int found = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
	return found < 0 && (errno == ENOSYS || errno == EPERM) ? find_by_steps(root, path) : found;
}

/* Takes over the descriptor. */
static int open_found(const struct host *host, int owned)
{
	AUTO_CLOSE int found = owned;
	struct stat status;

	if (found < 0 || fstat(found, &status))
		return -1;
	if (!S_ISREG(status.st_mode) || (u64)status.st_size > LARGEST_NAMED_FILE) {
		errno = S_ISREG(status.st_mode) ? EFBIG : S_ISDIR(status.st_mode) ? EISDIR : ENODEV;
		return -1;
	}
	AUTO_FREE char *again = format_text("%s/self/fd/%d", host->procfs, found);
	return open(again, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int root_open_directory(int root, const char *path)
{
	return find(root, path, LINKS_FOLLOWED);
}

int root_open_file(const struct host *host, int root, const char *path, enum links links)
{
	return open_found(host, find(root, path, links));
}

int procfs_open_linked(const struct host *host, const char *name_format, ...)
{
	char name[NAME_MAX];
	va_list arguments;

	va_start(arguments, name_format);
	vsnprintf(name, sizeof(name), name_format, arguments);
	va_end(arguments);

	AUTO_FREE char *path = format_text("%s/%s", host->procfs, name);
	return open_found(host, open(path, O_PATH | O_CLOEXEC));
}
