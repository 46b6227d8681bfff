#include "render/tasks_text.h"

#include "analysis/task_tree.h"

#define DEEPEST_INDENT 200

static void print_task(struct output *out, struct recording *recording,
		       const struct listed_task *task, bool with_mappings)
{
	struct scene scene = machine_scene(recording->machine, task->pid, task->tid, EPOCH_NOW);
	int depth = MIN(task->depth, DEEPEST_INDENT);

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
	SCOPED(task_tree_free) struct task_tree tree = { 0 };
	struct error *error = task_tree_read(&tree, recording);

	output_printf(out, "# %8s %8s %8s  %s\n", "pid", "tid", "ppid", "comm");
	for (const struct listed_task *task = task_tree_next(&tree.root); task;
	     task = task_tree_next(task))
		print_task(out, recording, task, with_mappings);
	return error;
}
