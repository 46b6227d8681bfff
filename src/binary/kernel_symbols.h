/* Symbols of the kernel and its modules, from the first source that is known to be of that kernel.
 */
#pragma once

#include "binary/binary.h"

/* These add to binary->symbols, and set the bias that undoes address randomisation. */
void kernel_symbols_read(struct binary *kernel);
void module_symbols_read(struct binary *module);
/* Where an address of those symbols lies in the running kernel. False if that is another one. */
bool kernel_running_address(const struct binary *binary, u64 own, u64 *address);
