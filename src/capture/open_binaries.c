#include "capture/open_binaries.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/file_identity.h"
#include "capture/cache_copier.h"
#include "capture/jit_process.h"
#include "capture/mapped_files.h"
#include "kernel/process_root.h"
#include "kernel/target.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct held_file {
	u64 key;
	u64 round; /* in which it was last mapped */
	bool is_needed;
	struct shared_fd *file; /* NULL for a map, which may not exist yet */
	struct shared_fd *directory; /* a binary's root; or the /tmp in which a map will appear */

	/* The rest is for maps and dumps, which have a path. */
	enum binary_kind kind;
	struct build_id id;
	char *path;
	struct jit_process process;
	bool may_have_ended; /* a fork has given out its pid */
	u64 copied; /* the stamp that the file had then */
};

struct open_binaries {
	const struct host *host;
	bool sets_ids;
	struct copier *copier; /* NULL to keep no copies */
	struct build_id vdso_id, narrow_vdso_id;
	u64 started;
	struct fd_budget budget;
	struct mapped_files *mapped;
	atomic_bool has_jit_dumps;
	u64 round; /* whose records are being held */

	pthread_mutex_t mutex; /* for the rest. Only the pipeline's thread frees a file. */
	VECTOR(struct held_file *) files;
	struct pair_map by_key, maps_by_pid;
};

static u64 key_of_build(const struct build_id *id)
{
	return hash_bytes(id->bytes, BUILD_ID_MAX, 0);
}

static u64 key_of(const struct build_id *id, const char *path, const struct file_identity *file)
{
	if (id->size)
		return key_of_build(id);
	return hash_bytes(path, strlen(path),
			  file_is_stamped(file) ? file->generation : file->inode);
}

static struct held_file *file_of(struct open_binaries *held, const struct binary *binary)
{
	LOCK(&held->mutex);

	return pair_map_get(&held->by_key, key_of(&binary->id, binary->path, &binary->file), 0)
		.pointer;
}

/* False if it is not held. */
static bool keep_holding(struct open_binaries *held, u64 key)
{
	LOCK(&held->mutex);
	struct held_file *file = pair_map_get(&held->by_key, key, 0).pointer;

	if (file)
		file->round = held->round;
	return file;
}

static void list_file(struct open_binaries *held, struct held_file *file)
{
	vector_add(&held->files, file);
	pair_map_set_pointer(&held->by_key, file->key, 0, file);
	if (file->kind == BINARY_JIT && !file->process.owner.replaced)
		pair_map_set_pointer(&held->maps_by_pid, (u32)file->process.pid, 0, file);
}

static void hold(struct open_binaries *held, struct held_file file)
{
	LOCK(&held->mutex);

	file.round = held->round;
	list_file(held, copy_bytes(&file, sizeof(file)));
}

static void free_file(struct held_file *file)
{
	shared_fd_drop(file->file);
	shared_fd_drop(file->directory);
	free(file->path);
	free(file);
}

void mmap2_identify(struct mmap2_record *record, const struct build_id *id,
		    const struct file_identity *file)
{
	if (id->size) {
		record->header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
		record->build_id_size = id->size;
		memset(record->reserved, 0, sizeof(record->reserved));
		memcpy(record->build_id, id->bytes, BUILD_ID_MAX);
		return;
	}
	record->header.misc &= (u16)~PERF_RECORD_MISC_MMAP_BUILD_ID;
	record->major = file->major;
	record->minor = file->minor;
	record->inode = file->inode;
	record->generation = file->generation;
}

/* Takes over the descriptor and the root. */
static void hold_found(struct open_binaries *held, u64 key, struct found_file found)
{
	struct shared_fd *file = NULL;

	if (keep_holding(held, key))
		close(found.fd);
	else
		file = shared_fd_new(&held->budget, found.fd);
	if (file)
		hold(held, (struct held_file){ key, .file = file, .directory = found.root });
	else
		shared_fd_drop(found.root);
}

static void hold_binary(struct open_binaries *held, struct mmap_fields *mmap)
{
	if (mmap->build_id.size && keep_holding(held, key_of_build(&mmap->build_id)))
		return;

	struct found_file found = mapped_files_find(held->mapped, mmap);
	if (found.fd < 0)
		return;
	if (held->sets_ids)
		mmap->build_id = found.id;
	mmap->file.generation = found.stamp;
	hold_found(held, key_of(&mmap->build_id, mmap->path, &mmap->file), found);
}

