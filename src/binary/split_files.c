#include "binary/split_files.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/cache_paths.h"
#include "binary/dwarf_package.h"
#include "binary/files.h"
#include "binary/function_ranges.h"

#include <dwarf.h>
#include <sys/mman.h>
#include <unistd.h>

struct split_files {
	struct binary *binary;
	const struct image *image;
	Dwarf *dwarf;
	bool has_looked, has_told;
	VECTOR(struct skeleton) skeletons;
	struct image *package_image; /* or NULL */
	struct dwarf_package package;
	/* What was wrong with a file that was there: among the packages, and for the last unit. */
	char *package_fault, *unit_fault;
	VECTOR(struct split_unit *) units;
	struct pair_map by_skeleton;
};

struct split_files *split_files_new(struct binary *binary, const struct image *image, Dwarf *dwarf)
{
	return copy_bytes(&(struct split_files){ binary, image, dwarf },
			  sizeof(struct split_files));
}

void split_files_free(struct split_files *files)
{
	if (!files)
		return;
	vector_free_all(&files->units, split_unit_close);
	pair_map_free(&files->by_skeleton);
	vector_free(&files->skeletons);
	image_close(files->package_image);
	free(files->package_fault);
	free(files->unit_fault);
	free(files);
}

/* Takes over the text. */
static void keep_first(char **fault, char *text)
{
	if (*fault)
		free(text);
	else
		*fault = text;
}

/* `fd` is the result of opening the path. */
static struct image *image_from(const struct split_files *files, int fd, const char *path,
				char **fault)
{
	struct image *image = fd < 0 ? NULL : binary_open_image(files->binary, fd, path);

	if (fd >= 0 && !image)
		keep_first(fault, format_text("%s is damaged: it is not an ELF file", path));
	else if (fd < 0 && errno != ENOENT && errno != ENOTDIR)
		keep_first(fault, format_text("%s cannot be opened: %s", path, strerror(errno)));
	return image;
}

/* On the heap, or NULL if the cache has no such file, or is another user's. */
static char *find_in_cache(const struct split_files *files, const char *name)
{
	const struct build_id *id = &files->image->id;
	AUTO_FREE char *path = cache_path(files->binary->settings->cache, id, name);

	return id->size && file_exists(path) ? copy_text(path) : NULL;
}

static struct image *open_cached(const struct split_files *files, const char *name, char **fault)
{
	AUTO_FREE char *path = find_in_cache(files, name);

	return path ? image_from(files, file_open_regular(path), path, fault) : NULL;
}

/* Sources are often built outside the root that --symfs gives. */
static struct image *open_named(const struct split_files *files, const char *path, char **fault)
{
	const char *symfs = files->binary->settings->symfs;
	AUTO_FREE char *rooted = format_text("%s%s", symfs ?: "", path);
	int fd = binary_open_in_root(files->binary, path);

	if (fd < 0 && errno == ENOENT && symfs)
		return image_from(files, file_open_regular(path), path, fault);
	return image_from(files, fd, rooted, fault);
}

/* Where the skeletons' file is in the binary's root, which is the binary's place for a copy. */
static const char *place_of_skeletons(const struct split_files *files)
{
	const struct binary_settings *settings = files->binary->settings;
	const char *path = files->image->path;

	if (*settings->cache && text_starts(path, settings->cache))
		return files->binary->path;
	return settings->symfs && text_starts(path, settings->symfs) ?
		       path + strlen(settings->symfs) :
		       path;
}

/* Takes over the path. */
static void add_place(text_vector *places, char *path)
{
	if (text_vector_has(places, path))
		free(path);
	else
		vector_add(places, path);
}

/* NAME.dwp, and the same in place of the name's ending. */
static void add_packages_beside(text_vector *places, const char *path)
{
	const char *dot = strrchr(text_basename(path), '.');

	add_place(places, format_text("%s.dwp", path));
	if (dot)
		add_place(places, format_text("%.*s.dwp", (int)(dot - path), path));
}

