/* What a report's columns can be: sort keys, which tell rows apart, and measures, which weigh them.
 */
#pragma once

#include "base/output.h"
#include "profile/profile.h"

/* What a row is about. */
struct subject {
	const struct context *context;
	const struct frame *frame;
	const char *parent; /* interned, or NULL */
	u64 samples; /* of its row, once the table is built */
};

struct key_style {
	bool nanoseconds;
};

struct sort_key {
	const char *name, *header;
	/* Subjects belong in one row when all keys give them equal identities. */
	u64 (*identity)(const struct subject *subject);
	int (*compare)(const struct subject *a, const struct subject *b);
	void (*text)(struct output *out, const struct subject *subject,
		     const struct key_style *style);
	unsigned needs;
	bool of_frame; /* it looks at the frame only; the others never do */
	bool ragged; /* not padded when it is the last column */
	int least_width;
};

/* A key without functions is the label, or else the field of a tracepoint, that has its name. */
u64 label_identity(const struct sort_key *key, const struct subject *subject);
int label_compare(const struct sort_key *key, const struct subject *left,
		  const struct subject *right);
void label_text(const struct sort_key *key, struct output *out, const struct subject *subject);
u64 field_identity(const struct sort_key *key, const struct subject *subject);
int field_compare(const struct sort_key *key, const struct subject *left,
		  const struct subject *right);
void field_text(const struct sort_key *key, struct output *out, const struct subject *subject);
/* By "field", "event.field" or "system:event.field"; or NULL. */
const struct tracepoint_field *field_named(const struct tracepoint *tracepoint, const char *name);

static inline u64 key_identity(const struct sort_key *key, const struct subject *subject)
{
	return key->identity		? key->identity(subject) :
	       key->needs & NEED_LABELS ? label_identity(key, subject) :
					  field_identity(key, subject);
}

static inline int key_compare(const struct sort_key *key, const struct subject *a,
			      const struct subject *b)
{
	return key->compare		? key->compare(a, b) :
	       key->needs & NEED_LABELS ? label_compare(key, a, b) :
					  field_compare(key, a, b);
}

static inline void key_text(const struct sort_key *key, struct output *out,
			    const struct subject *subject, const struct key_style *style)
{
	if (key->text)
		key->text(out, subject, style);
	else if (key->needs & NEED_LABELS)
		label_text(key, out, subject);
	else
		field_text(key, out, subject);
}

struct weight {
	u64 period, samples; /* of the samples in the row itself */
	u64 inclusive; /* the period of all whose stacks pass through it */
	u64 kernel, user;
	u64 latency, inclusive_latency; /* periods over the number of threads that were running */
};

#define BREAKDOWN_COUNT 5
#define MOST_PARTS 8

struct measure {
	const char *name, *header;
	size_t offset; /* of its value in a weight */
	bool percent, of_latency;
	unsigned needs;
	/* A breakdown splits a row's period by data source, and has a column for each part. */
	u32 (*classify)(u64 data_source);
	const char *parts[MOST_PARTS];
};

enum { KEY_COMM, KEY_DSO, KEY_SYMBOL, KEY_PARENT, KEY_PID, KEY_TID, KEY_LINE };
enum {
	MEASURE_CHILDREN,
	MEASURE_OVERHEAD,
	MEASURE_KERNEL,
	MEASURE_USER,
	MEASURE_SAMPLES,
	MEASURE_PERIOD,
	MEASURE_LATENCY,
	MEASURE_LATENCY_CHILDREN,
};

/* Each ends with an entry that has no name. The constants above index them. */
extern const struct sort_key sort_keys[];
extern const struct measure measures[], breakdowns[BREAKDOWN_COUNT + 1];
/* sort_keys and the tables of all other keys, and then NULL. */
extern const struct sort_key *const key_tables[];

static inline u64 tally_latency(const struct tally *tally)
{
	/* In fractions, for events whose period is 1. */
	return tally->context->detail.parallelism ?
		       tally->period * 64 / tally->context->detail.parallelism :
		       0;
}

/* What a measure's percentages are of. */
static inline u64 measure_total(const struct measure *measure, const struct weight *totals)
{
	return measure->of_latency ? totals->latency : totals->period;
}

static inline u64 measure_value(const struct measure *measure, const struct weight *weight)
{
	return *(const u64 *)((const char *)weight + measure->offset);
}

static inline void weight_add_tally(struct weight *weight, const struct tally *tally)
{
	weight->period += tally->period;
	weight->samples += tally->samples;
	weight->latency += tally_latency(tally);
	weight->kernel += tally->cpumode == PERF_RECORD_MISC_KERNEL ? tally->period : 0;
	weight->user += tally->cpumode == PERF_RECORD_MISC_USER ? tally->period : 0;
}

static inline void weight_add(struct weight *sum, const struct weight *part)
{
	*sum = (struct weight){ sum->period + part->period,
				sum->samples + part->samples,
				sum->inclusive + part->inclusive,
				sum->kernel + part->kernel,
				sum->user + part->user,
				sum->latency + part->latency,
				sum->inclusive_latency + part->inclusive_latency };
}

static inline struct weight weights_sum(const struct weight *weights, u32 count)
{
	struct weight sum = { 0 };

	for (u32 i = 0; i < count; i++)
		weight_add(&sum, &weights[i]);
	return sum;
}

/* The order of the symbol key. */
int frames_compare(const struct frame *a, const struct frame *b);
/* A hash of a frame's function that is the same in another profile. Never 0. */
u64 frame_identity(const struct frame *frame);
