/* Advice that fits the case: the runtime that is in the process, and who made the binary. */
#pragma once

#include "replay/space.h"

/* Of those in one process, the last here is the likeliest to have generated its code. */
enum runtime { RUNTIME_OTHER, RUNTIME_PYTHON, RUNTIME_NODE, RUNTIME_JAVA };

/* By the short name of a binary. */
enum runtime runtime_of_file(const char *name);
/* By the names of the mapped files. */
enum runtime runtime_in(const struct space *space);

/* By its name. */
bool binary_holds_v8(const struct binary *binary);

enum origin {
	ORIGIN_OWN, /* nothing shows that another has built it */
	ORIGIN_DISTRIBUTION,
	ORIGIN_VENDOR, /* it came ready-made, by another way than the distribution's packages */
};

enum origin origin_of_path(const char *path);
/* The same, which also looks into the file. */
enum origin binary_origin(const struct binary *binary);

/* Why an address in the binary has no symbol, and what to do: on the heap, without a full stop.
 */
char *remedy_for_names(const struct binary *binary, enum runtime runtime);
/* The same for a Go program whose table of functions cannot be read; NULL for any other binary. */
char *remedy_for_go_table(const struct binary *binary);
/* For code without a map, in a recording that has been made with -g; NULL if that changes nothing.
 */
const char *remedy_for_unwoven(enum runtime runtime);
/* How to get line numbers for it, without a full stop. */
const char *remedy_for_lines(const struct binary *binary);
