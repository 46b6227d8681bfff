#include "replay/wait_index.h"

static struct error *read_block(void *context, const struct block *block)
{
	struct wait_index *index = context;
	struct wait_cause cause;

	if (!block->others)
		return NULL;
	block_foreach(record, block) {
		if (!wait_cause_read(record, &cause))
			continue;
		cause.chain =
			intern_bytes(&index->chains, cause.chain, cause.chain_length * sizeof(u64));
		vector_add(&index->causes, cause);
	}
	return NULL;
}

static int compare_causes(const void *left, const void *right)
{
	const struct wait_cause *a = left, *b = right;

	return COMPARE(a->tid, b->tid) ?: COMPARE(a->end, b->end);
}

struct error *wait_index_read(struct wait_index *index, struct recording *recording)
{
	recording_restart(recording);
	TRY(recording_read_blocks(recording, true, read_block, index));
	vector_sort(&index->causes, compare_causes);
	return NULL;
}

const struct wait_cause *wait_index_find(const struct wait_index *index,
					 const struct sample *sample)
{
	size_t at = vector_partition_point(&index->causes, cause,
					   cause->tid < sample->tid || (cause->tid == sample->tid &&
									cause->end < sample->time));

	return at < index->causes.count && index->causes.items[at].tid == sample->tid &&
			       index->causes.items[at].start < sample->time ?
		       &index->causes.items[at] :
		       NULL;
}

void wait_index_free(struct wait_index *index)
{
	vector_free(&index->causes);
	intern_pool_free(&index->chains);
}
