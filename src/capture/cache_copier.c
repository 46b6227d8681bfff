#include "capture/cache_copier.h"

#include "base/file.h"
#include "binary/catalog.h"
#include "binary/debug_files.h"
#include "binary/debuginfod.h"
#include "binary/go_table.h"
#include "binary/jit_file.h"
#include "cache/limit.h"
#include "kernel/process_root.h"

#include <fcntl.h>
#include <sys/stat.h>

struct copier {
	const struct capture_options *options;
	struct notices *notices; /* NULL if we are to be quiet */
	struct fd_budget *budget;
	struct debuginfod *debuginfod;
	struct queue jobs;
	pthread_t thread;
	bool has_thread;
	atomic_bool has_evicted, has_refused;
	pthread_mutex_t mutex; /* for the rest */
	struct cache_limit limit;
	struct error *error;
};

/* A job while it runs. */
struct copying {
	struct copier *copier;
	const struct cache_job *job;
	int fd;
};

/* With the mutex held. A recording may run for months, so the user hears of the first one too. */
static void note_eviction(struct copier *copier)
{
	if (copier->limit.removed_entries && !atomic_exchange(&copier->has_evicted, true))
		notice(copier->notices,
		       "Note: the cache in %s has reached its limit of %.1f MB%s, so the entries "
		       "that "
		       "have gone unused for longest are being removed. Recordings that need them "
		       "will lack names. To keep them, raise the limit with `sear config "
		       "buildid.max-size=SIZE`; 0 means none.",
		       copier->limit.directory, (double)cache_limit_bytes(&copier->limit) / MIB,
		       copier->limit.bytes == CACHE_USUAL_LIMIT ?
			       " (each entry counts as at least 64 KiB)" :
			       "");
}

static struct error *admit(struct copier *copier, const struct cache_job *job, u64 size)
{
	LOCK(&copier->mutex);
	struct error *error = cache_limit_admit(&copier->limit, &job->id, job->path, size);

	note_eviction(copier);
	return error;
}

static u64 size_of(int fd)
{
	struct stat status;

	return fstat(fd, &status) ? 0 : (u64)status.st_size;
}

static struct error *store_contents(struct copier *copier, const struct cache_job *job,
				    const char *file, struct cache_contents contents)
{
	TRY(admit(copier, job, contents.size));
	return cache_store(copier->options->cache, &job->id, job->path, file, contents);
}

static struct error *store_elf(struct copier *copier, const struct cache_job *job, const char *file,
			       int fd)
{
	if (cache_has_elf(copier->options->cache, &job->id, file, size_of(fd)))
		return NULL;
	TRY(admit(copier, job, size_of(fd)));
	return cache_store_elf(copier->options->cache, &job->id, job->path, file, fd);
}

static struct error *store_kallsyms(struct copier *copier, const struct cache_job *job)
{
	if (cache_has(copier->options->cache, &job->id, CACHE_KALLSYMS))
		return NULL;

	AUTO_FREE char *source = format_text("%s/kallsyms", copier->options->sources->host.procfs);
	size_t size = 0;
	AUTO_FREE char *text = file_read(source, &size);

	return text ? store_contents(copier, job, CACHE_KALLSYMS,
				     (struct cache_contents){ .bytes = text, .size = size }) :
		      NULL;
}

static struct error *store_vdso(struct copier *copier, const struct cache_job *job)
{
	struct cache_contents contents = { 0 };

	if (job->file)
		return store_elf(copier, job, CACHE_VDSO, job->file->fd);
	contents.bytes = host_vdso(&contents.size);
	return cache_has(copier->options->cache, &job->id, CACHE_VDSO) ?
		       NULL :
		       store_contents(copier, job, CACHE_VDSO, contents);
}

static int open_copied(void *context, UNUSED const struct binary *binary)
{
	const struct copying *copying = context;

	return fd_budget_check(copying->copier->budget, fcntl(copying->fd, F_DUPFD_CLOEXEC, 0));
}

static int open_beside(void *context, UNUSED const struct binary *binary, const char *path)
{
	const struct copying *copying = context;

	return fd_budget_check(copying->copier->budget,
			       root_open_file(&copying->copier->options->sources->host,
					      shared_fd_number(copying->job->root), path,
					      LINKS_FOLLOWED));
}

/* A debug file beside the binary is lost with the next build, and one in a container with that. The
 * system's own stay where they are. */
static struct error *store_debug_file(void *context, const struct debug_file *file)
{
	struct copier *copier = context;
	struct cache_job job = { BINARY_FILE, file->entry_path, *file->entry_id };

	if (!file->may_not_last)
		return NULL;
	if (!file->is_split)
		return store_elf(copier, &job, file->name, file->image->fd);
	TRY(admit(copier, &job, size_of(file->image->fd)));
	return cache_store_whole(copier->options->cache, &job.id, job.path, file->name,
				 file->image->fd);
}

static struct error *store_debug_files(struct copying *copying)
{
	const struct capture_options *options = copying->copier->options;
	const struct cache_job *job = copying->job;
	struct catalog *catalog =
		catalog_new(&(struct binary_settings){ .host = options->sources->host,
						       .cache = options->cache,
						       .debuginfod = copying->copier->debuginfod,
						       .open_held = open_copied,
						       .open_beside = open_beside,
						       .holder = copying });
	struct error *error =
		debug_files_visit(catalog_get(catalog, BINARY_FILE, job->path, &job->id, 0),
				  store_debug_file, copying->copier);

