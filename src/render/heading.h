/* The parts that the headings of all views share. */
#pragma once

#include "profile/live.h"
#include "profile/selection.h"

#define ESTIMATE_NOTE                                                                             \
	"An estimate: these samples are not precise, so each is given to the instruction before " \
	"it."

/* "cycles", or "anon group { cycles, instructions }" */
void heading_print_events(struct output *out, const struct header *header,
			  struct event_range events);
/* "Samples: 12K of event 'cycles'" */
void heading_print_samples(struct output *out, const struct header *header,
			   struct event_range events, u64 samples);
/* "4000 irqs/sec  kernel: 1.0%  exact: 0.0%  lost: 0  (all, 2 CPUs)" */
void heading_print_live(struct output *out, const struct live *live);
