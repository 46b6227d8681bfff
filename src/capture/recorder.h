/* Makes a recording: writes what a capture gives, and notes which binaries get samples. */
#pragma once

#include "capture/options.h"

/* *exit_code is the workload's, also when it could not be run. If the last file has samples,
 * *written becomes its name, on the heap. */
FALLIBLE struct error *recorder_run(const struct capture_options *options, int *exit_code,
				    char **written);
