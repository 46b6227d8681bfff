#include "replay/survivors.h"

#include "base/clock.h"
#include "replay/machine_state.h"

#include <signal.h>

/* Samples follow an exit, and show the old program's stack after an exec, but not for this long. */
#define GRACE (300 * NS_PER_MS)

void machine_note_time(struct machine *machine, u64 time)
{
	machine->time = time;
}

void machine_note_exit(struct machine *machine, const struct task_record *exit)
{
	machine_get_thread(machine, exit->pid, exit->tid)->exit_time = machine->time;
}

bool thread_is_gone(s32 pid, s32 tid)
{
	return pid > 0 && tid > 0 && tgkill(pid, tid, 0) && errno == ESRCH;
}

static struct thread *holder_of(const struct pair_slot *slot)
{
	return (struct thread *)value_at(slot->value.constant, EPOCH_NOW, false);
}

/* Records may reach the machine late, so such an exit counts from the real time, not from its. */
void machine_note_missed_exits(struct machine *machine)
{
	pair_map_foreach(slot, &machine->threads_by_id) {
		struct thread *thread = holder_of(slot);

		if (!thread->exit_time && thread_is_gone(thread->pid, (s32)slot->first))
			thread->exit_time = clock_now();
	}
}

static bool is_long_ago(const struct machine *machine, u64 time)
{
	return time && time + GRACE < machine->time;
}

void machine_visit_living(const struct machine *machine,
			  void (*visit)(void *context, s32 pid, s32 tid, const struct scene *scene),
			  void *context)
{
	SCOPED(pair_map_free) struct pair_map visited = { 0 };

	pair_map_foreach(slot, &machine->threads_by_id) {
		const struct thread *thread = holder_of(slot);
		s32 tids[] = { thread->pid, (s32)slot->first };

		for (size_t i = 0; i < ARRAY_SIZE(tids) && !is_long_ago(machine, thread->exit_time);
		     i++) {
			struct scene scene =
				machine_scene(machine, thread->pid, tids[i], EPOCH_NOW);

			if (!pair_map_get(&visited, (u32)tids[i], 0).number)
				visit(context, thread->pid, tids[i], &scene);
			pair_map_set(&visited, (u32)tids[i], 0, 1);
		}
	}
}

/* Forked processes, and the scenes that stages hold, go on sharing one space. */
static const struct space *keep_space(struct survivors *survivors, const struct space *space,
				      u32 first_program)
{
	const struct space *copy =
		pair_map_get(&survivors->spaces, KEY(space), first_program).constant;

	if (!copy && (copy = space_copy(&survivors->machine->arena, space, first_program,
					survivors->kept))) {
		pair_map_set_pointer(&survivors->spaces, KEY(space), first_program, copy);
		if (!pair_map_get(&survivors->spaces, KEY(space), 0).constant)
			pair_map_set_pointer(&survivors->spaces, KEY(space), 0, copy);
	}
	return copy;
}

static void keep_process(struct survivors *survivors, struct process *to,
			 const struct process *from)
{
	u32 first = is_long_ago(survivors->machine, from->exec_time) ? from->program : 0;

	to->program = from->program;
	to->exec_time = from->exec_time;
	if (!to->spaces.count)
		machine_change(
			survivors->machine, &to->spaces,
			keep_space(survivors, value_at(&from->spaces, EPOCH_NOW, false), first));
}

static void keep_thread(struct survivors *survivors, const struct thread *old, s32 tid)
{
	struct thread *thread = machine_get_thread(survivors->machine, old->pid, tid);
	const char *comm = value_at(&old->comms, EPOCH_NOW, false);

	thread->exit_time = old->exit_time;
	machine_change(survivors->machine, &thread->comms, comm);
	pair_map_set(survivors->kept, KEY(comm), 0, KEPT_WHOLE);
	keep_process(survivors, thread->process, old->process);
}

struct survivors survivors_of(const struct machine *old, struct pair_map *kept)
{
	struct survivors survivors = { machine_new(old->header, old->catalog), kept };
	struct scene idle = machine_scene(survivors.machine, 0, 0, EPOCH_NOW);

	scene_keep_names(&idle, kept);
	survivors.machine->kernel_image = old->kernel_image;
	survivors.machine->kernel_path = old->kernel_path;
	survivors.machine->time = old->time;
	pair_map_set(kept, KEY(old->kernel_image), 0, KEPT_WHOLE);
	keep_process(&survivors, &survivors.machine->kernel, &old->kernel);
	pair_map_foreach(slot, &old->threads_by_id) {
		const struct thread *thread = holder_of(slot);
		const struct thread *leader = machine_find_thread(old, thread->pid, EPOCH_NOW);

		if (is_long_ago(old, thread->exit_time))
			continue;
		if (leader && leader->pid == thread->pid)
			keep_thread(&survivors, leader, thread->pid);
		keep_thread(&survivors, thread, (s32)slot->first);
	}
	return survivors;
}

void scene_keep_names(const struct scene *scene, struct pair_map *kept)
{
	pair_map_set(kept, KEY(scene->comm), 0, KEPT_WHOLE);
	pair_map_set(kept, KEY(scene->last_comm), 0, KEPT_WHOLE);
	pair_map_set(kept, KEY(scene->process_comm), 0, KEPT_WHOLE);
}

void survivors_keep_scene(struct survivors *survivors, struct scene *scene)
{
	scene_keep_names(scene, survivors->kept);
	scene->user = keep_space(survivors, scene->user, 0);
	scene->kernel = keep_space(survivors, scene->kernel, 0);
}
