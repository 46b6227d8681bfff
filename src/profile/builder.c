#include "profile/builder.h"

enum { COPY_OF_TEXT, COPY_OF_SYMBOL };

static const void *known_copy(const struct profile_builder *builder, const void *original, u64 kind)
{
	return pair_map_get(&builder->copies, KEY(original), kind).constant;
}

static const void *keep(struct profile_builder *builder, const void *original, u64 kind,
			const void *bytes, size_t size)
{
	const void *copy = intern_bytes(&builder->profile->pool, bytes, size);

	pair_map_set_pointer(&builder->copies, KEY(original), kind, copy);
	return copy;
}

const char *builder_text(struct profile_builder *builder, const char *text)
{
	return !text				       ? NULL :
	       known_copy(builder, text, COPY_OF_TEXT) ?:
		       keep(builder, text, COPY_OF_TEXT, text, strlen(text));
}

const struct source_frame *builder_source(struct profile_builder *builder,
					  const struct source_frame *source)
{
	if (!source)
		return NULL;

	struct source_frame made = { builder_text(builder, source->function),
				     builder_text(builder, source->file),
				     builder_text(builder, source->directory), source->line };
	return arena_copy(&builder->profile->pool.arena, &made, sizeof(made));
}

/* Here and below, a struct is cleared first because its padding is compared too. */
static const struct symbol *own_symbol(struct profile_builder *builder, const struct symbol *symbol)
{
	const struct symbol *known = known_copy(builder, symbol, COPY_OF_SYMBOL);
	struct symbol made;

	if (known || !symbol)
		return known;
	memset(&made, 0, sizeof(made));
	made.start = symbol->start;
	made.end = symbol->end;
	made.raw_name = builder_text(builder, symbol->raw_name);
	made.name = builder_text(builder, symbol->name);
	made.public_name = builder_text(builder, symbol->public_name);
	made.stub = symbol->stub;
	made.nameless = symbol->nameless;
	return keep(builder, symbol, COPY_OF_SYMBOL, &made, sizeof(made));
}

const struct tracepoint *profile_own_format(struct profile *profile,
					    const struct tracepoint *format)
{
	struct intern_pool *pool = &profile->pool;

	if (!format)
		return NULL;

	struct tracepoint *copy = ARENA_NEW(&pool->arena, struct tracepoint);
	copy->system = intern_text(pool, format->system);
	copy->name = intern_text(pool, format->name);
	copy->fields.count = format->fields.count;
	copy->fields.items = arena_copy(&pool->arena, format->fields.items,
					format->fields.count * sizeof(*format->fields.items));
	vector_foreach(field, &copy->fields)
		field->name = intern_text(pool, field->name);
	return copy;
}

const struct dso *builder_dso(struct profile_builder *builder, const struct dso *dso)
{
	struct dso made;

	memset(&made, 0, sizeof(made));
	made.path = builder_text(builder, dso->path);
	made.label = builder_text(builder, dso->label);
	made.name = builder_text(builder, dso->name);
	made.start = dso->start;
	made.serial = dso->serial;
	made.kind = dso->kind;
	made.runtime = dso->runtime;
	made.id = dso->id;
	return intern_bytes(&builder->profile->pool, &made, sizeof(made));
}

const struct location *builder_location(struct profile_builder *builder, struct location location)
{
	location.symbol = own_symbol(builder, location.symbol);
	return builder->shares_locations ?
		       intern_bytes(&builder->profile->pool, &location, sizeof(location)) :
		       arena_copy(&builder->profile->pool.arena, &location, sizeof(location));
}

const struct typed_access *builder_access(struct profile_builder *builder,
					  const struct typed_access *access)
{
	struct intern_pool *pool = &builder->profile->pool;
	struct typed_access *copy = arena_copy(&pool->arena, access, sizeof(*access));

	if (access->type) {
		copy->type = builder_text(builder, access->type);
		copy->member = intern_text(pool, access->member);
		copy->identity =
			intern_bytes(pool, (u64[]){ KEY(copy->type), copy->size }, 2 * sizeof(u64));
	}
	return copy;
}

struct context builder_names(struct profile_builder *builder, const struct context *context)
{
	struct context made = *context;

	made.comm = builder_text(builder, context->comm);
	made.labels = builder_text(builder, context->labels);
	made.last_comm = builder_text(builder, context->last_comm);
	made.process_comm = builder_text(builder, context->process_comm);
	return made;
}

/* Files of one short name count as one, as in perf: a library in two containers is one row. */
void builder_number(struct profile_builder *builder, struct frame *frame)
{
	struct profile *profile = builder->profile;
	const struct location *location = frame->location;
	u64 dso = KEY(location ? location->dso->name : NULL) | frame->inlined,
	    named = pair_map_get(&builder->names, dso, KEY(frame->name)).number;

	if (!named)
		pair_map_set(&builder->names, dso, KEY(frame->name),
			     named = builder->names.count + 1);

	/* In a history of branches, the place inside the function matters. */
	u64 place = profile->options.needs & NEED_HISTORY && !frame->sampled && location ?
			    location->address :
			    frame_place(frame);
	u64 number = pair_map_get(&builder->functions, named, place).number;

	if (!number)
		pair_map_set(&builder->functions, named, place, number = ++profile->function_count);
	frame->function = (u32)number - 1;
}

static void link_other(const struct profile *profile, const struct tally *tally)
{
	/* Nothing looks a context up any more, so it may change. */
	if (tally->context->other_number)
		((struct context *)tally->context)->other =
			&profile->frames.items[tally->context->other_number - 1];
}

void builder_finish(struct profile_builder *builder)
{
	struct profile *profile = builder->profile;

	profile->function_of = NEW_ARRAY(u32, profile->frames.count);
	vector_foreach(frame, &profile->frames)
		profile->function_of[frame - profile->frames.items] = frame->function;
	if (profile->options.needs & NEEDS_WITH_ADDRESS) {
		vector_foreach(tally, &profile->tallies)
			link_other(profile, tally);
		vector_foreach(block, &profile->blocks)
			link_other(profile, block);
	}
	pair_map_free(&builder->copies);
	pair_map_free(&builder->names);
	pair_map_free(&builder->functions);
}
