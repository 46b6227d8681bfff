/* `annotate --data-type` and `--type-stat`. */
#pragma once

#include "cmd/view.h"

struct type_request {
	const char *name; /* "" for all types, and NULL for none */
	bool statistics, browses, quiet;
	const struct screen_settings *screen;
};

/* The browser has the profile and the styles, also for text. */
FALLIBLE struct error *show_types(struct browser *browser, const struct type_request *request,
				  struct output *out);
