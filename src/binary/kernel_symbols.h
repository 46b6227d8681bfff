/* Symbols of the kernel and its modules, from the first source that is known to be of that kernel.
 */
#pragma once

#include "binary/binary.h"

/* These add to binary->symbols, and set the bias that undoes address randomisation. */
void kernel_symbols_read(struct binary *kernel);
void module_symbols_read(struct binary *module);
