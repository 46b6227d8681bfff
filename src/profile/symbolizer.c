#include "profile/symbolizer.h"

struct code_place place_at(const struct scene *scene, u8 cpumode, u64 address, bool after_call)
{
	const struct site *site = address == CHAIN_CUT ? NULL : scene_site(scene, cpumode, address);

	return (struct code_place){ address, cpumode, site,
				    site && after_call ? site_before(site) : site };
}

static struct named_frame real_frame(const struct code_place *place)
{
	const struct site *site = site_confirm(place->site);

	return (struct named_frame){ place->address, place->cpumode, site,
				     place->address == CHAIN_CUT ? CUT_FRAME_NAME :
				     site && site->symbol	 ? site->symbol->name :
								   NULL,
				     place->origin ? place->origin->sources : NULL };
}

void place_add_frames(const struct code_place *place, bool inlines, frame_vector *frames)
{
	struct named_frame real = real_frame(place);

	for (u32 i = 0; inlines && real.source && i < place->origin->inline_count;
	     i++, real.source++)
		vector_add(frames,
			   (struct named_frame){ real.address, real.cpumode, real.site,
						 real.source->function, real.source, true });
	vector_add(frames, real);
}

static struct code_place resolved_place(const struct scene *scene, u8 cpumode, u64 address,
					bool after_call, unsigned wanted)
{
	struct code_place place = place_at(scene, cpumode, address, after_call && wanted);

	if (place.site)
		binary_resolve(place.site->binary, wanted);
	return place;
}

void symbolize(const struct scene *scene, u8 cpumode, u64 address, bool after_call, unsigned wanted,
	       frame_vector *frames)
{
	struct code_place place = resolved_place(scene, cpumode, address, after_call, wanted);

	place_add_frames(&place, wanted & WANT_INLINES, frames);
}

struct named_frame symbolize_one(const struct scene *scene, u8 cpumode, u64 address,
				 unsigned wanted)
{
	struct code_place place = resolved_place(scene, cpumode, address, false, wanted);

	return real_frame(&place);
}

void symbolize_chain(const struct sample *sample, const struct scene *scene, u32 max_stack,
		     unsigned wanted, frame_vector *frames)
{
	struct chain_walk walk = sample_walk(sample, max_stack);
	bool unwound = chain_is_unwound(&sample->event->attr);

	frames->count = 0;
	for (u64 address; chain_next(&walk, &address);)
		symbolize(scene, walk.cpumode, address, chain_gave_return_address(&walk, unwound),
			  wanted, frames);
}
