/* The records that would bring a reader to where a machine is now, for the start of a further file.
 */
#pragma once

#include "kernel/census.h"
#include "replay/machine.h"

void restate_machine(const struct machine *machine, const struct census *census);
