#include "perfdata/deferred.h"

#define WORDS_BEFORE_CHAIN 2

const char *deferred_gather(struct deferred_chains *chains, const struct header *header,
			    const struct block *block, const struct record **damaged)
{
	block_foreach(record, block) {
		struct sample owner;

		if (record->type != RECORD_CALLCHAIN_DEFERRED)
			continue;

		u64 length = record_word(record, 1);
		*damaged = record;
		if (length > (record->size - sizeof(*record)) / sizeof(u64) - WORDS_BEFORE_CHAIN)
			return "a deferred call chain does not fit in its record";
		sample_id_parse(header, record, &owner);
		pair_map_set_pointer(&chains->by_cookie, record_word(record, 0), (u32)owner.tid,
				     intern_bytes(&chains->pool,
						  (const u8 *)(record + 1) + sizeof(u64),
						  (length + 1) * sizeof(u64)));
	}
	return NULL;
}

/* `room` is the number of words that the record has left for the user's part. */
static void make_chain(struct deferred_chains *chains, const struct sample *sample, size_t room)
{
	u64 cookie = sample->chain[sample->chain_length - 1];
	/* Its length comes first. */
	const raw_u64 *rest = pair_map_get(&chains->by_cookie, cookie, (u32)sample->tid).constant;
	u64 length = rest ? *rest++ : 0, kept = length <= room ? length : room - 1;
	u64_vector *chain = &chains->chain;

	chain->count = 0;
	for (u64 i = 0; i + 2 < sample->chain_length; i++)
		vector_add(chain, sample->chain[i]);
	if (!chain->count || *vector_last(chain) != (u64)PERF_CONTEXT_USER)
		vector_add(chain, (u64)PERF_CONTEXT_USER);
	if (!length && sample->cpumode == PERF_RECORD_MISC_USER && room > 1)
		vector_add(chain, sample->ip);
	for (u64 i = 0; i < kept; i++)
		vector_add(chain, rest[i]);
	if (!length || kept < length)
		vector_add(chain, CHAIN_CUT);
}

static void add_completed(struct deferred_chains *chains, const struct sample *sample)
{
	const u8 *start = (const u8 *)sample->record, *end = start + sample->record->size;
	const u8 *after = (const u8 *)(sample->chain + sample->chain_length);
	struct output *out = &chains->records;
	size_t first = out->length;

	make_chain(chains, sample, (RECORD_MAX_SIZE - sample->record->size) / sizeof(u64) + 1);
	output_bytes(out, start, (size_t)((const u8 *)(sample->chain - 1) - start));
	output_u64(out, chains->chain.count);
	output_bytes(out, chains->chain.items, chains->chain.count * sizeof(u64));
	output_bytes(out, after, (size_t)(end - after));
	((struct record *)(out->data + first))->size = (u16)(out->length - first);
}

static bool is_deferred(const struct header *header, const struct record *record,
			struct sample *sample)
{
	return record->type == PERF_RECORD_SAMPLE && !sample_parse(header, record, sample) &&
	       attr_defers_chains(&sample->event->attr) && sample->chain_length >= 2 &&
	       sample->chain[sample->chain_length - 2] == CONTEXT_USER_DEFERRED;
}

void deferred_complete(struct deferred_chains *chains, const struct header *header,
		       struct block *block)
{
	struct sample sample;

	if (!block->samples)
		return;
	chains->records.length = 0;
	block_foreach(record, block) {
		if (is_deferred(header, record, &sample))
			add_completed(chains, &sample);
		else
			output_bytes(&chains->records, record, record->size);
	}
	block->data = (const u8 *)chains->records.data;
	block->size = chains->records.length;
}

void deferred_free(struct deferred_chains *chains)
{
	pair_map_free(&chains->by_cookie);
	intern_pool_free(&chains->pool);
	output_free(&chains->records);
	vector_free(&chains->chain);
}
