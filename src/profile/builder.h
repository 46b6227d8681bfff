/*
 * Fills a profile with copies of what lies elsewhere. Equal names, symbols and binaries get one
 * copy. The originals must not change or go while the builder lasts, since it knows them by their
 * addresses.
 */
#pragma once

#include "profile/profile.h"

/* The caller sets the first two. */
struct profile_builder {
	struct profile *profile;
	bool shares_locations; /* equal ones get one copy too, which takes time */
	struct pair_map copies, names, functions;
};

/* Each gives NULL for NULL. */
const char *builder_text(struct profile_builder *builder, const char *text);
const struct source_frame *builder_source(struct profile_builder *builder,
					  const struct source_frame *source);
const struct tracepoint *profile_own_format(struct profile *profile,
					    const struct tracepoint *format);

const struct dso *builder_dso(struct profile_builder *builder, const struct dso *dso);
/* The binary is the profile's already. */
const struct location *builder_location(struct profile_builder *builder, struct location location);
const struct typed_access *builder_access(struct profile_builder *builder,
					  const struct typed_access *access);
/* Of a context, only the names are replaced. */
struct context builder_names(struct profile_builder *builder, const struct context *context);

/* Sets `function` in a frame whose parts are the profile's. */
void builder_number(struct profile_builder *builder, struct frame *frame);
/* Once all frames and tallies are in. It frees the builder. */
void builder_finish(struct profile_builder *builder);
