/* From recordings to a file in one of the export formats, for `export` and `diff -O`. */
#pragma once

#include "cmd/view.h"
#include "export/formats.h"

struct export_settings {
	struct input_settings input;
	struct filter_options filters;
	struct annotation_settings annotation;
	const char *output, *format, *event, *title;
	enum choice inlines;
	int max_stack;
	bool by_samples, hide_unresolved, quiet;
};

/* The first `base_count` recordings are what the others are compared with. A NULL path is the usual
 * input. */
FALLIBLE struct error *export_recordings(const struct invocation *invocation,
					 const struct export_settings *settings,
					 const word_list *paths, size_t base_count);

/* The event of a recording that stands for one of another: by name, or else by kind. NULL if there
 * is none. */
const struct event *find_like_event(const struct header *header, const char *name,
				    const struct perf_event_attr *attr);
