/* Commands from another process while we measure: lines such as "enable" or "disable".
 */
#pragma once

#include "base/output.h"

struct control {
	int commands, acknowledgements; /* -1 when absent */
	struct output pending;
	struct notices *notices;
};

enum control_command {
	CONTROL_NONE,
	CONTROL_ENABLE,
	CONTROL_DISABLE,
	CONTROL_PING,
	CONTROL_SNAPSHOT,
	CONTROL_STOP
};

/* `text` is "fd:N[,M]", "fifo:PATH[,PATH]", or NULL for no control. Close it even after an error.
 */
FALLIBLE struct error *control_open(struct control *control, const char *text,
				    struct notices *notices);
void control_close(struct control *control);

/* The next command that has arrived; it never waits. Acknowledge each once it has taken effect. */
enum control_command control_next(struct control *control);
void control_acknowledge(const struct control *control);
