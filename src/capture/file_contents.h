/* What has gone into one file of a recording: which binaries have samples, and what was lost or
 * cut. */
#pragma once

#include "capture/capture.h"
#include "capture/listed_binaries.h"
#include "perfdata/counts.h"
#include "replay/cut_notes.h"

/* One event's samples, for the notes. */
struct event_contents {
	struct share whole;
	struct blame_list by_binary; /* in which the sample's own address lies */
	struct pair_map places; /* a binary and an address in it, to a number in `by_address` */
	VECTOR(struct share) by_address;
	struct cut_stacks cuts;
	struct pair_map
		first_blamed; /* a binary, to the whole's period at about that time, plus one */
	u64 period_at_sweep;
};

/* Set the capture; the rest starts at zero. */
struct file_contents {
	struct capture *capture;
	VECTOR(struct binary *) hit; /* of those that are still in use */
	struct listed_binaries listed;
	struct pair_map is_hit, whole_spaces;
	VECTOR(struct event_contents) events;
	struct record_counts counts;
	u64 first_time, last_time;
};

/* For every sample, so that its binaries are kept. */
void file_contents_see(struct file_contents *contents, const struct sample *sample,
		       const struct scene *scene);
/* For every record that is written. */
void file_contents_count(struct file_contents *contents, const struct record *record);
/* Lets go of the binaries that do not survive, but for what the file's end and the notes need. */
void file_contents_keep(struct file_contents *contents, struct survivors *survivors);
/* Adds the times and the build ids to the capture's header, and what it lacks to the cache. */
void file_contents_describe(struct file_contents *contents);
/* Tells the user of missing names and cut stacks. */
void file_contents_note_faults(struct file_contents *contents);
/* Leaves it ready for another file. */
void file_contents_clear(struct file_contents *contents);
/* For a stack that is no sample. */
void file_contents_see_chain(struct file_contents *contents, const struct sample *sample,
			     const struct scene *scene);
