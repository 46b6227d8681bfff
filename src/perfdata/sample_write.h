/* The reverse of sample_parse(). */
#pragma once

#include "perfdata/sample.h"

/* Appends the fields that the attr asks for. False, with nothing added, if they pass the size of a
 * record. */
bool sample_write(struct output *out, const struct perf_event_attr *attr,
		  const struct sample *sample);
