/* Makes a frame's name, file and line from what the probe has told of a code object. */
#pragma once

#include "runtimes/python_reading.h"
#include "runtimes/runtime.h"

/* For a frame that CPython puts in for itself, and leaves out of tracebacks. */
#define PYTHON_SHIM 1

/* Gives the frame's made-up address, or PYTHON_SHIM; or 0 if its fact is missing or damaged. */
u64 python_code_frame(const struct runtime_process *process, const struct python_setting *setting,
		      const struct python_frame *frame);
