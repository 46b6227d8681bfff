/* The `report` command, for the others that report. */
#pragma once

#include "cmd/view.h"

struct report_settings {
	struct input_settings input;
	struct source_settings sources;
	struct filter_options filters;
	struct table_settings table;
	struct annotation_settings annotation;
	struct screen_settings screen;
	const char *time_quantum, *symbol_part, *color;
	enum choice skip_empty;
	bool quiet, dump, stats, header, header_only, full_header, nanoseconds, tasks, mappings,
		raw_tracepoints, spans, block_cycles;
};

#define REPORT_DEFAULTS                                               \
	{                                                             \
		.table.max_stack = INT32_MAX, .time_quantum = "100ms" \
	}

extern const struct option report_options[];

FALLIBLE struct error *report_run(struct invocation *invocation, void *settings);
