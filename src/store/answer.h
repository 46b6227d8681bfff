/*
 * From a question to a profile. The store sums the samples by stack and by the labels that are to
 * be told apart. Then the distinct stacks and their locations are fetched, and all of it becomes a
 * message of pprof's, which every reader takes.
 */
#pragma once

#include "profile/pprof_file.h"
#include "store/question.h"

struct answer_plan {
	const char *name; /* for messages */
	const struct question *question; /* it chooses one event */
	const char *event, *measure;
	struct coverage coverage;
};

/* With only the description of the event. */
FALLIBLE struct error *answer_describe(const struct answer_plan *plan, struct pprof_file **file);
/* It may have no samples. Close the file even after an error. */
FALLIBLE struct error *answer_fetch(struct store *store, const struct answer_plan *plan,
				    const text_vector *labels, struct pprof_file **file);