static void hold_jit_dump(struct open_binaries *held, struct mmap_fields *mmap)
{
	struct found_file found = mapped_files_find(held->mapped, mmap);
	struct held_file file = { .kind = BINARY_JIT_DUMP,
				  .process = jit_process_look(held->host, mmap->pid) };
	u64 unique = hash_pair(held->started, hash_pair(mmap->file.inode, file.process.start_tick));

	shared_fd_drop(found.root);
	/* The process has mapped this very file, so its age does not matter. */
	file.process.owner.started = 0;
	mmap->build_id = file.id = jit_id_make(hash_bytes(mmap->path, strlen(mmap->path), unique),
					       &file.process.owner);
	file.key = key_of_build(&file.id);
	held->has_jit_dumps = true;
	if (found.fd < 0 || keep_holding(held, file.key)) {
		close_scoped(&found.fd);
	} else if ((file.file = shared_fd_new(&held->budget, found.fd))) {
		file.path = copy_text(mmap->path);
		hold(held, file);
	} else {
		fd_budget_check_unheld(&held->budget, -1);
	}
}

/* False if the process has no map yet. `now` is NULL unless procfs has been asked about the pid. */
static bool keep_holding_map(struct open_binaries *held, struct mmap_fields *mmap,
			     const struct jit_process *now)
{
	LOCK(&held->mutex);
	struct held_file *file = pair_map_get(&held->maps_by_pid, (u32)mmap->pid, 0).pointer;

	if (!file || file->process.owner.replaced || (file->may_have_ended && !now))
		return false;
	if (now && (!now->start_tick || now->start_tick != file->process.start_tick)) {
		file->process.owner.replaced = now->owner.started;
		return false;
	}
	file->may_have_ended = false;
	file->round = held->round;
	mmap->build_id = file->id;
	return true;
}

static bool is_same_directory(const struct shared_fd *one, const struct shared_fd *other)
{
	struct stat a, b;

	return !fstat(one->fd, &a) && !fstat(other->fd, &b) && file_is_same(&a, &b);
}

/* Processes in different pid namespaces may have one number and share a /tmp. */
static void replace_namesakes(struct open_binaries *held, const struct held_file *later)
{
	LOCK(&held->mutex);

	vector_foreach(each, &held->files) {
		struct jit_process *process = &(*each)->process;

		if ((*each)->kind == BINARY_JIT && !process->owner.replaced &&
		    process->inner_pid == later->process.inner_pid &&
		    is_same_directory((*each)->directory, later->directory))
			process->owner.replaced = later->process.owner.started;
	}
}

/* The map may be written as late as the process's exit, when only our descriptor still leads to
 * its /tmp. */
static void hold_jit_map(struct open_binaries *held, struct mmap_fields *mmap)
{
	if (keep_holding_map(held, mmap, NULL))
		return;

	struct held_file file = { .kind = BINARY_JIT,
				  .process = jit_process_look(held->host, mmap->pid) };
	if (keep_holding_map(held, mmap, &file.process))
		return;
	file.directory = mapped_files_tmp(held->mapped, mmap->tid);
	if (fd_budget_check_unheld(&held->budget, shared_fd_number(file.directory)) < 0)
		return;
	file.process.other_user =
		jit_process_earlier_user(held->host, &file.process, file.directory->fd);
	replace_namesakes(held, &file);
	mmap->build_id = file.id =
		jit_id_make(hash_pair(held->started, (u32)mmap->pid), &file.process.owner);
	file.key = key_of_build(&file.id);
	file.path = format_text(JIT_MAP_PATH, mmap->pid);
	hold(held, file);
}

/* A 32-bit process has another vDSO than ours, which only its memory can show. */
static struct build_id hold_narrow_vdso(struct open_binaries *held, const struct mmap_fields *mmap)
{
	struct build_id *id = &held->narrow_vdso_id;

	if (mmap->length > MIB || (id->size && keep_holding(held, key_of_build(id))))
		return *id;

	AUTO_FREE void *bytes = allocate(mmap->length, 1);
	struct found_file found = { fd_budget_check(&held->budget,
						    memfd_create("vdso", MFD_CLOEXEC)) };

	if (process_read(mmap->pid, mmap->start, bytes, mmap->length) > 0 &&
	    file_write_all(found.fd, bytes, mmap->length))
		found.id = image_build_id_of(found.fd);
	if (!found.id.size) {
		close_scoped(&found.fd);
		return *id;
	}
	hold_found(held, key_of_build(&found.id), found);
	return *id = found.id;
}

