/* The text of `script`: a line or a stack for each sample, in time order, and other records if
 * asked. */
#pragma once

#include "profile/stream.h"
#include "render/script_fields.h"

FALLIBLE struct error *script_print(struct output *out, struct stream *stream,
				    const struct script_options *options);
