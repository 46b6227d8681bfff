#include "binary/files.h"

#include "base/file.h"
#include "base/output.h"
#include "base/text.h"
#include "binary/cache_paths.h"
#include "binary/debuginfod.h"
#include "binary/file_identity.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <lzma.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <zlib.h>

#define MAX_EMBEDDED_SIZE (256 * MIB)

typedef struct image *finder(struct binary *binary);

struct binary_files {
	VECTOR(struct image *) images; /* by finder; NULL where it found nothing */
	const struct image *executable;
};

bool settings_match_running_release(const struct binary_settings *settings)
{
	struct utsname system;

	return settings->kernel_release && !uname(&system) &&
	       text_equal(system.release, settings->kernel_release);
}

/* The recorded build id, or else that of the file at the recorded path. */
static const struct build_id *wanted_id(const struct binary *binary)
{
	return binary->id.size || !binary->files->executable ? &binary->id :
							       &binary->files->executable->id;
}

static struct image *accept_image(struct binary *binary, struct image *image)
{
	const struct build_id *id = wanted_id(binary);

	if (image && (!id->size || build_id_equal(id, &image->id)))
		return image;
	if (!binary->files->executable)
		binary->trouble = image ? TROUBLE_CHANGED : TROUBLE_DAMAGED;
	image_close(image);
	return NULL;
}

/* New descriptors take the lowest free number, so a high one shows that few are left. */
static bool is_among_the_last(int fd)
{
	struct rlimit limit;

	return !getrlimit(RLIMIT_NOFILE, &limit) && (rlim_t)fd >= limit.rlim_cur / 2;
}

/* A recorder must survive a binary that is cut short under it. */
static enum image_access access_for(const struct binary *binary, int fd)
{
	if (binary->kind == BINARY_MODULE)
		return IMAGE_PACKED;
	if (!binary->settings->open_held)
		return IMAGE_MAPPED;

	bool needs_checksum = binary->files->executable && !wanted_id(binary)->size;

	return needs_checksum || is_among_the_last(fd) ? IMAGE_READ_WHOLE : IMAGE_READ;
}

bool binary_note_unread(struct binary *binary, const char *path)
{
	int number = errno;

	/* Another user's cache says nothing about whether it has the file. */
	if (number == ENOENT || number == ENOTDIR ||
	    (number == EACCES && *binary->settings->cache &&
	     text_starts(path, binary->settings->cache) && access(path, F_OK)))
		return false;
	if (!binary->unread_path) {
		binary->unread_path = copy_text(path);
		binary->unread_number = number;
	}
	return true;
}

/* `fd` is the result of opening the path. */
static struct image *try_opened(struct binary *binary, int fd, const char *path)
{
	if (fd >= 0)
		return accept_image(binary, image_from_fd(fd, path, access_for(binary, fd)));
	if (binary_note_unread(binary, path) && binary->trouble == TROUBLE_MISSING)
		binary->trouble = TROUBLE_UNREADABLE;
	return NULL;
}

/* Takes over the path, which may be NULL. */
static struct image *try_path(struct binary *binary, char *owned_path)
{
	AUTO_FREE char *path = owned_path;

	return path ? try_opened(binary, file_open_regular(path), path) : NULL;
}

static const char *root(const struct binary *binary)
{
	return binary->settings->symfs ?: "";
}

static bool has_own_root(const struct binary *binary)
{
	return binary->settings->open_beside && !binary->settings->symfs;
}

static int open_in_our_root(const struct binary *binary, const char *path)
{
	AUTO_FREE char *rooted = format_text("%s%s", root(binary), path);

	return file_open_regular(rooted);
}

int binary_open_in_root(const struct binary *binary, const char *path)
{
	const struct binary_settings *settings = binary->settings;

	return has_own_root(binary) ? settings->open_beside(settings->holder, binary, path) :
				      open_in_our_root(binary, path);
}

