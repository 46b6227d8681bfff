/*
 * Replaces the registers and the stack copy in samples by a call chain. Records go out in the order
 * in which they came, so all wait while a sample waits for evidence about the rest of its stack.
 */
#pragma once

#include "capture/options.h"
#include "perfdata/sample.h"
#include "replay/machine.h"

struct stack_rewriter;

/* `sample` is NULL for other records; it has the final chain, and lasts only for the call. */
typedef struct error *record_sink(void *context, const struct record *record,
				  const struct sample *sample, const struct scene *scene);

/* `live` has the attrs as they were opened, and `stored` says which events are to be rewritten. */
struct stack_rewriter *stack_rewriter_new(const struct header *live, const struct header *stored,
					  record_sink *sink, void *context);
void stack_rewriter_free(struct stack_rewriter *rewriter);

/* `sample` and `scene` are NULL for other records. */
FALLIBLE struct error *stack_rewriter_add(struct stack_rewriter *rewriter,
					  const struct record *record, struct sample *sample,
					  const struct scene *scene);
/* Lets out what has waited long enough, or everything. */
FALLIBLE struct error *stack_rewriter_release(struct stack_rewriter *rewriter, bool everything);

/* Samples are waiting, so the rings should be drained often: each round allows a snapshot. */
bool stack_rewriter_is_waiting(const struct stack_rewriter *rewriter);
bool stack_rewriter_was_denied(const struct stack_rewriter *rewriter);

/* Appends a sample without the unused part of its stack copy, or any other record as it is. */
void record_append_compact(struct output *out, const struct header *live,
			   const struct header *stored, const struct record *record);
