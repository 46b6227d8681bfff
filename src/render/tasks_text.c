#include "render/tasks_text.h"

#define DEEPEST_INDENT 200

struct listed_task {
	s32 pid, tid, parent;
	struct listed_task *first_child, *last_child, *next, *above;
};

struct task_lister {
	const struct header *header;
	struct listed_task root;
	struct pair_map by_id;
	struct arena arena;
};

static struct listed_task *add_task(struct task_lister *lister, struct listed_task *above, s32 pid,
				    s32 tid)
{
	struct listed_task *task = ARENA_NEW(&lister->arena, struct listed_task);

	*task = (struct listed_task){ pid, tid, above->tid, .above = above };
	*(above->last_child ? &above->last_child->next : &above->first_child) = task;
	above->last_child = task;
	pair_map_set_pointer(&lister->by_id, (u32)tid, 0, task);
	return task;
}

static struct listed_task *task_of(struct task_lister *lister, s32 pid, s32 tid)
{
	return pair_map_get(&lister->by_id, (u32)tid, 0).pointer ?:
		       add_task(lister, &lister->root, pid, tid);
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

static void print_task(struct output *out, struct recording *recording,
		       const struct listed_task *task, int depth, bool with_mappings)
{
	struct scene scene = machine_scene(recording->machine, task->pid, task->tid, EPOCH_NOW);

	depth = MIN(depth, DEEPEST_INDENT);
	scene_name_by_number(&scene, task->tid, &recording->catalog->pool);
	output_printf(out, "  %8d %8d %8d |%*s%s\n", task->pid, task->tid, task->parent, depth, "",
		      scene.comm);
	for (const struct mapping *each = with_mappings ? space_next(scene.user, 0) : NULL; each;
	     each = space_next(scene.user, each->end))
		output_printf(out, "%*s%llx-%llx r-%cp %08llx %s\n", 32 + depth, "", each->start,
			      each->end, each->executable ? 'x' : '-', each->offset,
			      each->binary->label);
}

struct error *tasks_print(struct output *out, struct recording *recording, bool with_mappings)
{
	struct task_lister lister = { recording->header, .root.tid = -1 };
	int depth = 0;

	task_of(&lister, 0, 0);
	struct error *error = recording_play(recording, true, visit, &lister);
	output_printf(out, "# %8s %8s %8s  %s\n", "pid", "tid", "ppid", "comm");
	for (const struct listed_task *task = lister.root.first_child; task;) {
		print_task(out, recording, task, depth, with_mappings);
		if (task->first_child) {
			task = task->first_child;
			depth++;
			continue;
		}
		for (; task->above && !task->next; depth--)
			task = task->above;
		task = task->next;
	}
	pair_map_free(&lister.by_id);
	arena_free(&lister.arena);
	return error;
}
