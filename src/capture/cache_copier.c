#include "capture/cache_copier.h"

#include "base/file.h"
#include "binary/catalog.h"
#include "binary/debuginfod.h"
#include "binary/files.h"
#include "cache/entries.h"
#include "cache/store.h"

#include <fcntl.h>

struct copier {
	const struct capture_options *options;
	struct debuginfod *debuginfod;
	struct queue jobs;
	pthread_t thread;
	bool has_thread;
	pthread_mutex_t mutex; /* for the error */
	struct error *error;
};

struct job {
	enum binary_kind kind;
	struct build_id id;
	int fd;
	char path[];
};

static struct error *store_kallsyms(const struct capture_options *options, const struct job *job)
{
	AUTO_FREE char *stored = cache_path(options->cache, &job->id, CACHE_KALLSYMS);
	AUTO_FREE char *source = format_text("%s/kallsyms", options->sources->host.procfs);
	AUTO_CLOSE int fd = file_exists(stored) ? -1 : file_open_regular(source);

	return fd < 0 ? NULL :
			cache_store(options->cache, &job->id, job->path, CACHE_KALLSYMS,
				    (struct cache_contents){ .fd = fd });
}

static struct error *store_vdso(const struct capture_options *options, const struct job *job)
{
	AUTO_FREE char *stored = cache_path(options->cache, &job->id, CACHE_VDSO);
	struct cache_contents contents;

	if (job->fd >= 0)
		return cache_store_elf(options->cache, &job->id, job->path, CACHE_VDSO, job->fd);
	contents.bytes = host_vdso(&contents.size);
	return file_exists(stored) ?
		       NULL :
		       cache_store(options->cache, &job->id, job->path, CACHE_VDSO, contents);
}

static int open_jobs_file(void *job, UNUSED const struct binary *binary)
{
	return fcntl(((const struct job *)job)->fd, F_DUPFD_CLOEXEC, 0);
}

/* A debug file beside the binary is lost with the next build. The system's own stay where they are.
 */
static struct error *store_debug_file(const struct copier *copier, struct job *job)
{
	const struct capture_options *options = copier->options;
	struct catalog *catalog =
		catalog_new(&(struct binary_settings){ .host = options->sources->host,
						       .cache = options->cache,
						       .debuginfod = copier->debuginfod,
						       .open_held = open_jobs_file,
						       .holder = job });
	const struct image *debug = binary_unsettled_debug_image(
		catalog_get(catalog, BINARY_FILE, job->path, &job->id, 0));
	struct error *error = debug ? cache_store_elf(options->cache, &job->id, job->path,
						      CACHE_DEBUG, debug->fd) :
				      NULL;

	catalog_free(catalog);
	return error;
}

static struct error *store_file(const struct copier *copier, struct job *job)
{
	AUTO_CLOSE int own = job->fd < 0 ? file_open_regular(job->path) : -1;
	struct build_id found = own < 0 ? (struct build_id){ 0 } : image_build_id_of(own);

	if (job->fd < 0 && !build_id_equal(&found, &job->id))
		return NULL;
	job->fd = MAX(job->fd, own);
	TRY(cache_store_elf(copier->options->cache, &job->id, job->path, CACHE_ELF, job->fd));
	return store_debug_file(copier, job);
}

static struct error *store(const struct copier *copier, struct job *job)
{
	switch (job->kind) {
	case BINARY_KERNEL:
		return store_kallsyms(copier->options, job);
	case BINARY_VDSO:
		return store_vdso(copier->options, job);
	case BINARY_JIT:
	case BINARY_JIT_DUMP:
		return cache_store(copier->options->cache, &job->id, job->path, CACHE_JIT,
				   (struct cache_contents){ .fd = job->fd });
	default:
		return store_file(copier, job);
	}
}

static void run_job(struct copier *copier, struct job *job)
{
	struct error *error = store(copier, job);
	LOCK(&copier->mutex);

	copier->error = error_first(copier->error, error);
	free(job);
}

static void *run(void *context)
{
	struct copier *copier = context;

	for (struct job *job; (job = queue_take(&copier->jobs));)
		run_job(copier, job);
	return NULL;
}

struct error *copier_new(const struct capture_options *options, struct copier **copier)
{
	struct debuginfod *servers = NULL;

	if (options->debuginfod)
		TRY(debuginfod_new(options->debuginfod, options->sources->host.notices, &servers));
	*copier = NEW(struct copier);
	(*copier)->options = options;
	(*copier)->debuginfod = servers;
	(*copier)->has_thread = thread_start(&(*copier)->thread, run, *copier);
	return NULL;
}

void copier_add(struct copier *copier, enum binary_kind kind, const char *path,
		const struct build_id *id, int fd, bool wait)
{
	struct job *job = allocate(sizeof(*job) + strlen(path) + 1, 1);

	job->kind = kind;
	job->id = *id;
	job->fd = fd;
	memcpy(job->path, path, strlen(path) + 1);
	if (wait || !copier->has_thread)
		run_job(copier, job);
	else
		queue_put(&copier->jobs, job);
}

struct error *copier_finish(struct copier *copier)
{
	queue_close(&copier->jobs);
	if (copier->has_thread)
		pthread_join(copier->thread, NULL);

	struct error *error = copier->error;
	if (copier->options->cache_limit)
		error = error_first(
			error, cache_trim(copier->options->cache, copier->options->cache_limit));
	queue_free(&copier->jobs);
	debuginfod_free(copier->debuginfod);
	free(copier);
	return error;
}
