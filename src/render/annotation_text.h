/* An annotation as text: objdump's listing for --stdio, and the short form of --stdio2 and the
 * browser. */
#pragma once

#include "analysis/annotation.h"

enum annotation_value { SHOW_PERCENT, SHOW_PERIOD, SHOW_SAMPLES };
enum offset_level { OFFSETS_OF_TARGETS = 1, OFFSETS_OF_CALLS, OFFSETS_OF_ALL };

struct annotation_style {
	enum annotation_value value;
	bool global, by_hits;
	bool skip_empty; /* events without samples get no column */
	bool raw_bytes, full_paths;
	bool locations; /* file and line beside the instructions */
	bool color;

	/* For the short form. */
	bool hide_source, line_numbers, jump_counts, full_addresses, as_objdump;
	int offset_level;
};

/* Such as "global-hits". */
FALLIBLE struct error *percent_type_parse(struct annotation_style *style, const char *text);
const char *percent_type_name(const struct annotation_style *style);
const char *annotation_value_title(const struct annotation_style *style);
double annotation_percent(const struct annotation *annotation, const struct annotation_style *style,
			  const struct annotation_line *line, u32 event);
/* The highest over the events. */
double annotation_heat(const struct annotation *annotation, const struct annotation_style *style,
		       const struct annotation_line *line);

/*
 * The short form of a line, in three parts. The margins of all lines are equally wide. The body of
 * an instruction starts with three columns for an arrow.
 */
void annotation_print_weights(struct output *out, const struct annotation *annotation,
			      const struct annotation_style *style,
			      const struct annotation_line *line);
void annotation_print_margin(struct output *out, const struct annotation *annotation,
			     const struct annotation_style *style,
			     const struct annotation_line *line);
void annotation_print_body(struct output *out, const struct annotation *annotation,
			   const struct annotation_style *style,
			   const struct annotation_line *line);
/* What stands above the weights and the margin, with a rule between them. */
void annotation_print_titles(struct output *out, const struct annotation *annotation,
			     const struct annotation_style *style, const char *rule);
/* "main() /bin/program" */
void annotation_print_name(struct output *out, const struct annotation *annotation);
/* "Samples: 1K of event 'cycles', 4000 Hz, Event count (approx.): 1234" */
void annotation_print_summary(struct output *out, const struct annotation *annotation,
			      const struct header *header);

void annotation_print_short(struct output *out, const struct annotation *annotation,
			    const struct annotation_style *style);
void annotation_print_listing(struct output *out, const struct annotation *annotation,
			      const struct annotation_style *style, const struct header *header);
