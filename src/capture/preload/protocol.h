/*
 * What the recorder and the library that it preloads have agreed on. The library reports by writing
 * to a bell: a word at a fixed address, on which the recorder has a watchpoint. The kernel then
 * takes a sample, whose first three registers are the report. docs/allocations.md gives the method.
 */
#pragma once

#include "capture/preload/bells.h"

#include <stdatomic.h>
#include <stdint.h>

#define HEAP_SETTINGS_MARK "the settings of sear's heap library"

/* The recorder finds these by their mark, and writes them into its copy of the library. */
struct heap_settings {
	char mark[40];
	uint64_t interval; /* the mean number of bytes from one sample to the next */
	char flow_path[1024];
};

#define FLOW_LANES 1024
/* A report with a stack takes as much room as so many without. */
#define FLOW_STACK_COST 64

/* A shared file, by which a program waits when the recorder falls behind, so that nothing is lost.
 */
struct heap_flow {
	_Atomic uint32_t window; /* what may be unread on a CPU; 0 once nobody reads */
	_Atomic uint32_t rounds; /* a futex that counts the times the rings were read */
	_Atomic uint32_t has_waiters;
	struct {
		_Atomic uint32_t sent, taken;
	} lanes[FLOW_LANES];
};
