#include "capture/keeper.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/text.h"
#include "capture/copier.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define REMEMBERED_ROOTS 16
#define RELEASED UINT32_MAX
#define MOST_REMEMBERED_FILES 4096

/* A file that a JIT compiler goes on writing, so it is copied last. */
struct jit_file {
	enum binary_kind kind;
	struct build_id id; /* made up, and unique to the process and the recording */
	char *path; /* as the recording names it */
	int fd; /* of a dump, or of the directory in which a map will appear */
	int inner_pid; /* as the process knows itself */
};

struct keeper {
	const struct host *host;
	bool sets_ids;
	struct copier *copier; /* NULL to keep no copies */
	struct build_id vdso_id, narrow_vdso_id;
	u64 started;

	pthread_mutex_t mutex; /* for the next three */
	struct intern_pool ids;
	struct pair_map held; /* an interned build id, or else path, to its descriptor plus one, or
				 RELEASED */
	size_t spare_fds;

	/* The draining thread's own: the roots of other containers, for processes that end at once.
	 */
	struct {
		int fd;
		struct stat status;
	} roots[REMEMBERED_ROOTS];
	size_t root_count;
	struct pair_map ids_by_file, jit_processes;
	VECTOR(struct jit_file) jit_files;
};

static const struct build_id *intern_id(struct keeper *keeper, const struct build_id *id)
{
	LOCK(&keeper->mutex);

	return intern_bytes(&keeper->ids, id, sizeof(*id));
}

/* With the mutex held. */
static u64 file_key(struct keeper *keeper, const struct build_id *id, const char *path)
{
	return KEY(id->size ? intern_bytes(&keeper->ids, id, sizeof(*id)) :
			      intern_text(&keeper->ids, path));
}

static int descriptor_of(u64 held)
{
	return held == RELEASED ? -1 : (int)held - 1;
}

static int held_fd(struct keeper *keeper, const struct build_id *id, const char *path)
{
	LOCK(&keeper->mutex);

	return descriptor_of(pair_map_get(&keeper->held, file_key(keeper, id, path), 0).number);
}

/* Takes over the descriptor. */
static void hold(struct keeper *keeper, const struct build_id *id, const char *path, int fd)
{
	LOCK(&keeper->mutex);
	u64 key = file_key(keeper, id, path);

	if (!keeper->spare_fds || descriptor_of(pair_map_get(&keeper->held, key, 0).number) >= 0) {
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

		if (keeper->ids_by_file.count >= MOST_REMEMBERED_FILES)
			pair_map_free(&keeper->ids_by_file);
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

	if (wanted.size && held_fd(keeper, &wanted, record->path) >= 0)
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
		if (id->size && keeper->sets_ids)
			set_build_id(record, id);
		hold(keeper, keeper->sets_ids ? id : &wanted, record->path, fd);
		fd = -1;
		return;
	}
}

static struct jit_file *add_jit_file(struct keeper *keeper, enum binary_kind kind, const char *path,
				     int fd)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(path, strlen(path), keeper->started);

	vector_add(&keeper->jit_files, (struct jit_file){ kind, build_id_from(&hash, sizeof(hash)),
							  copy_text(path), fd, 0 });
	return vector_last(&keeper->jit_files);
}

static void hold_jit_dump(struct keeper *keeper, struct mmap2_record *record)
{
	AUTO_FREE char *path = way_to_file(keeper, record, 0);
	int fd = file_open_regular(path);

	if (fd >= 0 || (fd = file_open_regular(record->path)) >= 0)
		set_build_id(record, &add_jit_file(keeper, BINARY_JIT_DUMP, record->path, fd)->id);
}

/* The map may be written as late as the process's exit, when only this descriptor still leads to
 * its /tmp. */
static void hold_jit_map(struct keeper *keeper, const struct mmap2_record *record,
			 struct output *listings)
{
	if (pair_map_get(&keeper->jit_processes, (u32)record->pid, 0).number)
		return;
	pair_map_set(&keeper->jit_processes, (u32)record->pid, 0, 1);

	AUTO_FREE char *directory =
		format_text("%s/%d/root/tmp", keeper->host->procfs, record->pid);
	AUTO_FREE char *path = format_text(JIT_MAP_PATH, record->pid);
	int inner_pid = procfs_status_number(keeper->host, record->pid, "NSpid");
	struct jit_file *file =
		add_jit_file(keeper, BINARY_JIT, path,
			     open(inner_pid > 0 ? directory : "/tmp", O_PATH | O_CLOEXEC));

	file->inner_pid = inner_pid > 0 ? inner_pid : record->pid;
	record_add_build_id(listings, &file->id, path, PERF_RECORD_MISC_USER);
}

/* A 32-bit process has another vDSO than ours, which only its memory can show. */
static const struct build_id *hold_narrow_vdso(struct keeper *keeper,
					       const struct mmap_fields *mmap)
{
	if (keeper->narrow_vdso_id.size || mmap->length > MIB)
		return &keeper->narrow_vdso_id;

	AUTO_FREE void *bytes = allocate(mmap->length, 1);
	int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (process_read(mmap->pid, mmap->start, bytes, mmap->length) > 0 &&
	    file_write_all(fd, bytes, mmap->length))
		keeper->narrow_vdso_id = image_build_id_of(fd);
	if (keeper->narrow_vdso_id.size)
		hold(keeper, &keeper->narrow_vdso_id, mmap->path, fd);
	else
		close_scoped(&fd);
	return &keeper->narrow_vdso_id;
}

