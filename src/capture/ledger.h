/* What has gone into one file of a recording: which binaries have samples, and what was lost or
 * cut. */
#pragma once

#include "capture/capture.h"
#include "perfdata/counts.h"
#include "replay/cut_notes.h"

/* One event's samples, for the notes. */
struct event_ledger {
	struct share whole;
	struct blame_list by_binary; /* in which the sample's own address lies */
	struct pair_map places; /* a binary and an address in it, to a number in `by_address` */
	VECTOR(struct share) by_address;
	struct cut_stacks cuts;
};

/* Set the capture; the rest starts at zero. */
struct ledger {
	struct capture *capture;
	VECTOR(struct binary *) hit;
	struct pair_map is_hit, whole_spaces;
	VECTOR(struct event_ledger) events;
	struct record_counts counts;
	u64 first_time, last_time;
};

/* For every sample, so that its binaries are kept. */
void ledger_see(struct ledger *ledger, const struct sample *sample, const struct scene *scene);
/* For every record that is written. */
void ledger_count(struct ledger *ledger, const struct record *record);
/* Adds the times and the build ids to the capture's header. */
void ledger_describe(struct ledger *ledger);
/* Tells the user of missing names and cut stacks. */
void ledger_note_faults(struct ledger *ledger);
/* Leaves it ready for another file. */
void ledger_clear(struct ledger *ledger);
