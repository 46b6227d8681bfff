#include "profile/wakers.h"

#include "base/text.h"
#include "binary/files.h"
#include "capture/stand_ins.h"
#include "profile/code_kinds.h"

/* Only code is known to be mapped, and a binary's variables lie at a fixed distance from that. */
static const struct symbol *variable_in(const struct mapping *code, u64 address, u64 *offset)
{
	const struct image *image = binary_executable(code->binary);

	binary_symbol_at(code->binary, 0);
	for (size_t i = 0; image && i < image->segments.count; i++) {
		const struct segment *segment = &image->segments.items[i];
		u64 own = address - code->start + code->offset - segment->offset + segment->address;
		const struct symbol *symbol =
			segment->executable ? symbols_find(&code->binary->symbols, own) : NULL;

		if (symbol && !image_is_code(image, own)) {
			*offset = own - symbol->start;
			return symbol;
		}
	}
	return NULL;
}

const char *lock_name(struct profile *profile, const struct space *space, u64 address)
{
	const struct mapping *below = NULL;
	u32 program = space_program(space);
	u64 offset = 0;

	for (const struct mapping *each = space_next(space, 0); each && each->start <= address;
	     each = space_next(space, each->end))
		if (each->executable && each->binary->kind == BINARY_FILE &&
		    each->program == program)
			below = each;

	const struct symbol *symbol = below ? variable_in(below, address, &offset) : NULL;
	AUTO_FREE char *name = !symbol ? format_text("%#llx", address) :
			       offset  ? format_text("%s+%#llx", symbol->name, offset) :
					 copy_text(symbol->name);
	return intern_text(&profile->pool, name);
}

/* The innermost of the user's functions; or else the innermost outside libc and the kernel; or else
 * what the recorder has put under the frame that ends the stack. */
static const char *waker_name(const struct profile *profile, const u8 *kinds,
			      const struct tally *waker)
{
	const struct frame *found = NULL;

	for (u32 i = 0; i < waker->depth; i++) {
		const struct frame *frame = &profile->frames.items[waker->stack[i]];
		enum code_kind kind = kinds[waker->stack[i]];

		/* Once main has returned, the process's end wakes its other threads. */
		if (text_equal(frame->name ?: "", "_start") &&
		    text_ends(profile->frames.items[waker->stack[0]].name ?: "", "_exit"))
			return stand_in_names[BY_EXIT];
		if (kind == CODE_OWN && frame->name)
			return frame->name;
		if (!found && frame->name && (kind == CODE_LIBRARY || kind == CODE_STANDARD) &&
		    !(frame->location && dso_is_libc(frame->location->dso)))
			found = frame;
	}
	return found		 ? found->name :
	       waker->depth >= 2 ? profile->frames.items[waker->stack[waker->depth - 2]].name :
				   NULL;
}

static void join_stacks(struct profile *profile, struct tally *wait, const struct tally *waker)
{
	u32 *stack = ARENA_ARRAY(&profile->stacks, u32, waker->depth + wait->depth);

	memcpy(stack, waker->stack, waker->depth * sizeof(u32));
	memcpy(stack + waker->depth, wait->stack, wait->depth * sizeof(u32));
	wait->stack = stack;
	wait->depth += waker->depth;
	wait->self = waker->self;
	wait->cpumode = waker->cpumode;
}

void wakers_join(struct profile *profile)
{
	AUTO_FREE u8 *kinds = profile_code_kinds(profile);
	AUTO_FREE u32 *new_numbers = NEW_ARRAY(u32, profile->tallies.count);
	AUTO_VECTOR(struct tally) wakers = { 0 };
	SCOPED(pair_map_free) struct pair_map places = { 0 };
	size_t kept = 0;

	vector_foreach(tally, &profile->tallies) {
		new_numbers[tally - profile->tallies.items] = (u32)kept;
		if (tally->context->detail.is_waker) {
			vector_add(&wakers, *tally);
			pair_map_set(&places, tally->context->detail.waker, 0, wakers.count);
		} else {
			profile->tallies.items[kept++] = *tally;
		}
	}
	profile->tallies.count = kept;
	vector_foreach(moment, &profile->moments)
		moment->tally = new_numbers[moment->tally];
	vector_foreach(tally, &profile->tallies) {
		struct context *context = (struct context *)tally->context;
		u64 place = pair_map_get(&places, context->detail.waker, 0).number;
		const struct tally *waker = place ? vector_at(&wakers, place - 1) : NULL;
		const char *name = waker ? waker_name(profile, kinds, waker) : NULL;

		context->waker = name ? intern_text(&profile->pool, name) : NULL;
		if (waker && waker->depth && tally->depth &&
		    profile->options.needs & NEED_WAKER_STACKS)
			join_stacks(profile, tally, waker);
	}
}
