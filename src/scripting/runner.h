/* Runs a Python script that was written for perf. python/host.py is the other half. */
#pragma once

#include "count/count_table.h"
#include "profile/stream.h"

struct runner;

/*
 * Loads the script, whose path is the first word, and calls its trace_begin(). Here and below, an
 * error may mean that the script has ended: runner_finish() then gives its status.
 */
FALLIBLE struct error *runner_start(const char *const *words, struct runner **runner);
/* The --itrace that the script has asked for, or NULL. */
const char *runner_itrace(const struct runner *runner);
FALLIBLE struct error *runner_play(struct runner *runner, struct stream *stream);
/* For a file of `stat record`: one counter, and then the end of an interval. */
FALLIBLE struct error *runner_count(struct runner *runner, const char *event, int tid,
				    const struct reading *reading, u64 time);
FALLIBLE struct error *runner_interval(struct runner *runner, u64 time);
/* Calls trace_end() unless there is an error, and frees the runner. Returns what error remains. */
FALLIBLE struct error *runner_finish(struct runner *runner, struct error *error, int *exit_code);
