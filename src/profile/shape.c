#include "profile/shape.h"

#include "base/text.h"
#include "profile/builder.h"
#include "profile/code_kinds.h"
#include "profile/idle_threads.h"
#include "profile/readable_functions.h"
#include "profile/start_up.h"

#define SPECIAL_SAMPLED_FRAMES (NEED_TYPES | NEED_BRANCHES | NEED_HISTORY)

struct frame_notes {
	u8 matches; /* a bit for each pattern */
	u8 start_up; /* 0 until it is asked */
	bool is_dropped;
	u32 promoted; /* its copy that is not inlined, with one added */
};

struct shaper {
	struct profile *profile;
	const struct shape *shape;
	struct frame_notes *notes;
	struct pair_map excluded; /* by context: its twin */
	u32_vector stack;
	bool drops_any;
};

static struct error *parse_readable(const char *list, unsigned *readable)
{
	static const char *const parts[] = { "names", "clones", "startup", "inlined", "idle" };
	SCOPED(text_vector_free) text_vector words = { 0 };

	text_split(list, ",", &words);
	*readable = words.count ? 0 : READABLE_ALL;
	vector_foreach(word, &words) {
		size_t part = 0;

		while (part < ARRAY_SIZE(parts) && strcasecmp(*word, parts[part]) != 0)
			part++;
		if (part == ARRAY_SIZE(parts))
			return error_usage(
				"--readable takes names, clones, startup, inlined and idle, "
				"not '%s'",
				*word);
		*readable |= 1U << part;
	}
	return NULL;
}

static struct error *parse_pattern(const char *option, const char *text, regex_t **pattern)
{
	regex_t made;
	char cause[128];

	if (!text)
		return NULL;

	int failure = regcomp(&made, text, REG_EXTENDED | REG_NOSUB);
	if (failure) {
		regerror(failure, &made, cause, sizeof(cause));
		return error_usage("%s takes a regular expression, and '%s' is none: %s", option,
				   text, cause);
	}
	*pattern = copy_bytes(&made, sizeof(made));
	return NULL;
}

struct error *shape_parse(struct shape *shape, const struct shape_options *options)
{
	*shape = (struct shape){ .wakers = options->wakers };
	if (options->readable)
		TRY(parse_readable(options->readable, &shape->readable));
	TRY(parse_pattern("--focus", options->focus, &shape->patterns[PATTERN_FOCUS]));
	TRY(parse_pattern("--ignore", options->ignore, &shape->patterns[PATTERN_IGNORE]));
	return parse_pattern("--hide", options->hide, &shape->patterns[PATTERN_HIDE]);
}

void shape_free(struct shape *shape)
{
	for (size_t i = 0; i < PATTERN_COUNT; i++) {
		if (shape->patterns[i])
			regfree(shape->patterns[i]);
		free(shape->patterns[i]);
	}
	*shape = (struct shape){ 0 };
}

unsigned shape_needs(const struct shape *shape)
{
	if (!shape)
		return 0;
	return (shape_has_patterns(shape) || shape->readable & READABLE_INLINED ? NEED_STACKS : 0) |
	       (shape->readable & READABLE_IDLE ? NEED_STACKS | NEED_THREADS : 0) |
	       (shape->wakers ? NEED_STACKS | NEED_WAIT_CAUSES | NEED_WAKER_STACKS : 0);
}

static bool matches(const regex_t *pattern, const struct frame *frame)
{
	const struct dso *dso = frame->location ? frame->location->dso : NULL;
	const char *const names[] = { frame->name, frame->other_name,
				      dso && !dso_is_program(dso) ? dso->name : NULL };

	for (size_t i = 0; pattern && i < ARRAY_SIZE(names); i++)
		if (names[i] && !regexec(pattern, names[i], 0, NULL, 0))
			return true;
	return false;
}

