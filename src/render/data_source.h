/* A memory sample's data source in words. */
#pragma once

#include "base/output.h"

/* "|OP LOAD|LVL L1 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK  N/A" */
void data_source_print(struct output *out, u64 source);
