/* Integer types and small macros that every layer uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef int32_t s32;
/* The kernel's own 64-bit types, so that %llu prints them on every machine. */
typedef unsigned long long u64;
typedef long long s64;

/* For words inside a recording, which pipes align to four bytes only. */
typedef u64 __attribute__((aligned(1), may_alias)) raw_u64;
typedef u32 __attribute__((aligned(1), may_alias)) raw_u32;

enum choice { CHOICE_UNSET, CHOICE_NO, CHOICE_YES };

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* Negative, zero or positive, as qsort wants it. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define ROUND_UP(value, unit) (((value) + (unit)-1) / (unit) * (unit))
#define BIT(n) (1ULL << (n))

#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define PACKED __attribute__((packed, may_alias))
#define UNUSED __attribute__((unused))
/* Calls release(&variable) when the variable leaves its scope. */
#define SCOPED(release) __attribute__((cleanup(release)))

#define CACHE_LINE 64ULL
#define KIB 1024ULL
#define MIB (1024 * KIB)
#define MEGABYTE 1e6
#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_SECOND 1000000000ULL
