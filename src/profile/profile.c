#include "profile/profile.h"

#include "base/text.h"
#include "profile/builder.h"

void profile_describe(struct profile *profile, const struct header *header,
		      const struct record_counts *counts, const struct tracepoints *tracepoints)
{
	header_free(&profile->header);
	header_copy(&profile->header, header);
	record_counts_free(&profile->counts);
	if (counts)
		record_counts_copy(&profile->counts, counts);
	while (profile->formats.count < header->events.count)
		vector_add(&profile->formats, NULL);
	vector_foreach(event, &header->events) {
		const struct tracepoint **format = vector_at(&profile->formats, (*event)->index);

		*format =
			*format ?: profile_own_format(profile, tracepoint_of(tracepoints, *event));
	}
}

void unshaped_free(struct unshaped *unshaped)
{
	free(unshaped->tallies);
	free(unshaped->function_of);
	vector_free(&unshaped->idle_names);
	arena_free(&unshaped->arena);
	*unshaped = (struct unshaped){ 0 };
}

void profile_free(struct profile *profile)
{
	unshaped_free(&profile->unshaped);
	header_free(&profile->header);
	record_counts_free(&profile->counts);
	arena_free(&profile->stacks);
	free(profile->function_of);
	vector_free(&profile->formats);
	vector_free(&profile->tallies);
	vector_free(&profile->frames);
	vector_free(&profile->moments);
	vector_free(&profile->blocks);
	text_vector_free(&profile->label_names);
	text_vector_free(&profile->warnings);
	text_vector_free(&profile->notes);
	intern_pool_free(&profile->pool);
	*profile = (struct profile){ 0 };
}
