#include "capture/backlog.h"

void backlog_add(struct backlog *backlog, const struct record *record)
{
	struct output *records = &backlog->records;

	if (backlog->start > backlog->limit) {
		memmove(records->data, records->data + backlog->start,
			records->length -= backlog->start);
		backlog->start = 0;
	}
	output_bytes(records, record, record->size);
	while (records->length - backlog->start > MAX(backlog->limit, RECORD_MAX_SIZE))
		backlog->start += ((const struct record *)(records->data + backlog->start))->size;
}

struct block backlog_take(struct backlog *backlog)
{
	struct block block = { (const u8 *)output_string(&backlog->records) + backlog->start,
			       backlog->records.length - backlog->start };

	backlog->records.length = backlog->start = 0;
	return block;
}
