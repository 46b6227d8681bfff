#include "profile/frames.h"

#include "base/text.h"

/* The frames of the functions that are inlined at an address. */
struct inlines {
	u32 first, count;
};

bool frames_begin(struct profile *profile)
{
	const struct profile_options *options = &profile->options;
	unsigned *wanted = &profile->wanted;

	profile->recording->catalog->settings.variables |= !!(options->needs & NEED_TYPES);
	*wanted |= options->wanted;
	*wanted |= options->needs & NEED_LINES ? WANT_LINES : 0;
	vector_foreach(event, &profile->recording->header->events)
		if (options->needs & NEED_STACKS &&
		    chain_shows_inlines(options->inlining, &(*event)->attr))
			*wanted |= WANT_INLINES;
	return *wanted || options->needs & NEED_LINES_LATER;
}

u32 frames_add(struct profile *profile, const struct site *site, u64 ip, u8 cpumode,
	       enum address_role role)
{
	bool cut = ip == CHAIN_CUT && role < ADDRESS_SAMPLED;

	site = cut ? NULL : site;
	vector_add(&profile->frames, (struct frame){ .site = site,
						     .source = site && role == ADDRESS_AFTER_CALL ?
								       site_before(site) :
								       site,
						     .ip = ip,
						     .cpumode = cpumode,
						     .sampled = role >= ADDRESS_SAMPLED,
						     .late = role == ADDRESS_SAMPLED_LATE,
						     .cut = cut });
	return (u32)profile->frames.count - 1;
}

/* Files of one short name count as one, as in perf: a library in two containers is one row. */
static void number_function(struct profile *profile, struct pair_map *functions,
			    struct frame *frame)
{
	const char *identity[2] = { frame->site ? frame->site->binary->name : NULL, frame->name };
	u64 named = KEY(intern_bytes(&profile->pool, identity, sizeof(identity))) | frame->inlined;
	/* In a history of branches, the place inside the function matters. */
	u64 place = profile->options.needs & NEED_HISTORY && !frame->sampled && frame->site ?
			    frame->site->address :
			    frame_place(frame);
	u64 number = pair_map_get(functions, named, place).number;

	if (!number)
		pair_map_set(functions, named, place, number = ++profile->function_count);
	frame->function = (u32)number - 1;
}

static void name_line(struct profile *profile, struct frame *frame)
{
	AUTO_OUTPUT struct output text = { 0 };
	const struct source_frame *source = frame_source(frame);
	const char *file = source && source->file ? source->file : "";

	site_print_line(&text, frame->site, source, profile->options.full_paths, true);
	frame->line = intern_text(&profile->pool, output_string(&text));
	frame->file = intern_text(&profile->pool,
				  profile->options.full_paths ? file : text_basename(file));
}

static void complete_frame(struct profile *profile, struct pair_map *functions, struct frame *frame)
{
	const struct source_frame *source = frame_source(frame);

	if (frame->inlined && source)
		frame->name = intern_text(&profile->pool, source->function);
	else if (frame->cut || (frame->site && frame->site->symbol))
		frame->name = intern_text(&profile->pool,
					  frame->cut ? CUT_FRAME_NAME : frame->site->symbol->name);
	if (profile->options.needs & NEED_LINES)
		name_line(profile, frame);
	number_function(profile, functions, frame);
}

static struct inlines complete_address(struct profile *profile, struct pair_map *functions,
				       u32 index)
{
	struct frame frame = profile->frames.items[index];
	/* The sampled address counts for the real function, but for the innermost line. */
	struct inlines inlines = { (u32)profile->frames.count, frame.source && !frame.sampled ?
								       frame.source->inline_count :
								       0 };

	frame.site = site_confirm(frame.site);
	for (; frame.nesting < inlines.count; frame.nesting++) {
		struct frame inlined = frame;

		inlined.inlined = true;
		complete_frame(profile, functions, &inlined);
		vector_add(&profile->frames, inlined);
	}
	complete_frame(profile, functions, &frame);
	profile->frames.items[index] = frame;
	return inlines;
}

static void expand_inlines(struct profile *profile, const struct inlines *inlines,
			   struct tally *tally)
{
	u32 depth = tally->depth;

	for (u32 i = 0; i < tally->depth; i++)
		depth += inlines[tally->stack[i]].count;
	if (depth == tally->depth)
		return;

	u32 *stack = ARENA_ARRAY(&profile->stacks, u32, depth), *next = stack;
	for (const u32 *frame = tally->stack; frame < tally->stack + tally->depth; frame++) {
		for (u32 i = 0; i < inlines[*frame].count; i++)
			*next++ = inlines[*frame].first + i;
		*next++ = *frame;
	}
	tally->stack = stack;
	tally->depth = depth;
}

static void find_access(struct profile *profile, struct frame *frame)
{
	struct typed_access *found = ARENA_NEW(&profile->stacks, struct typed_access);

	found->access = access_at(frame->site, frame->late);
	if (found->access.type) {
		u64 identity[2] = { KEY(intern_text(&profile->pool, found->access.type->name)),
				    found->access.type->size };

		found->identity = intern_bytes(&profile->pool, identity, sizeof(identity));
	}
	frame->access = found;
}

static void cut_off_callees(struct profile *profile)
{
	AUTO_FREE bool *is_leaf = NEW_ARRAY(bool, profile->frames.count);

	vector_foreach(frame, &profile->frames)
		is_leaf[frame - profile->frames.items] =
			frame->name && !regexec(profile->options.leaves, frame->name, 0, NULL, 0);
	vector_foreach(tally, &profile->tallies) {
		for (u32 inner = tally->depth; inner--;) {
			if (!is_leaf[tally->stack[inner]])
				continue;
			tally->stack += inner;
			tally->depth -= inner;
			tally->self = *tally->stack;
			tally->cpumode = vector_at(&profile->frames, tally->self)->cpumode;
			break;
		}
	}
}

void frames_finish(struct profile *profile)
{
	size_t addresses = profile->frames.count;
	AUTO_FREE struct inlines *inlines = NEW_ARRAY(struct inlines, addresses);
	SCOPED(pair_map_free) struct pair_map functions = { 0 };

	catalog_resolve(profile->recording->catalog, profile->wanted);
	for (u32 i = 0; i < addresses; i++)
		inlines[i] = complete_address(profile, &functions, i);
	if (addresses < profile->frames.count)
		vector_foreach(tally, &profile->tallies)
			if (chain_shows_inlines(profile->options.inlining,
						tally_attr(profile, tally)))
				expand_inlines(profile, inlines, tally);

	if (profile->options.leaves)
		cut_off_callees(profile);
	for (size_t i = 0; profile->options.needs & NEED_TYPES && i < profile->tallies.count; i++)
		if (!profile->frames.items[profile->tallies.items[i].self].access)
			find_access(profile,
				    &profile->frames.items[profile->tallies.items[i].self]);
	profile->function_of = NEW_ARRAY(u32, profile->frames.count);
	vector_foreach(frame, &profile->frames)
		profile->function_of[frame - profile->frames.items] = frame->function;
}

void profile_add_lines(struct profile *profile)
{
	struct catalog *catalog = profile->recording->catalog;

	if (profile->options.needs & NEED_LINES)
		return;
	profile->options.needs |= NEED_LINES;
	catalog_resolve(catalog, WANT_LINES);
	vector_foreach(frame, &profile->frames)
		name_line(profile, frame);
}
