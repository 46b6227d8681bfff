/* The fields of `script` that show a sample's instruction, or its place among the calls. */
#pragma once

#include "profile/stream.h"

/* Those of the fields insnlen, insn and disasm that are in the mask. */
void code_fields_print(struct output *out, struct fetcher *fetcher, const struct sample *sample,
		       const struct scene *scene, u64 fields);
/* The function that a branch enters or leaves, indented by its depth. The column's width only
 * changes when it has to. */
void call_indent_print(struct output *out, const struct sample *sample, const struct scene *scene,
		       size_t *width);
