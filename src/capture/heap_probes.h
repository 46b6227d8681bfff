/*
 * `record --alloc -p`: a process that is running cannot be given the preloaded library, so uprobes
 * on its allocator take that one's place. BPF programs on them choose the samples. The probes go
 * away when they are closed, also by the recorder's death.
 */
#pragma once

#include "capture/sampler.h"

struct heap_probes;

/* The sampler's two events get the reports. Free it even after an error. */
FALLIBLE struct error *heap_probes_open(const struct sampler *sampler, struct heap_probes **probes);
/* The path of an allocator whose `new` does not go through malloc(), or NULL. */
const char *heap_probes_unseen_new(const struct heap_probes *probes);
/* Takes the probes out of the processes. */
void heap_probes_remove(struct heap_probes *probes);
void heap_probes_free(struct heap_probes *probes);