struct image *binary_open_image(const struct binary *binary, int fd, const char *path)
{
	return image_from_fd(fd, path, binary->settings->open_held ? IMAGE_READ : IMAGE_MAPPED);
}

bool binary_file_will_last(const struct binary *binary, const struct image *image)
{
	const char *cache = binary->settings->cache;
	struct stat opened, ours;

	if (!text_starts(image->path, DEBUG_ROOT "/") &&
	    !(*cache && text_starts(image->path, cache) && image->path[strlen(cache)] == '/'))
		return false;
	/* A container has its own file at such a path. */
	return image->fd < 0 || (!fstat(image->fd, &opened) && !stat(image->path, &ours) &&
				 file_is_same(&opened, &ours));
}

static struct image *find_vmlinux(struct binary *binary)
{
	static const char *const places[][2] = {
		{ "/boot/vmlinux-", "" },
		{ DEBUG_ROOT "/boot/vmlinux-", "" },
		{ "/lib/modules/", "/build/vmlinux" },
		{ DEBUG_ROOT "/lib/modules/", "/vmlinux" },
	};
	const char *release = binary->settings->kernel_release;
	struct image *image = NULL;

	if (binary->settings->vmlinux)
		return try_path(binary, copy_text(binary->settings->vmlinux));
	for (size_t i = 0; release && binary->id.size && !image && i < ARRAY_SIZE(places); i++)
		image = try_path(binary, format_text("%s%s%s%s", root(binary), places[i][0],
						     release, places[i][1]));
	return image;
}

static struct image *find_own_vdso(struct binary *binary)
{
	size_t size;
	const void *bytes = host_vdso(&size);

	if (!bytes || (!binary->id.size && !settings_match_running_release(binary->settings)))
		return NULL;
	return accept_image(binary, image_from_bytes(copy_bytes(bytes, size), size, binary->path));
}

/* A file without a build id may have been copied from where it was recorded, so its inode and time
 * count only against a namesake. One that the user brings may also be an unstripped form. */
static bool may_have_run(const struct binary *binary, int fd)
{
	bool is_brought = binary->settings->symfs;

	if (binary->id.size)
		return true;
	if (binary->has_namesake && !is_brought)
		return file_is_the_one(fd, &binary->file);
	return (is_brought && !binary->has_namesake) || file_may_be_copy(fd, &binary->file);
}

/* Go before 1.24 writes no build id, so `record` caches its programs by their stamps. */
static struct image *find_by_stamp(struct binary *binary)
{
	struct build_id id = file_cache_id(&binary->file);

	if (binary->id.size || !id.size || binary->files->executable)
		return NULL;
	AUTO_FREE char *path = cache_path(binary->settings->cache, &id, CACHE_ELF);
	int fd = file_open_regular(path);

	if (fd >= 0 && !file_may_be_copy(fd, &binary->file)) {
		close(fd);
		return NULL;
	}
	struct image *image = try_opened(binary, fd, path);

	binary->found_by_stamp = image;
	return image;
}

static struct image *find_at_path(struct binary *binary)
{
	const struct binary_settings *settings = binary->settings;

	if (binary->kind == BINARY_KERNEL)
		return find_vmlinux(binary);

	int fd = settings->open_held ? settings->open_held(settings->holder, binary) : -1;
	bool is_held = settings->open_held && (fd >= 0 || errno != NOT_HELD);
	AUTO_FREE char *path = format_text("%s%s", is_held ? "" : root(binary), binary->path);

	if (!is_held && binary->kind == BINARY_VDSO)
		return find_own_vdso(binary);
	if (!is_held && *binary->path != '/')
		return NULL;

	struct image *copy = is_held || settings->symfs ? NULL : find_by_stamp(binary);
	if (copy)
		return copy;
	fd = is_held ? fd : file_open_regular(path);
	if (fd >= 0 && !is_held && !may_have_run(binary, fd)) {
		close(fd);
		binary->trouble = TROUBLE_CHANGED;
		return NULL;
	}
	return try_opened(binary, fd, path);
}

