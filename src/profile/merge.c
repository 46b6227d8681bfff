#include "profile/merge.h"

struct addition {
	struct merger *merger;
	const struct profile *other;
	u32 *numbers; /* of its frames in the merged profile, with one added */
	u32_vector stack;
};

static u32 copy_frame(struct merger *merger, struct frame frame)
{
	struct profile_builder *builder = &merger->builder;

	if (frame.location) {
		struct location location = *frame.location;

		location.dso = builder_dso(builder, location.dso);
		frame.location = builder_location(builder, location);
		frame.ip = location.address;
	}
	frame.name = builder_text(builder, frame.name);
	frame.remark = builder_text(builder, frame.remark);

	u64 key[] = { KEY(frame.location), frame.ip, KEY(frame.name), KEY(frame.remark),
		      (u64)frame.nesting << 32 | (u64)frame.cpumode << 8 | (u64)frame.sampled << 3 |
			      (u64)frame.late << 2 | (u64)frame.after_call << 1 | frame.inlined };
	u64 own_key = KEY(intern_bytes(&merger->keys, key, sizeof(key))),
	    number = pair_map_get(&merger->frames, own_key, 0).number;
	if (!number) {
		frame.source = builder_source(builder, frame.source);
		frame.line = builder_text(builder, frame.line);
		frame.file = builder_text(builder, frame.file);
		frame.access = frame.access ? builder_access(builder, frame.access) : NULL;
		builder_number(builder, &frame);
		vector_add(&builder->profile->frames, frame);
		pair_map_set(&merger->frames, own_key, 0, number = builder->profile->frames.count);
	}
	return (u32)number - 1;
}

static u32 frame_for(struct addition *addition, u32 index)
{
	u32 *number = &addition->numbers[index];

	*number = *number ?: copy_frame(addition->merger, addition->other->frames.items[index]) + 1;
	return *number - 1;
}

static const struct tracepoint_payload *copy_payload(struct profile_builder *builder, u32 event,
						     const struct tracepoint_payload *payload)
{
	size_t size = sizeof(*payload) + payload->size;
	AUTO_FREE struct tracepoint_payload *made = copy_bytes(payload, size);

	made->format = builder->profile->formats.items[event];
	made->text = builder_text(builder, payload->text);
	return intern_bytes(&builder->profile->pool, made, size);
}

static const struct context *context_for(struct addition *addition, const struct context *context)
{
	struct profile_builder *builder = &addition->merger->builder;
	struct context made = builder_names(builder, context);

	made.other = NULL;
	if (made.other_number)
		made.other_number = frame_for(addition, (u32)made.other_number - 1) + 1ULL;
	if (made.detail.trace)
		made.detail.trace = copy_payload(builder, made.event, made.detail.trace);
	return intern_bytes(&builder->profile->pool, &made, sizeof(made));
}

static void add_tally(struct addition *addition, struct tally tally)
{
	struct merger *merger = addition->merger;
	struct profile *profile = merger->builder.profile;
	u32_vector *stack = &addition->stack;
	bool is_block = tally.context->detail.is_block;

	stack->count = 0;
	vector_add(stack, tally.self = frame_for(addition, tally.self));
	for (u32 i = 0; i < tally.depth; i++)
		vector_add(stack, frame_for(addition, tally.stack[i]));
	tally.context = context_for(addition, tally.context);
	tally.ip = profile->frames.items[tally.self].ip;

	const u32 *own = intern_bytes(&profile->pool, stack->items, stack->count * sizeof(u32));
	u64 number = pair_map_get(&merger->tallies, KEY(own), KEY(tally.context)).number;
	if (number) {
		struct tally *sum =
			(is_block ? profile->blocks.items : profile->tallies.items) + number - 1;

		sum->period += tally.period;
		sum->samples += tally.samples;
		sum->first = MIN(sum->first, tally.first);
		return;
	}
	tally.stack = own + 1;
	if (is_block)
		vector_add(&profile->blocks, tally);
	else
		vector_add(&profile->tallies, tally);
	pair_map_set(&merger->tallies, KEY(own), KEY(tally.context),
		     is_block ? profile->blocks.count : profile->tallies.count);
}

void merger_add(struct merger *merger, const struct profile *other, tally_weigher *weigh,
		void *context)
{
	AUTO_FREE u32 *numbers = NEW_ARRAY(u32, other->frames.count);
	struct addition addition = { merger, other, numbers };
	size_t count = other->tallies.count;

	merger->builder.shares_locations = true;
	for (size_t i = 0; i < count + other->blocks.count; i++) {
		struct tally tally =
			i < count ? other->tallies.items[i] : other->blocks.items[i - count];

		if (weigh(context, &tally))
			add_tally(&addition, tally);
	}
	vector_free(&addition.stack);
}

void merger_finish(struct merger *merger)
{
	builder_finish(&merger->builder);
	pair_map_free(&merger->frames);
	pair_map_free(&merger->tallies);
	intern_pool_free(&merger->keys);
}
