/* Resolves each distinct address of a profile once, and numbers the functions. */
#include "profile/profile.h"
#include "replay/chain.h"

#define SAMPLED_BIT BIT(63)

struct resolver {
	struct profile *profile;
	struct pair_map frames_by_address, functions;
};

static inline u32 frame_for(struct resolver *resolver, const struct scene *scene, u8 cpumode,
			    u64 ip, bool sampled)
{
	struct profile *profile = resolver->profile;
	u64 view = KEY(scene_space(scene, cpumode)) | cpumode | (sampled ? SAMPLED_BIT : 0);
	u64 number = pair_map_get(&resolver->frames_by_address, view, ip).number;

	if (!number) {
		struct frame frame = { .site = scene_site(scene, cpumode, ip),
				       .ip = ip,
				       .cpumode = cpumode,
				       .sampled = sampled };

		vector_add(&profile->frames, frame);
		number = profile->frames.count;
		pair_map_set(&resolver->frames_by_address, view, ip, number);
	}
	return (u32)number - 1;
}

static void replace_chain(struct resolver *resolver, struct tally *tally)
{
	struct chain_walk walk =
		chain_walk(tally->chain, tally->depth, resolver->profile->options.max_stack);
	const struct scene *scene = &tally->context->scene;
	u32 *stack = ARENA_ARRAY(&resolver->profile->stacks, u32, tally->depth);
	u32 depth = 0;

	for (u64 address; chain_next(&walk, &address);)
		stack[depth++] = frame_for(resolver, scene, walk.cpumode, address, false);
	tally->stack = stack;
	tally->depth = depth;
	tally->self = frame_for(resolver, scene, tally->cpumode, tally->ip, true);
}

/* Files of one short name count as one, as in perf: a library in two containers is one row. */
static void name_frame(struct resolver *resolver, struct frame *frame)
{
	const struct site *site = frame->site = site_confirm(frame->site);
	const struct symbol *symbol = site ? site->symbol : NULL;
	const char *identity[2] = { site ? site->binary->name : NULL, NULL };
	struct profile *profile = resolver->profile;

	if (symbol)
		identity[1] = frame->name = intern_text(&profile->pool, symbol->name);

	u64 named = KEY(intern_bytes(&profile->pool, identity, sizeof(identity)));
	u64 place = frame_place(frame);
	u64 number = pair_map_get(&resolver->functions, named, place).number;

	if (!number)
		pair_map_set(&resolver->functions, named, place,
			     number = ++profile->function_count);
	frame->function = (u32)number - 1;
}

void profile_resolve_frames(struct profile *profile)
{
	struct resolver resolver = { .profile = profile };

	vector_foreach(tally, &profile->tallies)
		replace_chain(&resolver, tally);
	pair_map_free(&resolver.frames_by_address);
	catalog_resolve(profile->recording->catalog);
	profile->function_of = NEW_ARRAY(u32, profile->frames.count);
	vector_foreach(frame, &profile->frames) {
		name_frame(&resolver, frame);
		profile->function_of[frame - profile->frames.items] = frame->function;
	}
	pair_map_free(&resolver.functions);
}
