#include "binary/spans.h"

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return COMPARE(a->start, b->start)	   ?:
		       COMPARE(a->depth, b->depth) ?:
						     COMPARE(b->reach, a->reach);
}

void spans_seal(span_vector *spans)
{
	u64 reach = 0;

	vector_foreach(span, spans)
		span->reach = (u64)(span - spans->items);
	vector_sort(spans, compare_spans);
	vector_foreach(span, spans)
		span->reach = reach = MAX(reach, span->end);
}

void *spans_find(const span_vector *spans, u64 address)
{
	const struct span *best = NULL;

	/* A span of an outer scope may start inside one of an inner scope, so the first hit is not
	 * enough. */
	for (size_t at = vector_partition_point(spans, span, span->start <= address);
	     at && spans->items[--at].reach > address;) {
		const struct span *span = &spans->items[at];

		if (span->end > address && (!best || span->depth > best->depth))
			best = span;
		if (span->end > address && !span->depth)
			break;
	}
	return best ? best->owner : NULL;
}
