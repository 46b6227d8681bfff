/* Records other than samples as one line of text, and any record in full for -D. */
#pragma once

#include "replay/recording.h"

/* "PERF_RECORD_COMM: name:1/1" and so on, with the line end. */
void record_print(struct output *out, const struct record *record, const struct scene *scene);

/* Every record of the recording: its bytes, and then its fields. */
FALLIBLE struct error *dump_print(struct output *out, struct recording *recording,
				  bool in_time_order);

/* Each with its name and value. */
void registers_print(struct output *out, const struct header *header,
		     const struct sample_registers *registers);
/* A register's name by its bit in a sample's mask, for an architecture as uname gives it. */
const char *register_name(const char *arch, u32 bit);
