#include "capture/latest_samples.h"

void latest_samples_add(struct latest_samples *latest, const struct record *record,
			const char *remark)
{
	struct output *records = &latest->records;

	if (latest->start > latest->limit) {
		memmove(records->data, records->data + latest->start,
			records->length -= latest->start);
		memmove(latest->remarks.items, latest->remarks.items + latest->first,
			(latest->remarks.count -= latest->first) * sizeof(remark));
		latest->start = latest->first = 0;
	}
	output_bytes(records, record, record->size);
	vector_add(&latest->remarks, remark);
	for (; records->length - latest->start > MAX(latest->limit, RECORD_MAX_SIZE);
	     latest->first++)
		latest->start += ((const struct record *)(records->data + latest->start))->size;
}

struct block latest_samples_block(struct latest_samples *latest)
{
	return (struct block){ (const u8 *)output_string(&latest->records) + latest->start,
			       latest->records.length - latest->start };
}

void latest_samples_clear(struct latest_samples *latest)
{
	latest->records.length = latest->remarks.count = latest->start = latest->first = 0;
}

void latest_samples_free(struct latest_samples *latest)
{
	output_free(&latest->records);
	vector_free(&latest->remarks);
}
