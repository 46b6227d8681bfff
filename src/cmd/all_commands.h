/* Every command, and those of perf's that we lack. */
#pragma once

#include "cmd/command.h"

struct lacking_command {
	const char *name, *advice;
};

/* The first ends with NULL, and the second with an entry that has no name. */
extern const struct command *const commands[];
extern const struct lacking_command lacking_commands[];

FALLIBLE struct error *command_find(const char *name, const struct command **command);
