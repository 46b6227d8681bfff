#include "base/file.h"
#include "base/text.h"
#include "binary/debug_files.h"
#include "binary/debuginfod.h"
#include "binary/files.h"
#include "cache/entries.h"
#include "cache/limit.h"
#include "cmd/home.h"
#include "cmd/input.h"
#include "profile/load.h"

struct cache_settings {
	word_list add, update, remove, purge;
	const char *missing, *max_size, *debuginfod;
	bool list, purge_all, force;
	int verbosity;
};

#define SETTINGS struct cache_settings

static const struct option options[] = {
	OPTION(LIST, 'a', "add", add, "FILES",
	       "copy these binaries, and their debug files, into the cache"),
	OPTION(LIST, 'u', "update", update, "FILES", "the same, in place of what the cache has"),
	OPTION(LIST, 'r', "remove", remove, "FILES",
	       "remove the entries with these files' build ids"),
	OPTION(LIST, 'p', "purge", purge, "FILES", "remove every version of these paths"),
	FLAG('P', "purge-all", purge_all, "remove everything"),
	TEXT(0, "max-size", max_size, "SIZE",
	     "remove the longest unused entries until the rest fit, as in 2G"),
	FLAG('l', "list", list, "list the entries"),
	TEXT('M', "missing", missing, "FILE",
	     "list the binaries of this recording that the cache lacks"),
	FLAG('f', "force", force, "read a recording that belongs to another user"),
	OPTION(ATTACHED_TEXT, 0, "debuginfod", debuginfod, "URL",
	       "fetch debug files from this server, or from DEBUGINFOD_URLS"),
	OPTION(COUNT, 'v', "verbose", verbosity, NULL, "name each entry that is added or removed"),
	{ 0 },
};

struct job {
	const struct cache_settings *settings;
	const char *cache;
	struct catalog *catalog;
};

/* The path is the file's real one, and `id` is NULL if there is no such file. */
typedef struct error *file_action(const struct job *job, const char *path,
				  const struct build_id *id);

/* Those with the build id if one is given, else those of the path if one is given, else all. */
static struct error *remove_entries(const struct job *job, const char *path,
				    const struct build_id *id, size_t *count)
{
	SCOPED(cache_entries_free) cache_entry_vector entries = { 0 };

	*count = 0;
	cache_list(job->cache, &entries);
	vector_foreach(entry, &entries) {
		if (id ? !build_id_equal(id, &entry->id) : path && !text_equal(path, entry->name))
			continue;
		TRY(cache_remove(job->cache, entry));
		++*count;
		if (job->settings->verbosity)
			notice(job->catalog->settings.host.notices, "Removed %s %s",
			       build_id_text(&entry->id).text, entry->name);
	}
	return NULL;
}

static struct error *check_id(const char *path, const struct build_id *id)
{
	if (!id)
		return error_system("cannot read %s", path);
	return id->size ? NULL :
			  error_new("%s is not an ELF file with a build id. Link it with "
				    "-Wl,--build-id.",
				    path);
}

static struct error *store(const struct job *job, const char *path, const struct build_id *id,
			   const char *file, const char *source, bool is_split)
{
	AUTO_CLOSE int fd = file_open_regular(source);

	if (fd < 0)
		return error_system("cannot read %s", source);
	cache_keep(job->cache, id);
	return (is_split ? cache_store_whole : cache_store_elf)(job->cache, id, path, file, fd);
}

static struct error *store_debug_file(void *context, const struct debug_file *file)
{
	const struct job *job = context;

	cache_keep(job->cache, file->entry_id);
	return file->may_not_last ? store(job, file->entry_path, file->entry_id, file->name,
					  file->image->path, file->is_split) :
				    NULL;
}

static struct error *add_file(const struct job *job, const char *path, const struct build_id *id)
{
	TRY(check_id(path, id));

	struct binary *binary = catalog_get(job->catalog, BINARY_FILE, path, id, 0);
	const struct image *image = binary_executable(binary);

	/* A debug file has the build id of its binary, and no code. */
	TRY(store(job, path, id,
		  image && !image_section(image, ".text", NULL) ? CACHE_DEBUG : CACHE_ELF, path,
		  false));
	TRY(debug_files_visit(binary, store_debug_file, (void *)job));
	if (job->settings->verbosity)
		notice(job->catalog->settings.host.notices, "Added %s %s", build_id_text(id).text,
		       path);
	return NULL;
}

static struct error *update_file(const struct job *job, const char *path, const struct build_id *id)
{
	size_t count;

	TRY(check_id(path, id));
	TRY(remove_entries(job, path, id, &count));
	return add_file(job, path, id);
}

static struct error *remove_named(const struct job *job, const char *path,
				  const struct build_id *id)
{
	size_t count;

	TRY(remove_entries(job, path, id, &count));
	if (!count)
		notice(job->catalog->settings.host.notices,
		       "Note: %s is not in the cache. `sear buildid-cache --list` shows what is.",
		       path);
	return NULL;
}

