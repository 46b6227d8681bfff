/* The text of `report --spans`. */
#pragma once

#include "analysis/call_times.h"

/* With three digits and a unit that --slower-than takes: "1.25ms". */
void length_print(struct output *out, double nanoseconds);
void call_times_print(struct output *out, const struct call_times *times);