/* Takes over the image, which may be NULL. A package of an earlier build may have some units. */
static void offer_package(struct split_files *files, struct image *offered, size_t *most)
{
	AUTO_IMAGE struct image *image = offered;
	struct dwarf_package package;
	const char *fault = image ? dwarf_package_open(image, &package) : NULL;
	size_t count = 0;

	if (fault)
		keep_first(&files->package_fault,
			   format_text("%s is damaged: %s", image->path, fault));
	if (!image || fault)
		return;
	vector_foreach(skeleton, &files->skeletons)
		count += dwarf_package_has(&package, skeleton->id);
	if (count < files->skeletons.count)
		keep_first(&files->package_fault,
			   format_text("%s has only %zu of this build's %zu units", image->path,
				       count, files->skeletons.count));
	if (count <= *most)
		return;
	*most = count;
	image_close(files->package_image);
	files->package_image = image;
	files->package = package;
	image = NULL;
}

static void look_for_package(struct split_files *files)
{
	SCOPED(text_vector_free) text_vector places = { 0 };
	struct skeleton skeleton;
	size_t most = 0;
	Dwarf_Die root;

	if (files->has_looked)
		return;
	files->has_looked = true;
	for (Dwarf_CU *unit = NULL;
	     !dwarf_get_units(files->dwarf, unit, &unit, NULL, NULL, &root, NULL);)
		if (root.addr && skeleton_from(root, &skeleton))
			vector_add(&files->skeletons, skeleton);
	add_packages_beside(&places, files->binary->path);
	add_packages_beside(&places, place_of_skeletons(files));
	add_place(&places, format_text(DEBUG_ROOT "%s.dwp", files->binary->path));
	offer_package(files, open_cached(files, CACHE_PACKAGE, &files->package_fault), &most);
	for (size_t i = 0; i < places.count && most < files->skeletons.count; i++)
		offer_package(files, open_named(files, places.items[i], &files->package_fault),
			      &most);
}

static bool is_packed(const struct split_files *files, const struct skeleton *skeleton)
{
	return files->package_image && dwarf_package_has(&files->package, skeleton->id);
}

/* Relative names start from the directory of the file at `path`. */
static void add_units_beside(text_vector *places, const char *path, const struct skeleton *skeleton)
{
	int length = (int)(text_basename(path) - path);
	const char *name = skeleton->name, *directory = skeleton->directory;

	add_place(places, *name == '/' ? copy_text(name) :
					 format_text("%.*s%s/%s", *directory == '/' ? 0 : length,
						     path, directory, name));
	if (*name != '/')
		add_place(places, format_text("%.*s%s", length, path, name));
	add_place(places, format_text("%.*s%s", length, path, text_basename(name)));
}

/* Takes over the image, which may be NULL. */
static struct image *accept_unit(struct split_files *files, struct image *image, u64 id)
{
	if (!image || image_has_split_unit(image, id))
		return image;
	keep_first(&files->unit_fault,
		   format_text("%s is damaged, or is of another build", image->path));
	image_close(image);
	return NULL;
}

static char *name_in_cache(const struct skeleton *skeleton)
{
	return format_text(CACHE_UNIT, skeleton->id);
}

/* The cache comes first: a rebuild may leave a unit its id, and yet move its code. */
static struct image *find_unit(struct split_files *files, const struct skeleton *skeleton)
{
	SCOPED(text_vector_free) text_vector places = { 0 };
	AUTO_FREE char *name = name_in_cache(skeleton);

	free(files->unit_fault);
	files->unit_fault = NULL;
	add_units_beside(&places, files->binary->path, skeleton);
	add_units_beside(&places, place_of_skeletons(files), skeleton);

	struct image *image =
		accept_unit(files, open_cached(files, name, &files->unit_fault), skeleton->id);
	for (size_t i = 0; !image && i < places.count; i++)
		image = accept_unit(files, open_named(files, places.items[i], &files->unit_fault),
				    skeleton->id);
	return image;
}

static struct split_unit *open_from_bytes(struct split_files *files,
					  const struct skeleton *skeleton, const void *bytes,
					  size_t size)
{
	AUTO_CLOSE int fd = memfd_create("dwo", MFD_CLOEXEC);
	AUTO_FREE char *path = format_text("/proc/self/fd/%d", fd);

	if (fd >= 0 && bytes && file_write_all(fd, bytes, size) && !access(path, R_OK))
		return split_unit_open(files->image, skeleton, path);
	keep_first(&files->unit_fault, format_text("no copy of %s can be opened through /proc: %s",
						   skeleton->name, strerror(errno)));
	return NULL;
}

