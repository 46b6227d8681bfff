/* A sample as the objects that perf gives to scripts. */
#pragma once

#include "profile/stream.h"
#include "scripting/python.h"

struct dictionary_maker {
	const struct python *python;
	struct stream *stream;
	frame_vector frames;
};

struct object *sample_call_chain(struct dictionary_maker *maker, const struct sample *sample,
				 const struct scene *scene);
/* It takes a reference of its own to the chain. */
struct object *sample_dictionary(struct dictionary_maker *maker, const struct sample *sample,
				 const struct scene *scene, struct object *chain);
/* A list of the values of a tracepoint's fields. */
struct object *sample_fields(const struct python *python, const struct tracepoint *tracepoint,
			     struct cursor raw);
