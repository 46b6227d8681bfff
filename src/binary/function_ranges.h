/*
 * Where the functions of a file start and end, as its unwind tables have it. Those survive
 * stripping. A part that the compiler moved away from its function is a function of its own here.
 * Addresses are those of the file's symbols.
 *
 * With the index in .eh_frame_hdr, a question reads only the entry that answers it. A file without
 * one, as static programs are, has all of .eh_frame read at the first question. Like the symbols,
 * this is for one thread at a time.
 */
#pragma once

#include "binary/binary.h"

/* False if no entry covers the address. `end` is the first address after the function. */
bool function_range_at(struct binary *binary, u64 address, u64 *start, u64 *end);
void function_ranges_free(struct function_ranges *ranges);