static struct split_unit *open_packed(struct split_files *files, const struct skeleton *skeleton)
{
	AUTO_OUTPUT struct output file = { 0 };
	const char *fault = dwarf_package_extract(&files->package, skeleton->id, &file);
	struct split_unit *unit =
		fault ? NULL : open_from_bytes(files, skeleton, file.data, file.length);

	if (!unit) {
		free(files->package_fault);
		files->package_fault =
			files->unit_fault ?:
				format_text("%s is damaged: %s", files->package_image->path,
					    fault ?: "a unit is not where its index says");
		files->unit_fault = NULL;
	}
	return unit;
}

/* libdw maps the file. A recorder must survive one that is cut short under it, and its path may be
 * in another root. */
static struct split_unit *open_loose(struct split_files *files, const struct skeleton *skeleton)
{
	AUTO_IMAGE struct image *image = find_unit(files, skeleton);
	size_t size = 0;

	if (image && files->binary->settings->open_held) {
		AUTO_FREE char *bytes =
			lseek(image->fd, 0, SEEK_SET) ? NULL : file_read_fd(image->fd, &size);

		return open_from_bytes(files, skeleton, bytes, size);
	}
	AUTO_FREE char *path = image ? realpath(image->path, NULL) : NULL;
	return path ? split_unit_open(files->image, skeleton, path) : NULL;
}

static void tell_of_loss(struct split_files *files, const struct skeleton *skeleton)
{
	const char *fault = files->package_fault ?: files->unit_fault;
	AUTO_FREE char *missing = format_text("%s was not found", skeleton->name);

	if (!files->has_told)
		notice(files->binary->settings->host.notices,
		       "Note: inlined functions and types are missing in %s, whose DWARF is split: "
		       "%s. Put this build's .dwo files, or %s.dwp, beside it.",
		       files->binary->label, fault ?: missing, files->binary->name);
	files->has_told = true;
}

/* GCC's id does not cover the code, so the sizes of the functions are compared as well. */
static bool fits_the_code(struct binary *binary, Dwarf_Die root)
{
	Dwarf_Addr low, high;
	Dwarf_Die die;
	u64 start, end;

	for (int done = dwarf_child(&root, &die); !done; done = dwarf_siblingof(&die, &die)) {
		if (dwarf_tag(&die) != DW_TAG_subprogram || dwarf_lowpc(&die, &low) ||
		    dwarf_highpc(&die, &high))
			continue;

		const struct symbol *symbol = binary_function_at(binary, low);
		if (symbol && symbol->start == low && symbol->end != high &&
		    function_range_at(binary, low, &start, &end) && end == symbol->end)
			return false;
	}
	return true;
}

static struct split_unit *open_unit(struct split_files *files, const struct skeleton *skeleton)
{
	look_for_package(files);
	free(files->unit_fault);
	files->unit_fault = NULL;

	struct split_unit *unit = is_packed(files, skeleton) ? open_packed(files, skeleton) : NULL;
	unit = unit ?: open_loose(files, skeleton);
	if (unit && files->binary->layout && !fits_the_code(files->binary, split_unit_root(unit))) {
		free(files->package_fault);
		files->package_fault =
			format_text("what was found for %s is of another build", skeleton->name);
		split_unit_close(unit);
		unit = NULL;
	}
	if (!unit) {
		tell_of_loss(files, skeleton);
		return NULL;
	}
	pair_map_set_pointer(&files->by_skeleton, KEY(skeleton->root.cu), 0, unit);
	return vector_add(&files->units, unit);
}

void split_files_open_unit(struct split_files *files, const struct skeleton *skeleton,
			   Dwarf_Die *root)
{
	const struct split_unit *unit =
		pair_map_get(&files->by_skeleton, KEY(skeleton->root.cu), 0).constant;

	if (unit || (unit = open_unit(files, skeleton)))
		*root = split_unit_root(unit);
}

struct error *split_files_visit(struct split_files *files, split_file_visitor *visit, void *context)
{
	look_for_package(files);
	if (files->package_image)
		TRY(visit(context, CACHE_PACKAGE, files->package_image));
	vector_foreach(skeleton, &files->skeletons) {
		AUTO_FREE char *name = name_in_cache(skeleton);
		AUTO_FREE char *copy =
			files->binary->settings->open_held ? find_in_cache(files, name) : NULL;
		AUTO_IMAGE struct image *image =
			copy || is_packed(files, skeleton) ? NULL : find_unit(files, skeleton);

		if (image)
			TRY(visit(context, name, image));
	}
	return NULL;
}
