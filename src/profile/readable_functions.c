#include "profile/readable_functions.h"

#include "base/text.h"
#include "profile/code_kinds.h"
#include "profile/shape.h"
#include "profile/short_names.h"

#define SEVERAL UINT64_MAX

static bool is_native(const struct frame *frame)
{
	return frame->location && frame->location->dso->kind != BINARY_SOURCE &&
	       !binary_kind_is_generated(frame->location->dso->kind);
}

static const char *readable_name(struct profile *profile, const struct frame *frame,
				 unsigned readable)
{
	const struct symbol *symbol = frame->inlined ? NULL : frame->location->symbol;
	bool shortens = readable & READABLE_NAMES;
	/* In a static program too, the C library's aliases tell what it is. */
	bool has_alias = shortens && symbol && symbol->public_name &&
			 frame->location->dso->kind <= BINARY_VDSO;
	const char *name = has_alias ? symbol->public_name : frame->name;
	AUTO_FREE char *stem = copy_text_part(
		name, readable & READABLE_CLONES ? function_stem_length(name) : strlen(name));
	AUTO_OUTPUT struct output public = { 0 }, brief = { 0 };

	if (!shortens)
		return intern_text(&profile->pool, stem);

	enum code_kind kind = frame_code_kind(frame);
	name_print_public(&public, stem, kind == CODE_STANDARD);
	name_print_short(&brief, output_string(&public), kind == CODE_OWN);
	return brief.length ? intern_text(&profile->pool, output_string(&brief)) : frame->name;
}

void profile_rename_functions(struct profile *profile, unsigned readable)
{
	AUTO_FREE const char **names = NEW_ARRAY(const char *, profile->function_count);
	bool shows = readable & (READABLE_NAMES | READABLE_CLONES);

	vector_foreach(frame, &profile->frames) {
		if (frame_is_nameless(frame) || !is_native(frame))
			continue;
		const char **name = &names[frame->function];

		*name = *name ?: readable_name(profile, frame, shows ? readable : READABLE_ALL);
		if (text_equal(*name, frame->name))
			continue;
		frame->other_name = shows ? frame->name : *name;
		frame->full_name = shows ? frame->name : NULL;
		frame->name = shows ? *name : frame->name;
	}
}

/* Overloads have one name, so it is the symbol that tells whose clone another is. */
static u64 origin_of(const struct frame *frame)
{
	const char *symbol = frame->location->symbol->raw_name ?: frame->name;

	return hash_bytes(symbol, function_origin_length(symbol), frame->location->symbol->stub);
}

static bool is_whole_symbol(const struct frame *frame, const struct profile *profile)
{
	return is_native(frame) && !frame_is_nameless(frame) && !frame->inlined &&
	       frame->location->symbol &&
	       (size_t)(frame - profile->frames.items) < profile->unshaped.frame_count;
}

static bool is_clone(const struct frame *frame)
{
	const char *symbol = frame->location->symbol->raw_name;

	return symbol && symbol[function_origin_length(symbol)];
}

/* By origin: the function, with one added; or SEVERAL for static functions of one name. */
static void find_origins(const struct profile *profile, struct pair_map *origins)
{
	vector_foreach(frame, &profile->frames) {
		if (!is_whole_symbol(frame, profile) || is_clone(frame))
			continue;
		u64 binary = KEY(frame->location->dso->name), origin = origin_of(frame),
		    known = pair_map_get(origins, binary, origin).number;

		pair_map_set(origins, binary, origin,
			     !known || known == frame->function + 1ULL ? frame->function + 1ULL :
									 SEVERAL);
	}
}

/* Frames with one key are of one function. 0 leaves a frame with the function that it has. */
static u64 key_of(const struct profile *profile, const struct frame *frame, unsigned readable)
{
	bool is_copy = (size_t)(frame - profile->frames.items) >= profile->unshaped.frame_count;

	if (!frame->name || !frame->location)
		return 0;
	/* A shortened name stands for all that are shortened to it. */
	if (frame->full_name && strstr(frame->name, ELLIPSIS))
		return hash_pair(KEY(frame->name), frame->inlined) | 1;
	/* Any lambda may have that name. */
	if (!is_copy && frame->inlined && text_equal(frame->name, "operator()"))
		return 0;
	if (is_copy || (frame->inlined && readable & (READABLE_INLINED | READABLE_CLONES)))
		return hash_pair(KEY(frame->name),
				 KEY(frame->source ? frame->source->file : NULL) | frame->inlined) |
		       1;
	return readable & READABLE_CLONES && is_whole_symbol(frame, profile) && is_clone(frame) ?
		       origin_of(frame) | 1 :
		       0;
}

void profile_join_functions(struct profile *profile, unsigned readable)
{
	SCOPED(pair_map_free) struct pair_map origins = { 0 }, functions = { 0 };

	/* In a history of branches, each place in a function has a number of its own. */
	if (profile->options.needs & NEED_HISTORY)
		return;
	if (readable & READABLE_CLONES)
		find_origins(profile, &origins);
	vector_foreach(frame, &profile->frames) {
		u64 key = key_of(profile, frame, readable);

		if (!key)
			continue;
		u64 binary = KEY(frame->location->dso->name),
		    number = is_whole_symbol(frame, profile) && key == (origin_of(frame) | 1) ?
				     pair_map_get(&origins, binary, origin_of(frame)).number :
				     0;

		if (!number || number == SEVERAL)
			number = pair_map_get(&functions, binary, key).number;
		if (!number)
			pair_map_set(&functions, binary, key, number = ++profile->function_count);
		frame->function = (u32)number - 1;
	}
}
