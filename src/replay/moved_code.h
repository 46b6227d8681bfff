/*
 * Anonymous memory that appears where a binary's code was. Either the program has moved that code,
 * to get huge pages, or the binary is gone and a JIT compiler was given its place. No record tells
 * of an unmapping, so the binary keeps the place only if there is evidence that it is still loaded.
 */
#pragma once

#include "replay/space.h"

/* The part of a range that lies in the code segment that a file's mapping belongs to, whether or
 * not that mapping reaches so far. False if there is none. */
bool code_in_range(const struct mapping *file, u64 start, u64 end, struct mapping *part);

/* Whether nothing can unload a mapping's binary: it is the program, or a library that the program
 * was linked with, directly or not. */
bool code_stays_loaded(const struct space *space, const struct mapping *file);
