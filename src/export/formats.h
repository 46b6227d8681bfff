/* The formats that a digest can be written in. A new one is a file, and a row in formats.c. */
#pragma once

#include "analysis/annotation.h"
#include "export/digest.h"

struct export_options {
	const char *title;
	bool by_samples; /* folded stacks count samples, not periods */
	const text_vector *notes;
	const struct annotation_options *annotating; /* NULL leaves out source and assembly */
	struct digest
		*raw; /* for a page: the same samples before they were made readable; or NULL */
};

typedef void exporter(struct output *out, struct digest *digest,
		      const struct export_options *options);

struct export_format {
	const char *name;
	const char *suffixes[3];
	exporter *write;
	bool by_address, by_state, timed, binary;
	bool is_for_people;
};

exporter export_folded, export_pprof, export_firefox, export_svg, export_html;

/* By its name if that is given, and else by the path's suffix. */
FALLIBLE struct error *export_format_find(const char *name, const char *path,
					  const struct export_format **format);

/* The files of web/, which the build turns into strings. */
extern const char page_html[], page_style[], page_script[], svg_script[];

/* In pictures. Each has a contrast of 7 or more with black. */
extern const char *const state_colours[STATE_COUNT];

/* Text for an element or an attribute of HTML or SVG. */
void output_markup(struct output *out, const char *text);
/* A number as web/shared.js reads it: digits of five bits, lowest first, from "?" to "~". The upper
 * half says that more follow. */
void output_packed(struct output *out, u64 value);
/* JSON for a script's element in HTML or SVG, which no name in it can end. */
void output_embedded_json(struct output *out, const char *json);
