/* What the commands that open events share: where their names come from, and -e with its --filter.
 */
#pragma once

#include "cmd/command.h"
#include "kernel/event_syntax.h"

/* -e and --filter, for a word_list: a filter belongs to the events just before it. */
extern const struct option event_options[];

/* Loads the vendor's events, if a directory has been named. Free the sources even after an error.
 */
FALLIBLE struct error *open_event_sources(const struct invocation *invocation,
					  struct event_sources *sources);
FALLIBLE struct error *parse_event_options(struct event_sources *sources, const word_list *words,
					   selector_vector *selectors);

/* Adds a condition to the tracepoints from `first` on. It is an error if there are none. */
FALLIBLE struct error *filter_tracepoints(selector_vector *selectors, size_t first,
					  const char *filter);
void set_cgroup(struct selector *selector, const char *root, const char *name);
bool names_one_cgroup(const word_list *lists);
/* The names go to the events in order, and one name goes to all. An empty name means no cgroup. */
FALLIBLE struct error *assign_cgroups(const word_list *lists, const char *root,
				      selector_vector *selectors);
/* For --all-user and --all-kernel. */
void keep_to_level(struct selector *selector, bool user, bool kernel);
