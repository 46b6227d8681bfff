#include "kernel/cgroup_names.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/cgroup.h"

#include <fts.h>

#define HEX "0123456789abcdef"
#define CONTAINER_DIGITS 64
#define POD_LENGTH 36
#define STATIC_POD_LENGTH 32

/* A cgroup's id is the inode of its directory. */
static void list_all(struct cgroup_names *names)
{
	AUTO_FREE char *root = NULL;

	error_free(cgroup_root(names->host, &root));
	names->listed_at = clock_now();

	FTS *walk = root ? fts_open((char *[]){ root, NULL },
				    FTS_PHYSICAL | FTS_NOCHDIR | FTS_XDEV | FTS_NOSTAT, NULL) :
			   NULL;
	struct stat status;
	for (const FTSENT *entry; walk && (entry = fts_read(walk));)
		if (entry->fts_info == FTS_D && !stat(entry->fts_path, &status))
			pair_map_set_pointer(
				&names->paths, status.st_ino, 0,
				intern_text(&names->pool, entry->fts_level ?
								  entry->fts_path + strlen(root) :
								  "/"));
	if (walk)
		fts_close(walk);
}

/* That of the controller perf_event, or else that of version 2. */
static const char *path_of_process(struct cgroup_names *names, s32 pid)
{
	AUTO_FREE char *file = format_text("%s/%d/cgroup", names->host->procfs, pid);
	AUTO_FREE char *text = file_read(file, NULL);
	const char *path = NULL;

	for (char *rest = text, *line; rest && (line = text_next_line(&rest));)
		if (strstr(line, "perf_event:/") || (!path && text_starts(line, "0::/")))
			path = intern_text(&names->pool, strstr(line, ":/") + 1);
	return path;
}

/* To list them all takes long, and the process has usually stayed where it was. */
static const char *path_of(struct cgroup_names *names, u64 id, s32 pid)
{
	const char *path = path_of_process(names, pid);
	AUTO_FREE char *root = NULL;
	struct stat status;

	error_free(cgroup_root(names->host, &root));

	AUTO_FREE char *directory = root && path ? format_text("%s%s", root, path) : NULL;
	if (directory && !stat(directory, &status) && status.st_ino == id)
		return path;
	if (!pair_map_get(&names->paths, id, 0).constant &&
	    clock_now() - names->listed_at > NS_PER_SECOND)
		list_all(names);
	return pair_map_get(&names->paths, id, 0).constant;
}

/* As in /kubepods.slice/kubepods-pod<uuid>.slice/cri-containerd-<id>.scope. The innermost wins. */
static struct cgroup_name explain(struct intern_pool *pool, const char *path)
{
	SCOPED(text_vector_free) text_vector parts = { 0 };
	struct cgroup_name name = { path };

	text_split(path ?: "", "/", &parts);
	vector_foreach(part, &parts) {
		char *pod = strstr(path ?: "", "kubepods") ? strstr(*part, "-pod") : NULL;

		if (text_ends(*part, ".service") || text_ends(*part, ".scope"))
			name.unit = intern_text(pool, *part);
		for (const char *at = *part; *at; at += strspn(at, HEX) ?: 1)
			if (strspn(at, HEX) == CONTAINER_DIGITS)
				name.container = intern_bytes(pool, at, CONTAINER_DIGITS);
		pod = pod ? pod + strlen("-pod") : text_starts(*part, "pod") ? *part + 3 : "";

		size_t length = strspn(pod, HEX "_-");
		if (length != POD_LENGTH && length != STATIC_POD_LENGTH)
			continue;
		for (char *at = pod; (at = strchr(at, '_'));)
			*at = '-';
		name.pod = intern_bytes(pool, pod, length);
	}
	return name;
}

/* NULL if the process has not been looked at. */
static struct cgroup_name *name_of_process(const struct cgroup_names *names, s32 pid)
{
	u64 number = names ? pair_map_get(&names->numbers, 0, (u32)pid).number : 0;

	return number ? vector_at(&names->found, number - 1) : NULL;
}

static size_t add_name(struct cgroup_names *names, u64 id, s32 pid, const char *path)
{
	struct cgroup_name name =
		explain(&names->pool, path ? intern_text(&names->pool, path) : NULL);

	name.looked_at = clock_now();
	vector_add(&names->found, name);
	pair_map_set(&names->numbers, id, id ? 0 : (u32)pid, names->found.count);
	return names->found.count - 1;
}

static size_t find_process(struct cgroup_names *names, s32 pid)
{
	struct cgroup_name *known = name_of_process(names, pid);
	const struct cgroup_name *last = known ?: name_of_process(names->earlier, pid);

	if (!known || clock_now() - known->looked_at >= NS_PER_SECOND) {
		const char *path = path_of_process(names, pid) ?: last ? last->path : NULL;

		if (!known || path != known->path)
			return add_name(names, 0, pid, path);
		known->looked_at = clock_now();
	}
	return (size_t)(known - names->found.items);
}

size_t cgroup_names_find(struct cgroup_names *names, u64 id, s32 pid)
{
	if (!id)
		return find_process(names, pid);

	u64 number = pair_map_get(&names->numbers, id, 0).number;
	return number ? number - 1 : add_name(names, id, pid, path_of(names, id, pid));
}

void cgroup_names_see_fork(struct cgroup_names *names, s32 child, s32 parent)
{
	const char *path = path_of_process(names, child);
	size_t place = path ? 0 : find_process(names, parent);

	add_name(names, 0, child, path ?: vector_at(&names->found, place)->path);
}

void cgroup_names_see_exec(struct cgroup_names *names, s32 pid)
{
	struct cgroup_name *known = name_of_process(names, pid);

	if (known)
		known->looked_at = 0;
	find_process(names, pid);
}

bool cgroup_is_within(const struct cgroup_name *name, const char *group)
{
	const char *path = name->path;

	while (path && *(group += strspn(group, "/"))) {
		size_t length = strcspn(group, "/");

		if (*path++ != '/' || strcspn(path, "/") != length ||
		    strncmp(path, group, length) != 0)
			return false;
		path += length;
		group += length;
	}
	return path;
}

static void drop_earlier(struct cgroup_names *names)
{
	if (names->earlier)
		cgroup_names_free(names->earlier);
	free(names->earlier);
	names->earlier = NULL;
}

void cgroup_names_forget(struct cgroup_names *names)
{
	drop_earlier(names);
	*names = (struct cgroup_names){ names->host, .earlier = copy_bytes(names, sizeof(*names)) };
}

void cgroup_names_free(struct cgroup_names *names)
{
	drop_earlier(names);
	vector_free(&names->found);
	intern_pool_free(&names->pool);
	pair_map_free(&names->numbers);
	pair_map_free(&names->paths);
}
