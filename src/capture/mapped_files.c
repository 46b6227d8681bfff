#include "capture/mapped_files.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/workers.h"
#include "binary/file_identity.h"
#include "binary/image.h"
#include "kernel/process_root.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#define MOST_ROOTS_TRIED 16
#define MOST_REMEMBERED_FILES 1024
/* A container's root is kept so long for its processes that end before we can look at them. */
#define DIRECTORY_LIFE (5 * NS_PER_SECOND)

enum way { IN_ITS_ROOT, BY_ITS_PLACE, AS_ITS_PROGRAM, IN_OUR_ROOT, IN_OTHER_ROOTS };

struct directory {
	struct shared_fd *fd;
	u64 mount, device, inode;
	u64 last_wanted;
	bool is_root;
};

struct contents {
	struct build_id id;
	u64 stamp;
};

struct mapped_files {
	const struct host *host;
	struct fd_budget *budget;
	pthread_mutex_t mutex; /* for the next one */
	VECTOR(struct directory) directories;
	struct pair_map places; /* a file and its time of change, to a number in `contents` */
	VECTOR(struct contents) contents;
};

struct mapped_files *mapped_files_new(const struct host *host, struct fd_budget *budget)
{
	struct mapped_files *files = NEW(struct mapped_files);

	files->host = host;
	files->budget = budget;
	return files;
}

void mapped_files_free(struct mapped_files *files)
{
	vector_foreach(directory, &files->directories)
		shared_fd_drop(directory->fd);
	vector_free(&files->directories);
	pair_map_free(&files->places);
	vector_free(&files->contents);
	free(files);
}

/* Takes over the descriptor. Two mount namespaces may have one root, with other mounts on it. */
static struct shared_fd *share_directory(struct mapped_files *files, int fd, bool is_root)
{
	struct statx status = { 0 };

	if (fd_budget_check(files->budget, fd) < 0)
		return NULL;
	statx(fd, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &status);

	struct directory found = { NULL,
				   status.stx_mnt_id,
				   makedev(status.stx_dev_major, status.stx_dev_minor),
				   status.stx_ino,
				   clock_now(),
				   is_root };
	LOCK(&files->mutex);
	vector_foreach(known, &files->directories) {
		if (!(status.stx_mask & STATX_MNT_ID) || known->mount != found.mount ||
		    known->device != found.device || known->inode != found.inode)
			continue;
		close_scoped(&fd);
		known->last_wanted = found.last_wanted;
		return shared_fd_share(known->fd);
	}
	if ((found.fd = shared_fd_new(files->budget, fd)))
		vector_add(&files->directories, found);
	return shared_fd_share(found.fd);
}

void mapped_files_close_unused(struct mapped_files *files)
{
	LOCK(&files->mutex);
	u64 now = clock_now();
	size_t kept = 0;

	vector_foreach(each, &files->directories)
		if (each->fd->users > 1 ||
		    (each->is_root && each->last_wanted + DIRECTORY_LIFE > now &&
		     files->budget->used < files->budget->most / 2))
			files->directories.items[kept++] = *each;
		else
			shared_fd_drop(each->fd);
	files->directories.count = kept;
}

struct shared_fd *mapped_files_tmp(struct mapped_files *files, s32 tid)
{
	AUTO_CLOSE int root = fd_budget_check(files->budget, root_of_thread(files->host, tid));

	return share_directory(files, root_open_directory(root, "/tmp"), false);
}

/* The latest first. NULL after the last. */
static struct shared_fd *other_root(struct mapped_files *files, size_t skipped)
{
	LOCK(&files->mutex);

	for (size_t i = files->directories.count; i--;)
		if (files->directories.items[i].is_root && !skipped--)
			return shared_fd_share(files->directories.items[i].fd);
	return NULL;
}

/* A file that has been written to since we last saw it is another file. */
static struct contents contents_of(struct mapped_files *files, int fd, const struct stat *status)
{
	u64 file = hash_pair(status->st_dev, status->st_ino);
	u64 changed = timespec_ns(status->st_ctim);
	u64 place = pair_map_get(&files->places, file, changed).number;

	if (place)
		return *vector_at(&files->contents, place - 1);
	if (files->contents.count == MOST_REMEMBERED_FILES) {
		pair_map_free(&files->places);
		files->contents.count = 0;
	}
	struct contents contents = { image_build_id_of(fd), file_stamp(fd) };
	vector_add(&files->contents, contents);
	pair_map_set(&files->places, file, changed, files->contents.count);
	return contents;
}

/* These two file systems give stat() another device than they give to mapping records. */
static bool is_on_device(int fd, const struct stat *status, const struct file_identity *file)
{
	struct statfs system;

	return status->st_dev == makedev(file->major, file->minor) ||
	       (!fstatfs(fd, &system) && ((u32)system.f_type == OVERLAYFS_SUPER_MAGIC ||
					  (u32)system.f_type == BTRFS_SUPER_MAGIC));
}

/* The record gives a build id where the kernel could read one, and else an inode. */
static bool is_mapped(struct mapped_files *files, const struct mmap_fields *mmap, size_t way,
		      struct found_file *found)
{
	struct stat status;

	if (fd_budget_check(files->budget, found->fd) < 0 || fstat(found->fd, &status))
		return false;
	if (!mmap->build_id.size &&
	    (status.st_ino != mmap->file.inode ||
	     (way >= IN_OUR_ROOT && !is_on_device(found->fd, &status, &mmap->file))))
		return false;

	struct contents contents = contents_of(files, found->fd, &status);
	found->id = contents.id;
	found->stamp = contents.stamp;
	return !mmap->build_id.size || build_id_equal(&contents.id, &mmap->build_id);
}

static int open_by_way(const struct host *host, const struct mmap_fields *mmap, size_t way,
		       int root)
{
	if (way == BY_ITS_PLACE)
		return procfs_open_linked(host, "%d/map_files/%llx-%llx", mmap->pid, mmap->start,
					  mmap->start + mmap->length);
	if (way == AS_ITS_PROGRAM)
		return procfs_open_linked(host, "%d/exe", mmap->pid);
	return root_open_file(host, root, mmap->path, LINKS_REFUSED);
}

struct found_file mapped_files_find(struct mapped_files *files, const struct mmap_fields *mmap)
{
	struct found_file found = {
		-1, share_directory(files, root_of_thread(files->host, mmap->tid), true)
	};

	for (size_t way = found.root ? IN_ITS_ROOT : BY_ITS_PLACE;; way++) {
		if (way >= IN_OUR_ROOT) {
			shared_fd_drop(found.root);
			found.root = way > IN_OUR_ROOT && way < IN_OTHER_ROOTS + MOST_ROOTS_TRIED ?
					     other_root(files, way - IN_OTHER_ROOTS) :
					     NULL;
			if (way > IN_OUR_ROOT && !found.root)
				return found;
		}
		found.fd = open_by_way(files->host, mmap, way, shared_fd_number(found.root));
		if (is_mapped(files, mmap, way, &found))
			return found;
		close_scoped(&found.fd);
	}
}
