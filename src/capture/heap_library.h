/* The library that `record --alloc` preloads, as a file for the time of a recording. */
#pragma once

#include "capture/options.h"
#include "capture/preload/protocol.h"

struct heap_library {
	char *directory, *path, *flow_path;
	char *variable; /* for the workload's environment */
	struct heap_flow *flow;
	u32 sent[FLOW_LANES];
};

/* It refuses a command that would not load it. Free it even after an error. */
FALLIBLE struct error *heap_library_new(const struct capture_options *options,
					struct heap_library **library);
void heap_library_free(struct heap_library *library);

/* How many samples with stacks may be unread in a ring. */
u32 heap_library_window(size_t ring_size);
/* Around each reading of the rings. */
void heap_library_before_drain(struct heap_library *library);
void heap_library_after_drain(struct heap_library *library, size_t ring_size);
/* The programs that still run need wait no more. */
void heap_library_release(struct heap_library *library);
