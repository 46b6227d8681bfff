/*
 * Distinct stacks with their labels and weights. A profile owns all that it points to, but for the
 * filters in its options, so it outlives its source: a recording, the rings, or a pprof file.
 *
 * The result does not depend on the number of threads that made it, but the order of the tallies
 * and the numbering of frames do, so nothing shown may follow from them.
 */
#pragma once

#include "perfdata/tracepoints.h"
#include "profile/filter.h"
#include "replay/chain.h"
#include "replay/remedies.h"
#include "types/access.h"

#include <regex.h>

/* What a question needs to tell apart. Whatever is left out is merged, which saves memory and time.
 */
enum profile_needs {
	NEED_THREADS = 1 << 0,
	NEED_CPUS = 1 << 1,
	NEED_TIMES = 1 << 2,
	NEED_STACKS = 1 << 3,
	NEED_LINES = 1 << 4,
	NEED_MOMENTS = 1 << 5, /* a list of the samples with their times */
	NEED_LINES_LATER = 1 << 6, /* profile_add_lines() may be called */
	NEED_DATA_ADDRESSES = 1 << 7,
	NEED_DATA_SOURCES = 1 << 8,
	NEED_WEIGHTS = 1 << 9,
	NEED_PAGES = 1 << 10, /* with physical addresses and transactions */
	NEED_LATENCY_WEIGHT = 1 << 11, /* a sample's weight stands in for its period */
	NEED_BRANCHES = 1 << 12, /* each branch counts as a sample, at its source */
	NEED_BLOCKS = 1 << 13, /* the stretches of code between branches */
	NEED_HISTORY = 1 << 14, /* stacks start with the latest branches */
	NEED_PARALLELISM = 1 << 15,
	NEED_TYPES = 1 << 16,
	NEED_STATES = 1 << 17,
	NEED_TRACEPOINTS = 1 << 18,
	NEED_A_STACK_EACH = 1 << 19, /* a sample without a chain gets one of its own address */
	NEED_WAIT_CAUSES = 1 << 20, /* locks and wakers */
	NEED_WAKER_STACKS = 1 << 21, /* a wait's stack goes on into its waker's */
	NEED_LABELS = 1 << 22, /* those of a store, which the options name */
	NEED_SOURCES = 1 << 23, /* files and lines, without the texts that NEED_LINES adds */
};

/* Those that give a context its `other`. */
#define NEEDS_WITH_ADDRESS (NEED_DATA_ADDRESSES | NEED_BRANCHES | NEED_BLOCKS)

struct profile_options {
	unsigned needs;
	u32 max_stack;
	enum inlining inlining;
	bool full_paths;
	bool merges_cores; /* see hybrid.h */
	bool relative; /* shares in notes are of what passes the filter */
	u64 time_quantum;
	const struct filter *filter;
	const regex_t *leaves; /* what these functions call counts as their own; or NULL */
	const struct shape *shape; /* or NULL */
	const text_vector *labels; /* with NEED_LABELS */
};

/* What a tracepoint's sample says. Interned. */
struct tracepoint_payload {
	const struct tracepoint *format;
	const char *text;
	u64 size;
	u8 bytes[];
};

/* Zero where it is not needed. It has no padding, as it is compared in one piece. */
struct detail {
	u64 address; /* of the data, a branch's target, or the start of a block */
	u64 data_source, weight, physical_address, data_page_size, code_page_size, transaction;
	const struct tracepoint_payload *trace;
	u64 lock; /* its address */
	u64 waker; /* equal for equal stacks, while counting */
	u32 branch_flags;
	u16 is_block, is_waker; /* such a tally is no sample */
	u16 instruction_latency, third_weight, parallelism, state;
};

/* All that is known of a sample but its addresses. Its names are interned. */
struct context {
	const char *comm, *last_comm, *process_comm;
	u64 time; /* the start of its quantum */
	s32 pid, tid, cpu;
	u32 event;
	u64 excluded; /* by the thread filters: it counts toward the total only */
	struct detail detail;
	u64 other_number; /* from 1 */
	const struct frame *other; /* the frame of the detail's address */
	const char *lock, *waker; /* interned, or NULL */
	const char *labels; /* the same: a line end, and then a line NAME=VALUE for each */
};

/* A binary, as far as a profile knows it. */
struct dso {
	const char *path, *label, *name; /* as in struct binary */
	u64 start; /* of the kernel or one of its parts */
	u64 serial; /* by which its catalog finds it again: see sites.h */
	enum binary_kind kind;
	enum runtime runtime; /* that has generated it */
	struct build_id id;
};

/* An address in a binary, as struct site has it. Its parts are interned. */
struct location {
	const struct dso *dso;
	u64 address;
	const struct symbol *symbol; /* or NULL; one that ends at 0 has an unknown extent */
	u64 offset; /* from the symbol's start */
};

struct typed_access {
	enum access_outcome outcome;
	const char *type, *member; /* NULL if there is no type */
	u64 size, offset;
	const void *identity; /* equal for types of one name and size */
};

