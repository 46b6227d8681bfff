/* What the functions that stand in for an allocator's have in common. */
#pragma once

#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))

extern _Atomic bool is_ready;

/* Finds the functions that we stand in for. False in a call that this search has caused. */
bool become_ready(void);

static inline bool get_ready(void)
{
	return __builtin_expect(is_ready, 1) || become_ready();
}

/* Whether the function belongs to the library that has the real malloc(). */
bool is_of_allocator(const void *function);
void find_operators(void);
