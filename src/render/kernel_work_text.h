/* The text of `kwork report`, `latency` and `timehist`. */
#pragma once

#include "analysis/kernel_work.h"

/* These sort the rows. `keys` is as typed, or NULL. */
FALLIBLE struct error *work_print_runs(struct output *out, struct kernel_work *work,
				       const char *keys, bool with_summary);
FALLIBLE struct error *work_print_delays(struct output *out, struct kernel_work *work,
					 const char *keys);

void work_print_history_heading(struct output *out);
/* The context is the output. */
void work_print_run(void *out, const struct work_run *run);
