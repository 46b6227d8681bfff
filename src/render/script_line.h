/* Prints a sample's fields as `perf script` does. Each distinct frame is formatted once. */
#pragma once

#include "profile/stream.h"
#include "render/script_fields.h"

struct line_printer;

struct line_printer *line_printer_new(const struct script_options *options, struct stream *stream);
void line_printer_free(struct line_printer *printer);

/* Prints the fields of the sample that are also in `mask`, without a line end. */
void line_print(struct line_printer *printer, struct output *out, const struct sample *sample,
		const struct scene *scene, u64 mask);
