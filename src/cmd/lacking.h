/* perf's options that we lack, each with the nearest thing that we have; and those that
 * ask for what sear does in any case. */
#pragma once

#include "cmd/options.h"

/* First in a command's table, so that the command's own letters and names come before them. */
#define LACKS(options)                           \
	{                                        \
		OPTION_TABLE, .table = (options) \
	}

extern const struct option record_lacks[], stat_lacks[], report_lacks[], annotate_lacks[],
	diff_lacks[], script_lacks[], top_lacks[], inject_lacks[], trace_lacks[],
	contention_lacks[], c2c_lacks[], convert_lacks[], timechart_lacks[];
