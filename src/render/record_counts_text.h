/* The record counts of `report --stats`. */
#pragma once

#include "perfdata/counts.h"

void stats_print(struct output *out, const struct header *header,
		 const struct record_counts *counts, bool skip_empty);