static void note_frames(struct shaper *shaper)
{
	const struct profile *profile = shaper->profile;
	const struct shape *shape = shaper->shape;
	AUTO_FREE u8 *kinds =
		shape->readable & READABLE_INLINED ? profile_code_kinds(profile) : NULL;
	/* By the function that a frame had before, with one added. */
	AUTO_FREE u8 *known = NEW_ARRAY(u8, profile->unshaped.function_count);

	shaper->notes = NEW_ARRAY(struct frame_notes, profile->frames.count);
	for (size_t i = 0; i < profile->frames.count; i++) {
		const struct frame *frame = &profile->frames.items[i];
		u8 *found = &known[profile->unshaped.function_of[i]];

		if (!*found) {
			for (u32 k = 0; k < PATTERN_COUNT; k++)
				*found |= (u8)(matches(shape->patterns[k], frame) << k);
			++*found;
		}
		shaper->notes[i].matches = *found - 1;
		shaper->notes[i].is_dropped =
			shaper->notes[i].matches & BIT(PATTERN_HIDE) ||
			(kinds && frame->inlined && kinds[i] == CODE_STANDARD);
		shaper->drops_any |= shaper->notes[i].is_dropped;
	}
}

static void exclude(struct shaper *shaper, struct tally *tally)
{
	struct context *twin = pair_map_get(&shaper->excluded, KEY(tally->context), 0).pointer;

	if (!twin) {
		twin = arena_copy(&shaper->profile->unshaped.arena, tally->context, sizeof(*twin));
		twin->excluded = true;
		pair_map_set_pointer(&shaper->excluded, KEY(tally->context), 0, twin);
	}
	tally->context = twin;
}

static bool is_wanted(const struct shaper *shaper, const struct tally *tally)
{
	u8 found = shaper->notes[tally->self].matches;

	for (u32 i = 0; i < tally->depth; i++)
		found |= shaper->notes[tally->stack[i]].matches;
	return !(found & BIT(PATTERN_IGNORE)) &&
	       (found & BIT(PATTERN_FOCUS) || !shaper->shape->patterns[PATTERN_FOCUS]);
}

/* The innermost frame in user space always stays. */
static u32 depth_without_start_up(struct shaper *shaper, const struct tally *tally)
{
	const struct frame *frames = shaper->profile->frames.items;
	bool is_whole = chain_is_unwound(&tally_event(shaper->profile, tally)->attr);
	u32 depth = tally->depth, least = 0;

	while (least < depth && (frames[tally->stack[least]].cpumode == PERF_RECORD_MISC_KERNEL ||
				 (frames[tally->stack[least]].inlined &&
				  shaper->notes[tally->stack[least]].is_dropped)))
		least++;
	for (u32 i = depth; i-- > least + 1;) {
		struct frame_notes *notes = &shaper->notes[tally->stack[i]];
		const struct frame *inner = &frames[tally->stack[i - 1]];

		notes->start_up = notes->start_up ?: (u8)frame_start_up(&frames[tally->stack[i]]);
		if (notes->start_up == START_UP_YES ||
		    (notes->start_up == START_UP_UNLESS_ALONE &&
		     (is_whole || (inner->name && text_equal(inner->name, "main")))))
			depth = i;
		else if (notes->start_up == START_UP_NO && !notes->is_dropped)
			break;
	}
	return depth;
}

/* An inlined function whose host is left out must not seem to be inlined into another. */
static u32 promote(struct shaper *shaper, u32 index)
{
	struct profile *profile = shaper->profile;

	if (!shaper->notes[index].promoted) {
		struct frame frame = profile->frames.items[index];

		frame.inlined = false;
		frame.inline_depth = 0;
		vector_add(&profile->frames, frame);
		shaper->notes[index].promoted = (u32)profile->frames.count;
	}
	return shaper->notes[index].promoted - 1;
}

static void drop_frames(struct shaper *shaper, struct tally *tally, u32 depth)
{
	struct profile *profile = shaper->profile;
	bool has_host = false, differs = false;
	u32 first = depth;

	tally->depth = depth;
	if (!depth ||
	    (!shaper->drops_any && !profile->frames.items[tally->stack[depth - 1]].inlined))
		return;
	vector_reserve(&shaper->stack, depth);
	for (u32 i = depth; i--;) {
		u32 frame = tally->stack[i];
		bool inlined = profile->frames.items[frame].inlined,
		     is_dropped = shaper->notes[frame].is_dropped;

		differs |= is_dropped || (inlined && !has_host);
		if (!is_dropped)
			shaper->stack.items[--first] =
				inlined && !has_host ? promote(shaper, frame) : frame;
		has_host = !is_dropped || (inlined && has_host);
	}
	tally->depth = depth - first;
	if (differs)
		tally->stack = arena_copy(&profile->unshaped.arena, shaper->stack.items + first,
					  tally->depth * sizeof(u32));
}

