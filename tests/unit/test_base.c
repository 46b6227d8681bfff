#include "base/cursor.h"
#include "base/hash.h"
#include "base/keyed.h"
#include "base/output.h"
#include "base/text.h"
#include "render/json.h"
#include "unit.h"

#include <stdio.h>

TEST(numbers_print_as_printf_prints_them)
{
	for (int shift = 0; shift < 64; shift++) {
		u64 value = ~0ULL >> shift ^ (u64)(shift % 2);
		AUTO_OUTPUT struct output out = { 0 };
		char expected[128];

		output_decimal(&out, value, 10, ' ');
		output_decimal(&out, value, 3, '0');
		output_hex(&out, value, 16, ' ');
		output_hex(&out, value, 0, ' ');
		snprintf(expected, sizeof(expected), "%10llu%03llu%16llx%llx", value, value, value,
			 value);
		assert_string_equal(output_string(&out), expected);
	}
}

TEST(a_column_of_json_prints_as_printf_prints_it)
{
	for (s64 value = 0; value < INT64_MAX / 2; value += value / 7 + 1) {
		AUTO_OUTPUT struct output out = { 0 };
		AUTO_JSON struct json json = { &out };
		char expected[128];
		int end = snprintf(expected, sizeof(expected), "[%lld,null][%lld.%06lld", value,
				   value / 1000000, value % 1000000);

		while (expected[end - 1] == '0')
			end--;
		memcpy(expected + end - (expected[end - 1] == '.'), "]", 2);
		json_column(&json, NULL, (s64[]){ value, -1 }, 2, 0, "null");
		json_column(&json, NULL, &value, 1, 6, "");
		assert_string_equal(output_string(&out), expected);
	}
}

TEST(a_keyed_list_is_sorted_and_keeps_the_order_of_equals)
{
	for (u64 count = 0, shift = 0; shift < 64; count += count / 5 + 1, shift += 2) {
		SCOPED(free_scoped) keyed_vector list = { 0 };

		for (u64 i = 0; i < count; i++)
			vector_add(&list, (struct keyed){ hash_word(i % 99) >> shift, i });
		keyed_sort(&list);
		for (u64 i = 0; i < count; i++) {
			const struct keyed *it = vector_at(&list, i);

			assert_true(it->key == hash_word(it->value % 99) >> shift);
			assert_true(!i || it[-1].key < it->key ||
				    (it[-1].key == it->key && it[-1].value < it->value));
		}
	}
}

TEST(a_short_leb_that_is_cut_or_too_long_is_an_overrun)
{
	const u8 bytes[] = { 0x81, 0x82, 3, 4 };

	for (size_t size = 0; size <= sizeof(bytes); size++)
		for (size_t most = 1; most <= sizeof(bytes); most++) {
			struct cursor cursor = cursor_over(bytes, size, false);
			bool fits = MIN(size, most) >= 3;

			assert_int_equal(cursor_short_leb(&cursor, most), fits ? 0xc101 : 0);
			assert_int_equal(cursor.overrun, !fits);
			assert_int_equal(cursor.left, size - MIN(MIN(size, most), 3));
		}
}

TEST(a_cursor_never_passes_its_end)
{
	const u8 bytes[] = { 1, 2, 3, 4, 5 };
	struct cursor cursor = cursor_over(bytes, sizeof(bytes), false);

	assert_null(cursor_array(&cursor, BIT(61), 8));
	assert_true(cursor.overrun);
	assert_int_equal(cursor_u16(&cursor), 0);
}

TEST(ranges_and_sizes)
{
	SCOPED(free_scoped) int_vector numbers = { 0 };
	u64 size;

	assert_true(text_to_ranges("5, 0-2,1", 8, &numbers));
	assert_int_equal(numbers.count, 4);
	assert_memory_equal(numbers.items, ((int[]){ 0, 1, 2, 5 }), 4 * sizeof(int));
	assert_false(text_to_ranges("3-1", 8, &numbers));
	assert_false(text_to_ranges("8", 8, &numbers));
	assert_true(text_to_size("4m", &size));
	assert_int_equal(size, 4 * MIB);
	assert_false(text_to_size("99999999999999G", &size));
	for (const char *const *each = (const char *[]){ "1.5G", "1.50gb", " 1.5 GiB\r", "1536M",
							 "1610612736B", NULL };
	     *each; each++) {
		assert_true(text_to_size(*each, &size));
		assert_int_equal(size, 1536 * MIB);
	}
	for (const char *const *each = (const char *[]){ "", "G", "1.5", "1.G", "-1G", "1e3",
							 "1,5G", "2GBB", "2iB", "16777216T", NULL };
	     *each; each++)
		assert_false(text_to_size(*each, &size));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_print_as_printf_prints_them),
		cmocka_unit_test(a_column_of_json_prints_as_printf_prints_it),
		cmocka_unit_test(a_keyed_list_is_sorted_and_keeps_the_order_of_equals),
		cmocka_unit_test(a_short_leb_that_is_cut_or_too_long_is_an_overrun),
		cmocka_unit_test(a_cursor_never_passes_its_end),
		cmocka_unit_test(ranges_and_sizes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
