/* Replaces the registers and the stack copy in samples by a call chain. */
#pragma once

#include "capture/options.h"
#include "perfdata/sample.h"
#include "replay/machine.h"

struct stack_rewriter;

/* `stored` says which events are to be rewritten. */
struct stack_rewriter *stack_rewriter_new(const struct header *stored);
void stack_rewriter_free(struct stack_rewriter *rewriter);

/* Gives the record to store, and points the sample at its final chain. Both last until the next
 * call. */
const struct record *stack_rewriter_rewrite(struct stack_rewriter *rewriter, struct sample *sample,
					    const struct space *space);

/* Appends a sample without the unused part of its stack copy, or any other record as it is. */
void record_append_compact(struct output *out, const struct header *live,
			   const struct header *stored, const struct record *record);
