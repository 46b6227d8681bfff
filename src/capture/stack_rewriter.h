/*
 * Replaces the registers and the stack copy in samples by a call chain. Every byte that goes into a
 * chain was read at the instant of its sample, or is proven unchanged since.
 */
#pragma once

#include "capture/bpf_stacks.h"
#include "perfdata/sample.h"
#include "replay/machine.h"
#include "unwind/unwinder.h"

struct language_frames;
struct thread_stops;
struct stack_rewriter;

/* `stored` says which events are to be rewritten. `bpf` may be NULL. */
struct stack_rewriter *stack_rewriter_new(const struct capture_options *options,
					  const struct header *stored,
					  const struct bpf_stacks *bpf);
/* It takes over `languages`. `stops` is NULL if BPF runs the probes. */
void stack_rewriter_add_languages(struct stack_rewriter *rewriter,
				  struct language_frames *languages, struct thread_stops *stops);
void stack_rewriter_add_dumps(struct stack_rewriter *rewriter, struct dump_finder dumps);
void stack_rewriter_free(struct stack_rewriter *rewriter);

/* See language_frames_look_ahead(). */
void stack_rewriter_look_ahead(struct stack_rewriter *rewriter, const struct block *tasks);
/* For every record but samples. True if the record was meant for the rewriter alone. */
bool stack_rewriter_follow(struct stack_rewriter *rewriter, const struct record *record);
/* Gives the record to store, and points the sample at its final chain. Both last until the next
 * call. */
const struct record *stack_rewriter_rewrite(struct stack_rewriter *rewriter, struct sample *sample,
					    const struct space *space);
/* Only this machine's spaces are left, and the addresses of the others may come again. If the
 * catalog's sweep has `closed_any`, the same goes for the binaries that are not whole in `kept`. */
void stack_rewriter_forget(struct stack_rewriter *rewriter, const struct machine *machine,
			   const struct pair_map *kept, bool closed_any);

/* Stacks are being cut for want of guards, or a runtime's code is changing. Short rounds help. */
bool stack_rewriter_is_in_a_hurry(const struct stack_rewriter *rewriter);
/* Whether all stacks so far could as well have been unwound later. Generated code is read from its
 * process, where it changes. */
bool stack_rewriter_can_wait(const struct stack_rewriter *rewriter);
/* The errno with which the kernel has refused a guard, or 0. */
int stack_rewriter_refusal(const struct stack_rewriter *rewriter);

bool sample_is_rewritten(const struct header *stored, const struct sample *sample);
/* Appends such a sample without the unused part of its stack copy. */
void sample_append_compact(struct output *out, const struct sample *sample);
/* The same with another copy. */
void sample_append_with_stack(struct output *out, const struct sample *sample, const u8 *stack,
			      u64 size);
