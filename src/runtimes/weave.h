/*
 * What the modules make of one native stack: frames to add, frames to hide, and where to stop.
 * Native frames are numbered from the innermost, as in struct unwound.
 */
#pragma once

#include "unwind/unwinder.h"

struct woven_frame {
	size_t native;
	u64 address;
};

struct weave {
	VECTOR(struct woven_frame) frames;
	VECTOR(bool) hidden;
	size_t kept; /* native frames */
	bool is_cut;
	const char *remark, *reason;
	u64_vector woven;
};

/* Adds a caller of that native frame, and of those that were added to it before. */
void weave_add(struct weave *weave, size_t native, u64 address);
/* Whether that native frame has got any. */
bool weave_has_added(const struct weave *weave, size_t native);
/* For a frame of the runtime that one of the language stands for. */
void weave_hide(struct weave *weave, size_t native);
/* The stack ends with that native frame and those that are added to it. */
void weave_cut(struct weave *weave, size_t native);
/* Says what is amiss with this sample, and what to do. The text is constant, and goes on from
 * "Note: 3.0% of the samples ". */
static inline void weave_remark(struct weave *weave, const char *text)
{
	weave->remark = weave->remark ?: text;
}

/* The same, followed by more sentences, such as a sample's `without_probe`. */
static inline void weave_remark_because(struct weave *weave, const char *text, const char *reason)
{
	weave->reason = weave->remark ? weave->reason : reason;
	weave_remark(weave, text);
}

void weave_begin(struct weave *weave, const struct unwound *stack);
/* Replaces the stack's addresses. Hidden ones are marked as perfdata/hidden_frames.h says. */
void weave_apply(struct weave *weave, struct unwound *stack);
void weave_free(struct weave *weave);
