/* What has gone into one file of a recording: which binaries have samples, and what was lost or
 * cut. */
#pragma once

#include "capture/capture.h"
#include "perfdata/counts.h"
#include "replay/notes.h"

/* Set the capture; the rest starts at zero. */
struct ledger {
	struct capture *capture;
	struct blame_list hit; /* with the samples whose own address lies in each */
	struct pair_map samples_by_address, whole_spaces;
	struct cut_stacks cuts;
	struct record_counts counts;
	u64 seen, first_time, last_time;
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
