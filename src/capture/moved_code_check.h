/*
 * A library that was opened with dlopen may have been closed, so records alone cannot tell whether
 * anonymous memory in its place holds its code. The recorder can ask the process.
 */
#pragma once

#include "replay/machine.h"

/* For a record that the machine is about to apply. If it announces memory that replaces the code
 * of a binary which is still loaded, gives a record of that binary, built in `out`; else itself. */
const struct record *moved_code_check(const struct machine *machine, const struct catalog *catalog,
				      const struct record *record, struct output *out);
