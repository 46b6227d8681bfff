#include "perfdata/file_claim.h"

#include "base/file.h"
#include "base/text.h"
#include "perfdata/format.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FLAGS (O_WRONLY | O_CLOEXEC | O_NOCTTY)
#define ADVICE "Choose another file with -o."

/* A file system that has no locks is no reason to refuse. */
static struct error *lock(int fd, const char *path)
{
	if (fd < 0 || !flock(fd, LOCK_EX | LOCK_NB) || errno != EWOULDBLOCK)
		return NULL;
	return error_new("another process is writing a recording to %s. Wait for it to end, or "
			 "choose another file with -o.",
			 path);
}

struct error *file_check_unclaimed(const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(path);

	return lock(fd, path);
}

static bool is_at(int fd, const char *path)
{
	struct stat opened, named;

	return !fstat(fd, &opened) && !stat(path, &named) && file_is_same(&opened, &named);
}

static bool has_contents(const char *path)
{
	struct stat status;

	return !stat(path, &status) && S_ISREG(status.st_mode) && status.st_size;
}

/* NFS locks only what is open for writing. A file that we cannot open may still be ours to move. */
static int open_to_lock(const char *path)
{
	int fd = has_contents(path) ? open(path, FLAGS) : -1;

	return fd < 0 ? file_open_regular(path) : fd;
}

static bool is_recording_directory(const char *path)
{
	AUTO_FREE char *data = format_text("%s/data", path);
	AUTO_CLOSE int fd = file_open_regular(data);
	u64 magic = 0;
	struct stat status;

	return !lstat(path, &status) && S_ISDIR(status.st_mode) &&
	       read(fd, &magic, sizeof(magic)) > 0 && magic == FILE_MAGIC;
}

/* Whatever else a user has put there stays, and so does the directory then. */
static void remove_recording_directory(const char *path)
{
	static const char *const copies[] = { "/kcore", "/kallsyms", "/modules", "" };
	SCOPED(text_vector_free) text_vector names = { 0 }, parts = { 0 };

	file_list(&names, "%s", path);
	vector_foreach(name, &names)
		if (text_matches_whole(RECORDING_PART_PATTERN, *name))
			vector_add(&parts, format_text("%s/%s", path, *name));
		else if (!text_equal(*name, KERNEL_COPIES))
			return;
	for (size_t i = 0; i < ARRAY_SIZE(copies); i++)
		vector_add(&parts, format_text("%s/" KERNEL_COPIES "%s", path, copies[i]));
	vector_foreach(part, &parts)
		(void)remove(*part);
	rmdir(path);
}

static char *head_of(const char *path)
{
	return format_text("%s%s", path, is_recording_directory(path) ? "/data" : "");
}

struct error *file_move_aside(const char *path)
{
	AUTO_FREE char *old = format_text("%s.old", path);
	AUTO_FREE char *head = head_of(path), *old_head = head_of(old);
	AUTO_CLOSE int fd = open_to_lock(head), old_fd = -1;

	TRY(lock(fd, path));
	if ((fd >= 0 && !is_at(fd, head)) || !has_contents(head))
		return NULL;
	/* rename() leaves two links to one file as they are. */
	if (is_at(fd, old))
		unlink(old);
	TRY(lock(old_fd = open_to_lock(old_head), old));
	if (!text_equal(old_head, old))
		remove_recording_directory(old);
	else if (!text_equal(head, path))
		unlink(old);
	if (rename(path, old))
		return error_advise(error_system("cannot keep %s as %s", path, old), ADVICE);
	return NULL;
}

/* Leaves *claimed alone if another writer has been at the name meanwhile. */
static struct error *try_to_claim(const char *path, const struct signal_watch *signals,
				  int *claimed)
{
	struct stat status;

	if (has_contents(path) || is_recording_directory(path))
		return file_move_aside(path);

	AUTO_CLOSE int fd = signal_watch_open(signals, path, FLAGS | O_CREAT, 0600);
	if (fd < 0 && errno == EINTR)
		return error_new("nothing has opened the FIFO %s to read it. Start its reader too.",
				 path);
	if (fd < 0 || fstat(fd, &status))
		return error_advise(error_system("cannot create %s", path), ADVICE);
	if (S_ISREG(status.st_mode)) {
		TRY(lock(fd, path));
		if (!is_at(fd, path) || has_contents(path))
			return NULL;
		fchmod(fd, 0600);
	}
	*claimed = fd;
	fd = -1;
	return NULL;
}

struct error *file_claim(const char *path, const struct signal_watch *signals, int *fd)
{
	for (*fd = -1; *fd < 0;)
		TRY(try_to_claim(path, signals, fd));
	return NULL;
}

struct error *file_claim_next(const char *path, const char *lasting, int *fd)
{
	/* Hidden, so that nobody who collects the finished files takes it for one. */
	AUTO_FREE char *fresh =
		format_text("%.*s.sear-XXXXXX", (int)(text_basename(path) - path), path);
	UNUSED AUTO_CLOSE int finished = *fd;
	struct error *error = NULL;

	*fd = -1;
	/* Where a file cannot have two names, the name is free for a moment after all. */
	if (link(path, lasting))
		return rename(path, lasting) ?
			       error_system("cannot rename %s to %s", path, lasting) :
			       file_claim(path, NULL, fd);
	*fd = mkostemp(fresh, O_CLOEXEC);
	if (*fd >= 0)
		flock(*fd, LOCK_EX | LOCK_NB);
	if (*fd < 0 || rename(fresh, path)) {
		error = error_system("cannot create the next %s", path);
		if (*fd >= 0)
			unlink(fresh);
		unlink(path);
		close_scoped(fd);
	}
	return error;
}
