/* The options that `record` and `top` share: what to sample, where, and how often. */
#pragma once

#include "capture/options.h"
#include "cmd/events.h"

struct sampling_settings {
	struct capture_options capture;
	word_list events, cgroups;
	const char *frequency, *period, *ring_size;
	const char *stacks; /* the command has an option of its own for this */
	bool default_stacks, strict_frequency, no_inherit, all_user, all_kernel;
};

extern const struct option sampling_options[];

/* Completes settings->capture, which then points at the other two. Free those even after an error.
 */
FALLIBLE struct error *sampling_parse(const struct invocation *invocation,
				      struct sampling_settings *settings,
				      struct event_sources *sources, selector_vector *selectors);
/* For a command that chooses its own tracepoints, so that their absence is no fault of the user's
 * line. */
FALLIBLE struct error *sampling_add_tracepoints(const struct invocation *invocation,
						struct sampling_settings *settings,
						const char *events);
/* The last step, once the stacks and any clock of the user's are known. */
void sampling_choose_clock(struct capture_options *capture);
