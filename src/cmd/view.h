/* The options of the commands that show tables and annotations, as text or in the browser. */
#pragma once

#include "cmd/input.h"
#include "tui/views.h"

struct table_settings {
	struct query_options query;
	struct shape_options shape;
	const char *graph, *separator, *widths, *percent_limit, *percentage;
	enum choice children, group, branches;
	int max_stack, sort_event;
	bool inverted, memory, history;
};

struct annotation_settings {
	const char *syntax, *prefix, *percent_type;
	int strip;
	enum choice source, raw_bytes;
};

struct screen_settings {
	bool stdio, tui;
};

/* Each is for the struct of its name. */
extern const struct option table_options[], annotation_option_table[], screen_options[];
/* Those for annotation that have to do with finding and decoding the code; and of them, those
 * for source that has moved. */
extern const struct option code_options[], moved_source_options[];

FALLIBLE struct error *parse_percentage(const struct invocation *invocation, const char *text,
					bool *relative);
FALLIBLE struct error *check_separator(const char *separator);
/* Takes in the configuration too. Free the style's widths even after an error. */
FALLIBLE struct error *table_settings_parse(const struct invocation *invocation,
					    struct table_settings *settings,
					    struct report_style *style);
/* Completes the query and the style for a recording's events, and says what its profile needs. */
FALLIBLE struct error *table_settings_plan(struct table_settings *settings,
					   const struct header *header, bool browses,
					   struct report_style *style, struct query *query,
					   struct profile_options *profile);

FALLIBLE struct error *source_files_parse(const struct annotation_settings *settings,
					  struct source_files *sources);
/* Fills in the browser's settings for annotation, which text output uses too. `sources` must
 * outlive it. */
FALLIBLE struct error *annotation_settings_parse(const struct invocation *invocation,
						 const struct annotation_settings *settings,
						 struct source_files *sources,
						 struct browser *browser);

/* By the options, or else by the configuration and whether there is a terminal. */
FALLIBLE struct error *wants_browser(const struct invocation *invocation,
				     const struct screen_settings *settings, bool *browses);
/* Where the browser cannot open and was not asked for, says so and clears *browses. */
FALLIBLE struct error *open_browser(struct browser *browser, struct notices *notices,
				    const struct screen_settings *settings, bool *browses);
/* The start of a command line for `script` on the same input. None for a pipe or for pprof. */
void list_script_words(const struct invocation *invocation, const struct input_settings *input,
		       const struct profile_file *file, text_vector *words);
