/* What the signals mean that would otherwise end the process. */
#pragma once

#include "base/error.h"
#include "base/signal_watch.h"

/* Whether its default is to end the process, though it can be caught and tells of no crash. */
bool signal_ends_process(int number);

/*
 * For a command that measures. From now on those signals tell it to stop, and a closed pipe or a
 * size limit is a failed write. With `takes_nudges`, SIGUSR2 is an event and no "stop". Call it
 * before any thread or workload starts.
 */
FALLIBLE struct error *signals_watch(struct signal_watch *watch, bool takes_nudges);
/* For one that has more to do afterwards: forgets a "stop" that has come, and lets the next one end
 * the process. */
void signals_stop_watching(const struct signal_watch *watch);

/* See struct capture_options. */
void signals_prepare_tracer(int waking);
void signals_hold_suspension(bool hold);

struct spared_interrupt {
	bool spared;
	struct sigaction earlier;
};

/* Ctrl-C ends the recorder at the other end of a pipe, and what it wrote is still wanted. So if the
 * input is no file, one Ctrl-C is passed over, until the end of the block. */
#define SPARE_ONE_INTERRUPT(path)        \
	UNUSED SCOPED(interrupt_restore) \
	struct spared_interrupt spared_ = interrupt_spare(path)
struct spared_interrupt interrupt_spare(const char *path);
void interrupt_restore(const struct spared_interrupt *interrupt);
