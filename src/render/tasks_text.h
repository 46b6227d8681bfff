/* `report --tasks`: the recording's threads, each under the one that started it. */
#pragma once

#include "replay/recording.h"

FALLIBLE struct error *tasks_print(struct output *out, struct recording *recording,
				   bool with_mappings);
