/*
 * A chain may hide the frames of an interpreter, for which the frames of its language stand. A run
 * of them starts with two PERF_CONTEXT_USER markers, and ends with the next marker. To perf, these
 * only repeat the level, so it shows every frame.
 */
#pragma once

#include "perfdata/sample.h"

#define USER_MARKER ((u64)PERF_CONTEXT_USER)

/* So many words of its chain come before the user's part, the kernel's marker among them. */
static inline u64 sample_kernel_words(const struct sample *sample)
{
	u64 count = 0;

	while (count < sample->chain_length && sample->chain[count] != USER_MARKER)
		count++;
	return count;
}

/* `at` follows a marker of the user's level. If a hidden run starts there, gives what follows it.
 */
static inline const raw_u64 *skip_hidden_run(const raw_u64 *at, const raw_u64 *end)
{
	if (at == end || *at != USER_MARKER)
		return at;
	for (at++; at != end && *at < CHAIN_CUT;)
		at++;
	return at + (at != end && *at == USER_MARKER);
}

/* A sample in a hidden frame counts for the first that is shown. Its record keeps the real address.
 */
static inline void sample_move_to_shown(struct sample *sample)
{
	if (sample->chain_length < 2 || sample->chain[1] != USER_MARKER ||
	    sample->chain[0] != USER_MARKER || sample->cpumode != PERF_RECORD_MISC_USER)
		return;

	const raw_u64 *end = sample->chain + sample->chain_length;
	const raw_u64 *shown = skip_hidden_run(sample->chain + 1, end);
	if (shown != end && *shown < CHAIN_CUT)
		sample->ip = *shown;
}
