/* The initial records of namespaces and cgroups. */
#include "base/file.h"
#include "base/text.h"
#include "kernel/cgroup.h"
#include "kernel/initial_records.h"
#include "perfdata/sample.h"

#include <sys/stat.h>

void initial_records_namespaces(const struct initial_records *initial, int pid, int tid)
{
	static const char *const names[] = { "net", "uts", "ipc", "pid", "user", "mnt", "cgroup" };
	struct output *out = initial->records;
	size_t start = record_begin(out, PERF_RECORD_NAMESPACES, 0);

	output_bytes(out, (s32[]){ pid, tid }, 2 * sizeof(s32));
	output_u64(out, ARRAY_SIZE(names));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO_FREE char *path =
			format_text("%s/%d/ns/%s", initial->host->procfs, tid, names[i]);
		struct stat status;
		bool known = !stat(path, &status);

		output_u64(out, known ? status.st_dev : 0);
		output_u64(out, known ? status.st_ino : 0);
	}
	sample_id_add(out, initial->event, 0, 0, 0);
	record_end(out, start);
}

/* A cgroup's id is the inode of its directory. */
void initial_records_cgroups(const struct initial_records *initial)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	struct output *out = initial->records;
	AUTO_FREE char *root = NULL;
	struct stat status;

	/* Without a hierarchy there are none to list. */
	error_free(cgroup_root(initial->host, &root) ?: cgroup_expand(root, ".*", &names));
	vector_foreach(name, &names) {
		AUTO_FREE char *path =
			format_text("%s/%s", root, text_equal(*name, "/") ? "" : *name);

		if (stat(path, &status))
			continue;
		size_t start = record_begin(out, PERF_RECORD_CGROUP, 0);
		output_u64(out, status.st_ino);
		record_add_text(out, path + strlen(root));
		sample_id_add(out, initial->event, 0, 0, 0);
		record_end(out, start);
	}
}
