#include "cache/entries.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* A link reads ../../<name>/<build id>. Any other is not ours, and is never followed. */
static char *name_from_link(const char *link, const struct build_id *id)
{
	char target[PATH_MAX] = "";

	if (readlink(link, target, sizeof(target) - 1) < 0 || !text_starts(target, "../../") ||
	    strrchr(target, '/') < target + strlen("../../"))
		return NULL;
	AUTO_FREE char *name =
		copy_text_part(target + strlen("../.."),
			       (size_t)(strrchr(target, '/') - target) - strlen("../.."));
	AUTO_FREE char *expected = cache_entry_name(id, name);
	const char *actual = target + strlen("../..");

	return text_equal(expected, actual + strspn(actual, "/")) ?
		       copy_text(name + (name[1] == '[')) :
		       NULL;
}

static void add_entry(const char *directory, const char *hex, cache_entry_vector *entries)
{
	SCOPED(text_vector_free) text_vector files = { 0 };
	struct cache_entry entry = { 0 };
	struct stat status;

	if (!build_id_parse(hex, &entry.id))
		return;
	AUTO_FREE char *link = format_text("%s/.build-id/%.2s/%s", directory, hex, hex + 2);
	if (stat(link, &status) || !(entry.name = name_from_link(link, &entry.id)))
		return;
	entry.last_used = timespec_ns(status.st_mtim);
	file_list(&files, "%s", link);
	vector_foreach(file, &files) {
		AUTO_FREE char *path = cache_path(directory, &entry.id, *file);

		if (text_equal(*file, CACHE_EVICTABLE))
			entry.is_evictable = cache_is_evictable(directory, &entry.id);
		else if (!lstat(path, &status))
			entry.size += (u64)status.st_size;
	}
	vector_add(entries, entry);
}

static int compare_ids(const void *left, const void *right)
{
	return memcmp(((const struct cache_entry *)left)->id.bytes,
		      ((const struct cache_entry *)right)->id.bytes, BUILD_ID_MAX);
}

void cache_list(const char *directory, cache_entry_vector *entries)
{
	SCOPED(text_vector_free) text_vector starts = { 0 };

	file_list(&starts, "%s/.build-id", directory);
	vector_foreach(start, &starts) {
		SCOPED(text_vector_free) text_vector rests = { 0 };

		file_list(&rests, "%s/.build-id/%s", directory, *start);
		vector_foreach(rest, &rests) {
			AUTO_FREE char *hex = format_text("%s%s", *start, *rest);

			add_entry(directory, hex, entries);
		}
	}
	vector_sort(entries, compare_ids);
}

void cache_entries_free(cache_entry_vector *entries)
{
	vector_foreach(entry, entries)
		free(entry->name);
	vector_free(entries);
}

/* Removes the directories that lead to a path, as far as they are empty. */
static void remove_parents(const char *directory, char *path)
{
	for (char *slash; (slash = strrchr(path, '/')) && slash > path + strlen(directory);) {
		*slash = '\0';
		if (rmdir(path))
			break;
	}
}

struct error *cache_remove(const char *directory, const struct cache_entry *entry)
{
	SCOPED(text_vector_free) text_vector files = { 0 };
	AUTO_FREE char *name = cache_entry_name(&entry->id, entry->name);
	AUTO_FREE char *link_name = cache_link_name(&entry->id);
	AUTO_FREE char *inside = format_text("%s/%s/", directory, name);
	AUTO_FREE char *link = format_text("%s/%s", directory, link_name);

	file_list(&files, "%s", inside);
	vector_foreach(file, &files) {
		AUTO_FREE char *path = format_text("%s%s", inside, *file);

		if (unlink(path) && errno != ENOENT)
			return error_system("cannot remove %s", path);
	}
	if (unlink(link) && errno != ENOENT)
		return error_system("cannot remove %s", link);
	remove_parents(directory, inside);
	remove_parents(directory, link);
	return NULL;
}