/* The frame whose own code the sample now counts for. False if none is left. */
static bool choose_self(struct shaper *shaper, struct tally *tally)
{
	const struct profile *profile = shaper->profile;
	const struct frame *frames = profile->frames.items, *self = &frames[tally->self];
	bool is_hidden = shaper->notes[tally->self].is_dropped;
	u32 inner = 0;

	if (!tally->depth)
		return !is_hidden;
	while (!(shaper->shape->readable & READABLE_INLINED) && frames[tally->stack[inner]].inlined)
		inner++;

	const struct frame *leaf = &frames[tally->stack[inner]];
	if (is_hidden || (shaper->shape->readable & READABLE_INLINED && leaf->ip == self->ip &&
			  leaf->name && !(profile->options.needs & SPECIAL_SAMPLED_FRAMES))) {
		tally->self = tally->stack[inner];
		tally->cpumode = is_hidden ? leaf->cpumode : tally->cpumode;
	}
	return true;
}

static void shape_tally(struct shaper *shaper, struct tally *tally)
{
	struct tally changed = *tally;

	if (shape_has_patterns(shaper->shape) && !is_wanted(shaper, tally)) {
		exclude(shaper, tally);
		return;
	}
	drop_frames(shaper, &changed,
		    shaper->shape->readable & READABLE_START_UP ?
			    depth_without_start_up(shaper, tally) :
			    tally->depth);
	if (choose_self(shaper, &changed))
		*tally = changed;
	else
		exclude(shaper, tally);
}

static void save(struct profile *profile)
{
	profile->unshaped = (struct unshaped){
		copy_bytes(profile->tallies.items, profile->tallies.count * sizeof(struct tally)),
		profile->function_of, profile->function_count, profile->frames.count
	};
	profile->function_of = NULL;
}

static void restore(struct profile *profile)
{
	struct unshaped *unshaped = &profile->unshaped;

	for (size_t i = 0; unshaped->tallies && i < profile->tallies.count; i++)
		profile->tallies.items[i] = unshaped->tallies[i];
	profile->frames.count = unshaped->frame_count;
	profile->function_count = unshaped->function_count;
	vector_foreach(frame, &profile->frames) {
		frame->name = frame->full_name ?: frame->name;
		frame->full_name = frame->other_name = NULL;
		frame->function = unshaped->function_of[frame - profile->frames.items];
	}
	unshaped_free(unshaped);
	free(profile->function_of);
	builder_finish(&(struct profile_builder){ profile });
}

void profile_shape(struct profile *profile, const struct shape *shape)
{
	struct shaper shaper = { profile, shape };

	if (profile->unshaped.tallies)
		restore(profile);
	profile->readable = shape ? shape->readable : 0;
	if (!shape || !(shape->readable || shape->knows_both_names || shape_has_patterns(shape)))
		return;
	save(profile);
	profile_rename_functions(profile, shape->readable);
	note_frames(&shaper);
	vector_foreach(tally, &profile->tallies)
		if (!tally->context->excluded)
			shape_tally(&shaper, tally);
	profile_join_functions(profile, shape->readable);
	/* Who asks for certain functions wants to see them, whatever their threads do. */
	if (shape->readable & READABLE_IDLE && !shape->patterns[PATTERN_FOCUS])
		profile_fold_idle_threads(profile);
	builder_finish(&(struct profile_builder){ profile });
	free(shaper.notes);
	pair_map_free(&shaper.excluded);
	vector_free(&shaper.stack);
}

void profile_split_off_shape(struct profile *profile, struct profile *shaped)
{
	struct unshaped *unshaped = &profile->unshaped;

	*shaped = *profile;
	shaped->frames.items =
		copy_bytes(profile->frames.items, profile->frames.count * sizeof(struct frame));
	shaped->unshaped = (struct unshaped){ .arena = unshaped->arena };
	profile->tallies.items = unshaped->tallies;
	profile->tallies.capacity = profile->tallies.count;
	profile->function_of = NULL;
	profile->readable = 0;
	unshaped->tallies = NULL;
	unshaped->arena = (struct arena){ 0 };
	restore(profile);
}

void shaped_view_free(struct profile *shaped)
{
	unshaped_free(&shaped->unshaped);
	vector_free(&shaped->tallies);
	vector_free(&shaped->frames);
	free(shaped->function_of);
}
