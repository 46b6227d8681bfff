#include "runtimes/v8_positions.h"

#define LONGEST_NUMBER 10

u64 v8_read_number(struct cursor *table)
{
	return cursor_short_leb(table, LONGEST_NUMBER);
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
