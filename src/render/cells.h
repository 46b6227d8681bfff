/* The columns of a table as the text report and the browser both show them. */
#pragma once

#include "profile/table.h"

struct cell_style {
	struct key_style keys;
	const char *separator; /* between columns, or NULL for aligned text */
	int_vector widths; /* of the leading columns; 0 leaves one as it is */
};

struct shown_column {
	struct column column;
	const char *header;
	int width; /* of a measure: for each event */
	int full_width;
};

typedef VECTOR(struct shown_column) shown_column_vector;

/* The one name that a filter allows for a key, if that makes the key's column needless. */
const char *elided_name(const struct query *query, const struct filter *filter,
			const struct sort_key *key);
void choose_columns(struct table *table, const struct cell_style *style,
		    shown_column_vector *columns);
/* A key is cut to its width, but not padded. */
void cell_print(struct output *out, const struct table *table, const struct cell_style *style,
		const struct shown_column *shown, const struct row *row);
/* The upper line of a column's title: "--- Cache ---" for a breakdown, and else blanks. */
void breakdown_print_title(struct output *out, const struct shown_column *shown);