static void hold_mapping(struct open_binaries *held, struct mmap2_record *record)
{
	struct mmap_fields mmap = record_mmap_fields(&record->header);

	if (mmap_is_anonymous(&mmap)) {
		if (mmap.executable && held->sets_ids)
			hold_jit_map(held, &mmap);
	} else if (text_equal(mmap.path, "[vdso]")) {
		if (held->sets_ids)
			mmap.build_id = mmap.start > UINT32_MAX ? held->vdso_id :
								  hold_narrow_vdso(held, &mmap);
	} else if (jit_dump_is_named(mmap.path)) {
		if (held->sets_ids)
			hold_jit_dump(held, &mmap);
	} else if (*mmap.path == '/' && (mmap.executable || mmap.build_id.size)) {
		hold_binary(held, &mmap);
	}
	mmap2_identify(record, &mmap.build_id, &mmap.file);
}

static void doubt_pid(struct open_binaries *held, s32 pid)
{
	LOCK(&held->mutex);
	struct held_file *file = pair_map_get(&held->maps_by_pid, (u32)pid, 0).pointer;

	if (file)
		file->may_have_ended = true;
}

void open_binaries_note_user(struct open_binaries *held, s32 pid)
{
	LOCK(&held->mutex);
	struct held_file *file = pair_map_get(&held->maps_by_pid, (u32)pid, 0).pointer;

	if (file && !file->process.owner.user && !file->process.other_user)
		file->process.other_user = jit_process_later_user(held->host, &file->process);
}

static bool forks_process(const struct record *record)
{
	const struct task_record *task = (const void *)record;

	return record->type == PERF_RECORD_FORK && task->pid == task->tid;
}

bool open_binaries_want(const struct block *records)
{
	block_foreach(each, records)
		if (each->type == PERF_RECORD_MMAP2 || forks_process(each))
			return true;
	return false;
}

/* The rings are not in order among themselves, so a fork may follow its child's mappings. */
void open_binaries_hold(struct open_binaries *held, const struct block *records, u64 round)
{
	held->round = round;
	block_foreach(each, records)
		if (forks_process(each))
			doubt_pid(held, ((const struct task_record *)each)->tid);
	block_foreach(each, records)
		if (each->type == PERF_RECORD_MMAP2)
			hold_mapping(held, (struct mmap2_record *)each);
}

static int open_jit_file(struct open_binaries *held, const struct held_file *file)
{
	pthread_mutex_lock(&held->mutex);
	struct jit_process process = file->process;
	pthread_mutex_unlock(&held->mutex);

	if (!file->file)
		return jit_process_open_map(held->host, &process, file->directory->fd);
	return jit_file_accept(procfs_open_linked(held->host, "self/fd/%d", file->file->fd),
			       &process.owner, process.owner.user);
}

static int open_held(void *context, const struct binary *binary)
{
	struct open_binaries *held = context;
	const struct held_file *file = file_of(held, binary);

	if (file)
		return fd_budget_check(&held->budget,
				       file->path ? open_jit_file(held, file) :
						    fcntl(file->file->fd, F_DUPFD_CLOEXEC, 0));
	errno = NOT_HELD;
	if (binary->kind != BINARY_FILE || *binary->path != '/')
		return -1;

	int fd = root_open_file(held->host, -1, binary->path, LINKS_REFUSED);
	if (fd >= 0 && !binary->id.size && !file_is_the_one(fd, &binary->file)) {
		errno = ENOENT;
		close_scoped(&fd);
	}
	return fd_budget_check_unheld(&held->budget, fd);
}

static int open_beside(void *context, const struct binary *binary, const char *path)
{
	struct open_binaries *held = context;
	const struct held_file *file = file_of(held, binary);

	return fd_budget_check(&held->budget,
			       root_open_file(held->host,
					      shared_fd_number(file ? file->directory : NULL), path,
					      LINKS_FOLLOWED));
}

void open_binaries_serve(struct open_binaries *held, struct binary_settings *settings)
{
	settings->open_held = open_held;
	settings->open_beside = open_beside;
	settings->holder = held;
}

