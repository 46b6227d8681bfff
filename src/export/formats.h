/* The formats that a digest can be written in. A new one is a file, and a row in formats.c. */
#pragma once

#include "analysis/annotation.h"
#include "export/digest.h"
#include "render/json.h"

#define MOST_PACKED_DIGITS 13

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
	bool by_address, by_state, timed, has_no_tree, binary;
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
static inline void output_packed(struct output *out, u64 value)
{
	char *room = output_room(out, MOST_PACKED_DIGITS), *at = room;

	for (bool more = true; more; value >>= 5) {
		more = value >> 5;

		char digit = (char)('?' + (value & 31) + (more ? 32 : 0));
		*at++ = (char)(digit == '\\' ? '!' : digit);
	}
	out->length += (size_t)(at - room);
}

/* A string of such numbers. */
void json_packed(struct json *json, const char *key, struct output *packed);
/* JSON for a script's element in HTML or SVG, which no name in it can end. */
void output_embedded_json(struct output *out, const char *json);
