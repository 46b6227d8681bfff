#include "capture/keeper.h"

#include "base/file.h"
#include "base/intern.h"
#include "base/text.h"
#include "binary/cache.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define REMEMBERED_ROOTS 16

struct keeper {
	const struct host *host;
	const char *cache;
	struct build_id vdso_id;

	pthread_mutex_t mutex; /* for the next three */
	struct intern_pool ids;
	struct pair_map held; /* a build id to its descriptor plus one */
	struct error *error;
	size_t spare_fds;

	/* The draining thread's own: the roots of other containers, for processes that end at once.
	 */
	struct {
		int fd;
		struct stat status;
	} roots[REMEMBERED_ROOTS];
	size_t root_count;
	struct pair_map ids_by_file;

	struct queue jobs;
	pthread_t copier;
	bool copier_runs;
};

struct job {
	enum binary_kind kind;
	struct build_id id;
	char path[];
};

static const struct build_id *intern_id(struct keeper *keeper, const struct build_id *id)
{
	LOCK(&keeper->mutex);

	return intern_bytes(&keeper->ids, id, sizeof(*id));
}

static int held_fd(struct keeper *keeper, const struct build_id *id)
{
	u64 key = KEY(intern_id(keeper, id));
	LOCK(&keeper->mutex);

	return (int)pair_map_get(&keeper->held, key, 0).number - 1;
}

/* Takes over the descriptor. */
static void hold(struct keeper *keeper, const struct build_id *id, int fd)
{
	u64 key = KEY(intern_id(keeper, id));
	LOCK(&keeper->mutex);

	if (!keeper->spare_fds || pair_map_get(&keeper->held, key, 0).number) {
		close(fd);
		return;
	}
	keeper->spare_fds--;
	pair_map_set(&keeper->held, key, 0, (u64)fd + 1);
}

static void remember_root(struct keeper *keeper, s32 pid)
{
	AUTO_FREE char *path = format_text("%s/%d/root", keeper->host->procfs, pid);
	struct stat status;

	if (stat(path, &status))
		return;
	for (size_t i = 0; i < MIN(keeper->root_count, REMEMBERED_ROOTS); i++)
		if (keeper->roots[i].status.st_ino == status.st_ino &&
		    keeper->roots[i].status.st_dev == status.st_dev)
			return;
	__auto_type root = &keeper->roots[keeper->root_count % REMEMBERED_ROOTS];
	if (keeper->root_count++ >= REMEMBERED_ROOTS)
		close_scoped(&root->fd);
	root->fd = open(path, O_PATH | O_CLOEXEC);
	root->status = status;
}

/* The ways to reach a mapped file, the surest first. NULL after the last. */
static char *way_to_file(const struct keeper *keeper, const struct mmap2_record *record, size_t way)
{
	const char *procfs = keeper->host->procfs;

	if (way == 0)
		return format_text("%s/%d/root%s", procfs, record->tid, record->path);
	if (way == 1)
		return format_text("%s/%d/map_files/%llx-%llx", procfs, record->pid, record->start,
				   record->start + record->length);
	if (way == 2)
		return format_text("%s/%d/exe", procfs, record->pid);
	if (way == 3)
		return copy_text(record->path);
	if (way - 4 < MIN(keeper->root_count, REMEMBERED_ROOTS))
		return format_text("%s/self/fd/%d%s", procfs, keeper->roots[way - 4].fd,
				   record->path);
	return NULL;
}

/* A file that has been written to since we last saw it is another file. */
static const struct build_id *id_of_file(struct keeper *keeper, int fd, const struct stat *status)
{
	u64 file = hash_pair(status->st_dev, status->st_ino);
	u64 changed = (u64)status->st_ctim.tv_sec * NS_PER_SECOND + (u64)status->st_ctim.tv_nsec;
	const struct build_id *id = pair_map_get(&keeper->ids_by_file, file, changed).constant;

	if (!id) {
		struct build_id found = image_build_id_of(fd);

		pair_map_set_pointer(&keeper->ids_by_file, file, changed,
				     id = intern_id(keeper, &found));
	}
	return id;
}

static void set_build_id(struct mmap2_record *record, const struct build_id *id)
{
	record->header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	record->build_id_size = id->size;
	memset(record->reserved, 0, sizeof(record->reserved));
	memcpy(record->build_id, id->bytes, BUILD_ID_MAX);
}

/* The record gives a build id where the kernel could read one, and else an inode. */
static void hold_file(struct keeper *keeper, struct mmap2_record *record)
{
	struct build_id wanted = record_mmap_fields(&record->header).build_id;

	if (wanted.size && held_fd(keeper, &wanted) >= 0)
		return;
	remember_root(keeper, record->tid);
	for (size_t way = 0;; way++) {
		AUTO_FREE char *path = way_to_file(keeper, record, way);
		AUTO_CLOSE int fd = path ? file_open_regular(path) : -1;
		struct stat status;

		if (!path)
			return;
		if (fd < 0 || fstat(fd, &status) ||
		    (!wanted.size && status.st_ino != record->inode))
			continue;
		const struct build_id *id = id_of_file(keeper, fd, &status);
		if (wanted.size && !build_id_equal(id, &wanted))
			continue;
		if (id->size) {
			set_build_id(record, id);
			hold(keeper, id, fd);
			fd = -1;
		}
		return;
	}
}

