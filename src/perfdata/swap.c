#include "perfdata/swap.h"

#include "perfdata/sample.h"

/* The cursors here run over bytes that we own, so writing through them is sound. */
static u64 swap_word(struct cursor *cursor)
{
	raw_u64 *word = (raw_u64 *)cursor_bytes(cursor, sizeof(u64));

	return word ? *word = __builtin_bswap64(*word) : 0;
}

static u32 swap_half(struct cursor *cursor)
{
	raw_u32 *half = (raw_u32 *)cursor_bytes(cursor, sizeof(u32));

	return half ? *half = __builtin_bswap32(*half) : 0;
}

static void swap_quarter(struct cursor *cursor)
{
	u8 *bytes = (u8 *)cursor_bytes(cursor, sizeof(u16));

	if (bytes)
		memcpy(bytes, (u8[]){ bytes[1], bytes[0] }, sizeof(u16));
}

static void swap_words(struct cursor *cursor, u64 count)
{
	for (; count && cursor->left; count--)
		swap_word(cursor);
}

/* Swaps a word for each of the listed fields that is present; a thread or a CPU is two halves. */
static void swap_fields(struct cursor *cursor, u64 present, const u64 *order)
{
	for (; *order; order++) {
		if (!(present & *order))
			continue;
		if (*order == PERF_SAMPLE_TID || *order == PERF_SAMPLE_CPU) {
			swap_half(cursor);
			swap_half(cursor);
		} else {
			swap_word(cursor);
		}
	}
}

/* We read branch flags from the low bit up; a big-endian compiler fills them from the high bit
 * down. */
static u64 mirror_branch_flags(u64 flags)
{
	static const u8 widths[] = { 1, 1, 1, 1, 16, 4, 2, 4, 3 };
	u64 mirrored = 0;

	for (size_t i = 0, used = 0; i < ARRAY_SIZE(widths); used += widths[i++])
		mirrored |= (flags >> (64 - used - widths[i]) & (BIT(widths[i]) - 1)) << used;
	return mirrored;
}

static void swap_branches(struct cursor *cursor, u64 options)
{
	u64 count = swap_word(cursor);

	swap_words(cursor, !!(options & PERF_SAMPLE_BRANCH_HW_INDEX));
	for (u64 i = 0; i < count && cursor->left >= sizeof(struct branch); i++) {
		struct branch *branch = (struct branch *)cursor->at;

		swap_words(cursor, 3);
		branch->flags = mirror_branch_flags(branch->flags);
	}
	swap_words(cursor, options & BRANCH_COUNTERS ? count : 0);
}

static void swap_sample(struct cursor *cursor, const struct perf_event_attr *attr)
{
	u64 fields = attr->sample_type;

	swap_fields(cursor, fields,
		    (const u64[]){ PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP, PERF_SAMPLE_TID,
				   PERF_SAMPLE_TIME, PERF_SAMPLE_ADDR, PERF_SAMPLE_ID,
				   PERF_SAMPLE_STREAM_ID, PERF_SAMPLE_CPU, PERF_SAMPLE_PERIOD, 0 });
	if (fields & PERF_SAMPLE_READ) {
		struct count_reader counts = count_reader_over(
			cursor_over(cursor->at, cursor->left, true), attr->read_format);

		while (count_reader_next(&counts))
			;
		swap_words(cursor, (cursor->left - counts.cursor.left) / sizeof(u64));
	}
	if (fields & PERF_SAMPLE_CALLCHAIN)
		swap_words(cursor, swap_word(cursor));
	if (fields & PERF_SAMPLE_RAW)
		cursor_bytes(cursor, swap_half(cursor));
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		swap_branches(cursor, attr->branch_sample_type);
	if (fields & PERF_SAMPLE_REGS_USER && swap_word(cursor))
		swap_words(cursor, (u64)__builtin_popcountll(attr->sample_regs_user));
	if (fields & PERF_SAMPLE_STACK_USER)
		cursor_bytes(cursor, swap_word(cursor));
	/* Plain words follow, up to the AUX data, which nothing reads. */
	swap_words(cursor, cursor->left);
}

static void swap_layout(struct cursor *cursor, const char *layout)
{
	for (; *layout; layout++) {
		if (*layout == '8')
			swap_word(cursor);
		else if (*layout == '4')
			swap_half(cursor);
		else if (*layout == '2')
			swap_quarter(cursor);
		else if (*layout == 'b')
			cursor_bytes(cursor, sizeof(u64));
		else if (*layout == '*')
			swap_words(cursor, cursor->left);
	}
}

void record_swap(const struct header *header, struct record *record)
{
	struct cursor cursor = cursor_over(record, sizeof(*record), false);

	swap_layout(&cursor, "422");
	cursor.left = record->size - sizeof(*record);

	const struct event *event =
		record->type < RECORD_FIRST_TOOL_TYPE ? record_event(header, record, true) : NULL;
	if (event && record->type == PERF_RECORD_SAMPLE) {
		swap_sample(&cursor, &event->attr);
		return;
	}
	size_t id_size = event ? sample_id_size(&event->attr) : 0;
	struct cursor body = cursor_part(&cursor, cursor.left - MIN(id_size, cursor.left));

	swap_layout(&body, record_layout(record));
	swap_fields(&cursor, id_size ? event->attr.sample_type : 0,
		    (const u64[]){ PERF_SAMPLE_TID, PERF_SAMPLE_TIME, PERF_SAMPLE_ID,
				   PERF_SAMPLE_STREAM_ID, PERF_SAMPLE_CPU, PERF_SAMPLE_IDENTIFIER,
				   0 });
}
