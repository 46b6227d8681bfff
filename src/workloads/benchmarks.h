/* The benchmarks of `bench`. Each prints its result in perf's words. */
#pragma once

#include "base/output.h"

/* A number that is 0 stands for the benchmark's own default. */
struct bench_options {
	bool is_simple; /* print the figure alone */
	int repeats, loops, groups, threads, seconds, futexes, at_once;
	bool with_threads, with_pipes;
	const char *size, *function;
	bool is_shared, is_silent, locks_memory, broadcasts, has_futex_each, inherits_priority;
};

typedef struct error *benchmark(struct output *out, const struct bench_options *options);

FALLIBLE benchmark bench_messaging, bench_pipe, bench_system_call;
FALLIBLE benchmark bench_memcpy, bench_memset;
FALLIBLE benchmark bench_futex_hash, bench_futex_wake, bench_futex_wake_parallel,
	bench_futex_requeue, bench_futex_lock;
