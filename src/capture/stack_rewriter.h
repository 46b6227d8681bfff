/*
 * Replaces the registers and the stack copy in samples by a call chain. Every byte that goes into a
 * chain was read at the instant of its sample, or is proven unchanged since.
 */
#pragma once

#include "capture/bpf_stacks.h"
#include "perfdata/sample.h"
#include "replay/machine.h"

struct stack_rewriter;

/* `stored` says which events are to be rewritten. `bpf` may be NULL. */
struct stack_rewriter *stack_rewriter_new(const struct capture_options *options,
					  const struct header *stored,
					  const struct bpf_stacks *bpf);
void stack_rewriter_free(struct stack_rewriter *rewriter);

/* For every record but samples. True if the record was meant for the rewriter alone. */
bool stack_rewriter_follow(struct stack_rewriter *rewriter, const struct record *record);
/* Gives the record to store, and points the sample at its final chain. Both last until the next
 * call. */
const struct record *stack_rewriter_rewrite(struct stack_rewriter *rewriter, struct sample *sample,
					    const struct space *space);
/* Spaces have been freed, and their addresses may come again. So have the binaries that are not
 * whole in `kept`, unless that is NULL. */
void stack_rewriter_forget(struct stack_rewriter *rewriter, const struct pair_map *kept);

/* Stacks are being cut for want of guards, which short rounds would set sooner. */
bool stack_rewriter_is_in_a_hurry(const struct stack_rewriter *rewriter);
/* The errno with which the kernel has refused a guard, or 0. */
int stack_rewriter_refusal(const struct stack_rewriter *rewriter);

bool sample_is_rewritten(const struct header *stored, const struct sample *sample);
/* Appends such a sample without the unused part of its stack copy. */
void sample_append_compact(struct output *out, const struct sample *sample);
