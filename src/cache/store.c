#include "cache/store.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/image.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

/* kallsyms gives away addresses, and a binary may have been unreadable to others. */
#define FILE_MODE 0600
#define PROGRAM_MODE 0700
#define DIRECTORY_MODE 0755

static struct error *make_entry(const char *directory, const struct build_id *id, const char *name)
{
	AUTO_FREE char *link = cache_link_path(directory, id);
	AUTO_FREE char *entry = cache_entry_name(id, name);
	AUTO_FREE char *inside = format_text("%s/%s/", directory, entry);
	AUTO_FREE char *target = format_text("../../%s", entry);
	struct stat status;

	if (!stat(link, &status) && S_ISDIR(status.st_mode))
		return NULL;
	unlink(link);
	if (!file_make_parents(inside, DIRECTORY_MODE) ||
	    !file_make_parents(link, DIRECTORY_MODE) ||
	    (symlink(target, link) && !file_exists(link)))
		return error_system("cannot add %s to the cache in %s", name, directory);
	return NULL;
}

/* Whoever else stores into an entry, or uses it as an earlier release does, makes it newer than its
 * mark. That keeps it for good. */
bool cache_is_evictable(const char *directory, const struct build_id *id)
{
	AUTO_FREE char *link = cache_link_path(directory, id);
	AUTO_FREE char *mark = cache_path(directory, id, CACHE_EVICTABLE);
	struct stat entry, marked;

	return !stat(link, &entry) && !lstat(mark, &marked) &&
	       timespec_ns(marked.st_mtim) >= timespec_ns(entry.st_mtim);
}

static void renew_mark(const char *directory, const struct build_id *id, bool was_evictable)
{
	AUTO_FREE char *mark = cache_path(directory, id, CACHE_EVICTABLE);

	if (was_evictable)
		utimensat(AT_FDCWD, mark, NULL, AT_SYMLINK_NOFOLLOW);
}

struct error *cache_add_evictable(const char *directory, const struct build_id *id,
				  const char *name)
{
	AUTO_FREE char *link = cache_link_path(directory, id);
	AUTO_FREE char *mark = cache_path(directory, id, CACHE_EVICTABLE);

	if (id->size < 2 || file_exists(link))
		return NULL;
	TRY(make_entry(directory, id, name));

	AUTO_CLOSE int fd = open(mark, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, FILE_MODE);
	if (fd < 0)
		return error_system("cannot write %s", mark);
	renew_mark(directory, id, true);
	return NULL;
}

void cache_keep(const char *directory, const struct build_id *id)
{
	AUTO_FREE char *mark = cache_path(directory, id, CACHE_EVICTABLE);

	unlink(mark);
}

/* A file may grow as fast as it is copied, and other threads may be reading its descriptor. */
static bool copy_start(int from, int to, u64 size)
{
	ssize_t sent = 1;

	for (off_t at = 0; sent > 0 && (u64)at < size;)
		sent = TEMP_FAILURE_RETRY(sendfile(to, from, &at, size - (u64)at));
	return sent >= 0;
}

static bool write_contents(int fd, struct cache_contents contents)
{
	if (contents.bytes)
		return file_write_all(fd, contents.bytes, contents.size);
	return contents.size ? copy_start(contents.fd, fd, contents.size) :
			       file_copy_rest(contents.fd, fd);
}

struct error *cache_store(const char *directory, const struct build_id *id, const char *name,
			  const char *file, struct cache_contents contents)
{
	AUTO_FREE char *path = cache_path(directory, id, file);
	struct new_file copy;

	if (id->size < 2)
		return error_new(
			"%s has no build id, so it cannot be cached. Link it with -Wl,--build-id.",
			name);
	TRY(make_entry(directory, id, name));

	bool is_evictable = cache_is_evictable(directory, id);
	TRY(new_file_begin(&copy, path, text_equal(file, CACHE_ELF) ? PROGRAM_MODE : FILE_MODE));
	renew_mark(directory, id, is_evictable);

	struct error *error = new_file_end(&copy, write_contents(copy.fd, contents));
	renew_mark(directory, id, is_evictable);
	return error;
}

/* The size of the file if it has the build id, else -1. */
static off_t size_with_id(const char *path, const struct build_id *id)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	struct build_id found = fd < 0 ? (struct build_id){ 0 } : image_build_id_of(fd);

	return build_id_equal(&found, id) ? lseek(fd, 0, SEEK_END) : -1;
}

/* An entry's time says when it was last wanted, which decides what a size limit removes. */
static void touch(const char *directory, const struct build_id *id)
{
	AUTO_FREE char *entry = cache_link_path(directory, id);
	bool is_evictable = cache_is_evictable(directory, id);

	utimensat(AT_FDCWD, entry, NULL, 0);
	renew_mark(directory, id, is_evictable);
}

bool cache_has(const char *directory, const struct build_id *id, const char *file)
{
	AUTO_FREE char *path = cache_path(directory, id, file);

	touch(directory, id);
	return file_exists(path);
}

/* Of two files with one build id, the larger is the one that was not stripped. */
bool cache_has_elf(const char *directory, const struct build_id *id, const char *file, u64 size)
{
	AUTO_FREE char *path = cache_path(directory, id, file);

	touch(directory, id);
	return size_with_id(path, id) >= (off_t)size;
}

struct error *cache_store_elf(const char *directory, const struct build_id *id, const char *name,
			      const char *file, int fd)
{
	AUTO_FREE char *path = cache_path(directory, id, file);
	off_t size = lseek(fd, 0, SEEK_END);

	if (cache_has_elf(directory, id, file, (u64)size))
		return NULL;
	TRY(cache_store(directory, id, name, file,
			(struct cache_contents){ .fd = fd, .size = (size_t)MAX(size, 0) }));
	if (size_with_id(path, id) >= 0)
		return NULL;
	unlink(path);
	return error_new("%s changed before it could be cached", name);
}

struct error *cache_store_whole(const char *directory, const struct build_id *id, const char *name,
				const char *file, int fd)
{
	AUTO_FREE char *path = cache_path(directory, id, file);
	struct stat source, copy;

	if (fstat(fd, &source))
		return error_system("cannot read the split DWARF of %s", name);
	TRY(cache_store(directory, id, name, file,
			(struct cache_contents){ .fd = fd, .size = (size_t)source.st_size }));
	if (!stat(path, &copy) && copy.st_size == source.st_size)
		return NULL;
	unlink(path);
	return error_new("the split DWARF of %s changed before it could be cached", name);
}
