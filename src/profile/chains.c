/* Replaces the raw chains of a profile's tallies by frames, on several threads. */
#include "base/workers.h"
#include "profile/details.h"
#include "profile/frames.h"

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

static u32 frame_for(struct profile *profile, struct pair_map *frames, struct address address)
{
	u64 number = pair_map_get(frames, view_of(address), address.ip).number;

	if (!number) {
		const struct site *site =
			address.ip == CHAIN_CUT ?
				NULL :
				scene_site(address.scene, address.cpumode, address.ip);

		number = frames_add(profile, site, address.ip, address.cpumode, address.role) + 1;
		pair_map_set(frames, view_of(address), address.ip, number);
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
			chain_walk(tally->chain, tally->depth, profile->options.max_stack);
		const struct scene *scene = &tally->context->scene;
		bool unwound = chain_is_unwound(tally_attr(profile, tally));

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
		tally->depth = (u32)(next - tally->stack);
		tally->self = number_for(&share, &share.sampled,
					 (struct address){ scene, tally->ip,
							   sampled_role(&profile->options,
									tally_attr(profile, tally)),
							   tally->cpumode });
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

void frames_from_chains(struct profile *profile)
{
	size_t total = profile->tallies.count,
	       count = total ? MIN(workers_available(), total / LEAST_SHARE + 1) : 0;
	struct sharing sharing = { .profile = profile, .wants_sources = frames_begin(profile) };
	struct pair_map frames = { 0 };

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
			vector_add(&share->frames, frame_for(profile, &frames, *address));
		pair_map_free(&share->callers);
		pair_map_free(&share->sampled);
		vector_free(&share->addresses);
	}
	pair_map_free(&frames);
	workers_run(MAX(count, 1) - 1, renumber_later_share, &sharing);
	for (size_t i = 0; i < count; i++)
		vector_free(&sharing.shares[i].frames);
	details_add_frames(profile);
	frames_finish(profile);
	details_finish(profile);
}
