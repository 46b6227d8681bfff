/* The `summary` command, for `run`. */
#pragma once

#include "cmd/view.h"

struct summary_settings {
	struct input_settings input;
	struct filter_options filters;
	struct shape_options shape;
	struct annotation_settings sources;
	const char *event;
	const char *workload; /* what was recorded, as a shell takes it; or NULL */
	bool json;
};

FALLIBLE struct error *summary_run(struct invocation *invocation, void *settings);
