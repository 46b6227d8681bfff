#include "runtimes/probe_facts.h"

#include "base/memory.h"

void probe_facts_add(struct probe_facts *facts, u64 key, const void *bytes, size_t size)
{
	if (pair_map_get(&facts->current, key, 0).pointer)
		return;

	struct probe_fact *fact = allocate(1, sizeof(*fact) + size);
	fact->size = size;
	memcpy(fact->bytes, bytes, size);
	pair_map_set_pointer(&facts->current, key, 0, fact);
	facts->size += sizeof(*fact) + sizeof(struct pair_slot) + size;
}

const struct probe_fact *probe_facts_find(const struct probe_facts *facts, u64 key)
{
	return pair_map_get(&facts->current, key, 0).constant ?:
		       pair_map_get(&facts->earlier, key, 0).constant;
}

void probe_facts_age(struct probe_facts *facts)
{
	pair_map_foreach(slot, &facts->earlier)
		free(slot->value.pointer);
	pair_map_free(&facts->earlier);
	*facts = (struct probe_facts){ .earlier = facts->current,
				       .generation = facts->generation + 1 };
}

void probe_facts_free(struct probe_facts *facts)
{
	probe_facts_age(facts);
	probe_facts_age(facts);
}
