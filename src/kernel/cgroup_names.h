/* The cgroup of a sample, and what its path says of services and containers. */
#pragma once

#include "base/intern.h"
#include "kernel/host.h"

/* Each is NULL if it is not known, or there is none. */
struct cgroup_name {
	const char *path, *unit, *container, *pod;
	u64 looked_at; /* if it is of a process; 0 once that may have moved */
};

/* The caller sets the first. */
struct cgroup_names {
	const struct host *host;
	VECTOR(struct cgroup_name) found;
	struct intern_pool pool;
	struct pair_map numbers, paths;
	u64 listed_at;
	struct cgroup_names *earlier; /* for the processes that have ended since; or NULL */
};

/* Its place in `found`. `id` is the one that a sample has; with 0, the process is looked at, at
 * most once a second. */
size_t cgroup_names_find(struct cgroup_names *names, u64 id, s32 pid);
/* For samples without an id: a child that has ended already counts for its parent's cgroup. */
void cgroup_names_see_fork(struct cgroup_names *names, s32 child, s32 parent);
/* A process is most often moved just before that. */
void cgroup_names_see_exec(struct cgroup_names *names, s32 pid);
/* Whether the cgroup is that one or lies in it. `group` is relative to the root, and has no dots.
 */
bool cgroup_is_within(const struct cgroup_name *name, const char *group);
/* Empties `found`. */
void cgroup_names_forget(struct cgroup_names *names);
void cgroup_names_free(struct cgroup_names *names);
