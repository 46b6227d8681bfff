/* The events with which this machine's PMUs sample loads and stores. */
#pragma once

#include "kernel/pmu.h"

/* Adds each in the syntax of -e. Loads that take fewer cycles than `least_latency` are passed over,
 * where the PMU can. */
void memory_events_find(const pmu_vector *pmus, bool loads, bool stores, bool physical,
			int least_latency, text_vector *events);
