/*
 * Without BPF, a probe needs its thread to stand still at the sample. This gives a tracer to each
 * sampled process that needs a probe, and puts the samples of its stops in place of the kernel's.
 * Any thread may call these, and all but the last take NULL.
 */
#pragma once

#include "capture/probe_settings.h"
#include "capture/sampler.h"
#include "perfdata/sample.h"

struct thread_stops;

/* It takes over `with_bpf`, a sentence that ends its explanations. */
struct thread_stops *thread_stops_new(const struct sampler *sampler, const struct header *live,
				      struct probe_settings *settings, char *with_bpf);
void thread_stops_free(struct thread_stops *stops);

/* As the sampling is. While it is not enabled, no process is traced. */
void thread_stops_enable(struct thread_stops *stops, bool enable);
/* For a round's records, once they are complete. It takes samples out and adds others. */
void thread_stops_look(struct thread_stops *stops, struct output *records);
/* Only the first of those, for records that are passed on ahead of their round. */
void thread_stops_take_out(struct thread_stops *stops, struct output *records);
/* A process is new, and short rounds would get it its tracer sooner. */
bool thread_stops_are_in_a_hurry(struct thread_stops *stops);
/* For the main thread, often. A traced process would hang if Ctrl-Z stopped us, so that waits until
 * this call has let go of all. */
void thread_stops_allow_suspension(struct thread_stops *stops);

/* Why the thread was not stopped at a sample, and what to do, in sentences that last. */
const char *thread_stops_explain(struct thread_stops *stops, const struct sample *sample);
