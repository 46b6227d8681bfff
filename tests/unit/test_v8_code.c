#include "unit.h"
#include "v8_facts.h"

#define TRIALS 3000

/* The seed 0 does none. */
static void damage_by_chance(void *seed, u64 key, struct output *fact)
{
	u64 chance = hash_pair(*(const u64 *)seed, key);

	if (!*(const u64 *)seed || !fact->length)
		return;
	if (chance % 8 == 0)
		fact->data[(chance >> 8) % fact->length] = (char)(chance >> 32);
	if (chance % 64 == 1)
		fact->length /= 2;
}

/* The frames at an offset, from the innermost; NULL if the code is refused. */
static char *describe(u64 damage, s64 offset)
{
	SCOPED(weave_free) struct weave weave = { 0 };
	struct language_functions functions = { 0 };
	struct told told = { .damage = damage_by_chance, .context = &damage };
	struct runtime_process process = { .layout = &told_layout,
					   .functions = &functions,
					   .facts = &told.facts };
	struct v8_codes codes = { { &process } };
	AUTO_OUTPUT struct output out = { 0 };

	tell_all(&told);

	const struct v8_code *code = v8_code_of(&codes, CODE);
	if (code && code->function)
		v8_code_weave(code, offset, &weave, 0);
	vector_foreach(frame, &weave.frames) {
		const struct language_function *function =
			language_function_at(&functions, frame->address);

		assert_non_null(function);
		output_printf(&out, "%s %s:%llu;", function->name, function->file,
			      frame->address % LANGUAGE_LINES);
	}
	v8_codes_clear(&codes);
	language_functions_sweep(&functions, &(struct pair_map){ 0 });
	probe_facts_free(&told.facts);
	return code ? copy_text(output_string(&out)) : NULL;
}

static void assert_frames(s64 offset, const char *wanted)
{
	AUTO_FREE char *found = describe(0, offset);

	assert_non_null(found);
	assert_string_equal(found, wanted);
}

TEST(a_call_and_its_exit_have_the_frames_of_the_translation)
{
	assert_frames(10, "outer /a b.mjs:1;");
	assert_frames(31, "(anonymous:4) /a b.mjs:5;outer /a b.mjs:3;");
	assert_frames(99, "(anonymous:4) /a b.mjs:5;outer /a b.mjs:3;");
	assert_frames(50, "outer /a b.mjs:0;");
}

TEST(damaged_facts_are_refused_or_give_known_functions)
{
	size_t refused = 0;

	for (u64 seed = 1; seed <= TRIALS; seed++) {
		AUTO_FREE char *found = describe(seed, 31);

		refused += !found;
	}
	assert_in_range(refused, TRIALS / 10, TRIALS - TRIALS / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_call_and_its_exit_have_the_frames_of_the_translation),
		cmocka_unit_test(damaged_facts_are_refused_or_give_known_functions),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
