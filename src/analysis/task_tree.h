/* A recording's threads, each under the one that started it. */
#pragma once

#include "replay/recording.h"

struct listed_task {
	s32 pid, tid, parent;
	int depth; /* 0 just under the root */
	struct listed_task *first_child, *last_child, *next, *above;
};

struct task_tree {
	struct listed_task root; /* it is no thread */
	struct pair_map by_id;
	struct arena arena;
};

/* After an error, the tree has what was read before. Free it in any case. */
FALLIBLE struct error *task_tree_read(struct task_tree *tree, struct recording *recording);
void task_tree_free(struct task_tree *tree);
/* From the root on, each task before its children. NULL after the last. */
const struct listed_task *task_tree_next(const struct listed_task *task);
