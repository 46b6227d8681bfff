#include "store/spool.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>
#include <zstd.h>

#define SUFFIX ".batch"
#define UNFINISHED "unfinished"
#define MOST_TEXT (1024 * MIB)
#define BLOCK (4 * KIB)

struct error *spool_open(struct spool *spool, const char *parent, const char *store, u64 limit)
{
	*spool = (struct spool){
		format_text("%s/%016llx", parent, hash_bytes(store, strlen(store), 0)), limit
	};

	AUTO_FREE char *inside = format_text("%s/" UNFINISHED, spool->directory);
	if (file_make_parents(inside, 0700) && !access(spool->directory, R_OK | W_OK | X_OK))
		return NULL;
	return error_advise(error_system("cannot use %s for the spool", spool->directory),
			    "Name a directory with --spool.");
}

void spool_free(struct spool *spool)
{
	free(spool->directory);
	spool->directory = NULL;
}

/* Whoever changes the names holds it. */
static int lock_directory(const struct spool *spool)
{
	int fd = open(spool->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	TEMP_FAILURE_RETRY(flock(fd, LOCK_EX));
	return fd;
}

void spool_list(const struct spool *spool, text_vector *names)
{
	SCOPED(text_vector_free) text_vector all = { 0 };

	file_list(&all, "%s", spool->directory);
	vector_foreach(name, &all)
		if (text_ends(*name, SUFFIX))
			vector_add(names, copy_text(*name));
}

static u64 room_taken(const struct spool *spool, int directory)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	struct stat status;
	u64 sum = 0;

	spool_list(spool, &names);
	vector_foreach(name, &names)
		if (!fstatat(directory, *name, &status, 0))
			sum += ROUND_UP((u64)status.st_size, BLOCK);
	return sum;
}

static void *compress(const char *text, size_t *size)
{
	size_t length = strlen(text), room = ZSTD_compressBound(length);
	void *bytes = allocate(room, 1);
	ZSTD_CCtx *context = ZSTD_createCCtx();

	if (!context)
		out_of_memory();
	ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
	*size = ZSTD_compress2(context, bytes, room, text, length);
	ZSTD_freeCCtx(context);
	if (ZSTD_isError(*size))
		out_of_memory();
	return bytes;
}

struct error *spool_put(const struct spool *spool, u64 source, u64 time, const char *text,
			bool forced)
{
	size_t size;
	AUTO_FREE void *bytes = compress(text, &size);
	AUTO_FREE char *name = format_text("%010llu-%016llx" SUFFIX, time, source);
	AUTO_CLOSE int directory = lock_directory(spool);

	if (!forced && room_taken(spool, directory) + ROUND_UP(size, BLOCK) > spool->limit) {
		struct error *full = error_new("the spool %s has reached its limit, which "
					       "--spool-size sets",
					       spool->directory);
		full->number = ENOSPC;
		return full;
	}

	AUTO_CLOSE int fd =
		openat(directory, UNFINISHED, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0 || !file_write_all(fd, bytes, size) ||
	    renameat(directory, UNFINISHED, directory, name))
		return error_system("cannot write to the spool %s", spool->directory);
	return NULL;
}

static bool is_still_there(const struct spooled *spooled)
{
	struct stat held, named;

	return !fstat(spooled->fd, &held) && !stat(spooled->path, &named) &&
	       file_is_same(&held, &named);
}

bool spool_take(const struct spool *spool, const char *name, struct spooled *spooled)
{
	size_t size = 0;

	*spooled = (struct spooled){ format_text("%s/%s", spool->directory, name) };
	spooled->fd = file_open_regular(spooled->path);
	if (spooled->fd < 0 || flock(spooled->fd, LOCK_EX | LOCK_NB) || !is_still_there(spooled))
		return false;

	AUTO_FREE char *bytes = file_read_fd(spooled->fd, &size);
	u64 length = bytes ? ZSTD_getFrameContentSize(bytes, size) : UINT64_MAX;
	AUTO_FREE char *text = length <= MOST_TEXT ? allocate(length + 1, 1) : NULL;
	if (text && ZSTD_decompress(text, length, bytes, size) == length)
		spooled->text = copy_text(text);
	return true;
}

void spool_remove(const struct spool *spool, const struct spooled *spooled)
{
	UNUSED AUTO_CLOSE int directory = lock_directory(spool);

	if (is_still_there(spooled))
		unlink(spooled->path);
}

void spool_set_aside(const struct spooled *spooled)
{
	AUTO_FREE char *path = format_text("%s.damaged", spooled->path);

	(void)rename(spooled->path, path);
}

void spooled_release(struct spooled *spooled)
{
	close_scoped(&spooled->fd);
	free(spooled->path);
	free(spooled->text);
}