	catalog_free(catalog);
	return error;
}

static struct error *store_file(struct copier *copier, const struct cache_job *job)
{
	enum links links = job->kind == BINARY_MODULE ? LINKS_FOLLOWED : LINKS_REFUSED;
	const struct host *host = &copier->options->sources->host;
	AUTO_CLOSE int own = job->file ? -1 : root_open_file(host, -1, job->path, links);
	struct build_id found = own < 0 ? (struct build_id){ 0 } : image_build_id_of(own);
	struct copying copying = { copier, job, job->file ? job->file->fd : own };

	if (!job->file && !build_id_equal(&found, &job->id)) {
		fd_budget_check_unheld(copier->budget, -1);
		return NULL;
	}
	TRY(store_elf(copier, job, CACHE_ELF, copying.fd));
	return store_debug_files(&copying);
}

/* Go's linker puts a hash of the contents near the start, so the stamp tells its builds apart. */
static struct error *store_if_go(struct copier *copier, const struct cache_job *job)
{
	int fd = job->file->fd;
	AUTO_IMAGE struct image *image =
		image_from_fd(fd_budget_check(copier->budget, fcntl(fd, F_DUPFD_CLOEXEC, 0)),
			      job->path, IMAGE_READ);

	if (!image || !image_is_go(image) || cache_has(copier->options->cache, &job->id, CACHE_ELF))
		return NULL;
	return store_contents(copier, job, CACHE_ELF,
			      (struct cache_contents){ .fd = fd, .size = size_of(fd) });
}

static void keep_error(struct copier *copier, struct error *error)
{
	LOCK(&copier->mutex);

	copier->error = error_first(copier->error, error);
}

static void run_job(struct copier *copier, const struct cache_job *job)
{
	keep_error(copier, job->kind == BINARY_KERNEL ? store_kallsyms(copier, job) :
			   job->kind == BINARY_VDSO   ? store_vdso(copier, job) :
			   job->by_stamp	      ? store_if_go(copier, job) :
							store_file(copier, job));
}

static void *run(void *context)
{
	struct copier *copier = context;

	for (struct cache_job *job; (job = queue_take(&copier->jobs)); free(job)) {
		run_job(copier, job);
		shared_fd_drop(job->file);
		shared_fd_drop(job->root);
		free((void *)job->path);
	}
	return NULL;
}

struct error *copier_new(const struct capture_options *options, struct fd_budget *budget,
			 struct copier **made)
{
	struct notices *notices = options->sources->host.notices;
	struct debuginfod *servers = NULL;

	if (options->debuginfod)
		TRY(debuginfod_new(options->debuginfod, notices, &servers));

	struct copier *copier = *made = NEW(struct copier);
	*copier = (struct copier){ options, options->quiet ? NULL : notices, budget, servers,
				   .limit = { options->cache, options->cache_limit } };
	copier->has_thread = thread_start(&copier->thread, run, copier);
	return NULL;
}

void copier_add(struct copier *copier, struct cache_job job, bool wait)
{
	if (wait || !copier->has_thread) {
		run_job(copier, &job);
		return;
	}
	job.path = copy_text(job.path);
	shared_fd_share(job.file);
	shared_fd_share(job.root);
	queue_put(&copier->jobs, copy_bytes(&job, sizeof(job)));
}

void copier_add_jit_file(struct copier *copier, const char *path, const struct build_id *id, int fd)
{
	struct cache_contents contents = { .fd = fd, .size = size_of(fd) };

	if (contents.size)
		keep_error(copier,
			   store_contents(copier, &(struct cache_job){ BINARY_JIT, path, *id },
					  CACHE_JIT, contents));
}

void copier_note_refusal(struct copier *copier, const char *path, int number)
{
	if (atomic_exchange(&copier->has_refused, true))
		return;
	if (jit_file_refusal(number))
		notice(copier->notices, "Note: %s was not cached, since it %s.", path,
		       jit_file_refusal(number));
	else
		notice(copier->notices, "Note: %s was not cached, since it cannot be opened: %s.",
		       path, strerror(number));
}

bool copier_has_evicted(const struct copier *copier)
{
	return copier->has_evicted;
}

struct error *copier_finish(struct copier *copier)
{
	struct cache_limit *limit = &copier->limit;

	queue_close(&copier->jobs);
	if (copier->has_thread)
		pthread_join(copier->thread, NULL);

	struct error *error = copier->error;
	/* The user may have lowered the limit, or perf may have added to the cache. */
	if (limit->bytes != CACHE_USUAL_LIMIT && limit->bytes != CACHE_NO_LIMIT)
		error = error_first(error, cache_limit_enforce(limit));
	note_eviction(copier);
	if (limit->removed_entries)
		notice(copier->notices, "Note: entries removed from the cache: %llu, with %.1f MB.",
		       limit->removed_entries, (double)limit->removed_bytes / MIB);
	queue_free(&copier->jobs);
	debuginfod_free(copier->debuginfod);
	free(copier);
	return error;
}
