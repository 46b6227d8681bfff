/* The lines of an annotation for a function of an interpreted or JIT-compiled language. */
#pragma once

#include "analysis/annotation.h"

/* From the function's first line to the last that any frame has, each with its made-up address. */
FALLIBLE struct error *source_annotation_make(struct annotation *annotation,
					      const struct header *header,
					      const struct annotation_options *options);
