/* Finds the cause of the wait that a sample is a part of. */
#pragma once

#include "perfdata/wait_causes.h"
#include "replay/recording.h"

/* A zero-filled one is empty. */
struct wait_index {
	VECTOR(struct wait_cause) causes; /* by thread and time */
	struct intern_pool chains;
};

FALLIBLE struct error *wait_index_read(struct wait_index *index, struct recording *recording);
/* For a sample of blocked time; or NULL. */
const struct wait_cause *wait_index_find(const struct wait_index *index,
					 const struct sample *sample);
void wait_index_free(struct wait_index *index);
