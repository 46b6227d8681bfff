/*
 * What a newcomer asks of a profile: how the time divides, which functions and which lines of the
 * user's own cost most, and whether to believe it. docs/summary.md gives the method.
 */
#pragma once

#include "analysis/busy_time.h"
#include "analysis/hot_path.h"
#include "binary/source_files.h"

#define SUMMARY_ROWS 10

enum time_part {
	PART_OWN,
	PART_LIBRARIES,
	PART_KERNEL,
	PART_UNKNOWN,
	PART_IDLE_CPUS,
	PART_BLOCKED,
	PART_WAITING,
	PART_COUNT
};

struct portion {
	u64 period, samples;
	double squares; /* of the periods of its samples, for the margin of error */
	u64 first; /* to break ties */
};

struct costly_function {
	struct portion portion;
	const struct frame *frame;
	enum thread_state state;
	enum code_kind kind;
	struct hot_path path;
};

struct costly_line {
	struct portion portion;
	const struct frame *frame; /* its source has the file and the line */
	char *text; /* or NULL */
};

struct costly_binary {
	struct portion portion;
	const char *name;
};

struct summary {
	const struct profile *profile;
	const struct event *event;
	bool has_stacks;
	const char *command; /* that has most of the weight */
	size_t commands, threads;
	struct portion total, parts[PART_COUNT];
	u64 idle_period; /* of the threads that never ran, which is in none of those */
	u64 cut, nameless; /* periods */
	struct busy_time busy;

	VECTOR(struct costly_function) functions; /* each list is heaviest first */
	VECTOR(struct costly_line) lines;
	VECTOR(struct costly_binary) libraries;
	/* Of the user's code that has no lines: its period, and the binary with most of that. */
	u64 lineless;
	const struct dso *lineless_in;
	char *source_doubt; /* why a line lacks its text, or NULL */
};

/* Completes the options with which the profile must be loaded. */
void summary_prepare(struct profile_options *options);
void summary_make(struct summary *summary, const struct selection *selection,
		  struct source_files *sources);
void summary_free(struct summary *summary);

static inline double summary_percent(const struct summary *summary, u64 period)
{
	return percent_of(period, summary->total.period);
}

/* Half the width, in points, of the interval that holds the true percentage 19 times in 20. */
double summary_margin(const struct summary *summary, const struct portion *portion);
