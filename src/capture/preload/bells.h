/* The addresses and reports of protocol.h, which the BPF programs need too. */
#pragma once

/* Below the lowest address at which linkers put a program. */
#define BELLS_ADDRESS 0xf0000UL
#define BELL_WITH_STACK BELLS_ADDRESS
#define BELL_WITHOUT_STACK (BELLS_ADDRESS + 8)

/* A program may have memory of its own there, so each kind is also a signature. */
#define HEAP_REPORT(kind) (0x7365617268656100ULL + (kind))
/* With the block's tag, or 0 if its end will not be reported; and its size. */
#define HEAP_ALLOCATED HEAP_REPORT(1)
/* With the tag, which the process may then use again. */
#define HEAP_FREED HEAP_REPORT(2)
/* With whether the program's calls of malloc() come to the library. */
#define HEAP_STARTED HEAP_REPORT(3)

/* A block counts one byte more than it has, so that an empty one can be a sample too. From this
 * count on, every block is a sample. Below it, the chance is the count divided by the interval. */
#define LEAST_CERTAIN_COUNT(interval) (((interval) + 1) / 2)
