/* All the probes. See probe.h for what must be defined first. */
#pragma once

#include "runtimes/probe.h"

/* Leaves the reading in the probe. */
static inline void probe_run(probe_context context, struct probe *probe)
{
	(void)context;
	probe->reading.size = 0;
}
