#include "binary/debug_files.h"

#include "binary/cache_paths.h"
#include "binary/files.h"
#include "binary/split_files.h"

struct visit {
	struct binary *binary;
	const struct image *debug;
	debug_file_visitor *function;
	void *context;
};

static struct error *visit_split_file(void *context, const char *name, const struct image *image)
{
	const struct visit *visit = context;

	return visit->function(
		visit->context,
		&(struct debug_file){ image, visit->binary->path, name, &visit->debug->id,
				      !binary_file_will_last(visit->binary, image), true });
}

static struct error *visit_split_files(struct visit *visit)
{
	Dwarf *dwarf = image_has_skeletons(visit->debug) ?
			       binary_begin_dwarf(visit->binary, visit->debug) :
			       NULL;
	struct split_files *files =
		dwarf ? split_files_new(visit->binary, visit->debug, dwarf) : NULL;
	struct error *error = files ? split_files_visit(files, visit_split_file, visit) : NULL;

	split_files_free(files);
	dwarf_end(dwarf);
	return error;
}

static struct error *visit_whole_file(const struct visit *visit, const struct image *image,
				      const char *entry_path)
{
	return visit->function(
		visit->context,
		&(struct debug_file){ image, entry_path, CACHE_DEBUG, &image->id,
				      !binary_file_will_last(visit->binary, image) });
}

struct error *debug_files_visit(struct binary *binary, debug_file_visitor *function, void *context)
{
	const struct image *debug =
		binary_image_with(binary, ".debug_info") ?: binary_image_with(binary, ".symtab");
	struct visit visit = { binary, debug, function, context };

	/* MiniDebugInfo is a part of the executable. */
	if (!debug || !debug->id.size || debug->owned_bytes)
		return NULL;
	if (debug != binary_executable(binary))
		TRY(visit_whole_file(&visit, debug, binary->path));
	if (!image_section(debug, ".gnu_debugaltlink", NULL))
		return visit_split_files(&visit);

	/* Without the shared file no DWARF is read, and libdw would go looking for it. */
	AUTO_IMAGE struct image *shared = binary_find_shared(binary, debug);
	return shared ? visit_whole_file(&visit, shared, shared->path) : NULL;
}