void keeper_hold(struct keeper *keeper, struct output *records)
{
	const struct block *block =
		&(struct block){ .data = (const u8 *)records->data, .size = records->length };

	block_foreach(each, block) {
		struct mmap2_record *record = (struct mmap2_record *)each;

		if (each->type != PERF_RECORD_MMAP2)
			continue;
		/* A 32-bit process has another vDSO than ours. */
		if (text_equal(record->path, "[vdso]") && record->start > UINT32_MAX &&
		    keeper->vdso_id.size)
			set_build_id(record, &keeper->vdso_id);
		else if (*record->path == '/' && !text_starts(record->path, "//anon") &&
			 (record->protection & PROT_EXEC ||
			  each->misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
			hold_file(keeper, record);
	}
}

static struct error *store_kallsyms(const struct keeper *keeper, const struct job *job)
{
	AUTO_FREE char *stored = cache_path(keeper->cache, &job->id, "kallsyms");
	AUTO_FREE char *source = format_text("%s/kallsyms", keeper->host->procfs);
	AUTO_CLOSE int fd = file_exists(stored) ? -1 : file_open_regular(source);

	return fd < 0 ? NULL :
			cache_store(keeper->cache, &job->id, job->path, "kallsyms",
				    (struct cache_contents){ .fd = fd });
}

static struct error *store_vdso(const struct keeper *keeper, const struct job *job)
{
	AUTO_FREE char *stored = cache_path(keeper->cache, &job->id, "vdso");
	struct cache_contents contents;

	contents.bytes = host_vdso(&contents.size);
	return file_exists(stored) ?
		       NULL :
		       cache_store(keeper->cache, &job->id, job->path, "vdso", contents);
}

static struct error *store_file(struct keeper *keeper, const struct job *job)
{
	int held = held_fd(keeper, &job->id);
	AUTO_CLOSE int fd = held < 0 ? file_open_regular(job->path) : -1;
	struct build_id found = fd < 0 ? (struct build_id){ 0 } : image_build_id_of(fd);

	if (held < 0 && !build_id_equal(&found, &job->id))
		return NULL;
	return cache_store_elf(keeper->cache, &job->id, job->path, "elf", held < 0 ? fd : held);
}

static void run_job(struct keeper *keeper, struct job *job)
{
	struct error *error = job->kind == BINARY_KERNEL ? store_kallsyms(keeper, job) :
			      job->kind == BINARY_VDSO	 ? store_vdso(keeper, job) :
							   store_file(keeper, job);
	LOCK(&keeper->mutex);

	keeper->error = error_first(keeper->error, error);
	free(job);
}

static void *run_copier(void *context)
{
	struct keeper *keeper = context;

	for (struct job *job; (job = queue_take(&keeper->jobs));)
		run_job(keeper, job);
	return NULL;
}

static void submit(struct keeper *keeper, enum binary_kind kind, const char *path,
		   const struct build_id *id, bool wait)
{
	if (!keeper->cache || !id->size)
		return;
	struct job *job = allocate(sizeof(*job) + strlen(path) + 1, 1);

	job->kind = kind;
	job->id = *id;
	memcpy(job->path, path, strlen(path) + 1);
	if (wait || !keeper->copier_runs)
		run_job(keeper, job);
	else
		queue_put(&keeper->jobs, job);
}

void keeper_store(struct keeper *keeper, const struct binary *binary, bool wait)
{
	if (binary->kind == BINARY_FILE || binary->kind == BINARY_VDSO ||
	    binary->kind == BINARY_MODULE)
		submit(keeper, binary->kind, binary->path, &binary->id, wait);
}

void keeper_store_kernel(struct keeper *keeper)
{
	struct build_id id = host_kernel_build_id(keeper->host);

	submit(keeper, BINARY_KERNEL, KERNEL_NAME, &id, false);
}

struct keeper *keeper_new(const struct host *host, const char *cache)
{
	struct keeper *keeper = NEW(struct keeper);
	size_t size;
	const void *vdso = host_vdso(&size);
	AUTO_IMAGE struct image *image = image_from_bytes(copy_bytes(vdso, size), size, "[vdso]");

	keeper->host = host;
	keeper->cache = cache;
	keeper->spare_fds = file_raise_limit() / 4;
	if (image)
		keeper->vdso_id = image->id;
	keeper->copier_runs = cache && thread_start(&keeper->copier, run_copier, keeper);
	return keeper;
}

struct error *keeper_free(struct keeper *keeper)
{
	queue_close(&keeper->jobs);
	if (keeper->copier_runs)
		pthread_join(keeper->copier, NULL);
	queue_free(&keeper->jobs);
	pair_map_foreach(slot, &keeper->held)
		close((int)slot->value.number - 1);
	for (size_t i = 0; i < MIN(keeper->root_count, REMEMBERED_ROOTS); i++)
		close_scoped(&keeper->roots[i].fd);
	pair_map_free(&keeper->held);
	pair_map_free(&keeper->ids_by_file);
	intern_pool_free(&keeper->ids);

	struct error *error = keeper->error;
	free(keeper);
	return error;
}
