/*
 * Turns a begin and an end into a span: a wait, a turn on a CPU, a system call.
 *
 * A pairing holds each thread's open span. The user's own struct for a thread starts with a
 * `struct paired_thread`, and has whatever else the begin knew, such as a stack or arguments. It
 * may have more spans, if they overlap. A pairing that is told of exits forgets those threads, so
 * that its size follows the threads that are alive.
 */
#pragma once

#include "base/hash.h"
#include "base/vector.h"

/* A thread switches and is sampled after its exit record, while the kernel takes it apart. */
#define PAIRING_GRACE (2 * NS_PER_SECOND)
#define PAIRING_RECENT 256

struct span {
	u64 start; /* 0 if the begin was not seen */
	u64 end; /* 0 while it is open, or if the end was not seen */
	s64 kind; /* the user's: a state, or the number of a call */
};

/* Begins a span, and returns the one before, which ends at the same time. */
static inline struct span span_begin(struct span *open, s64 kind, u64 time)
{
	struct span ended = { open->start, time, open->kind };

	*open = (struct span){ time, 0, kind };
	return ended;
}

static inline struct span span_end(struct span *open, u64 time)
{
	struct span ended = { open->start, time, open->kind };

	open->start = 0;
	return ended;
}

/* Both ends were seen, and in order. */
static inline bool span_is_whole(struct span span)
{
	return span.start && span.start <= span.end;
}

static inline u64 span_length(struct span span)
{
	return span_is_whole(span) ? span.end - span.start : 0;
}

struct paired_thread {
	s32 tid;
	u64 exited; /* when, or 0. Clear it if the id turns out to be a new thread's. */
	struct span open;
};

struct pairing {
	/* The user sets these. */
	size_t thread_size;
	void (*release)(void *thread); /* frees what a thread points to; or NULL */

	VECTOR(struct paired_thread *) threads; /* in the order in which they came */
	struct pair_map by_id;
	struct paired_thread *recent[PAIRING_RECENT];
	u64 next_sweep; /* 0 if none has exited */
};

/* The user's struct, or NULL. */
static inline void *pairing_find(struct pairing *pairing, s32 tid)
{
	struct paired_thread **recent = &pairing->recent[(u32)tid % PAIRING_RECENT];

	if (!*recent || (*recent)->tid != tid)
		*recent = pair_map_get(&pairing->by_id, (u32)tid, 0).pointer;
	return *recent;
}

/* For a thread that is not there. Its struct is zero-filled, and never moves. */
NEVER_NULL void *pairing_add(struct pairing *pairing, s32 tid);

static inline void *pairing_thread(struct pairing *pairing, s32 tid)
{
	return pairing_find(pairing, tid) ?: pairing_add(pairing, tid);
}

/* End its span first. The thread stays for at least PAIRING_GRACE. */
void pairing_exit(struct pairing *pairing, struct paired_thread *thread, u64 time);
/* Frees the threads that exited long enough ago. Call it as time goes on; it is mostly idle. */
void pairing_forget(struct pairing *pairing, u64 now);
void pairing_free(struct pairing *pairing);
