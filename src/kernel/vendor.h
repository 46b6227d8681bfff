/* Events and metrics from a directory of JSON files in the format of the kernel's pmu-events. */
#pragma once

#include "kernel/pmu.h"

struct metric {
	char *name, *expression, *description;
	char *groups; /* with semicolons between them */
	char *unit;
	char *pmu; /* the one kind of core that it is for, or NULL */
	double scale;
	bool never_grouped, grouped_without_smt;
	bool needs_all_counters; /* its events fit in one group only while the NMI watchdog is off
				  */
};

typedef VECTOR(struct metric) metric_vector;

void metrics_free(metric_vector *metrics);

/*
 * Adds the events to the PMUs that they belong to. If the directory, or the one for this
 * architecture in it, has a mapfile.csv, that chooses the model of each kind of core. The events of
 * a chip's other units are in folders named sys, and go by the identifier of a PMU.
 */
FALLIBLE struct error *vendor_load(const char *directory, const struct host *host, pmu_vector *pmus,
				   metric_vector *metrics);
