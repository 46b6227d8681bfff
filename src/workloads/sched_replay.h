/* `sched replay`: a thread for each task takes its steps again. */
#pragma once

#include "analysis/sched_script.h"

FALLIBLE struct error *sched_replay(struct output *out, const struct sched_script *script,
				    u64 repeats);
