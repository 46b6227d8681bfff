/* Which samples a command looks at. A zero-filled filter passes everything. */
#pragma once

#include "replay/recording.h"

/* The options as they were typed; each may be NULL. */
struct filter_options {
	const char *comms, *dsos, *symbols, *pids, *tids, *cpus, *time, *parallelism, *states;
	const char *socket, *address_range, *switch_on, *switch_off;
	const char *slower_than, *faster_than;
	bool shows_switches;
};

struct time_range {
	u64 start, end; /* both included */
};

struct filter {
	text_vector comms, dsos, symbols;
	int_vector pids, tids, cpus, levels, states;
	VECTOR(struct time_range) times, windows;
	bool has_windows;
	/* Of the marked calls, those that last at least as long as the first, and less than the
	 * second.
	 */
	bool has_calls;
	u64 slower_than, faster_than;
	marked_call_vector calls; /* by thread and time, and joined where they overlap */
	const struct event *hidden[2];
	u64 address_range; /* so many bytes after an address among the symbols count too */
};

/* Times given as percentages may make it read the recording. */
FALLIBLE struct error *filter_parse(struct filter *filter, const struct filter_options *options,
				    struct recording *recording);
/* The same where there may be no recording, but only a header. */
FALLIBLE struct error *filter_parse_for(struct filter *filter, const struct filter_options *options,
					const struct header *header, struct recording *recording);
void filter_free(struct filter *filter);
/* A comma inside brackets belongs to a C++ name. An entry file://PATH stands for the file's lines.
 */
FALLIBLE struct error *filter_parse_names(const char *list, text_vector *names);
/* Whether filter_parse() may need a pass of its own. */
bool filter_reads_recording(const struct filter_options *options);

/* For --switch-on and --switch-off. */
FALLIBLE struct error *filter_find_windows(struct filter *filter,
					   const struct filter_options *options,
					   struct recording *recording);
bool filter_passes_window(const struct filter *filter, const struct sample *sample);

/* For --slower-than and --faster-than. */
FALLIBLE struct error *filter_find_calls(struct filter *filter,
					 const struct filter_options *options,
					 struct recording *recording);
bool filter_passes_calls(const struct filter *filter, const struct sample *sample);

static inline bool filter_passes_length(const struct filter *filter, u64 length)
{
	return !filter->has_calls ||
	       (length >= filter->slower_than && length < filter->faster_than);
}

/* A wait ends at its sample, and only its part within the times counts. This gives that part, which
 * may have no period; or the sample itself, if it is no wait. */
const struct sample *filter_clip(const struct filter *filter, const struct sample *sample,
				 struct sample *room);
bool filter_passes_sample_time(const struct filter *filter, const struct sample *sample);

bool filter_passes_cpu(const struct filter *filter, s32 cpu);
bool filter_passes_parallelism(const struct filter *filter, int level);
bool filter_passes_time(const struct filter *filter, u64 time);
bool filter_passes_thread(const struct filter *filter, s32 pid, s32 tid, const char *comm);

/* The texts may be NULL. */
struct code_names {
	const char *dso, *path, *function;
	u64 ip, address_in_dso;
};

/* An address matches a symbol filter such as 0x4011a0. */
bool filter_passes_code(const struct filter *filter, const struct code_names *code);
/* The same for a site, which may be NULL. */
bool filter_passes_site(const struct filter *filter, const struct site *site, const char *function,
			u64 ip);

static inline bool filter_looks_at_code(const struct filter *filter)
{
	return filter->dsos.count || filter->symbols.count;
}

static inline bool filter_passes_state(const struct filter *filter, u32 state)
{
	vector_foreach(each, &filter->states)
		if (*each == (int)state)
			return true;
	return !filter->states.count;
}

static inline bool filter_looks_at_moments(const struct filter *filter)
{
	return filter->states.count || filter->has_windows || filter->cpus.count ||
	       filter->has_calls || filter->times.count;
}

static inline __attribute__((always_inline)) bool filter_passes_moment(const struct filter *filter,
								       const struct sample *sample)
{
	return filter_passes_state(filter, record_state(sample->record)) &&
	       (!filter->has_windows || filter_passes_window(filter, sample)) &&
	       (!filter->cpus.count || filter_passes_cpu(filter, sample->cpu)) &&
	       (!filter->has_calls || filter_passes_calls(filter, sample)) &&
	       (!filter->times.count || filter_passes_sample_time(filter, sample));
}
