#include "capture/latest_samples.h"

void latest_samples_add(struct latest_samples *latest, const struct record *record)
{
	struct output *records = &latest->records;

	if (latest->start > latest->limit) {
		memmove(records->data, records->data + latest->start,
			records->length -= latest->start);
		latest->start = 0;
	}
	output_bytes(records, record, record->size);
	while (records->length - latest->start > MAX(latest->limit, RECORD_MAX_SIZE))
		latest->start += ((const struct record *)(records->data + latest->start))->size;
}

struct block latest_samples_take(struct latest_samples *latest)
{
	struct block block = { (const u8 *)output_string(&latest->records) + latest->start,
			       latest->records.length - latest->start };

	latest->records.length = latest->start = 0;
	return block;
}
