/* The two sides of `diff --store`, each cut into runs. */
#pragma once

#include "cmd/store_input.h"

struct side_settings {
	word_list where[2]; /* of the base, and of the new side */
	const char *runs; /* "hosts", "intervals" or NULL */
};

struct store_run {
	struct question question;
	char *title;
};

struct store_runs {
	struct notices *notices; /* the caller sets it */
	VECTOR(struct store_run) all;
	text_vector labels; /* the names that the store has */
	u32 base_count;
	const char *kind; /* what a run is */
};

/* Without `cuts`, each side is one run. Free them even after an error. */
FALLIBLE struct error *store_runs_plan(struct store_runs *runs, const struct store_settings *store,
				       const struct side_settings *sides, bool cuts);
void store_runs_free(struct store_runs *runs);
