/* Resolves each distinct address of a profile once, expands inlined functions, and numbers the
 * functions. */
#include "base/text.h"
#include "base/workers.h"
#include "profile/profile.h"

#define SAMPLED BIT(63)
#define AFTER_CALL BIT(62)
#define LEAST_SHARE 1024
#define PREFETCH_DISTANCE 8

/* What goes with each frame that stands for an address. */
struct place {
	const struct site *source; /* the site that has its line */
	u32 first_inline, inline_count;
};

struct resolver {
	struct profile *profile;
	unsigned sources;
	struct pair_map frames_by_address, functions;
	VECTOR(struct place) places;
};

struct address {
	const struct scene *scene;
	u64 ip, kind;
	u8 cpumode;
};

/* One thread's part of the tallies. It numbers their addresses by itself, and maps the numbers to
 * frames later. */
struct share {
	struct tally *first, *end;
	struct pair_map callers,
		sampled; /* apart, since the callers are fewer and asked for more */
	VECTOR(struct address) addresses;
	VECTOR(u32) frames;
	u32 *stacks;
};

struct sharing {
	struct resolver *resolver;
	struct share shares[MAX_WORKERS];
};

static inline u64 view_of(struct address address)
{
	return KEY(scene_space(address.scene, address.cpumode)) | address.cpumode | address.kind;
}

static u32 add_frame(struct resolver *resolver, struct address address)
{
	struct frame frame = { .ip = address.ip,
			       .cpumode = address.cpumode,
			       .sampled = address.kind == SAMPLED,
			       .cut = address.ip == CHAIN_CUT && address.kind != SAMPLED };

	frame.site = frame.cut ? NULL : scene_site(address.scene, address.cpumode, address.ip);
	vector_add(&resolver->places,
		   (struct place){ .source = frame.site && address.kind == AFTER_CALL ?
						     site_before(frame.site) :
						     frame.site });
	vector_add(&resolver->profile->frames, frame);
	return (u32)resolver->profile->frames.count;
}

static u32 frame_for(struct resolver *resolver, struct address address)
{
	u64 number =
		pair_map_get(&resolver->frames_by_address, view_of(address), address.ip).number;

	if (!number)
		pair_map_set(&resolver->frames_by_address, view_of(address), address.ip,
			     number = add_frame(resolver, address));
	return (u32)number - 1;
}

static inline __attribute__((always_inline)) u32
number_for(struct share *share, struct pair_map *numbers, struct address address)
{
	u64 view = view_of(address), number = pair_map_get(numbers, view, address.ip).number;

	if (!number) {
		vector_add(&share->addresses, address);
		pair_map_set(numbers, view, address.ip, number = share->addresses.count);
	}
	return (u32)number - 1;
}

static const struct perf_event_attr *attr_of(const struct profile *profile,
					     const struct tally *tally)
{
	return &profile->recording->header->events.items[tally->context->event]->attr;
}

static void number_addresses(void *context, size_t index)
{
	struct sharing *sharing = context;
	const struct profile *profile = sharing->resolver->profile;
	const bool wants_sources = sharing->resolver->sources;
	struct share share = sharing->shares[index];
	u32 *next = share.stacks;

	for (struct tally *tally = share.first; tally < share.end; tally++) {
		struct chain_walk walk =
			chain_walk(tally->chain, tally->depth, profile->options.max_stack);
		const struct scene *scene = &tally->context->scene;
		bool unwound = chain_is_unwound(attr_of(profile, tally));

		if (tally + PREFETCH_DISTANCE < share.end)
			for (u32 i = 0; i < MIN(tally[PREFETCH_DISTANCE].depth, 32); i += 8)
				__builtin_prefetch(tally[PREFETCH_DISTANCE].chain + i);
		tally->stack = next;
		for (u64 ip; chain_next(&walk, &ip);) {
			u64 kind = wants_sources && chain_gave_return_address(&walk, unwound) ?
					   AFTER_CALL :
					   0;

			*next++ = number_for(&share, &share.callers,
					     (struct address){ scene, ip, kind, walk.cpumode });
		}
		tally->depth = (u32)(next - tally->stack);
		tally->self =
			number_for(&share, &share.sampled,
				   (struct address){ scene, tally->ip, SAMPLED, tally->cpumode });
	}
	sharing->shares[index] = share;
}

static void renumber(const struct share *share)
{
	const u32 *frames = share->frames.items;
	u32 *next = share->stacks;

	for (struct tally *tally = share->first; tally < share->end; tally++) {
		for (const u32 *end = next + tally->depth; next < end; next++)
			*next = frames[*next];
		tally->self = frames[tally->self];
	}
}

/* The first share's numbers are its frames already. */
static void renumber_later_share(void *context, size_t index)
{
	renumber(&((struct sharing *)context)->shares[index + 1]);
}

