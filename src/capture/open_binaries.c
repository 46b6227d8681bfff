#include "capture/open_binaries.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/intern.h"
#include "base/text.h"
#include "capture/cache_copier.h"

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

struct open_binaries {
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

static const struct build_id *intern_id(struct open_binaries *held, const struct build_id *id)
{
	LOCK(&held->mutex);

	return intern_bytes(&held->ids, id, sizeof(*id));
}

/* With the mutex held. */
static u64 file_key(struct open_binaries *held, const struct build_id *id, const char *path)
{
	return KEY(id->size ? intern_bytes(&held->ids, id, sizeof(*id)) :
			      intern_text(&held->ids, path));
}

static int descriptor_of(u64 held)
{
	return held == RELEASED ? -1 : (int)held - 1;
}

static int held_fd(struct open_binaries *held, const struct build_id *id, const char *path)
{
	LOCK(&held->mutex);

	return descriptor_of(pair_map_get(&held->held, file_key(held, id, path), 0).number);
}

/* Takes over the descriptor. */
static void hold(struct open_binaries *held, const struct build_id *id, const char *path, int fd)
{
	LOCK(&held->mutex);
	u64 key = file_key(held, id, path);

	if (!held->spare_fds || descriptor_of(pair_map_get(&held->held, key, 0).number) >= 0) {
		close(fd);
		return;
	}
	held->spare_fds--;
	pair_map_set(&held->held, key, 0, (u64)fd + 1);
}

static void remember_root(struct open_binaries *held, s32 pid)
{
	AUTO_FREE char *path = format_text("%s/%d/root", held->host->procfs, pid);
	struct stat status;

	if (stat(path, &status))
		return;
	for (size_t i = 0; i < MIN(held->root_count, REMEMBERED_ROOTS); i++)
		if (held->roots[i].status.st_ino == status.st_ino &&
		    held->roots[i].status.st_dev == status.st_dev)
			return;
	__auto_type root = &held->roots[held->root_count % REMEMBERED_ROOTS];
	if (held->root_count++ >= REMEMBERED_ROOTS)
		close_scoped(&root->fd);
	root->fd = open(path, O_PATH | O_CLOEXEC);
	root->status = status;
}

/* The ways to reach a mapped file, the surest first. NULL after the last. */
static char *way_to_file(const struct open_binaries *held, const struct mmap2_record *record,
			 size_t way)
{
	const char *procfs = held->host->procfs;

	if (way == 0)
		return format_text("%s/%d/root%s", procfs, record->tid, record->path);
	if (way == 1)
		return format_text("%s/%d/map_files/%llx-%llx", procfs, record->pid, record->start,
				   record->start + record->length);
	if (way == 2)
		return format_text("%s/%d/exe", procfs, record->pid);
	if (way == 3)
		return copy_text(record->path);
	if (way - 4 < MIN(held->root_count, REMEMBERED_ROOTS))
		return format_text("%s/self/fd/%d%s", procfs, held->roots[way - 4].fd,
				   record->path);
	return NULL;
}

/* A file that has been written to since we last saw it is another file. */
static const struct build_id *id_of_file(struct open_binaries *held, int fd,
					 const struct stat *status)
{
	u64 file = hash_pair(status->st_dev, status->st_ino);
	u64 changed = (u64)status->st_ctim.tv_sec * NS_PER_SECOND + (u64)status->st_ctim.tv_nsec;
	const struct build_id *id = pair_map_get(&held->ids_by_file, file, changed).constant;

	if (!id) {
		struct build_id found = image_build_id_of(fd);

		if (held->ids_by_file.count >= MOST_REMEMBERED_FILES)
			pair_map_free(&held->ids_by_file);
		pair_map_set_pointer(&held->ids_by_file, file, changed,
				     id = intern_id(held, &found));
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
static void hold_file(struct open_binaries *held, struct mmap2_record *record)
{
	struct build_id wanted = record_mmap_fields(&record->header).build_id;

	if (wanted.size && held_fd(held, &wanted, record->path) >= 0)
		return;
	remember_root(held, record->tid);
	for (size_t way = 0;; way++) {
		AUTO_FREE char *path = way_to_file(held, record, way);
		AUTO_CLOSE int fd = path ? file_open_regular(path) : -1;
		struct stat status;

		if (!path)
			return;
		if (fd < 0 || fstat(fd, &status) ||
		    (!wanted.size && status.st_ino != record->inode))
			continue;
		const struct build_id *id = id_of_file(held, fd, &status);
		if (wanted.size && !build_id_equal(id, &wanted))
			continue;
		if (id->size && held->sets_ids)
			set_build_id(record, id);
		hold(held, held->sets_ids ? id : &wanted, record->path, fd);
		fd = -1;
		return;
	}
}

static struct jit_file *add_jit_file(struct open_binaries *held, enum binary_kind kind,
				     const char *path, int fd)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(path, strlen(path), held->started);

	vector_add(&held->jit_files, (struct jit_file){ kind, build_id_from(&hash, sizeof(hash)),
							copy_text(path), fd, 0 });
	return vector_last(&held->jit_files);
}

static void hold_jit_dump(struct open_binaries *held, struct mmap2_record *record)
{
	AUTO_FREE char *path = way_to_file(held, record, 0);
	int fd = file_open_regular(path);

	if (fd >= 0 || (fd = file_open_regular(record->path)) >= 0)
		set_build_id(record, &add_jit_file(held, BINARY_JIT_DUMP, record->path, fd)->id);
}

/* The map may be written as late as the process's exit, when only this descriptor still leads to
 * its /tmp. */
static void hold_jit_map(struct open_binaries *held, const struct mmap2_record *record,
			 struct output *listings)
{
	if (pair_map_get(&held->jit_processes, (u32)record->pid, 0).number)
		return;
	pair_map_set(&held->jit_processes, (u32)record->pid, 0, 1);

	AUTO_FREE char *directory = format_text("%s/%d/root/tmp", held->host->procfs, record->pid);
	AUTO_FREE char *path = format_text(JIT_MAP_PATH, record->pid);
	int inner_pid = procfs_status_number(held->host, record->pid, "NSpid");
	struct jit_file *file =
		add_jit_file(held, BINARY_JIT, path,
			     open(inner_pid > 0 ? directory : "/tmp", O_PATH | O_CLOEXEC));

	file->inner_pid = inner_pid > 0 ? inner_pid : record->pid;
	record_add_build_id(listings, &file->id, path, PERF_RECORD_MISC_USER);
}

/* A 32-bit process has another vDSO than ours, which only its memory can show. */
static const struct build_id *hold_narrow_vdso(struct open_binaries *held,
					       const struct mmap_fields *mmap)
{
	if (held->narrow_vdso_id.size || mmap->length > MIB)
		return &held->narrow_vdso_id;

	AUTO_FREE void *bytes = allocate(mmap->length, 1);
	int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (process_read(mmap->pid, mmap->start, bytes, mmap->length) > 0 &&
	    file_write_all(fd, bytes, mmap->length))
		held->narrow_vdso_id = image_build_id_of(fd);
	if (held->narrow_vdso_id.size)
		hold(held, &held->narrow_vdso_id, mmap->path, fd);
	else
		close_scoped(&fd);
	return &held->narrow_vdso_id;
}

static void hold_mapping(struct open_binaries *held, struct mmap2_record *record,
			 struct output *listings)
{
	struct mmap_fields mmap = record_mmap_fields(&record->header);

	if (mmap_is_anonymous(&mmap)) {
		if (mmap.executable && held->copier)
			hold_jit_map(held, record, listings);
	} else if (text_equal(mmap.path, "[vdso]")) {
		const struct build_id *id =
			mmap.start > UINT32_MAX ? &held->vdso_id : hold_narrow_vdso(held, &mmap);

		if (id->size && held->sets_ids)
			set_build_id(record, id);
	} else if (jit_dump_is_named(mmap.path)) {
		if (held->copier)
			hold_jit_dump(held, record);
	} else if (*mmap.path == '/' && (mmap.executable || mmap.build_id.size)) {
		hold_file(held, record);
	}
}

void open_binaries_hold(struct open_binaries *held, struct output *records)
{
	const struct block *block =
		&(struct block){ .data = (const u8 *)records->data, .size = records->length };
	AUTO_OUTPUT struct output listings = { 0 };

	block_foreach(each, block)
		if (each->type == PERF_RECORD_MMAP2)
			hold_mapping(held, (struct mmap2_record *)each, &listings);
	output_bytes(records, listings.data, listings.length);
}

int open_binaries_open(void *held, const struct binary *binary)
{
	return fcntl(held_fd(held, &binary->id, binary->path), F_DUPFD_CLOEXEC, 0);
}

void open_binaries_release(void *own_held, const struct binary *binary)
{
	struct open_binaries *held = own_held;
	LOCK(&held->mutex);
	u64 key = file_key(held, &binary->id, binary->path);
	AUTO_CLOSE int fd = descriptor_of(pair_map_get(&held->held, key, 0).number);

	if (fd < 0)
		return;
	held->spare_fds++;
	pair_map_set(&held->held, key, 0, RELEASED);
}

void open_binaries_store(struct open_binaries *held, const struct binary *binary, bool wait)
{
	if (held->copier && binary->id.size &&
	    (binary->kind == BINARY_FILE || binary->kind == BINARY_VDSO ||
	     binary->kind == BINARY_MODULE) &&
	    !jit_dump_is_named(binary->path))
		copier_add(held->copier, binary->kind, binary->path, &binary->id,
			   held_fd(held, &binary->id, binary->path), wait);
}

void open_binaries_store_kernel(struct open_binaries *held)
{
	struct build_id id = host_kernel_build_id(held->host);

	if (held->copier && id.size)
		copier_add(held->copier, BINARY_KERNEL, KERNEL_NAME, &id, -1, false);
}

bool open_binaries_has_jit_dumps(const struct open_binaries *held)
{
	vector_foreach(file, &held->jit_files)
		if (file->kind == BINARY_JIT_DUMP)
			return true;
	return false;
}

struct error *open_binaries_new(const struct capture_options *options, struct open_binaries **made)
{
	struct open_binaries *held = *made = NEW(struct open_binaries);
	size_t size;
	const void *vdso = host_vdso(&size);
	AUTO_IMAGE struct image *image = image_from_bytes(copy_bytes(vdso, size), size, "[vdso]");

	held->host = &options->sources->host;
	held->sets_ids = !options->no_build_ids;
	held->started = clock_ns(CLOCK_REALTIME);
	held->spare_fds = file_limit() / 4;
	if (image)
		held->vdso_id = image->id;
	return options->cache && held->sets_ids ? copier_new(options, &held->copier) : NULL;
}

struct error *open_binaries_finish(struct open_binaries *held)
{
	struct copier *copier = held->copier;

	if (!copier)
		return NULL;
	vector_foreach(file, &held->jit_files) {
		AUTO_FREE char *map = format_text("%s/self/fd/%d/perf-%d.map", held->host->procfs,
						  file->fd, file->inner_pid);
		AUTO_CLOSE int own = file->kind == BINARY_JIT ? file_open_regular(map) : -1;

		if (own >= 0 || file->kind == BINARY_JIT_DUMP)
			copier_add(copier, file->kind, file->path, &file->id,
				   own >= 0 ? own : file->fd, true);
	}
	held->copier = NULL;
	return copier_finish(copier);
}

void open_binaries_free(struct open_binaries *held)
{
	if (!held)
		return;
	error_free(open_binaries_finish(held));
	pair_map_foreach(slot, &held->held)
		close_scoped(&(int){ descriptor_of(slot->value.number) });
	for (size_t i = 0; i < MIN(held->root_count, REMEMBERED_ROOTS); i++)
		close_scoped(&held->roots[i].fd);
	vector_foreach(file, &held->jit_files) {
		close_scoped(&file->fd);
		free(file->path);
	}
	vector_free(&held->jit_files);
	pair_map_free(&held->held);
	pair_map_free(&held->ids_by_file);
	pair_map_free(&held->jit_processes);
	intern_pool_free(&held->ids);
	free(held);
}
