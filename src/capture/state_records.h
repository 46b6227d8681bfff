/* The records that would bring a reader to where a machine is now, for the start of a further file.
 */
#pragma once

#include "kernel/initial_records.h"
#include "replay/machine.h"

void state_records_make(const struct machine *machine, const struct initial_records *initial);
void state_records_mapping(const struct initial_records *initial, s32 pid,
			   const struct mapping *mapping);