static struct error *remove_file(const struct job *job, const char *path, const struct build_id *id)
{
	struct error *error = check_id(path, id);

	return error ? error_advise(error, "To remove entries by their path, use --purge.") :
		       remove_named(job, path, id);
}

static struct error *purge_file(const struct job *job, const char *path,
				UNUSED const struct build_id *id)
{
	return remove_named(job, path, NULL);
}

/* A file that is gone still has a real path if its directory exists. */
static char *real_path(const char *path)
{
	AUTO_FREE char *directory = copy_text_part(path, (size_t)(text_basename(path) - path));
	AUTO_FREE char *real_directory = realpath(*directory ? directory : ".", NULL);

	return realpath(path, NULL) ?:
		       real_directory && *path != '[' ?
		       format_text("%s/%s", real_directory, text_basename(path)) :
		       copy_text(path);
}

static struct error *for_each_file(const struct job *job, const word_list *lists, file_action *act)
{
	SCOPED(text_vector_free) text_vector files = { 0 };

	vector_foreach(list, lists)
		text_split(*list, ",", &files);
	vector_foreach(file, &files) {
		AUTO_FREE char *path = real_path(*file);
		AUTO_CLOSE int fd = file_open_regular(path);
		struct build_id id = fd < 0 ? (struct build_id){ 0 } : image_build_id_of(fd);

		TRY(act(job, path, fd < 0 ? NULL : &id));
	}
	return NULL;
}

static void print_entry(struct output *out, const struct build_id *id, const char *name)
{
	output_printf(out, "%s ", build_id_text(id).text);
	output_printable(out, name);
	output_char(out, '\n');
}

static struct error *print_missing(const struct invocation *invocation,
				   const struct cache_settings *settings)
{
	SCOPED(recording_close) struct recording recording = { 0 };

	TRY(open_input(
		invocation,
		&(struct input_settings){ .path = settings->missing, .force = settings->force },
		READ_TWICE, &recording));
	TRY(profile_find_hits(&recording));
	vector_foreach(binary, &recording.catalog->binaries) {
		AUTO_FREE char *entry = cache_path(invocation->cache, &(*binary)->id, ".");

		if (binary_is_hit(*binary) && (*binary)->id.size && !file_exists(entry))
			print_entry(invocation->out, &(*binary)->id, (*binary)->path);
	}
	return NULL;
}

static struct error *change_cache(const struct job *job, u64 limit)
{
	const struct cache_settings *settings = job->settings;
	size_t count;

	TRY(for_each_file(job, &settings->remove, remove_file));
	TRY(for_each_file(job, &settings->purge, purge_file));
	if (settings->purge_all)
		TRY(remove_entries(job, NULL, NULL, &count));
	TRY(for_each_file(job, &settings->add, add_file));
	TRY(for_each_file(job, &settings->update, update_file));
	return settings->max_size || (limit && settings->add.count + settings->update.count) ?
		       cache_limit_enforce(&(struct cache_limit){ job->cache, limit }) :
		       NULL;
}

static struct error *run(struct invocation *invocation, void *own_settings)
{
	const struct cache_settings *settings = own_settings;
	const char *servers = debuginfod_choice(invocation, settings->debuginfod);
	struct binary_settings binaries = { .host = invocation->host, .cache = invocation->cache };
	SCOPED(cache_entries_free) cache_entry_vector entries = { 0 };
	u64 limit = 0;

	if (!(settings->add.count + settings->update.count + settings->remove.count +
	      settings->purge.count) &&
	    !settings->purge_all && !settings->max_size && !settings->list && !settings->missing)
		return error_usage("say what to do with the cache, as with --list or --add FILE");
	TRY(configured_cache_limit(invocation, &limit));
	TRY(need_cache(invocation));
	if (settings->max_size && !text_to_size(settings->max_size, &limit))
		return error_usage("'%s' is not a size such as 2G", settings->max_size);
	if (servers)
		TRY(debuginfod_new(servers, invocation->host.notices, &binaries.debuginfod));

	struct job job = { settings, invocation->cache, catalog_new(&binaries) };
	struct error *error = change_cache(&job, limit);
	catalog_free(job.catalog);
	debuginfod_free(binaries.debuginfod);
	TRY(error);
	if (settings->list)
		cache_list(invocation->cache, &entries);
	vector_foreach(entry, &entries)
		print_entry(invocation->out, &entry->id, entry->name);
	return settings->missing ? print_missing(invocation, settings) : NULL;
}

const struct command buildid_cache_command = {
	.name = "buildid-cache",
	.summary = "manage the copies of binaries that keep recordings readable",
	.options = options,
	DEFAULTS(0),
	.run = run,
};
