/* Clocks, and times in nanoseconds as text. */
#pragma once

#include "base/output.h"

#include <time.h>

static inline u64 timespec_ns(struct timespec time)
{
	return (u64)time.tv_sec * NS_PER_SECOND + (u64)time.tv_nsec;
}

static inline struct timespec timespec_of(u64 time)
{
	return (struct timespec){ (time_t)(time / NS_PER_SECOND), (long)(time % NS_PER_SECOND) };
}

u64 clock_ns(clockid_t clock);

static inline u64 clock_now(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

const char *clock_name(clockid_t clock);
/* A name such as "monotonic", "CLOCK_BOOTTIME" or "raw", or a number. */
bool clock_parse(const char *text, clockid_t *clock);

/* Seconds with six or nine decimals. */
void output_time(struct output *out, u64 time, int seconds_width, bool nanoseconds);
/* The same for a time since 1970, as a local date and time of day. */
void output_date(struct output *out, u64 time, bool nanoseconds);

/* A number with a unit: "100ms", "2s". A bare number is in nanoseconds. */
bool duration_parse(const char *text, u64 *nanoseconds);
