/*
 * The only place where an address becomes frames, inlined ones included.
 *
 * `wanted` is made of WANT_LINES and WANT_INLINES. Who has many addresses takes two steps, with
 * catalog_resolve() between them, so that the binaries are read on several threads.
 */
#pragma once

#include "perfdata/sample.h"
#include "replay/chain.h"
#include "replay/machine.h"

/* An address and what is mapped there. */
struct code_place {
	u64 address;
	u8 cpumode;
	const struct site *site; /* NULL if nothing is */
	const struct site
		*origin; /* that has its line: for a return address, the one in the call */
};

struct named_frame {
	u64 address;
	u8 cpumode;
	const struct site *site; /* or NULL */
	const char *function; /* or NULL */
	const struct source_frame *source; /* or NULL */
	bool inlined;
};

typedef VECTOR(struct named_frame) frame_vector;

/* The first step, which reads nothing. */
struct code_place place_at(const struct scene *scene, u8 cpumode, u64 address, bool after_call);
/* The second. Appends the functions that are inlined there, innermost first, and then the real one.
 * Without `inlines` there is only that, and it has the innermost line. */
void place_add_frames(const struct code_place *place, bool inlines, frame_vector *frames);

/* Both steps. */
void symbolize(const struct scene *scene, u8 cpumode, u64 address, bool after_call, unsigned wanted,
	       frame_vector *frames);
/* The real function at an exact address. */
struct named_frame symbolize_one(const struct scene *scene, u8 cpumode, u64 address,
				 unsigned wanted);
/* Replaces the frames by those of a sample's chain, innermost first. */
void symbolize_chain(const struct sample *sample, const struct scene *scene, u32 max_stack,
		     unsigned wanted, frame_vector *frames);

static inline unsigned inlines_wanted(enum inlining inlining, const struct perf_event_attr *attr)
{
	return chain_shows_inlines(inlining, attr) ? WANT_INLINES : 0;
}
