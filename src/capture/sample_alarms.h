/*
 * Events that raise a signal in a thread at each of its samples, so that a tracer gets it stopped.
 *
 * An inherited event cannot tell which thread to signal. So each traced thread gets an alarm: a
 * copy of the event for itself, whose samples take the place of the event's. It samples user space
 * only, where a signal interrupts no system call. While a thread blocks the signal, the event's own
 * samples count again. Any thread may call these.
 */
#pragma once

#include "capture/sampler.h"
#include "kernel/tracee.h"
#include "perfdata/sample.h"

/* Its default is to be ignored, so it does no harm when there is no tracer. */
#define ALARM_SIGNAL SIGURG

struct sample_alarms;

/* NULL if no event can have alarms. */
struct sample_alarms *sample_alarms_new(const struct sampler *sampler, const struct header *live);
void sample_alarms_free(struct sample_alarms *alarms);
bool sample_alarms_suit(const struct sample_alarms *alarms, const struct event *event);

void sample_alarms_open(struct sample_alarms *alarms, s32 tid);
void sample_alarms_close(struct sample_alarms *alarms, s32 tid);
/* Ends a thread's samples. True if the signal of one may still be under way. */
bool sample_alarms_silence(struct sample_alarms *alarms, s32 tid);

/* Whether one of the thread's alarms has raised that signal. */
bool sample_alarms_raised(struct sample_alarms *alarms, s32 tid, const siginfo_t *signal);
/* For a stopped thread. Appends the sample that each of its alarms has taken, with the id of its
 * event and little of the stack. */
void sample_alarms_take(struct sample_alarms *alarms, s32 tid,
			const struct tracee_registers *registers, struct output *samples);

/* Whether an alarm stands in for this sample of an event. */
bool sample_alarms_replace(struct sample_alarms *alarms, const struct sample *sample);
/* Samples from before this time will not be asked about any more. */
void sample_alarms_forget(struct sample_alarms *alarms, u64 time);
/* Why a thread with alarms was not stopped at a sample, and what to do. NULL if it had none. */
const char *sample_alarms_explain(struct sample_alarms *alarms, const struct sample *sample);
