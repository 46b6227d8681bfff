/* The feature sections that describe this machine. */
#pragma once

#include "kernel/pmu.h"
#include "kernel/selector.h"
#include "perfdata/header.h"

/* `argv` is our own command line, ended by NULL. */
void describe_host(const struct host *host, const pmu_vector *pmus, char *const *argv,
		   struct header *header);
/* Ties the clock of the samples to the time of day. */
void describe_clock(clockid_t clock, struct header *header);
/* The formats of the tracepoints among the selectors, if there are any. */
void describe_tracepoints(const char *tracefs, const selector_vector *selectors,
			  struct header *header);
