#include "cmd/record_span.h"

#include "base/file.h"
#include "binary/catalog.h"
#include "binary/files.h"
#include "kernel/mappings.h"
#include "kernel/workload.h"
#include "types/span_points.h"

#include <sys/mman.h>
#include <unistd.h>

/* The kernel takes a while to remove each, for each CPU. */
#define MOST_PROBES 64
#define SEMAPHORE_SHIFT 32

struct span_search {
	const struct capture_options *capture;
	struct catalog *catalog;
	struct arena arena;
	struct suggestion names[2]; /* a function, or two USDT probes */
	text_vector files;
	span_point_vector points;
};

static void add_file(text_vector *files, char *path)
{
	if (path && !text_vector_has(files, path))
		vector_add(files, path);
	else
		free(path);
}

/* Through its root, for the sake of containers. */
static void add_files_of(const struct host *host, const char *ids, text_vector *files)
{
	int pid = (int)strtol(ids, NULL, 10);
	SCOPED(process_mappings_free)
	struct process_mappings mappings = process_mappings_read(host, pid, pid);

	add_file(files, format_text("%s/%d/exe", host->procfs, pid));
	vector_foreach(mapping, &mappings.list)
		if (mapping->protection & PROT_EXEC && *mapping->path == '/')
			add_file(files,
				 format_text("%s/%d/root%s", host->procfs, pid, mapping->path));
}

static struct error *search_file(struct span_search *search, const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	struct build_id id = fd < 0 ? (struct build_id){ 0 } : image_build_id_of(fd);
	struct binary *binary = catalog_get(search->catalog, BINARY_FILE, path, &id, 0);

	if (fd < 0 || !binary_executable(binary))
		return search->files.count > 1 ?
			       NULL :
			       error_new("%s is no program or library that sear can read. Name the "
					 "one that has the code, as in --span NAME@FILE.",
					 path);
	if (!search->names[1].word)
		return span_points_of_function(binary, search->names, &search->points);
	span_points_of_mark(binary, &search->names[0], SPAN_BEGIN_MARK, &search->arena,
			    &search->points);

	size_t beginnings = search->points.count;
	if (beginnings)
		span_points_of_mark(binary, &search->names[1], SPAN_END_MARK, &search->arena,
				    &search->points);
	if (beginnings && beginnings == search->points.count) {
		search->names[0] = search->names[1];
		search->points.count = 0;
	}
	return NULL;
}

static struct error *add_selectors(const struct span_search *search, const char *path)
{
	const struct pmu *uprobe;

	TRY(event_sources_uprobe(search->capture->sources, "--span", &uprobe));
	if (search->points.count > MOST_PROBES)
		return error_new("%s needs %zu probes, and the limit is %d. Choose a caller, or "
				 "one overload by its raw name.",
				 search->capture->span, search->points.count, MOST_PROBES);
	vector_foreach(point, &search->points) {
		selector_vector *selectors = search->capture->selectors;
		u32 place = (u32)selectors->count;

		vector_add(
			selectors,
			(struct selector){ .attr = { .type = uprobe->type,
						     .config = point->semaphore << SEMAPHORE_SHIFT,
						     .probe_offset = point->offset },
					   .name = format_text("--span %s", search->capture->span),
					   .leader = place,
					   .members = 1,
					   .span_role = point->role,
					   /* A child cannot inherit it: the kernel would look for
					      the path in the parent. */
					   .on_whole_cpus = true,
					   .probed_file = copy_text(path),
					   .stacks.method = STACKS_NONE });
	}
	return NULL;
}

static struct error *search_files(struct span_search *search)
{
	vector_foreach(path, &search->files) {
		TRY(search_file(search, *path));
		if (search->points.count)
			return add_selectors(search, *path);
	}
	if (!search->files.count)
		return error_usage("say which program has it, as in --span NAME@FILE");

	AUTO_FREE char *guess = search->names->best ?
					format_text("Did you mean %s? ", search->names->best) :
					copy_text("");
	return error_new("%s has no %s %s. %s%sIf it is in a library, say --span NAME@FILE.",
			 search->files.items[0], search->names[1].word ? "USDT probe" : "function",
			 search->names->word, guess,
			 search->names[1].word ? "`readelf -n` lists its probes. " :
						 "It may be inlined, or stripped. ");
}

static void parse_names(struct span_search *search, char *text)
{
	const struct capture_options *capture = search->capture;
	AUTO_FREE char *program = capture->command ? workload_find(capture->command[0]) : NULL;
	char *file = text;

	strsep(&file, "@");
	if (file)
		add_file(&search->files, realpath(file, NULL) ?: copy_text(file));
	else if (capture->target.pids || capture->target.tids)
		add_files_of(&capture->sources->host, capture->target.pids ?: capture->target.tids,
			     &search->files);
	else if (program)
		add_file(&search->files, realpath(program, NULL));

	/* A function's name may have a comma too, among template arguments. */
	char *second = strchr(text, '<') ? NULL : strchr(text, ',');
	if (second)
		*second++ = '\0';
	search->names[0].word = text_trim(text);
	search->names[1].word = second ? text_trim(second) : NULL;
}

struct error *record_span_add_probes(const struct invocation *invocation,
				     const struct capture_options *capture)
{
	AUTO_FREE char *text = copy_text(capture->span);

	if (capture->target.by_thread || capture->target.cpus || capture->alloc_interval ||
	    capture->overwrite || capture->time == CHOICE_NO || !*text)
		return error_usage("--span takes a function, and cannot go with --per-thread, -C, "
				   "--alloc, --overwrite or --no-timestamp");
	if (geteuid())
		return error_new(
			"--span puts probes into the program, which needs root. Use sudo.");

	struct span_search search = { capture, catalog_new(&(struct binary_settings){
						       .host = invocation->host,
						       .cache = invocation->cache }) };
	parse_names(&search, text);

	struct error *error = search_files(&search);
	vector_free(&search.points);
	text_vector_free(&search.files);
	arena_free(&search.arena);
	catalog_free(search.catalog);
	return error;
}
