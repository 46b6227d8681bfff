/*
 * How a machine that runs without end forgets. It is told the time and the exits. Now and then it
 * is replaced by one that has only the present state of the threads that live, and the catalog is
 * swept. Every pointer to a space, a binary or a thread's name dies then, unless it is kept here.
 */
#pragma once

#include "replay/machine.h"

struct survivors {
	struct machine *machine; /* the new one */
	struct pair_map *kept; /* for catalog_sweep() */
	struct pair_map spaces; /* from the old to the new */
};

/* The time is clock_now() as it was when the records that follow were taken from the kernel. */
void machine_note_time(struct machine *machine, u64 time);
void machine_note_exit(struct machine *machine, const struct task_record *exit);
/* Asks the kernel about each thread, since the record of an exit can be lost. */
void machine_note_missed_exits(struct machine *machine);
/* The threads that would survive. */
void machine_visit_living(const struct machine *machine,
			  void (*visit)(void *context, s32 pid, s32 tid, const struct scene *scene),
			  void *context);

/* The old machine stays as it is. The caller frees it, and `spaces`. */
struct survivors survivors_of(const struct machine *old, struct pair_map *kept);
/* Points the scene at copies of its spaces, and keeps their binaries. */
void survivors_keep_scene(struct survivors *survivors, struct scene *scene);
/* Keeps only the scene's names. `kept` may be a map that is filled before there are survivors. */
void scene_keep_names(const struct scene *scene, struct pair_map *kept);

static inline bool survivors_have(const struct survivors *survivors, const struct binary *binary)
{
	return pair_map_get(survivors->kept, KEY(binary), 0).number == KEPT_WHOLE;
}

/* Whether the kernel says that there is no such thread. */
bool thread_is_gone(s32 pid, s32 tid);