void open_binaries_store(struct open_binaries *held, const struct binary *binary, bool wait)
{
	if (!held->copier || jit_dump_is_named(binary->path) ||
	    (binary->kind != BINARY_FILE && binary->kind != BINARY_VDSO &&
	     binary->kind != BINARY_MODULE))
		return;

	const struct held_file *file = file_of(held, binary);
	struct cache_job job = { binary->kind,
				 binary->path,
				 binary->id,
				 file ? file->file : NULL,
				 file ? file->directory : NULL,
				 !binary->id.size };

	if (job.by_stamp && job.file)
		job.id = file_cache_id(&binary->file);
	if (job.id.size)
		copier_add(held->copier, job, wait);
}

void open_binaries_store_kernel(struct open_binaries *held)
{
	struct build_id id = host_kernel_build_id(held->host);

	if (held->copier && id.size)
		copier_add(held->copier, (struct cache_job){ BINARY_KERNEL, KERNEL_NAME, id },
			   false);
}

static void store_jit_file(struct open_binaries *held, struct held_file *file)
{
	if (!held->copier || !file->path)
		return;

	AUTO_CLOSE int fd = fd_budget_check(&held->budget, open_jit_file(held, file));
	if (fd < 0) {
		/* Most processes write no map, and one that an earlier process left is no fault. */
		if (errno != ENOENT && errno != ESTALE)
			copier_note_refusal(held->copier, file->path, errno);
		return;
	}
	u64 stamp = file_stamp(fd);
	if (stamp != file->copied || open_binaries_have_evicted(held))
		copier_add_jit_file(held->copier, file->path, &file->id, fd);
	file->copied = stamp;
}

void open_binaries_store_jit_files(struct open_binaries *held)
{
	AUTO_VECTOR(struct held_file *) files = { 0 };

	pthread_mutex_lock(&held->mutex);
	vector_foreach(file, &held->files)
		vector_add(&files, *file);
	pthread_mutex_unlock(&held->mutex);
	vector_foreach(file, &files)
		store_jit_file(held, *file);
}

void open_binaries_sweep(struct open_binaries *held, const struct catalog *catalog,
			 const struct pair_map *kept, u64 unapplied)
{
	AUTO_VECTOR(struct held_file *) gone = { 0 };

	vector_foreach(binary, &catalog->binaries) {
		struct held_file *file = file_of(held, *binary);

		if (file && file->kind == BINARY_JIT)
			open_binaries_note_user(held, file->process.pid);
		if (file && pair_map_get(kept, KEY(*binary), 0).number == KEPT_WHOLE)
			file->is_needed = true;
	}
	pthread_mutex_lock(&held->mutex);
	__auto_type files = held->files;
	memset(&held->files, 0, sizeof(held->files));
	pair_map_free(&held->by_key);
	pair_map_free(&held->maps_by_pid);
	vector_foreach(file, &files) {
		if ((*file)->is_needed || (*file)->round >= unapplied)
			list_file(held, *file);
		else
			vector_add(&gone, *file);
		(*file)->is_needed = false;
	}
	pthread_mutex_unlock(&held->mutex);
	vector_free(&files);

	vector_foreach(file, &gone) {
		store_jit_file(held, *file);
		free_file(*file);
	}
	mapped_files_close_unused(held->mapped);
}

bool open_binaries_are_many(const struct open_binaries *held)
{
	return held->budget.used > held->budget.most / 2;
}

bool open_binaries_have_evicted(const struct open_binaries *held)
{
	return held->copier && copier_has_evicted(held->copier);
}

bool open_binaries_has_jit_dumps(const struct open_binaries *held)
{
	return held->has_jit_dumps;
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
	/* A binary that is being read has a second descriptor, and the events need theirs. */
	held->budget.most = file_limit() / 4;
	held->budget.notices = held->host->notices;
	held->mapped = mapped_files_new(held->host, &held->budget);
	if (image)
		held->vdso_id = image->id;
	return options->cache && held->sets_ids ?
		       copier_new(options, &held->budget, &held->copier) :
		       NULL;
}

struct fd_budget *open_binaries_budget(struct open_binaries *held)
{
	return &held->budget;
}

struct error *open_binaries_finish(struct open_binaries *held)
{
	struct copier *copier = held->copier;

	held->copier = NULL;
	return copier ? copier_finish(copier) : NULL;
}

void open_binaries_free(struct open_binaries *held)
{
	if (!held)
		return;
	error_free(open_binaries_finish(held));
	vector_free_all(&held->files, free_file);
	pair_map_free(&held->by_key);
	pair_map_free(&held->maps_by_pid);
	mapped_files_free(held->mapped);
	free(held);
}
