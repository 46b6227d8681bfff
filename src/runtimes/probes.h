/* All the probes. See probe.h for what must be defined first. */
#pragma once

#include "runtimes/python_probe.h"
#include "runtimes/v8_probe.h"

/* Leaves the reading in the probe. */
static inline void probe_run(probe_context context, struct probe *probe)
{
	probe->reading.size = 0;
	if (probe->setting.kind == PROBE_PYTHON)
		python_probe(context, probe);
	if (probe->setting.kind == PROBE_V8)
		v8_probe(context, probe);
}
