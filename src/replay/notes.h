/*
 * What the recorder and the report both tell the user when something is off.
 *
 * A percentage in a note is a share of one event's weight, as those in a report are. The weights of
 * different events are in different units, so each event has its own lists and its own notes.
 */
#pragma once

#include "perfdata/counts.h"
#include "replay/remedies.h"

/* That samples were lost or throttled, or that a trace's buffer was full. */
void note_counted_losses(struct notices *notices, const struct record_counts *counts);
/* That much of an event was in tasks too short for its period. */
void note_missed_weight(struct notices *notices, const struct record_counts *counts,
			const struct header *header);

/* Some of an event's samples. */
struct share {
	u64 samples, period;
};

static inline void share_add(struct share *sum, struct share part)
{
	sum->samples += part.samples;
	sum->period += part.period;
}

/* What shares are measured against. */
struct note_basis {
	const struct event *event;
	struct share whole;
	bool names_event; /* other events have samples too */
	struct notices *notices;
};

double share_percent(struct share part, const struct note_basis *basis);
/* Whether it is at least one percent, and more than the chance of a sample or two. */
bool share_is_noticeable(struct share part, const struct note_basis *basis);
/* Prints "Note: 12.3% " and the rest, naming the event if need be. */
PRINTF(3, 4)
void note_share(struct share part, const struct note_basis *basis, const char *format, ...);

struct blame {
	struct binary *binary;
	const struct space *space; /* of a process that had it, or NULL; a list does not keep it */
	struct share share;
	enum runtime runtime; /* that has generated it */
};

/* Samples by the binary that let them down. A zero-filled list is empty. */
struct blame_list {
	VECTOR(struct blame) entries;
	struct pair_map places;
};

void blame_add(struct blame_list *list, struct blame blame);
/* The binary's entry, or NULL. */
const struct blame *blame_find(const struct blame_list *list, const struct binary *binary);
/* Sorts the list, heaviest first, and drops the entries that do not deserve a line. */
void blame_list_rank(struct blame_list *list, const struct note_basis *basis);
void blame_list_free(struct blame_list *list);

/* Names the binaries in which at least one percent of the weight has no symbol. */
void note_missing_names(struct blame_list *nameless, const struct note_basis *basis);
/* A sentence without its full stop. */
const char *advice_for_no_samples(const struct record_counts *counts);
