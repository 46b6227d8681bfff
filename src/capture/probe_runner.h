/* Runs probes in the recorder, on threads that sleep or are stopped. It belongs to one thread. */
#pragma once

#include "capture/probe_settings.h"
#include "capture/stack_mirror.h"

struct probed_thread {
	s32 pid, tid;
	/* The last two are 0 where they are not known. */
	u64 program_counter, stack_pointer, frame_pointer, thread_pointer;
	u64 registers[PROBE_REGISTERS]; /* as in struct probe; a sleeping thread needs none */
};

struct probe_runner;

struct probe_runner *probe_runner_new(struct probe_settings *settings);
void probe_runner_free(struct probe_runner *runner);

/* Appends the probe's messages, as records with this head. They must come just before the sample,
 * or before its mirror_send(), and have its time. False if the process has no probe. */
bool probe_runner_run(struct probe_runner *runner, const struct probed_thread *thread,
		      struct mirror_record head, struct output *out);
