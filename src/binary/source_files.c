#include "binary/source_files.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <sys/stat.h>

static char *moved_path(const struct source_files *files, const char *path)
{
	if (!files->prefix) {
		char *rooted = format_text("%s%s", files->symfs ?: "", path);

		if (file_exists(rooted))
			return rooted;
		free(rooted);
		return copy_text(path);
	}
	path += strspn(path, "/");
	for (int left = files->strip; left > 0 && strchr(path, '/'); left--) {
		path = strchr(path, '/');
		path += strspn(path, "/");
	}
	return format_text("%s%s%s", files->prefix, text_ends(files->prefix, "/") ? "" : "/", path);
}

static const char *read_lines(struct source_file *file)
{
	AUTO_CLOSE int fd = file_open_regular(file->path);
	struct stat status;
	size_t size;

	if (fd < 0 || fstat(fd, &status))
		return strerror(errno);
	if ((u64)status.st_size > MAX_SOURCE_SIZE)
		return "it is larger than 64 MiB";
	file->modified = status.st_mtime;
	/* Files in /proc claim to be empty, and some of them never end. */
	file->text = status.st_size ? file_read_fd(fd, &size) : NULL;
	if (!file->text)
		return status.st_size ? strerror(errno) : "it is empty";
	if (strlen(file->text) < size)
		return "it has NUL bytes, as UTF-16 does";
	for (char *rest = file->text, *line; (line = text_next_line(&rest));)
		vector_add(&file->lines, line);
	return NULL;
}

const struct source_file *source_files_get(struct source_files *files, const char *directory,
					   const char *name)
{
	/* libdw has put the directory before some names already. */
	AUTO_FREE char *whole =
		*name == '/' || !directory || (*directory == '.' && text_starts(name, directory)) ?
			copy_text(name) :
			format_text("%s/%s", directory, name);
	u64 key = KEY(intern_text(&files->pool, whole));
	struct source_file *file = pair_map_get(&files->by_path, key, 0).pointer;

	if (!file) {
		AUTO_FREE char *path = moved_path(files, whole);

		file = ARENA_NEW(&files->pool.arena, struct source_file);
		file->path = intern_text(&files->pool, path);
		file->fault = read_lines(file);
		pair_map_set_pointer(&files->by_path, key, 0, file);
	}
	return file;
}

void source_files_free(struct source_files *files)
{
	pair_map_foreach(slot, &files->by_path) {
		struct source_file *file = slot->value.pointer;

		free(file->text);
		vector_free(&file->lines);
	}
	pair_map_free(&files->by_path);
	intern_pool_free(&files->pool);
}

char *source_file_line(const struct source_file *file, u32 number)
{
	if (!number || number > file->lines.count)
		return NULL;

	AUTO_FREE char *line = copy_text(file->lines.items[number - 1]);
	for (char *tab = line; (tab = strchr(tab, '\t'));)
		*tab = ' ';
	return text_printable(text_trim(line));
}

char *source_file_doubt(const struct source_file *file, u32 number, time_t recorded)
{
	if (file->fault)
		return format_text("cannot read the source %s: %s. If it has moved, use "
				   "--prefix DIR and --prefix-strip N.",
				   file->path, file->fault);
	if (number > file->lines.count || (recorded && file->modified > recorded))
		return format_text("%s has changed since the recording, so its lines "
				   "may not fit the code. Build and record again.",
				   file->path);
	return NULL;
}
