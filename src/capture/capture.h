/* Opens the events, starts the workload, and drains the rings into a pipeline until it is over. */
#pragma once

#include "capture/allocations.h"
#include "capture/aux_intake.h"
#include "capture/blocked_stacks.h"
#include "capture/call_marker.h"
#include "capture/heap_library.h"
#include "capture/heap_probes.h"
#include "capture/pipeline.h"
#include "capture/relief.h"
#include "capture/thread_stops.h"
#include "capture/waits.h"
#include "kernel/hotplug.h"
#include "kernel/workload.h"

#include <stdatomic.h>

struct capture {
	const struct capture_options *options;
	const struct host *host;
	struct workload workload;
	struct target target;
	cpu_census cpus;
	struct sampler sampler;
	struct bpf_stacks *bpf; /* or NULL */
	struct error *without_bpf; /* why not, if it was wanted and permitted */
	struct probe_settings *probes; /* if stacks get the frames of languages */
	struct thread_stops *stops; /* if BPF does not run them */
	struct sample_intake *intake; /* if stacks are copied */
	struct relief *relief; /* or NULL */
	struct thinning thinning;
	u64 alive_until; /* the target counts as alive so long */
	u64 prompt_until; /* rounds are short till then, whatever the stacks need */
	struct header header, live, unwound; /* for each enum event_form */
	struct blocked_stacks *blocked; /* these two if waits are counted */
	struct waits *waits;
	/* If allocations are sampled: one of the first two, and the third. */
	struct heap_library *heap_library;
	struct heap_probes *heap_probes;
	struct allocations *allocations;
	struct call_marker *marker; /* with --span */
	struct aux_intake aux;
	struct open_binaries *held;
	struct pipeline *pipeline;
	struct output records;
	bool sampling, told_to_stop;
	atomic_bool wants_switch; /* to another file; whoever writes clears it */
	u64 began; /* the sampling, lately */
	u64 enable_at; /* with a delay, until it has passed */
	u64 lost_task_records;

	pthread_t thread;
	bool in_background;
	atomic_bool over; /* the last records have been put */
};

/* It must stay where it is. Close it even after an error, which also ends the workload. */
FALLIBLE struct error *capture_open(struct capture *capture, const struct capture_options *options);
void capture_close(struct capture *capture);
void capture_connect(struct capture *capture, struct sink sink);
/* Why the event's stacks were read without BPF, and what to do: on the heap, without a full stop.
 * NULL if they were read with it. For when the pipeline is at rest. */
char *capture_explain_no_bpf(const struct capture *capture, const struct event *event);
/* Until the workload or the target ends, or a signal or the pipeline tells us to stop. */
FALLIBLE struct error *capture_drain(struct capture *capture);
/* The same on a thread, without a workload. */
FALLIBLE struct error *capture_drain_in_background(struct capture *capture);
