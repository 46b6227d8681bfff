/*
 * The recorder's side of the mirrors that bpf/messages.h describes. The messages come as records,
 * in time order with the samples, and each layout comes just before the sample that it is for.
 */
#pragma once

#include "capture/bpf_stacks.h"
#include "unwind/unwinder.h"

/* A RECORD_CONDENSED. The message follows. */
struct PACKED mirror_record {
	struct record header;
	u64 time;
	u32 mirror; /* 0 for blocked_stacks.h, and one more than its number for a ring's */
	s32 tid; /* of a layout or a reading */
};

/* In place of a thread, where a layout's sample is lost or left out. Its parts still count. */
#define NO_SAMPLE INT32_MIN

void mirror_record_add(struct output *out, struct mirror_record head, const void *message,
		       size_t size);
/* Appends all the messages for a stack that ends with a page, and whose first page is in memory
 * from its start. */
void mirror_send(struct output *out, struct mirror_record head, struct stack_region stack);

struct stack_mirror;

/* `bpf` may be NULL. */
struct stack_mirror *stack_mirror_new(const struct bpf_stacks *bpf);
void stack_mirror_free(struct stack_mirror *mirror);
void stack_mirror_apply(struct stack_mirror *mirror, const struct mirror_record *record);

/* The sample's stack, or NULL if no layout came for it. It lasts until the next record. */
const struct stack_memory *stack_mirror_view(struct stack_mirror *mirror,
					     const struct sample *sample);
/* The instructions at that sample's address. */
struct stack_region stack_mirror_code(const struct stack_mirror *mirror);
/* What came with that sample's stack. */
const struct layout_message *stack_mirror_layout(const struct stack_mirror *mirror);
/* Whether the thread had no program at that sample, so that its registers are left from one that
 * is gone. */
bool stack_mirror_saw_no_program(const struct stack_mirror *mirror);
/* Why that view may lack the part of the stack that was wanted. */
enum cut_cause stack_mirror_limit(const struct stack_mirror *mirror, const struct unwound *stack);
/* After a view has been unwound: tells the program if it should copy more or less next time. */
void stack_mirror_learn(struct stack_mirror *mirror, const struct unwound *stack);
