/*
 * Finds the runtimes in each process, and has their modules (runtime.h) work on its samples. It
 * belongs to one thread.
 */
#pragma once

#include "replay/machine.h"
#include "runtimes/runtime.h"

struct runtimes;

/* Both must outlive it. `clock` is that of the samples. */
struct runtimes *runtimes_new(struct catalog *catalog, struct probe_facts *facts, clockid_t clock);
void runtimes_free(struct runtimes *runtimes);

/* Whether runtimes_foresee() has a use for this file, as far as its name tells. */
bool runtimes_expect(const struct mmap_fields *mmap);
/* The probe for a process that has just mapped this file, if its name alone leads to one. */
bool runtimes_foresee(struct runtimes *runtimes, const struct mmap_fields *mmap,
		      struct probe_setting *setting);
/* The id now belongs to another process, or another program. */
void runtimes_drop(struct runtimes *runtimes, s32 pid);
/* After a sweep of the catalog, with the machine that has survived: see replay/survivors.h. */
void runtimes_forget(struct runtimes *runtimes, const struct machine *machine,
		     const struct pair_map *kept);

/* A sample takes these steps. The first gives the unwinder's guide, or zeros if the process has no
 * runtime, and then the others are left out. `sample` must last until the end. */
struct frame_guide runtimes_begin(struct runtimes *runtimes, struct runtime_sample *sample);
/* The process's probe, or NULL. The sample may have a reading only if it was made with this. */
const struct probe_setting *runtimes_probe(struct runtimes *runtimes);
/* Gives the sample's remark, which lasts as long as `runtimes`; or NULL. */
const char *runtimes_weave(struct runtimes *runtimes, struct unwound *stack);

/* Whether a module has asked for short rounds since the last call. */
bool runtimes_take_hurry(struct runtimes *runtimes);
