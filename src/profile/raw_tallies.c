#include "profile/raw_tallies.h"

#include "base/workers.h"
#include "profile/details.h"
#include "profile/wakers.h"

#define ROLE_SHIFT 62
#define LEAST_SHARE 1024
#define PREFETCH_DISTANCE 8

struct address {
	const struct scene *scene;
	u64 ip;
	enum address_role role;
	u8 cpumode;
};

/* One thread's part of the tallies. It numbers their addresses by itself, and maps the numbers to
 * frames later. */
struct share {
	struct tally *first, *end;
	struct pair_map callers, sampled; /* apart, as the callers are fewer and asked for more */
	VECTOR(struct address) addresses;
	VECTOR(u32) frames;
	u32 *stacks;
};

struct sharing {
	struct profile *profile;
	bool wants_sources;
	struct share shares[MAX_WORKERS];
};

static inline u64 view_of(struct address address)
{
	return KEY(scene_space(address.scene, address.cpumode)) | address.cpumode |
	       (u64)address.role << ROLE_SHIFT;
}

/* The first share's maps grow into those of all. */
static u32 frame_for(struct namer *namer, struct share *first, struct address address)
{
	struct pair_map *frames =
		address.role >= ADDRESS_SAMPLED ? &first->sampled : &first->callers;
	u64 number = pair_map_get(frames, view_of(address), address.ip).number;

	if (!number) {
		number = namer_add(namer, address.scene, address.cpumode, address.ip, address.role);
		pair_map_set(frames, view_of(address), address.ip, ++number);
	}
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

static void number_addresses(void *context, size_t index)
{
	struct sharing *sharing = context;
	const struct profile *profile = sharing->profile;
	const bool wants_sources = sharing->wants_sources;
	struct share share = sharing->shares[index];
	u32 *next = share.stacks;

	for (struct tally *tally = share.first; tally < share.end; tally++) {
		struct chain_walk walk =
			chain_walk(tally->chain, tally->depth, profile->options.max_stack,
				   profile->header.shows_hidden);
		const struct scene *scene = &tally->raw->scene;
		const struct perf_event_attr *attr =
			&profile->header.events.items[tally->raw->labels.event]->attr;
		bool unwound = chain_is_unwound(attr);
		enum address_role own_role =
			profile->options.needs & NEED_TYPES && attr_has_skid(attr) ?
				ADDRESS_SAMPLED_LATE :
				ADDRESS_SAMPLED;

		if (tally + PREFETCH_DISTANCE < share.end)
			for (u32 i = 0; i < MIN(tally[PREFETCH_DISTANCE].depth, 32); i += 8)
				__builtin_prefetch(tally[PREFETCH_DISTANCE].chain + i);
		tally->stack = next;
		for (u64 ip; chain_next(&walk, &ip);) {
			enum address_role role =
				wants_sources && chain_gave_return_address(&walk, unwound) ?
					ADDRESS_AFTER_CALL :
					ADDRESS_IN_CHAIN;

			*next++ = number_for(&share, &share.callers,
					     (struct address){ scene, ip, role, walk.cpumode });
		}
		if (next == tally->stack && profile->options.needs & NEED_A_STACK_EACH)
			*next++ = number_for(&share, &share.callers,
					     (struct address){ scene, tally->ip, ADDRESS_IN_CHAIN,
							       tally->cpumode });
		tally->depth = (u32)(next - tally->stack);
		tally->self =
			number_for(&share, &share.sampled,
				   (struct address){ scene, tally->ip, own_role, tally->cpumode });
	}
	sharing->shares[index] = share;
}

/* The first share's numbers are its frames already. */
static void renumber_later_share(void *context, size_t index)
{
	const struct share *share = &((struct sharing *)context)->shares[index + 1];
	const u32 *frames = share->frames.items;
	u32 *next = share->stacks;

	for (struct tally *tally = share->first; tally < share->end; tally++) {
		for (const u32 *end = next + tally->depth; next < end; next++)
			*next = frames[*next];
		tally->self = frames[tally->self];
	}
}

static void add_addresses(struct namer *namer)
{
	struct profile *profile = namer->builder.profile;
	size_t total = profile->tallies.count,
	       count = total ? MIN(workers_available(), total / LEAST_SHARE + 1) : 0;
	struct sharing sharing = { .profile = profile,
				   .wants_sources = namer_looks_at_sources(namer) };

	for (size_t i = 0; i < count; i++) {
		struct share *share = &sharing.shares[i];
		size_t room = 0;

		share->first = profile->tallies.items + total * i / count;
		share->end = profile->tallies.items + total * (i + 1) / count;
		for (const struct tally *tally = share->first; tally < share->end; tally++)
			room += tally->depth + !!(profile->options.needs & NEED_A_STACK_EACH);
		share->stacks = ARENA_ARRAY(&profile->stacks, u32, room + 1);
	}
	workers_run(count, number_addresses, &sharing);
	vector_foreach(address, &sharing.shares->addresses)
		namer_add(namer, address->scene, address->cpumode, address->ip, address->role);
	for (struct share *share = sharing.shares + 1; share < sharing.shares + count; share++)
		vector_foreach(address, &share->addresses)
			vector_add(&share->frames, frame_for(namer, sharing.shares, *address));
	workers_run(MAX(count, 1) - 1, renumber_later_share, &sharing);
	for (struct share *share = sharing.shares; share < sharing.shares + count; share++) {
		pair_map_free(&share->callers);
		pair_map_free(&share->sampled);
		vector_free(&share->addresses);
		vector_free(&share->frames);
	}
}

static const struct context *own_context(struct namer *namer, const struct raw_context *raw)
{
	struct context made = builder_names(&namer->builder, &raw->labels);

	if (namer->builder.profile->options.needs & NEEDS_WITH_ADDRESS)
		made.other_number = details_add_address(namer, &raw->scene, &made.detail) + 1;
	if (made.detail.lock)
		made.lock = lock_name(namer->builder.profile, raw->scene.user, made.detail.lock);
	return arena_copy(&namer->builder.profile->pool.arena, &made, sizeof(made));
}

struct finishing {
	struct namer *namer;
	void (*other)(void *context);
	void *context;
};

static void finish_or_other(void *context, size_t index)
{
	const struct finishing *finishing = context;

	if (index)
		finishing->other(finishing->context);
	else
		namer_finish(finishing->namer);
}

void raw_tallies_name(struct profile *profile, struct catalog *catalog,
		      void (*beside)(void *context), void *context)
{
	struct namer namer;

	namer_begin(&namer, profile, catalog);
	add_addresses(&namer);
	vector_foreach(tally, &profile->tallies) {
		/* Nothing looks it up any more, so it may change. */
		struct raw_context *raw = (struct raw_context *)tally->raw;

		tally->context = raw->own = raw->own ?: own_context(&namer, raw);
	}
	workers_run(beside ? 2 : 1, finish_or_other,
		    &(struct finishing){ &namer, beside, context });
	if (profile->options.needs & NEED_WAIT_CAUSES)
		wakers_join(profile);
	details_finish(profile);
}
