#include "analysis/task_tree.h"

static struct listed_task *add_task(struct task_tree *tree, struct listed_task *above, s32 pid,
				    s32 tid)
{
	struct listed_task *task = ARENA_NEW(&tree->arena, struct listed_task);

	*task = (struct listed_task){ pid, tid, above->tid, above->depth + 1, .above = above };
	*(above->last_child ? &above->last_child->next : &above->first_child) = task;
	above->last_child = task;
	pair_map_set_pointer(&tree->by_id, (u32)tid, 0, task);
	return task;
}

static struct listed_task *task_of(struct task_tree *tree, s32 pid, s32 tid)
{
	return pair_map_get(&tree->by_id, (u32)tid, 0).pointer ?:
		       add_task(tree, &tree->root, pid, tid);
}

static struct error *visit(void *context, const struct record *record, UNUSED u64 offset)
{
	const struct thread_record *thread = (const void *)record;
	const struct task_record *fork = (const void *)record;

	if (record->type == PERF_RECORD_FORK)
		add_task(context, task_of(context, fork->parent_pid, fork->parent_tid), fork->pid,
			 fork->tid);
	else if (record->type == PERF_RECORD_COMM)
		task_of(context, thread->pid, thread->tid);
	return NULL;
}

struct error *task_tree_read(struct task_tree *tree, struct recording *recording)
{
	*tree = (struct task_tree){ .root = { .tid = -1, .depth = -1 } };
	task_of(tree, 0, 0);
	return recording_play(recording, true, visit, tree);
}

void task_tree_free(struct task_tree *tree)
{
	pair_map_free(&tree->by_id);
	arena_free(&tree->arena);
}

const struct listed_task *task_tree_next(const struct listed_task *task)
{
	if (task->first_child)
		return task->first_child;
	while (task->above && !task->next)
		task = task->above;
	return task->next;
}
