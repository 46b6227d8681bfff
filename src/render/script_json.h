/* `script --json`: a line with one object for each sample. docs/scripting.md gives the keys. */
#pragma once

#include "profile/stream.h"

FALLIBLE struct error *script_print_json(struct output *out, struct stream *stream,
					 bool with_lines);
