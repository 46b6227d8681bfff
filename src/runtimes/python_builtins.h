/*
 * Finds the C functions behind Python's built-in functions and methods, from the tables in the
 * interpreter's data. So `sorted` and `str.join` have names even in a stripped interpreter.
 */
#pragma once

#include "runtimes/runtime.h"

/* Maps each one's address in the file, and 0, to its name in the arena. A function that stands for
 * several things has the name "". */
void python_builtins_find(const struct image *image, struct arena *arena, struct pair_map *names);
