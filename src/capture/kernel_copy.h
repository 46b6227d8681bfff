/* `record --kcore`: the recording is a directory, with the running kernel's code and names in it.
 */
#pragma once

#include "base/error.h"
#include "kernel/host.h"

/* Makes the directory and the copies. `data` is where the records go, on the heap. */
FALLIBLE struct error *kernel_copy_make(const struct host *host, const char *directory,
					char **data);
