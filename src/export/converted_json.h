/* The JSON of `data convert`: the header, and each sample with its stack. */
#pragma once

#include "profile/stream.h"

FALLIBLE struct error *converted_json_write(struct output *out, struct stream *stream,
					    u64 *samples);
