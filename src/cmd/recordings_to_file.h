/* From recordings to a file in one of the export formats, for `export` and `diff -O`. */
#pragma once

#include "cmd/view.h"
#include "export/formats.h"

struct export_settings {
	struct input_settings input;
	struct filter_options filters;
	struct shape_options shape;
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
