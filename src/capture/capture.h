/* Makes a recording: starts the workload, drains the rings until it ends or we are told to stop. */
#pragma once

#include "capture/options.h"

/* *exit_code is the workload's, also when it could not be run. */
FALLIBLE struct error *capture_run(const struct capture_options *options, int *exit_code);
