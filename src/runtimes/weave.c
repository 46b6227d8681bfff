#include "runtimes/weave.h"

#include "perfdata/hidden_frames.h"

void weave_begin(struct weave *weave, const struct unwound *stack)
{
	weave->frames.count = 0;
	weave->kept = weave->hidden.count = stack->addresses.count;
	vector_reserve(&weave->hidden, weave->kept);
	memset(weave->hidden.items, 0, weave->kept);
	weave->is_cut = false;
	weave->remark = weave->reason = NULL;
}

/* The frames stay in order. Most are added at the end. */
void weave_add(struct weave *weave, size_t native, u64 address)
{
	size_t at = weave->frames.count;

	vector_add(&weave->frames, (struct woven_frame){ 0 });
	for (; at && weave->frames.items[at - 1].native > native; at--)
		weave->frames.items[at] = weave->frames.items[at - 1];
	weave->frames.items[at] = (struct woven_frame){ native, address };
}

bool weave_has_added(const struct weave *weave, size_t native)
{
	size_t at = vector_partition_point(&weave->frames, frame, frame->native < native);

	return at < weave->frames.count && weave->frames.items[at].native == native;
}

void weave_hide(struct weave *weave, size_t native)
{
	if (native < weave->hidden.count)
		weave->hidden.items[native] = true;
}

void weave_cut(struct weave *weave, size_t native)
{
	weave->kept = MIN(weave->kept, native + 1);
	weave->is_cut = true;
}

/* The chain's own marker comes before all of this, and is the first of a pair. */
static void append(u64_vector *woven, u64 address, bool hidden, bool *in_run)
{
	if (hidden && !*in_run && woven->count)
		vector_add(woven, USER_MARKER);
	if (hidden != *in_run)
		vector_add(woven, USER_MARKER);
	vector_add(woven, MIN(address, CHAIN_CUT - 1));
	*in_run = hidden;
}

void weave_apply(struct weave *weave, struct unwound *stack)
{
	u64_vector woven = weave->woven;
	size_t next = 0;
	bool in_run = false;

	/* A hidden frame takes three more words as markers, so a deep stack does without. */
	size_t most = weave->kept + weave->frames.count;
	for (size_t native = 0; native < weave->kept; native++)
		most += weave->hidden.items[native] ? 3 : 0;
	woven.count = 0;
	for (size_t native = 0; native < weave->kept; native++) {
		if (!native || !weave->hidden.items[native] || most <= MAX_STACK_DEPTH)
			append(&woven, stack->addresses.items[native], weave->hidden.items[native],
			       &in_run);
		for (; next < weave->frames.count && weave->frames.items[next].native == native;
		     next++)
			append(&woven, weave->frames.items[next].address, false, &in_run);
	}
	if (weave->is_cut && (weave->kept < stack->addresses.count || stack->end == UNWOUND_WHOLE))
		stack->end = UNWOUND_BY_RUNTIME;
	weave->woven = stack->addresses;
	stack->addresses = woven;
	stack->is_woven = true;
}

void weave_free(struct weave *weave)
{
	vector_free(&weave->frames);
	vector_free(&weave->hidden);
	vector_free(&weave->woven);
}
