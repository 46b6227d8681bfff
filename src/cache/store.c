#include "cache/store.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/image.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* kallsyms gives away addresses, and a binary may have been unreadable to others. */
#define FILE_MODE 0600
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
	TRY(new_file_begin(&copy, path, FILE_MODE));
	return new_file_end(&copy, contents.bytes ?
					   file_write_all(copy.fd, contents.bytes, contents.size) :
					   file_copy_rest(contents.fd, copy.fd));
}

/* The size of the file if it has the build id, else -1. */
static off_t size_with_id(const char *path, const struct build_id *id)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	struct build_id found = fd < 0 ? (struct build_id){ 0 } : image_build_id_of(fd);

	return build_id_equal(&found, id) ? lseek(fd, 0, SEEK_END) : -1;
}

struct error *cache_store_elf(const char *directory, const struct build_id *id, const char *name,
			      const char *file, int fd)
{
	AUTO_FREE char *path = cache_path(directory, id, file);

	/* Of two files with one build id, the larger is the one that was not stripped. */
	if (size_with_id(path, id) >= lseek(fd, 0, SEEK_END)) {
		AUTO_FREE char *entry = cache_link_path(directory, id);

		/* An entry's time says when it was last wanted, which decides what a size limit
		 * removes. */
		utimensat(AT_FDCWD, entry, NULL, 0);
		return NULL;
	}
	lseek(fd, 0, SEEK_SET);
	TRY(cache_store(directory, id, name, file, (struct cache_contents){ .fd = fd }));
	if (size_with_id(path, id) >= 0)
		return NULL;
	unlink(path);
	return error_new("%s changed before it could be cached", name);
}
