#include "base/output.h"
#include "runtimes/v8_classes.h"
#include "unit.h"

/* The class of each parenthesis that has one, and the character before it. */
static char *describe(const char *source, size_t length, u32 width)
{
	AUTO_FREE u8 *text = allocate(length ?: 1, width);
	AUTO_OUTPUT struct output out = { 0 };
	struct v8_classes classes = { 0 };

	for (size_t i = 0; i < length; i++)
		text[i * width] = (u8)source[i];
	v8_classes_read(&classes, text, (u32)length, width);
	for (u32 i = 1; i < length; i++)
		if (v8_class_at(&classes, i))
			output_printf(&out, "%s.%c ", v8_class_at(&classes, i), source[i - 1]);
	v8_classes_free(&classes);
	return copy_text(output_string(&out));
}

static const char *const cases[][2] = {
	{ "class A { constructor() {} m() { f() } static get s() {} #p() {} h=() => {} }",
	  "A.m A.s A.p A.= " },
	{ "class A extends mix(B, { x() {} }) { m() { return class C { n() {} } } o() {} }",
	  "A.m C.n A.o " },
	{ "var A = class { m() {} }, B = class C { n() {} }, D = class extends A { o() {} }",
	  "A.m C.n D.o " },
	{ "f(class { m() {} }); class A { k = { n() {} }; l = function o() {} }", "" },
	{ "a.class; if (a) { m() }; b = { class: { n() {} }, c: { o() {} } }", "" },
	{ "#!/bin/' node\nclass A { /*/ } */ m() { '}\\''; \"{\\\r\n\" } // {\n n() {} }",
	  "A.m A.n " },
	{ "class A { m() { `}${ { a: `${b}}` }.a }\\`{` } n() {} }", "A.m A.n " },
	{ "class A { m() { if (a) /[/}]/.f(); return /\\/'/ } n() { (a) / b[0] / (c++ / 2) } }",
	  "A.m A.n " },
	{ "class A { m() { a.return / (b / 2) } }", "A.m " },
	{ "class \xc4 { m() {} }", "\xc3\x84.m " },
	{ "class A { m() {} } )", "" },
	{ "class A { m() {} } '", "" },
	{ "class A { m() {} } /*", "" },
	{ "class A { m() {} ", "" },
};

TEST(a_method_has_the_class_around_it)
{
	for (size_t i = 0; i < 2 * ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *found =
			describe(cases[i / 2][0], strlen(cases[i / 2][0]), 1 + i % 2);

		assert_string_equal(found, cases[i / 2][1]);
	}
}

TEST(a_source_that_ends_early_gives_no_other_class)
{
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *whole = describe(cases[i][0], strlen(cases[i][0]), 1);

		for (size_t length = 0; *whole && cases[i][0][length]; length++) {
			AUTO_FREE char *found = describe(cases[i][0], length, 2);

			assert_true(text_starts(whole, found));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_method_has_the_class_around_it),
		cmocka_unit_test(a_source_that_ends_early_gives_no_other_class),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
