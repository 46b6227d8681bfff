/* The feature sections that describe this machine. */
#pragma once

#include "kernel/pmu.h"
#include "perfdata/header.h"

/* `argv` is our own command line, ended by NULL. */
void describe_host(const struct host *host, const pmu_vector *pmus, char *const *argv,
		   struct header *header);
/* Ties the clock of the samples to the time of day. */
void describe_clock(clockid_t clock, struct header *header);
