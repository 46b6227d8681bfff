#include "profile/naming.h"

#include "base/text.h"
#include "profile/shape.h"

struct named_address {
	struct code_place place;
	enum address_role role;
};

/* The frames of the functions that are inlined at an address. */
struct inlines {
	u32 first, count;
};

void namer_begin(struct namer *namer, struct profile *profile, struct catalog *catalog)
{
	const struct profile_options *options = &profile->options;

	*namer = (struct namer){ { profile, options->needs & NEED_HISTORY },
				 catalog,
				 options->needs & (NEED_LINES | NEED_SOURCES) ? WANT_LINES : 0 };
	vector_foreach(event, &profile->header.events)
		if (options->needs & NEED_STACKS)
			namer->wanted |= inlines_wanted(options->inlining, &(*event)->attr);
	if (namer->wanted && options->shape && options->shape->readable & READABLE_INLINED)
		namer->wanted |= WANT_LINES;
}

u32 namer_add_place(struct namer *namer, struct code_place place, enum address_role role)
{
	vector_add(&namer->addresses, (struct named_address){ place, role });
	return (u32)namer->addresses.count - 1;
}

u32 namer_add(struct namer *namer, const struct scene *scene, u8 cpumode, u64 address,
	      enum address_role role)
{
	struct code_place place = place_at(scene, cpumode, address, role == ADDRESS_AFTER_CALL);
	const struct binary *binary = place.site ? place.site->binary : NULL;

	if (binary && binary_is_generated(binary) &&
	    !pair_map_get(&namer->runtimes, KEY(binary), 0).number)
		pair_map_set(&namer->runtimes, KEY(binary), 0, runtime_in(scene->user) + 1ULL);
	return namer_add_place(namer, place, role);
}

static const struct location *location_for(struct namer *namer, const struct site *site)
{
	const struct binary *binary = site->binary;
	const struct dso *dso = pair_map_get(&namer->dsos, KEY(binary), 0).constant;

	if (!dso) {
		u64 runtime = pair_map_get(&namer->runtimes, KEY(binary), 0).number;

		dso = builder_dso(&namer->builder,
				  &(struct dso){ binary->path, binary->label, binary->name,
						 binary->start, binary->serial, binary->kind,
						 (enum runtime)(MAX(runtime, 1) - 1), binary->id });
		pair_map_set_pointer(&namer->dsos, KEY(binary), 0, dso);
	}
	return builder_location(
		&namer->builder,
		(struct location){ dso, site->address, site_function(site), site->offset });
}

static void give_line(struct profile_builder *builder, struct frame *frame,
		      const struct named_frame *named)
{
	struct profile *profile = builder->profile;
	const char *file = named->source && named->source->file ? named->source->file : "";
	const struct site *site = named->site;
	AUTO_OUTPUT struct output text = { 0 };

	frame->source = builder_source(builder, named->source);
	if (!(profile->options.needs & NEED_LINES))
		return;
	/* A pprof file does not tell how far into its function an address lies. */
	if (*file || !site || !site->symbol || site->symbol->end)
		site_print_line(&text, site, named->source, profile->options.full_paths, true);
	else if (site->binary->kind == BINARY_FILE || site->binary->kind == BINARY_VDSO)
		site_print_line(&text, NULL, NULL, false, true);
	else
		output_printf(&text, "%s+?", site->symbol->name);
	frame->line = intern_text(&profile->pool, output_string(&text));
	frame->file =
		builder_text(builder, profile->options.full_paths ? file : text_basename(file));
}

static const struct typed_access *find_access(struct namer *namer, const struct site *site,
					      bool late)
{
	struct access access = access_at(site, late);
	AUTO_OUTPUT struct output member = { 0 };

	if (access.type)
		type_print_path(&member, access.type, access.offset);
	return builder_access(
		&namer->builder,
		&(struct typed_access){ access.outcome, access.type ? access.type->name : NULL,
					output_string(&member), access.type ? access.type->size : 0,
					access.offset });
}

