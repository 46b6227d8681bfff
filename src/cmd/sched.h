/* `sched record`, for `timechart` too. */
#pragma once

#include "cmd/record.h"

FALLIBLE struct error *sched_record_run(struct invocation *invocation,
					struct record_settings *settings);
