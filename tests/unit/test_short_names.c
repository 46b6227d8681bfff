#include "profile/short_names.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void lists_are_shortened(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "std::vector<int>::size", "std::vector<int>::size" },
		{ "std::map<std::__cxx11::basic_string<char>, int>::operator[]",
		  "std::map<...>::operator[]" },
		{ "std::operator<< <std::char_traits<char> >", "std::operator<< <...>" },
		{ "std::operator< <char, std::char_traits<char> >", "std::operator< <...>" },
		{ "a::b<some::long_argument>::operator->", "a::b<...>::operator->" },
		{ "a::b<some::long_argument>::operator>>", "a::b<...>::operator>>" },
		{ "f<(some_constant>3), long_argument>", "f<...>" },
		{ "f<&some_class::operator<, int>::g", "f<...>::g" },
		{ "run(int, char const*, long)::{lambda()#1}::operator()",
		  "run(...)::{lambda()#1}::operator()" },
		{ "ns::(anonymous namespace)::parse[abi:cxx11]", "ns::parse" },
		{ "<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop",
		  "<Vec<T,A> as Drop>::drop" },
		{ "core::ptr::drop_in_place::<alloc::string::String>",
		  "core::ptr::drop_in_place::<...>" },
		{ "core::str::<impl core::str::Pattern>::find", "core::str::<impl Pattern>::find" },
		{ "call<fn() -> alloc::string::String>::go", "call<...>::go" },
		{ "main.(*VeryLongNameOfAType).Serve", "main.(*VeryLongNameOfAType).Serve" },
		{ "slices.Sort[go.shape.[]int,go.shape.int]", "slices.Sort[...]" },
		{ "broken<never closed, however long", "broken<never closed, however long" },
		{ "", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_OUTPUT struct output out = { 0 };

		name_print_short(&out, cases[i][0], false);
		assert_string_equal(output_string(&out), cases[i][1]);
	}
}

static void libc_has_its_public_names(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "__GI___libc_write", "write" },
		{ "cfree@GLIBC_2.2.5", "free" },
		{ "pthread_mutex_lock@@GLIBC_2.2.5", "pthread_mutex_lock" },
		{ "__memmove_avx_unaligned_erms", "memmove" },
		{ "__ieee754_exp_fma", "exp" },
		{ "__memset_chk_erms", "memset_chk" },
		{ "__libc_start_call_main", "__libc_start_call_main" },
		{ "memcpy@plt", "memcpy@plt" },
		{ "_int_malloc", "_int_malloc" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_OUTPUT struct output out = { 0 };

		name_print_public(&out, cases[i][0], true);
		assert_string_equal(output_string(&out), cases[i][1]);
	}
}

static void the_function_shows_in_any_room(UNUSED void **state)
{
	static const struct {
		const char *name;
		int columns;
		const char *wanted;
	} cases[] = {
		{ "std::map<...>::operator[]", 25, "std::map<...>::operator[]" },
		{ "std::map<...>::operator[]", 24, "...map<...>::operator[]" },
		{ "std::map<a::b>::find", 8, "...find" },
		{ "a::b::some_function", 13, "some_function" },
		{ "a::b::some_function", 10, "some_fu..." },
		{ "net/http.(*conn).serve", 16, "...(*conn).serve" },
		{ "名前::関数", 8, "...関数" },
		{ "name", 0, "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_OUTPUT struct output out = { 0 };

		name_print_fitted(&out, cases[i].name, cases[i].columns);
		assert_string_equal(output_string(&out), cases[i].wanted);
	}
}

static void only_clones_lose_their_suffixes(UNUSED void **state)
{
	assert_int_equal(function_stem_length("parse.isra.0.cold"), 5);
	assert_int_equal(function_stem_length("parse.lto_priv.1"), 5);
	assert_int_equal(function_origin_length("parse.lto_priv.1.cold"), 16);
	assert_int_equal(function_stem_length("main.coldStart"), 14);
	assert_int_equal(function_stem_length("mime.part.Read"), 14);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lists_are_shortened),
		cmocka_unit_test(libc_has_its_public_names),
		cmocka_unit_test(the_function_shows_in_any_room),
		cmocka_unit_test(only_clones_lose_their_suffixes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
