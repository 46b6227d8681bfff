/*
 * Keeps the promise that the terminal is left as it was found, however the program ends. Signals
 * belong to the process, so there is one guard, and one terminal.
 */
#pragma once

#include "tui/terminal.h"

/* Remembers the terminal's modes, if the descriptor is one, and takes over Ctrl-C and the fatal
 * signals. */
void tty_guard(int fd);
/* Lets keys through one at a time, unechoed. A shell undoes this when it stops us, so call it
 * often. */
void tty_take_keys(void);
void tty_release(void);
/* Whether Ctrl-C has been pressed. A second one, while the first is still being served, ends the
 * program. */
bool tty_is_interrupted(void);

/* The same for the browser. */
extern const struct terminal_guard tty_terminal_guard;
