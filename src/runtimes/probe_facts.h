/*
 * What probes have told once, such as a function's name, by the key that later readings use.
 *
 * To forget, the generation is raised. Probes then tell everything again, and the facts of the
 * generation before stay for the samples that are still under way.
 */
#pragma once

#include "base/hash.h"

struct probe_fact {
	u64 size;
	u8 bytes[];
};

/* A zero-filled one is empty. */
struct probe_facts {
	struct pair_map current, earlier;
	size_t size; /* of the current ones */
	u32 generation;
};

void probe_facts_add(struct probe_facts *facts, u64 key, const void *bytes, size_t size);
/* NULL if it has not been told. It lasts until the next sample. */
const struct probe_fact *probe_facts_find(const struct probe_facts *facts, u64 key);
void probe_facts_age(struct probe_facts *facts);
void probe_facts_free(struct probe_facts *facts);
