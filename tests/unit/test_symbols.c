#include "binary/text_symbols.h"
#include "unit.h"

static const char *name_at(struct symbol_table *table, u64 address)
{
	const struct symbol *symbol = symbols_find(table, address);

	return symbol ? symbol->name : "";
}

static void add(struct symbol_table *table, u64 start, u64 end, const char *name, u8 binding)
{
	symbols_add(table,
		    (struct symbol){
			    .start = start, .end = end, .raw_name = name, .binding = binding });
}

TEST(aliases_nesting_and_gaps)
{
	SCOPED(symbols_free) struct symbol_table table = { 0 };

	add(&table, 0x500, 0x500, "label", BINDING_LOCAL);
	add(&table, 0x100, 0x200, "weak_and_long", BINDING_WEAK);
	add(&table, 0x100, 0x200, "__hidden", BINDING_GLOBAL);
	add(&table, 0x100, 0x200, "public", BINDING_GLOBAL);
	add(&table, 0x140, 0x150, "inner", BINDING_LOCAL);
	add(&table, 0x600, 0x610, "last", BINDING_LOCAL);
	symbols_seal(&table);
	assert_string_equal(name_at(&table, 0xff), "");
	assert_string_equal(name_at(&table, 0x100), "public");
	assert_string_equal(name_at(&table, 0x14f), "inner");
	assert_string_equal(name_at(&table, 0x150), "public");
	assert_string_equal(name_at(&table, 0x200), "");
	assert_string_equal(name_at(&table, 0x5ff), "label");
	assert_string_equal(name_at(&table, 0x610), "");
}

TEST(later_jit_code_replaces_earlier)
{
	SCOPED(symbols_free) struct symbol_table table = { 0 };
	char text[] = "1010 10 old\r\nnot a line\n\n0x1000 0x100 new name\n1080 8 newest";

	jit_map_parse(text, &table);
	symbols_seal(&table);
	assert_string_equal(name_at(&table, 0x1014), "new name");
	assert_string_equal(name_at(&table, 0x1084), "newest");
}

TEST(manglings)
{
	SCOPED(arena_free) struct arena arena = { 0 };

	assert_string_equal(symbol_display_name(&arena, "_ZNSt6vectorIiSaIiEE5clearEv", true),
			    "std::vector<int, std::allocator<int> >::clear");
	assert_string_equal(
		symbol_display_name(&arena, "_ZN4core3fmt5write17h0123456789abcdefE", true),
		"core::fmt::write");
	assert_string_equal(symbol_display_name(&arena, "_RNvNtCs1234_7mycrate3foo3bar", true),
			    "mycrate::foo::bar");
	assert_string_equal(symbol_display_name(&arena, "plain\033", true), "plain\\x1b");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(aliases_nesting_and_gaps),
		cmocka_unit_test(later_jit_code_replaces_earlier),
		cmocka_unit_test(manglings),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
