/*
 * The code addresses that a binary seems to call, to jump to or to take, which is how the functions
 * of a stripped one are found. The code is not decoded in order, so some of them are accidents.
 */
#pragma once

#include "binary/image.h"

#define FUNCTION_ALIGNMENT 16

/* Both add to the vector, in no order and with repeats. */
void code_references_scan(const struct image *image, const struct segment *segment,
			  struct cursor bytes, u64_vector *found);
void code_references_of_relocations(const struct image *image, u64_vector *found);
