/* The text of `report --total-cycles` and of `diff -c cycles`. */
#pragma once

#include "analysis/block_cycles.h"

void block_cycles_print(struct output *out, const struct profile *profile, u32 event,
			const block_cycles_vector *blocks, double least_percent, bool quiet);
/* The blocks that both have, by the change of their mean. */
void block_cycles_print_changes(struct output *out, const struct profile *base, u32 event,
				const block_cycles_vector *before, const block_cycles_vector *after,
				bool quiet);
