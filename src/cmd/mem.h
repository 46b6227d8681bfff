/* `mem record`, for `c2c record` too. */
#pragma once

#include "cmd/record.h"
#include "cmd/report.h"

#define USUAL_LATENCY 30

struct mem_settings {
	struct record_settings record;
	struct report_settings report;
	const char *types, *cpus;
	int least_latency;
	bool dump, physical, page_size, page_faults;
};

extern const struct option mem_record_options[];

FALLIBLE struct error *mem_record_run(struct invocation *invocation, void *settings);
