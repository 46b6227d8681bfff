/* The probes of `record --span`. */
#pragma once

#include "cmd/record.h"

/* Finds the function or the USDT probes that capture->span names, and appends their selectors. */
FALLIBLE struct error *record_span_add_probes(const struct invocation *invocation,
					      const struct capture_options *capture);
