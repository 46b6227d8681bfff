/* From a command line to its command. */
#pragma once

#include "cmd/command.h"

/* Those that come before the command's name. */
extern const struct option global_options[];

/* Prints any error, and returns the exit status. */
int dispatch(char *const *argv);
