/* The frames that only knowledge of a language's runtime explains: where its stacks begin. */
#pragma once

#include "rules/rule_draft.h"

struct runtime_frames;

struct runtime_frames *runtime_frames_new(struct binary *binary, const struct image *image);
void runtime_frames_free(struct runtime_frames *frames);

/* Both are false if they have nothing to say. The first overrules the binary's unwind tables, and
 * the second is for addresses that those do not cover. */
bool runtime_frames_overrule(struct runtime_frames *frames, const struct arch *arch, u64 address,
			     bool is_return_address, struct draft *draft);
bool runtime_frames_fill_gap(struct runtime_frames *frames, const struct arch *arch, u64 address,
			     bool is_return_address, struct draft *draft);
