/* `script` on a file of `stat record`. */
#pragma once

#include "scripting/runner.h"

/* Gives each round of counts to the script, or without one prints it. */
FALLIBLE struct error *script_counts(struct output *out, struct runner *runner,
				     struct reader *reader);
