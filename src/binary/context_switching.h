/* Whether a binary's code can move a thread to another stack with the C library's help. */
#pragma once

#include "binary/binary.h"

/* It calls swapcontext or setcontext. False if its file cannot be read. */
bool binary_switches_contexts(struct binary *binary);
