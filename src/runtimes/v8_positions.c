#include "runtimes/v8_positions.h"

u64 v8_read_number(struct cursor *table)
{
	u64 value = 0;

	for (u32 shift = 0; shift < 64; shift += 7) {
		const u8 *byte = cursor_bytes(table, 1);

		value |= byte ? (u64)(*byte & 0x7f) << shift : 0;
		if (!byte || *byte < 0x80)
			return value;
	}
	table->overrun = true;
	return 0;
}

/* Each entry has two steps from the one before. The step in the code has one flag in its lowest
 * bit, or in newer versions two. The step in the position has its sign there. */
bool v8_read_positions(const struct v8_layout *layout, struct cursor table, v8_marks *marks)
{
	struct v8_mark mark = { V8_ENTRY_OFFSET };

	while (table.left && !table.overrun) {
		u32 distance = (u32)v8_read_number(&table);
		u64 step = v8_read_number(&table);

		mark.offset += distance >> (1 + layout->has_flagged_positions);
		mark.is_statement = distance % 2 == layout->has_flagged_positions;
		mark.position += step >> 1 ^ -(step & 1);
		vector_add(marks, mark);
	}
	return !table.overrun;
}

u64 v8_position_at(const v8_marks *marks, s64 offset)
{
	size_t count = vector_partition_point(marks, mark, mark->offset <= offset);

	return count ? vector_at(marks, count - 1)->position : V8_NO_POSITION;
}