struct frame {
	const struct location *location; /* NULL if nothing was mapped there */
	const struct source_frame *source; /* NULL without DWARF */
	const char *name; /* of its function, which may be a nameless one; or NULL */
	const char *full_name; /* the name that it had before its shape changed it; or NULL */
	const char *other_name; /* by which filters find it too, if it has a shape; or NULL */
	/* With NEED_LINES, interned: "file.c:12" or what stands in for it, and "file.c" or "". */
	const char *line, *file;
	const char *remark; /* to follow the name in a call graph, or NULL */
	const struct typed_access *access; /* of a sampled frame, with NEED_TYPES */
	u64 ip;
	u32 function; /* equal for frames of one function, or of one nameless address */
	u32 nesting; /* which of the functions at that address it is, from the innermost */
	u32 inline_depth; /* and from the real one */
	u8 cpumode;
	bool sampled; /* a sample's own address, not an entry of its chain */
	bool late; /* with NEED_TYPES: it is of an event with skid */
	bool after_call; /* its line is that of the byte before */
	bool inlined, cut;
};

/* Samples that are alike in all that is needed. */
struct tally {
	union {
		const struct raw_context *raw; /* while counting */
		const struct context *context;
	};
	u64 ip;
	u64 period, samples;
	u64 first; /* the position of the earliest in the recording, to break ties */
	union {
		const raw_u64 *chain; /* while counting */
		const u32 *stack; /* frames, innermost first */
	};
	u32 depth;
	u32 self; /* the frame of `ip` */
	u8 cpumode;
};

struct timed_sample {
	u64 time, period;
	union {
		u32 tally;
		struct entry *entry; /* while counting */
	};
};

typedef VECTOR(struct timed_sample) timed_sample_vector;

/* By event: its name and fields, or NULL. They cannot print a sample. */
typedef VECTOR(const struct tracepoint *) format_vector;

/* What a profile was before it got a shape (shape.h), and what the shape has added. */
struct unshaped {
	struct tally *tallies; /* NULL if it has none */
	u32 *function_of;
	u32 function_count;
	size_t frame_count;
	VECTOR(const char *) idle_names; /* of the threads that have been folded */
	struct arena arena;
};

void unshaped_free(struct unshaped *unshaped);

struct profile {
	struct header header; /* the events, and what else the source says of itself */
	struct record_counts counts;
	format_vector formats;
	text_vector label_names; /* if it comes from a store: those that can be keys */
	struct profile_options options;
	VECTOR(struct tally) tallies;
	VECTOR(struct frame) frames;
	/* With NEED_BLOCKS. Each ends at its own address, and its period is its cycles. */
	VECTOR(struct tally) blocks;
	timed_sample_vector moments; /* in time order */
	u32 *function_of; /* by frame: a copy of its function, packed for the inner loops */
	u32 function_count;
	unsigned readable; /* of its shape */
	struct unshaped unshaped;
	/* Why not to trust it: what its source has lost, and what lacks names or callers. */
	text_vector warnings, notes;
	struct intern_pool pool;
	struct arena stacks;
};

/* Takes copies, or replaces the earlier ones. The last two may be NULL. */
void profile_describe(struct profile *profile, const struct header *header,
		      const struct record_counts *counts, const struct tracepoints *tracepoints);
/* Leaves it empty. */
void profile_free(struct profile *profile);

static inline const struct event *tally_event(const struct profile *profile,
					      const struct tally *tally)
{
	return profile->header.events.items[tally->context->event];
}

/* Whether it lacks a symbol, though its function's range may be known. */
static inline bool frame_is_nameless(const struct frame *frame)
{
	const struct symbol *symbol = frame->location ? frame->location->symbol : NULL;

	return !frame->name || (!frame->inlined && symbol && symbol->nameless);
}

/* The address that stands for a frame without a name: for the sampled one, relative to its binary.
 */
static inline u64 frame_address(const struct frame *frame)
{
	return frame->sampled && frame->location ? frame->location->address : frame->ip;
}

/* Where its function starts, or without one, its address. */
static inline u64 frame_place(const struct frame *frame)
{
	return frame->location && frame->location->symbol ? frame->location->symbol->start :
							    frame_address(frame);
}

/* The filter may be NULL. */
static inline bool frame_passes(const struct frame *frame, const struct filter *filter)
{
	const struct location *at = frame->location;

	if (!filter || !filter_looks_at_code(filter))
		return true;

	struct code_names code = { at ? at->dso->name : NULL, at ? at->dso->path : NULL,
				   frame->name, frame->ip, at ? at->address : frame->ip };
	if (filter_passes_code(filter, &code))
		return true;
	code.function = frame->other_name;
	return code.function && filter_passes_code(filter, &code);
}

/* Whether it has passed the profile's filter, and passes another, which may be NULL. */
static inline bool context_passes(const struct context *context, const struct filter *zoom)
{
	return !context->excluded &&
	       (!zoom || (filter_passes_thread(zoom, context->pid, context->tid, context->comm) &&
			  filter_passes_cpu(zoom, context->cpu) &&
			  filter_passes_state(zoom, context->detail.state)));
}

/* The frames of a tally's stack. A sample without a chain has its own address. */
static inline const u32 *tally_stack(const struct tally *tally, u32 *depth)
{
	*depth = tally->depth ?: 1;
	return tally->depth ? tally->stack : &tally->self;
}
