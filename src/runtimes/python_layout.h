/* Tells which CPython a file holds, and where that keeps things. */
#pragma once

#include "runtimes/python_reading.h"
#include "runtimes/runtime.h"

/* The setting's addresses are the file's. False if the file holds no Python, or one that we do not
 * know; then `refusal` is set, as for a module's `examine`. */
bool python_layout_read(const struct binary *binary, const struct image *image,
			struct python_setting *setting, char **refusal);