static void hold_mapping(struct keeper *keeper, struct mmap2_record *record,
			 struct output *listings)
{
	struct mmap_fields mmap = record_mmap_fields(&record->header);

	if (mmap_is_anonymous(&mmap)) {
		if (mmap.executable && keeper->copier)
			hold_jit_map(keeper, record, listings);
	} else if (text_equal(mmap.path, "[vdso]")) {
		const struct build_id *id = mmap.start > UINT32_MAX ?
						    &keeper->vdso_id :
						    hold_narrow_vdso(keeper, &mmap);

		if (id->size && keeper->sets_ids)
			set_build_id(record, id);
	} else if (jit_dump_is_named(mmap.path)) {
		if (keeper->copier)
			hold_jit_dump(keeper, record);
	} else if (*mmap.path == '/' && (mmap.executable || mmap.build_id.size)) {
		hold_file(keeper, record);
	}
}

void keeper_hold(struct keeper *keeper, struct output *records)
{
	const struct block *block =
		&(struct block){ .data = (const u8 *)records->data, .size = records->length };
	AUTO_OUTPUT struct output listings = { 0 };

	block_foreach(each, block)
		if (each->type == PERF_RECORD_MMAP2)
			hold_mapping(keeper, (struct mmap2_record *)each, &listings);
	output_bytes(records, listings.data, listings.length);
}

int keeper_open(void *keeper, const struct binary *binary)
{
	return fcntl(held_fd(keeper, &binary->id, binary->path), F_DUPFD_CLOEXEC, 0);
}

void keeper_release(void *own_keeper, const struct binary *binary)
{
	struct keeper *keeper = own_keeper;
	LOCK(&keeper->mutex);
	u64 key = file_key(keeper, &binary->id, binary->path);
	AUTO_CLOSE int fd = descriptor_of(pair_map_get(&keeper->held, key, 0).number);

	if (fd < 0)
		return;
	keeper->spare_fds++;
	pair_map_set(&keeper->held, key, 0, RELEASED);
}

void keeper_store(struct keeper *keeper, const struct binary *binary, bool wait)
{
	if (keeper->copier && binary->id.size &&
	    (binary->kind == BINARY_FILE || binary->kind == BINARY_VDSO ||
	     binary->kind == BINARY_MODULE) &&
	    !jit_dump_is_named(binary->path))
		copier_add(keeper->copier, binary->kind, binary->path, &binary->id,
			   held_fd(keeper, &binary->id, binary->path), wait);
}

void keeper_store_kernel(struct keeper *keeper)
{
	struct build_id id = host_kernel_build_id(keeper->host);

	if (keeper->copier && id.size)
		copier_add(keeper->copier, BINARY_KERNEL, KERNEL_NAME, &id, -1, false);
}

bool keeper_has_jit_dumps(const struct keeper *keeper)
{
	vector_foreach(file, &keeper->jit_files)
		if (file->kind == BINARY_JIT_DUMP)
			return true;
	return false;
}

struct error *keeper_new(const struct capture_options *options, struct keeper **made)
{
	struct keeper *keeper = *made = NEW(struct keeper);
	size_t size;
	const void *vdso = host_vdso(&size);
	AUTO_IMAGE struct image *image = image_from_bytes(copy_bytes(vdso, size), size, "[vdso]");

	keeper->host = &options->sources->host;
	keeper->sets_ids = !options->no_build_ids;
	keeper->started = clock_ns(CLOCK_REALTIME);
	keeper->spare_fds = file_raise_limit() / 4;
	if (image)
		keeper->vdso_id = image->id;
	return options->cache && keeper->sets_ids ? copier_new(options, &keeper->copier) : NULL;
}

struct error *keeper_finish(struct keeper *keeper)
{
	struct copier *copier = keeper->copier;

	if (!copier)
		return NULL;
	vector_foreach(file, &keeper->jit_files) {
		AUTO_FREE char *map = format_text("%s/self/fd/%d/perf-%d.map", keeper->host->procfs,
						  file->fd, file->inner_pid);
		AUTO_CLOSE int own = file->kind == BINARY_JIT ? file_open_regular(map) : -1;

		if (own >= 0 || file->kind == BINARY_JIT_DUMP)
			copier_add(copier, file->kind, file->path, &file->id,
				   own >= 0 ? own : file->fd, true);
	}
	keeper->copier = NULL;
	return copier_finish(copier);
}

void keeper_free(struct keeper *keeper)
{
	if (!keeper)
		return;
	error_free(keeper_finish(keeper));
	pair_map_foreach(slot, &keeper->held)
		close_scoped(&(int){ descriptor_of(slot->value.number) });
	for (size_t i = 0; i < MIN(keeper->root_count, REMEMBERED_ROOTS); i++)
		close_scoped(&keeper->roots[i].fd);
	vector_foreach(file, &keeper->jit_files) {
		close_scoped(&file->fd);
		free(file->path);
	}
	vector_free(&keeper->jit_files);
	pair_map_free(&keeper->held);
	pair_map_free(&keeper->ids_by_file);
	pair_map_free(&keeper->jit_processes);
	intern_pool_free(&keeper->ids);
	free(keeper);
}
