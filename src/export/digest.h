/*
 * What every export is made from: the samples of one event in any number of recordings, with their
 * stacks merged into one tree. Functions are merged by name. All its texts are valid UTF-8.
 */
#pragma once

#include "analysis/comparison.h"
#include "export/stack_tree.h"
#include "profile/code_kinds.h"
#include "profile/selection.h"

struct digest_function {
	/* Without a symbol: "0x15a30 [libc.so.6]", or else "[libc.so.6]" or "[unknown]". */
	const char *name;
	const char *raw_name;
	const char *object; /* the short name of its binary */
	bool named, inlined, kernel, by_start; /* the last if its start stands for its name */
	enum code_kind kind; /* unless the digest is by address */
};

/* Unless the digest is by address, a frame is no more than its function. */
struct digest_frame {
	u32 function;
	u32 line;
	u32 inline_depth;
	const char *file; /* or NULL */
	const struct dso *dso; /* or NULL */
	u64 address;
};

struct digest_thread {
	const char *name, *process_name;
	s32 pid, tid;
	u32 input;
	enum thread_state state; /* if the digest is by state, each has a thread of its own */
	u64 period; /* of all its samples */
};

struct digest_sample {
	union {
		u32 node;
		u32 tally; /* of its input's profile, if the digest has no tree */
	};
	u32 thread;
	u64 period, samples;
	u32 place;
};

/* An address that has been sampled. */
struct digest_place {
	const struct location *location; /* or NULL */
	u32 node, input; /* of one of its samples */
	u64 period;
};

struct digest_input {
	const struct profile *profile;
	const struct catalog *catalog; /* of its binaries, for their code */
	const char *path;
	u64 start, end; /* of its samples */
	u64 date; /* of the start, in nanoseconds since 1970 */
	bool is_base; /* in a comparison */
	/* If the digest is timed; read them with digest_sample_at(). */
	const timed_sample_vector *moments;
	u32_vector samples; /* by a moment's tally: the number of its sample, from 1; or 0 */
	u32 *frames; /* by the profile's frame: the digest's, from 1 */
};

struct digest {
	/* The caller sets these. */
	bool by_address, by_state, timed;
	bool has_no_tree; /* the format needs one for each thread */
	bool compares; /* builds may differ in the names of their binaries, and of their clones */
	struct common_builds builds; /* if it compares: of all profiles, before one is added */
	enum inlining inlining;

	const struct event *event; /* as the first input has it */
	const char *event_name;
	const char *unit; /* of a weight that is no time: "events", "allocations" or "bytes" */
	bool counts_time, has_states;
	unsigned readable; /* of its profiles */
	VECTOR(struct digest_input) inputs;
	VECTOR(struct digest_function) functions;
	VECTOR(struct digest_frame) frames;
	node_vector nodes;
	VECTOR(struct digest_thread) threads;
	VECTOR(struct digest_place) places;
	VECTOR(struct digest_sample) samples;

	struct intern_pool pool;
	struct pair_map function_numbers, frame_numbers, thread_numbers;
	struct pair_map known; /* what has been made of the profiles' names */
	struct node_index node_index;
	timed_sample_vector spans;
};

/* Completes the options with which a profile must be loaded. */
void digest_prepare(const struct digest *digest, struct profile_options *options);
/* The selection's profile and the catalog must outlive the digest. */
void digest_add(struct digest *digest, const struct selection *selection,
		const struct catalog *catalog, bool is_base);
/* The same for a recording of the scheduler, whose only frames are the states. Of the profile, only
 * the description and the filter are used. */
FALLIBLE struct error *digest_add_spans(struct digest *digest, struct recording *recording,
					const struct profile *profile, bool is_base);
void digest_free(struct digest *digest);

/* A text as the digest keeps it. */
const char *digest_text(struct digest *digest, const char *text);

static inline const struct digest_function *digest_function_at(const struct digest *digest,
							       u32 node)
{
	return &digest->functions
			.items[digest->frames.items[digest->nodes.items[node].frame].function];
}

/* NULL if the digest leaves that moment out. */
static inline const struct digest_sample *digest_sample_at(const struct digest *digest,
							   const struct digest_input *input,
							   const struct timed_sample *moment)
{
	u32 number = input->samples.items[moment->tally];

	return number ? &digest->samples.items[number - 1] : NULL;
}