static struct image *try_cache(struct binary *binary, const char *file)
{
	const struct build_id *id = wanted_id(binary);

	return id->size ? try_path(binary, cache_path(binary->settings->cache, id, file)) : NULL;
}

static struct image *find_in_cache(struct binary *binary)
{
	return try_cache(binary, binary->kind == BINARY_VDSO ? CACHE_VDSO : CACHE_ELF) ?:
		       find_by_stamp(binary);
}

static char *debug_path(const struct binary *binary, const struct build_id *id)
{
	AUTO_FREE char *link = cache_link_name(id);

	return id->size ? format_text("%s" DEBUG_ROOT "/%s.debug", root(binary), link) : NULL;
}

static struct image *find_debug_by_build_id(struct binary *binary)
{
	return try_path(binary, debug_path(binary, wanted_id(binary)));
}

static struct image *find_debug_in_own_root(struct binary *binary)
{
	AUTO_FREE char *path = has_own_root(binary) ? debug_path(binary, wanted_id(binary)) : NULL;

	return path ? try_opened(binary, binary_open_in_root(binary, path), path) : NULL;
}

static struct image *fetch_executable(struct binary *binary)
{
	bool needed = !binary->files->executable && binary->kind == BINARY_FILE;

	return needed ? try_path(binary, debuginfod_fetch(binary->settings->debuginfod, &binary->id,
							  true)) :
			NULL;
}

static struct image *fetch_debug(struct binary *binary)
{
	return try_path(binary,
			debuginfod_fetch(binary->settings->debuginfod, wanted_id(binary), false));
}

/* MiniDebugInfo: a small ELF file of symbols, compressed into a section of the stripped one. */
static struct image *find_embedded(struct binary *binary)
{
	const struct image *executable = binary->files->executable;
	struct cursor packed = executable ? image_section_bytes(executable, ".gnu_debugdata") :
					    (struct cursor){ 0 };
	lzma_ret result = LZMA_BUF_ERROR;

	for (size_t room = 16 * packed.left;
	     room && room <= MAX_EMBEDDED_SIZE && result == LZMA_BUF_ERROR; room *= 4) {
		u8 *bytes = reallocate(NULL, room, 1);
		uint64_t memory = MAX_EMBEDDED_SIZE;
		size_t used = 0, size = 0;

		result = lzma_stream_buffer_decode(&memory, 0, NULL, packed.at, &used, packed.left,
						   bytes, &size, room);
		if (result == LZMA_OK)
			return image_from_bytes(bytes, size, executable->path);
		free(bytes);
	}
	return NULL;
}

/* Takes over the path, which may be NULL. It is also tried in the root of the binary's process. */
static struct image *open_with_id(const struct binary *binary, char *owned_path,
				  const struct build_id *id)
{
	AUTO_FREE char *path = owned_path;

	for (int inside = 0; path && inside <= has_own_root(binary); inside++) {
		int fd = inside ? binary_open_in_root(binary, path) : file_open_regular(path);
		struct image *image = fd < 0 ? NULL : binary_open_image(binary, fd, path);

		if (image && build_id_equal(&image->id, id))
			return image;
		image_close(image);
	}
	return NULL;
}

/* The link is a path and a build id. The cache comes after what a recorder would copy into it, so
 * that the copy counts as used. */
struct image *binary_find_shared(const struct binary *binary, const struct image *user)
{
	struct cursor link = image_debug_bytes(user, ".gnu_debugaltlink");
	const char *name = cursor_text(&link);

	if (!link.left)
		return NULL;

	const struct binary_settings *settings = binary->settings;
	struct build_id id = build_id_from(link.at, link.left);
	AUTO_FREE char *real = realpath(user->path, NULL);
	const char *beside = real ?: user->path;
	char *named = *name == '/' ? format_text("%s%s", root(binary), name) :
				     format_text("%.*s%s", (int)(text_basename(beside) - beside),
						 beside, name);

