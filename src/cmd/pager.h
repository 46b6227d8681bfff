/* Sends what a command prints on a terminal through the user's pager. */
#pragma once

#include "cmd/command.h"

/* The pager starts with the first output, so not for a command that opens the browser instead. */
FALLIBLE struct error *pager_prepare(const struct invocation *invocation, bool forced);
/* Waits until the user has left it. */
void pager_finish(void);
/* By "always", "never" or "auto" from the option, else from color.ui. `option` may be NULL. */
FALLIBLE struct error *wants_color(const struct invocation *invocation, const char *option,
				   bool *color);
