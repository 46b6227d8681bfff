/* A recording that is open for analysis, with the two ways to go through it. */
#pragma once

#include "perfdata/counts.h"
#include "perfdata/order.h"
#include "perfdata/reader.h"
#include "perfdata/tracepoints.h"
#include "replay/sink.h"

struct moment {
	u64 time, position;
};

static inline bool moment_is_before(struct moment a, struct moment b)
{
	return a.time < b.time || (a.time == b.time && a.position < b.position);
}

/* What makes samples of a hardware trace. It plays them among the recording's own records. */
struct decoder {
	struct error *(*play)(void *own, struct sink sink);
	void (*close)(void *own);
	void *own;
};

struct recording {
	struct reader *reader;
	const struct header *header;
	struct catalog *catalog;
	struct machine *machine;
	struct record_counts counts;
	/* After recording_index(): when each epoch but the first began. */
	VECTOR(struct moment) epochs;
	struct tracepoints *tracepoints; /* after recording_read_tracepoints() */
	struct decoder decoder; /* zero if there is none */
	u32 stitched_depth; /* for a feed: see call_stitching.h; or 0 */
	bool started;
	bool hides_trace; /* the user knows that it is not decoded */
};

static inline struct notices *recording_notices(const struct recording *recording)
{
	return recording->catalog->settings.host.notices;
}

FALLIBLE struct error *recording_open(struct recording *recording, const char *path,
				      unsigned reader_flags,
				      const struct binary_settings *settings);
void recording_close(struct recording *recording);

/*
 * Visits every record, in time order or as stored. The machine has just applied the record, so
 * EPOCH_NOW is its moment. A second pass of either kind needs READ_TWICE.
 */
FALLIBLE struct error *recording_play(struct recording *recording, bool in_time_order,
				      record_visitor *visit, void *context);

/* Appends a block's records, with its samples left out or made into RECORD_CONDENSED. */
typedef struct error *block_condenser(void *context, const struct block *block, struct output *out);

/* The same in time order, for a visitor that needs little of each sample. The condenser runs on
 * another thread, and the visitor is given no offsets. */
FALLIBLE struct error *recording_play_condensed(struct recording *recording,
						block_condenser *condense, void *condenser,
						record_visitor *visit, void *context);

/* Gives the machine its whole history, and rewinds so that threads can share the samples out. */
FALLIBLE struct error *recording_index(struct recording *recording);
u32 recording_find_epoch(const struct recording *recording, struct moment moment);

/* The epoch of a sample, given the last answer as a hint. */
static inline u32 recording_epoch_at(const struct recording *recording, struct moment moment,
				     u32 hint)
{
	const struct moment *starts = recording->epochs.items;

	if ((!hint || moment_is_before(starts[hint - 1], moment)) &&
	    (hint == recording->epochs.count || moment_is_before(moment, starts[hint])))
		return hint;
	return recording_find_epoch(recording, moment);
}

/* A pass that fills in counts.calls. It is an error if the recording has no marks. */
FALLIBLE struct error *recording_read_calls(struct recording *recording);

/* Does nothing if they have been read, or the recording has none. */
FALLIBLE struct error *recording_read_tracepoints(struct recording *recording);

/* What each kind of pass is made of: start afresh, then read and count every block. */
typedef struct error *block_visitor(void *context, const struct block *block);

void recording_restart(struct recording *recording);
FALLIBLE struct error *recording_read_blocks(struct recording *recording, bool show_progress,
					     block_visitor *visit, void *context);
