/* Control groups, as far as counters can be tied to them. */
#pragma once

#include "base/error.h"
#include "kernel/host.h"

/* The directory of the hierarchy that has the perf_event controller, on the heap. */
FALLIBLE struct error *cgroup_root(const struct host *host, char **root);
/* Adds the groups that a list names; an entry that is no group's name is a regular expression. */
FALLIBLE struct error *cgroup_expand(const char *root, const char *list, text_vector *names);
