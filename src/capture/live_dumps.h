/*
 * Follows the jitdump files of running processes, for the unwind tables and names of their code.
 *
 * A compiler buffers what it writes, so a file may lack its latest code, and the last that it says
 * of an address may be out of date. That counts only if the file already goes beyond the sample's
 * time, or if the process still has those instructions after the sample.
 */
#pragma once

#include "perfdata/sample.h"
#include "replay/survivors.h"

struct live_dumps;

struct live_dumps *live_dumps_new(const struct header *header, struct catalog *catalog);
void live_dumps_free(struct live_dumps *dumps);

/* For every record but samples, in time order. */
void live_dumps_follow(struct live_dumps *dumps, const struct record *record);
/* The next two are about this sample, which must last until then. */
void live_dumps_begin(struct live_dumps *dumps, const struct sample *sample);
/* For `struct dump_finder`. */
const struct mapping *live_dumps_find_table(void *dumps, u64 address);
/* Maps the code that the sample has hit into its process, so that it gets its names. True if the
 * machine has changed. */
bool live_dumps_name_sample(struct live_dumps *dumps, struct machine *machine);

/* Forgets the processes that have not survived, and keeps the dumps of the rest. */
void live_dumps_keep(struct live_dumps *dumps, struct survivors *survivors);