	return open_with_id(binary, named, &id)							?:
		       open_with_id(binary, debug_path(binary, &id), &id)			?:
		       open_with_id(binary, cache_path(settings->cache, &id, CACHE_DEBUG), &id) ?:
		       open_with_id(binary, debuginfod_fetch(settings->debuginfod, &id, false),
				    &id);
}

static struct image *find_debug_in_cache(struct binary *binary)
{
	return try_cache(binary, CACHE_DEBUG);
}

static bool has_checksum(const struct image *image, u32 checksum)
{
	size_t size = 0;
	const char *bytes = elf_rawfile(image->elf, &size);

	return bytes && crc32_z(0, (const u8 *)bytes, size) == checksum;
}

static struct image *find_debug_by_link(struct binary *binary)
{
	static const struct {
		const char *above, *below;
		bool is_inside;
	} places[] = { { "", "", true },
		       { "", ".debug/", true },
		       { DEBUG_ROOT, "", false },
		       { DEBUG_ROOT, "", true } };
	const struct image *executable = binary->files->executable;
	int directory_length = (int)(text_basename(binary->path) - binary->path);
	GElf_Word checksum;
	const char *link = executable ? dwelf_elf_gnu_debuglink(executable->elf, &checksum) : NULL;

	/* A link is a name without a directory, so it cannot lead elsewhere. */
	for (size_t i = 0; link && !strchr(link, '/') && i < ARRAY_SIZE(places); i++) {
		bool is_inside = places[i].is_inside && has_own_root(binary);
		AUTO_FREE char *path =
			format_text("%s%s%.*s%s%s", root(binary), places[i].above, directory_length,
				    binary->path, places[i].below, link);
		struct image *image = try_opened(binary,
						 is_inside ? binary_open_in_root(binary, path) :
							     file_open_regular(path),
						 path);

		if (image && !text_equal(image->path, executable->path) &&
		    (wanted_id(binary)->size || has_checksum(image, checksum)))
			return image;
		image_close(image);
	}
	return NULL;
}

/* The first three find the file as it was mapped. */
#define EXECUTABLE_FINDERS 3
static finder *const finders[] = {
	find_at_path,		find_in_cache,	     fetch_executable,
	find_debug_by_build_id, find_debug_in_cache, find_debug_in_own_root,
	find_debug_by_link,	fetch_debug,	     find_embedded,
};

/* Where few descriptors are left, memory is the lesser cost. */
static void spare_descriptor(struct image *image)
{
	if (image->fd >= 0 && is_among_the_last(image->fd) && !elf_cntl(image->elf, ELF_C_FDREAD))
		close_scoped(&image->fd);
}

static const struct image *image_from_finder(struct binary *binary, size_t index)
{
	if (!binary->files) {
		binary->files = NEW(struct binary_files);
		binary->trouble = TROUBLE_MISSING;
	}
	struct binary_files *files = binary->files;

	if (index == files->images.count) {
		struct image *image = finders[index](binary);

		vector_add(&files->images, image);
		/* The recorder copies a debug file from its descriptor. */
		if (image && (index < EXECUTABLE_FINDERS || !binary->settings->open_held ||
			      binary_file_will_last(binary, image)))
			spare_descriptor(image);
		if (image && !files->executable && index < EXECUTABLE_FINDERS) {
			files->executable = image;
			binary->trouble = TROUBLE_NONE;
		}
	}
	return files->images.items[index];
}

const struct image *binary_executable(struct binary *binary)
{
	const struct image *image = NULL;

	for (size_t i = 0; i < EXECUTABLE_FINDERS && !image; i++)
		image = image_from_finder(binary, i);
	return image;
}

const struct image *binary_image_with(struct binary *binary, const char *section)
{
	for (size_t i = 0; i < ARRAY_SIZE(finders); i++) {
		const struct image *image = image_from_finder(binary, i);

		if (image && image_section(image, section, NULL))
			return image;
	}
	return NULL;
}

void binary_files_free(struct binary_files *files)
{
	if (files)
		vector_free_all(&files->images, image_close);
	free(files);
}
