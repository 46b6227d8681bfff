#include "kernel/cgroup.h"

#include "base/file.h"
#include "base/text.h"

#include <regex.h>

struct error *cgroup_root(const struct host *host, char **root)
{
	AUTO_FREE char *mounts = file_read_value("%s/mounts", host->procfs);

	*root = NULL;
	for (char *rest = mounts, *line; (line = text_next_line(&rest));) {
		SCOPED(text_vector_free) text_vector words = { 0 };

		text_split(line, " ", &words);
		/* The unified hierarchy has the controller unless an old one has taken it. */
		if (words.count >= 4 && (text_equal(words.items[2], "cgroup") ?
						 !!strstr(words.items[3], "perf_event") :
						 text_equal(words.items[2], "cgroup2") && !*root)) {
			free(*root);
			*root = copy_text(words.items[1]);
		}
	}
	return *root ? NULL :
		       error_new("no cgroup hierarchy with the perf_event controller is mounted. "
				 "Mount cgroup2 on /sys/fs/cgroup.");
}

static void add_matches(const char *root, const char *name, const regex_t *pattern,
			text_vector *names)
{
	SCOPED(text_vector_free) text_vector entries = { 0 };

	if (!file_list(&entries, "%s/%s", root, name))
		return;
	if (!regexec(pattern, *name ? name : "/", 0, NULL, 0) &&
	    !text_vector_has(names, *name ? name : "/"))
		vector_add(names, copy_text(*name ? name : "/"));
	vector_foreach(entry, &entries) {
		AUTO_FREE char *child = format_text("%s%s%s", name, *name ? "/" : "", *entry);

		add_matches(root, child, pattern, names);
	}
}

struct error *cgroup_expand(const char *root, const char *list, text_vector *names)
{
	SCOPED(text_vector_free) text_vector entries = { 0 };

	text_split(list, ",", &entries);
	vector_foreach(entry, &entries) {
		AUTO_FREE char *path = format_text("%s/%s", root, *entry);
		size_t before = names->count;
		regex_t pattern;

		if (file_exists(path)) {
			vector_add(names, copy_text(*entry));
		} else if (strpbrk(*entry, "{}[]()|*+?^$") &&
			   !regcomp(&pattern, *entry, REG_EXTENDED | REG_NOSUB)) {
			add_matches(root, "", &pattern, names);
			regfree(&pattern);
		}
		if (names->count == before)
			return error_new("no cgroup under %s matches '%s'. Name it relative to "
					 "that directory.",
					 root, *entry);
	}
	return names->count ? NULL : error_usage("the list of cgroups is empty");
}
