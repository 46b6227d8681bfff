/* A question to a profile: which rows, which columns, and in what order. */
#pragma once

#include "profile/columns.h"

#include <regex.h>

/* A key or a measure. */
struct column {
	const struct sort_key *key;
	const struct measure *measure;
	u32 level; /* of a key, in a hierarchy */
};

typedef VECTOR(struct column) column_vector;

struct query_options {
	const char *sort, *fields, *parent, *leaves; /* as typed, or NULL */
	const char *usual_keys; /* if not those of samples */
	unsigned needs; /* of the mode, whatever the keys */
	bool children, hierarchy, latency;
	bool show_samples, show_period, show_levels;
	bool callers_first; /* stacks are read from the outermost frame in */
	bool relative; /* percentages are of the samples that pass the filters */
	bool only_with_parent, hide_unresolved;
	u32 sort_event; /* of those side by side, the one that orders the rows */
	const format_vector *formats; /* their fields are keys too; or NULL */
	const text_vector *labels; /* so are these; or NULL */
	const struct filter *zoom; /* narrows the profile's filter, if set */
};

struct query {
	struct query_options options;
	column_vector columns; /* shown, left to right; every key is here */
	column_vector order;
	VECTOR(struct sort_key *) field_keys;
	text_vector labels; /* those among the keys */
	u32 levels;
	unsigned needs;
	regex_t parent_pattern, leaf_pattern;
	bool has_leaves, has_parent, has_breakdowns;
};

/* Free the query even after an error. */
FALLIBLE struct error *query_parse(struct query *query, const struct query_options *options);
void query_free(struct query *query);

/* Whether a key or a field that is built in has this whole name. */
bool column_exists(const char *name);
bool query_has_key(const struct query *query, const struct sort_key *key);
