#include "cache/archive.h"

#include "base/file.h"
#include "base/library.h"
#include "base/text.h"
#include "binary/debug_files.h"
#include "binary/file_identity.h"
#include "binary/files.h"
#include "binary/jit_file.h"
#include "cache/store.h"

#include <archive.h>
#include <archive_entry.h>
#include <time.h>
#include <unistd.h>

#define READ_SIZE (64 * KIB)
#define MAX_FILE_SIZE (4096 * MIB)

#define CALL(function, ...) LIBRARY_CALL(tar->library, archive_##function, __VA_ARGS__)
#define CREATE(type, function) \
	((type * (*)(void)) library_function(tar->library, "archive_" #function))()

struct tar {
	void *library;
	struct archive *archive;
	const char *path;
	struct pair_map linked;
};

static struct error *load_library(struct tar *tar)
{
	return library_load(LIBRARY_ARCHIVE, &tar->library);
}

static struct error *failure(const struct tar *tar, const char *verb)
{
	return error_new("cannot %s %s: %s", verb, tar->path,
			 CALL(error_string, tar->archive) ?: "it is damaged");
}

/* A link if `target` is set, else a file of these bytes. */
static struct error *add_member(const struct tar *tar, const char *name, const char *target,
				const void *bytes, size_t size)
{
	struct archive_entry *member = CREATE(struct archive_entry, entry_new);

	CALL(entry_set_pathname, member, name);
	CALL(entry_set_mode, member, target ? AE_IFLNK | 0777 : AE_IFREG | 0600);
	CALL(entry_set_symlink, member, target);
	CALL(entry_set_size, member, (la_int64_t)size);
	CALL(entry_set_mtime, member, time(NULL), 0);
	bool added = CALL(write_header, tar->archive, member) >= ARCHIVE_WARN &&
		     (!size || CALL(write_data, tar->archive, bytes, size) == (la_ssize_t)size);
	CALL(entry_free, member);
	return added ? NULL : failure(tar, "write");
}

static struct error *add_file(struct tar *tar, const struct build_id *id, const char *name,
			      const char *file, const void *bytes, size_t size)
{
	u64 key = hash_bytes(id->bytes, BUILD_ID_MAX, 0);
	const char *first_name = pair_map_get(&tar->linked, key, 0).constant;
	AUTO_FREE char *entry = cache_entry_name(id, first_name ?: name);
	AUTO_FREE char *member = format_text("%s/%s", entry, file);
	AUTO_FREE char *link = cache_link_name(id);
	AUTO_FREE char *target = format_text("../../%s", entry);

	if (!bytes || pair_map_get(&tar->linked, key, hash_bytes(file, strlen(file), 0)).number)
		return NULL;
	pair_map_set(&tar->linked, key, hash_bytes(file, strlen(file), 0), 1);
	pair_map_set_pointer(&tar->linked, key, 0, first_name ?: name);
	TRY(add_member(tar, member, NULL, bytes, size));
	return first_name ? NULL : add_member(tar, link, target, NULL, 0);
}

static struct error *add_image(struct tar *tar, const struct build_id *id, const char *name,
			       const char *file, const struct image *image)
{
	size_t size = 0;
	const char *bytes = id->size ? elf_rawfile(image->elf, &size) : NULL;

	return add_file(tar, id, name, file, bytes, size);
}

static struct error *add_debug_file(void *tar, const struct debug_file *file)
{
	return add_image(tar, file->entry_id, file->entry_path, file->name, file->image);
}

/* The list of symbols has been cut up in memory, so it is read again. */
static struct error *add_symbol_list(struct tar *tar, struct binary *binary)
{
	AUTO_CLOSE int fd = binary_is_generated(binary) ? jit_file_open(binary) :
							  file_open_regular(binary->symbol_path);
	size_t size = 0;
	AUTO_FREE char *bytes = fd < 0 ? NULL : file_read_fd(fd, &size);

	return add_file(tar, &binary->id, binary->path,
			binary_in_kernel(binary) ? CACHE_KALLSYMS : CACHE_JIT, bytes, size);
}

static struct error *add_binary(struct tar *tar, struct binary *binary)
{
	if (binary->symbol_path && binary->kind != BINARY_MODULE)
		return add_symbol_list(tar, binary);

	const struct image *executable = binary_executable(binary);

	if (executable)
		TRY(add_image(tar, &executable->id, binary->path,
			      binary->kind == BINARY_VDSO ? CACHE_VDSO : CACHE_ELF, executable));
	return debug_files_visit(binary, add_debug_file, tar);
}

static struct error *pack(struct tar *tar, int fd, struct catalog *catalog, size_t *packed,
			  size_t *missing)
{
	if (CALL(write_set_format_gnutar, tar->archive) ||
	    CALL(write_add_filter_bzip2, tar->archive) || CALL(write_open_fd, tar->archive, fd))
		return failure(tar, "write");
	vector_foreach(each, &catalog->binaries) {
		struct binary *binary = *each;

		if (!binary_is_hit(binary) || binary->kind == BINARY_MEMORY ||
		    binary->kind == BINARY_SOURCE || binary->kind == BINARY_KERNEL_FUNCTION)
			continue;
		struct build_id id = binary->id;

		if (id.size) {
			TRY(add_binary(tar, binary));
		} else if (binary->found_by_stamp) {
			id = file_cache_id(&binary->file);
			TRY(add_image(tar, &id, binary->path, CACHE_ELF,
				      binary_executable(binary)));
		}
		if (id.size &&
		    pair_map_get(&tar->linked, hash_bytes(id.bytes, BUILD_ID_MAX, 0), 0).number) {
			++*packed;
		} else {
			++*missing;
			notice(catalog->settings.host.notices, "Warning: %s is left out, as %s.",
			       binary->label,
			       binary->id.size ? "no file with its build id was found" :
						 "the recording has no build id for it");
		}
	}
	return CALL(write_close, tar->archive) ? failure(tar, "write") : NULL;
}

struct error *archive_write(const char *path, struct catalog *catalog, size_t *packed,
			    size_t *missing)
{
	struct tar *tar = &(struct tar){ .path = path };
	struct new_file file;

	TRY(load_library(tar));
	TRY(new_file_begin(&file, path, 0600));
	tar->archive = CREATE(struct archive, write_new);

	struct error *error = pack(tar, file.fd, catalog, packed, missing);
	CALL(write_free, tar->archive);
	pair_map_free(&tar->linked);
	return error_first(error, new_file_end(&file, !error));
}

/* A member of an archive is NAME/ID/FILE. Links and all else are passed over: the cache makes its
 * own. */
static struct error *unpack_member(const struct tar *tar, struct archive_entry *member,
				   const char *cache, size_t *files)
{
	AUTO_FREE char *name = format_text("/%s", CALL(entry_pathname, member) ?: "");
	const char *file = text_basename(name);
	AUTO_CLOSE int scratch = -1;
	struct build_id id;

	*strrchr(name, '/') = '\0';
	if (CALL(entry_filetype, member) != AE_IFREG || !build_id_parse(text_basename(name), &id) ||
	    !*file || *file == '.')
		return NULL;
	if ((u64)CALL(entry_size, member) > MAX_FILE_SIZE)
		return error_new("%s holds a file beyond the limit of 4 GiB. Unpack it with tar.",
				 tar->path);
	*strrchr(name, '/') = '\0';
	TRY(scratch_file_open(&scratch));
	if (CALL(read_data_into_fd, tar->archive, scratch) || lseek(scratch, 0, SEEK_SET))
		return failure(tar, "read");
	++*files;
	cache_keep(cache, &id);
	return cache_store(cache, &id, name, file, (struct cache_contents){ .fd = scratch });
}

static struct error *unpack(const struct tar *tar, int fd, const char *cache, size_t *files)
{
	struct archive_entry *member;
	int result;

	if (CALL(read_support_filter_bzip2, tar->archive) ||
	    CALL(read_support_format_tar, tar->archive) ||
	    CALL(read_open_fd, tar->archive, fd, READ_SIZE))
		return failure(tar, "read");
	while ((result = CALL(read_next_header, tar->archive, &member)) == ARCHIVE_OK ||
	       result == ARCHIVE_WARN)
		TRY(unpack_member(tar, member, cache, files));
	return result == ARCHIVE_EOF ? NULL : failure(tar, "read");
}

struct error *archive_unpack(const char *path, const char *cache, size_t *files)
{
	struct tar *tar = &(struct tar){ .path = path };
	AUTO_CLOSE int fd = file_open_regular(path);

	if (fd < 0)
		return error_system("cannot read %s", path);
	TRY(load_library(tar));
	tar->archive = CREATE(struct archive, read_new);

	struct error *error = unpack(tar, fd, cache, files);
	CALL(read_free, tar->archive);
	return error;
}