/* The real function's frame has the address's own number. The others are appended. */
static struct inlines name_address(struct namer *namer, u32 index, frame_vector *named)
{
	struct profile *profile = namer->builder.profile;
	const struct named_address *address = vector_at(&namer->addresses, index);
	struct frame frame = { .ip = address->place.address,
			       .cpumode = address->place.cpumode,
			       .sampled = address->role >= ADDRESS_SAMPLED,
			       .late = address->role == ADDRESS_SAMPLED_LATE,
			       .after_call = address->role == ADDRESS_AFTER_CALL };

	named->count = 0;
	/* The sampled address counts for the real function, but for the innermost line. */
	place_add_frames(&address->place, !frame.sampled && namer->wanted & WANT_INLINES, named);
	frame.cut = frame.ip == CHAIN_CUT;
	frame.location = named->items->site ? location_for(namer, named->items->site) : NULL;

	struct inlines inlines = { (u32)profile->frames.count, (u32)named->count - 1 };
	vector_foreach(each, named) {
		frame.name = !each->inlined && frame.location && frame.location->symbol ?
				     frame.location->symbol->name :
				     builder_text(&namer->builder, each->function);
		frame.inlined = each->inlined;
		frame.nesting = (u32)(each - named->items);
		frame.inline_depth = inlines.count - frame.nesting;
		give_line(&namer->builder, &frame, each);
		builder_number(&namer->builder, &frame);
		if (each->inlined)
			vector_add(&profile->frames, frame);
	}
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

static void find_accesses(struct namer *namer)
{
	struct profile *profile = namer->builder.profile;

	vector_foreach(tally, &profile->tallies) {
		struct frame *frame = vector_at(&profile->frames, tally->self);
		const struct site *site = tally->self < namer->addresses.count ?
						  namer->addresses.items[tally->self].place.site :
						  NULL;

		frame->access =
			frame->access ?: find_access(namer, site_confirm(site), frame->late);
	}
}

void namer_finish(struct namer *namer)
{
	struct profile *profile = namer->builder.profile;
	size_t count = namer->addresses.count;
	AUTO_FREE struct inlines *inlines = NEW_ARRAY(struct inlines, count);
	SCOPED(free_scoped) frame_vector named = { 0 };

	catalog_resolve(namer->catalog, namer->wanted);
	vector_reserve(&profile->frames, count);
	profile->frames.count = count;
	for (u32 i = 0; i < count; i++)
		inlines[i] = name_address(namer, i, &named);
	if (count < profile->frames.count)
		vector_foreach(tally, &profile->tallies)
			if (chain_shows_inlines(profile->options.inlining,
						&tally_event(profile, tally)->attr))
				expand_inlines(profile, inlines, tally);
	if (profile->options.leaves)
		cut_off_callees(profile);
	if (profile->options.needs & NEED_TYPES)
		find_accesses(namer);
	builder_finish(&namer->builder);
	vector_free(&namer->addresses);
	pair_map_free(&namer->dsos);
	pair_map_free(&namer->runtimes);
}

static struct code_place place_again(const struct catalog *catalog, const struct frame *frame)
{
	struct binary *binary =
		frame->location ? catalog_find(catalog, frame->location->dso->serial) : NULL;
	const struct site *site = binary ? binary_site(binary, frame->location->address) : NULL;

	return (struct code_place){ frame->ip, frame->cpumode, site,
				    site && frame->after_call ? site_before(site) : site };
}

void profile_add_lines(struct profile *profile, struct catalog *catalog)
{
	struct profile_builder builder = { profile };
	SCOPED(free_scoped) frame_vector named = { 0 };

	if (profile->options.needs & NEED_LINES)
		return;
	profile->options.needs |= NEED_LINES;
	vector_foreach(frame, &profile->frames)
		place_again(catalog, frame);
	catalog_resolve(catalog, WANT_LINES);
	vector_foreach(frame, &profile->frames) {
		struct code_place place = place_again(catalog, frame);

		if (frame->line)
			continue;
		named.count = 0;
		place_add_frames(&place, frame->inlined || frame->nesting, &named);
		give_line(&builder, frame, &named.items[MIN(frame->nesting, named.count - 1)]);
	}
	pair_map_free(&builder.copies);
}
