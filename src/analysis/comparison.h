/*
 * The rows of several recordings side by side. Rows are matched by their text, so addresses do not
 * matter, and a recording can be closed once it has been added.
 */
#pragma once

#include "analysis/wait_costs.h"
#include "profile/table.h"

struct cost {
	u64 period, samples;
	struct wait_cost waits; /* the part of those that was spent off the CPU */
};

/* The builds of which every profile has nameless functions. Only in one and the same build does an
 * address stand for one function. A zero-filled one is empty. */
struct common_builds {
	struct pair_map profiles_with; /* by build */
	u32 profiles;
};

void common_builds_add(struct common_builds *builds, const struct profile *profile);
bool common_builds_have(const struct common_builds *builds, const struct build_id *id);
void common_builds_free(struct common_builds *builds);

struct compared_row {
	const char *const *cells; /* by key; interned, as is the array */
	size_t order;
	const struct build_id *build; /* of a nameless function; empty if there were several */
	struct cost costs[]; /* by file; the first is the baseline */
};

struct comparison {
	/* The caller sets these. */
	const struct query *query;
	u32 file_count;
	/* For statistics: the parts and clones of a function are one row. So is a binary's nameless
	 * code, unless all files have the same build. */
	bool whole_functions;
	const char *event_name;
	const char *per_second_of; /* what the runs are, if their costs are per second; or NULL */
	struct notices *notices;

	u64 byte_interval; /* if periods are bytes of the heap: the longest mean between samples */
	bool counts_time; /* periods are nanoseconds */
	VECTOR(const struct sort_key *) keys;
	VECTOR(struct compared_row *) rows;
	struct cost *totals, *passed; /* by file: of all samples, and of those in the rows */
	struct intern_pool pool;
	struct pair_map by_cells;
	struct common_builds builds;
};

/* The table is of one event. */
void comparison_add(struct comparison *comparison, u32 file, struct table *table);
/* Multiplies the periods of a file that has been added. */
void comparison_scale(struct comparison *comparison, u32 file, double factor);
/*
 * After the last: joins rows that differ only in the number that a compiler gave to a clone. With
 * `whole_functions`, also those of a binary that has another name in the files from `first_new` on.
 */
void comparison_finish(struct comparison *comparison, u32 first_new);
void comparison_free(struct comparison *comparison);

/* Whether any of the files from `first` and before `end` has it. */
bool compared_row_is_in(const struct compared_row *row, u32 first, u32 end);

enum computation { COMPUTE_DELTA_ABS, COMPUTE_DELTA, COMPUTE_RATIO, COMPUTE_WEIGHTED };

struct diff_formula {
	enum computation kind;
	s64 base_weight, new_weight;
};

/* "delta", "wdiff:1,2" and so on. */
FALLIBLE struct error *diff_formula_parse(struct diff_formula *formula, const char *text);
/* False where the file lacks the row, or the formula needs a baseline that there is not. */
bool diff_formula_value(const struct diff_formula *formula, const struct comparison *comparison,
			const struct compared_row *row, u32 file, double *value);
/* By the value for a file, or with 0 by the baseline; and then by the other columns from the left.
 */
void comparison_sort(struct comparison *comparison, const struct diff_formula *formula, u32 file);