/* Gives each tally frames in place of its raw chain. */
static void replace_chains(struct resolver *resolver)
{
	struct profile *profile = resolver->profile;
	size_t total = profile->tallies.count,
	       count = MIN(workers_available(), total / LEAST_SHARE + 1);
	struct sharing sharing = { .resolver = resolver };

	if (!total)
		return;
	for (size_t i = 0; i < count; i++) {
		struct share *share = &sharing.shares[i];
		size_t room = 0;

		share->first = profile->tallies.items + total * i / count;
		share->end = profile->tallies.items + total * (i + 1) / count;
		for (const struct tally *tally = share->first; tally < share->end; tally++)
			room += tally->depth;
		share->stacks = ARENA_ARRAY(&profile->stacks, u32, room + 1);
	}
	workers_run(count, number_addresses, &sharing);
	for (struct share *share = sharing.shares; share < sharing.shares + count; share++) {
		vector_foreach(address, &share->addresses)
			vector_add(&share->frames, frame_for(resolver, *address));
		pair_map_free(&share->callers);
		pair_map_free(&share->sampled);
		vector_free(&share->addresses);
	}
	workers_run(count - 1, renumber_later_share, &sharing);
	for (size_t i = 0; i < count; i++)
		vector_free(&sharing.shares[i].frames);
}

/* Files of one short name count as one, as in perf: a library in two containers is one row. */
static void number_function(struct resolver *resolver, struct frame *frame)
{
	struct profile *profile = resolver->profile;
	const char *identity[2] = { frame->site ? frame->site->binary->name : NULL, frame->name };
	u64 named = KEY(intern_bytes(&profile->pool, identity, sizeof(identity))) | frame->inlined;
	u64 number = pair_map_get(&resolver->functions, named, frame_place(frame)).number;

	if (!number)
		pair_map_set(&resolver->functions, named, frame_place(frame),
			     number = ++profile->function_count);
	frame->function = (u32)number - 1;
}

static void name_line(struct profile *profile, struct frame *frame,
		      const struct source_frame *source)
{
	AUTO_OUTPUT struct output text = { 0 };
	const char *file = source && source->file ? source->file : "";

	site_print_line(&text, frame->site, source, profile->options.full_paths, true);
	frame->line = intern_text(&profile->pool, output_string(&text));
	frame->file = intern_text(&profile->pool,
				  profile->options.full_paths ? file : text_basename(file));
}

/* `source` says which of the functions at the frame's address it is, and may be NULL. */
static void complete_frame(struct resolver *resolver, struct frame *frame,
			   const struct source_frame *source)
{
	struct profile *profile = resolver->profile;

	if (frame->inlined && source)
		frame->name = intern_text(&profile->pool, source->function);
	else if (frame->cut || (frame->site && frame->site->symbol))
		frame->name = intern_text(&profile->pool,
					  frame->cut ? CUT_FRAME_NAME : frame->site->symbol->name);
	if (profile->options.needs & NEED_LINES)
		name_line(profile, frame, source);
	number_function(resolver, frame);
}

static void complete_place(struct resolver *resolver, u32 index)
{
	struct profile *profile = resolver->profile;
	struct place *place = &resolver->places.items[index];
	struct frame frame = profile->frames.items[index];
	const struct source_frame *sources = place->source ? place->source->sources : NULL;

	/* The sampled address counts for the real function, but for the innermost line. */
	frame.site = site_confirm(frame.site);
	place->inline_count = sources && !frame.sampled ? place->source->inline_count : 0;
	place->first_inline = (u32)profile->frames.count;
	for (u32 i = 0; i < place->inline_count; i++) {
		struct frame inlined = frame;

		inlined.inlined = true;
		complete_frame(resolver, &inlined, &sources[i]);
		vector_add(&profile->frames, inlined);
	}
	complete_frame(resolver, &frame, sources ? &sources[place->inline_count] : NULL);
	profile->frames.items[index] = frame;
}

static void expand_inlines(struct resolver *resolver, struct tally *tally)
{
	const struct place *places = resolver->places.items;
	u32 depth = tally->depth;

	for (u32 i = 0; i < tally->depth; i++)
		depth += places[tally->stack[i]].inline_count;
	if (depth == tally->depth)
		return;

	u32 *stack = ARENA_ARRAY(&resolver->profile->stacks, u32, depth), *next = stack;
	for (const u32 *frame = tally->stack; frame < tally->stack + tally->depth; frame++) {
		for (u32 i = 0; i < places[*frame].inline_count; i++)
			*next++ = places[*frame].first_inline + i;
		*next++ = *frame;
	}
	tally->stack = stack;
	tally->depth = depth;
}

static unsigned sources_wanted(const struct profile *profile)
{
	unsigned wanted = profile->options.needs & NEED_LINES ? WANT_LINES : 0;

	vector_foreach(event, &profile->recording->header->events)
		if (profile->options.needs & NEED_STACKS &&
		    chain_shows_inlines(profile->options.inlining, &(*event)->attr))
			wanted |= WANT_INLINES;
	return wanted;
}

void profile_resolve_frames(struct profile *profile)
{
	struct catalog *catalog = profile->recording->catalog;
	struct resolver resolver = { .profile = profile,
				     .sources = catalog->settings.sources |=
				     sources_wanted(profile) };

	replace_chains(&resolver);
	pair_map_free(&resolver.frames_by_address);
	catalog_resolve(catalog);
	for (u32 i = 0; i < resolver.places.count; i++)
		complete_place(&resolver, i);
	vector_foreach(tally, &profile->tallies)
		if (resolver.places.count < profile->frames.count &&
		    chain_shows_inlines(profile->options.inlining, attr_of(profile, tally)))
			expand_inlines(&resolver, tally);

	profile->function_of = NEW_ARRAY(u32, profile->frames.count);
	vector_foreach(frame, &profile->frames)
		profile->function_of[frame - profile->frames.items] = frame->function;
	pair_map_free(&resolver.functions);
	vector_free(&resolver.places);
}
