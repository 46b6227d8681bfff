#include "runtimes/v8_code.h"
#include "unit.h"

enum { SCRIPT = 1, OUTER, INNER, CODE, OUTER_POSITIONS, INNER_POSITIONS };

#define SOURCE "outer(\n\ninner()\n\n\n)"
#define SMI(number) ((u64)(number) << 32)
#define TRIALS 3000

struct told {
	struct probe_facts facts;
	u64 damage; /* a seed, or 0 */
};

static void tell(struct told *told, u64 key, const void *bytes, size_t size)
{
	AUTO_FREE u8 *copy = copy_bytes(bytes, size);
	u64 chance = hash_pair(told->damage, key);

	if (told->damage && chance % 8 == 0)
		copy[(chance >> 8) % size] = (u8)(chance >> 32);
	probe_facts_add(&told->facts, key, copy,
			told->damage && chance % 64 == 1 ? size / 2 : size);
}

static void tell_named(struct told *told, u64 key, const void *fact, size_t size, const char *name)
{
	AUTO_OUTPUT struct output out = { 0 };

	output_bytes(&out, fact, size);
	output_u32(&out, (u32)strlen(name));
	output_text(&out, name);
	tell(told, key, out.data, out.length);
}

/* Maglev's code for outer(), with inner() inlined on line 3. Its call returns to offset 32, or to
 * 100 once the code is given up. The second translation borrows a frame from the first. */
static void tell_all(struct told *told)
{
	static const u8 positions[] = { 2, 8 }, outer[] = { 10, 36 }, inner[] = { 6, 72 };
	static const u8 safepoints[] = { 1, [4] = 0x91, [16] = 32, 2, 101, 0 };
	static const u8 translations[] = { 4, 0, 2, 2, 1, 8, 2, 4, 7, 4, 4, 7, 1, 4, 0 };
	static const u64 data[] = { [5] = SMI(0), [8] = SMI(7) };
	const struct cursor parts[V8_PARTS] = {
		[V8_POSITIONS] = { positions, sizeof(positions) },
		[V8_SAFEPOINTS] = { safepoints, sizeof(safepoints) },
		[V8_DEOPTIMIZATION] = { (const u8 *)data, sizeof(data) },
		[V8_TRANSLATIONS] = { translations, sizeof(translations) },
	};
	struct v8_code_fact code = { OUTER, 4096, 104, V8_MAGLEV, 1 };
	struct v8_script_fact script = { .source = { .size = sizeof(SOURCE), .width = 1 },
					 .source_is_told = true };

	tell_named(told, SCRIPT, &script, sizeof(script), "file:///a%20b.mjs?1");
	tell(told, v8_piece_key(SCRIPT, V8_SOURCE, 0), SOURCE, sizeof(SOURCE));
	tell_named(told, OUTER, &(struct v8_function_fact){ SCRIPT, 1, 18 },
		   sizeof(struct v8_function_fact), "outer");
	tell_named(told, INNER, &(struct v8_function_fact){ SCRIPT, 16, 18 },
		   sizeof(struct v8_function_fact), "");
	tell(told, v8_piece_key(OUTER_POSITIONS, V8_POSITIONS, 0), outer, sizeof(outer));
	tell(told, v8_piece_key(INNER_POSITIONS, V8_POSITIONS, 0), inner, sizeof(inner));
	tell(told, v8_piece_key(CODE, V8_INLINED, V8_OUTERMOST),
	     &(struct v8_inlined_fact){ OUTER, OUTER_POSITIONS, sizeof(outer) },
	     sizeof(struct v8_inlined_fact));
	tell(told, v8_piece_key(CODE, V8_INLINED, 0),
	     &(struct v8_inlined_fact){ INNER, INNER_POSITIONS, sizeof(inner) },
	     sizeof(struct v8_inlined_fact));
	for (enum v8_part part = 0; part < V8_PARTS; part++) {
		code.sizes[part] = (u32)parts[part].left;
		if (parts[part].left)
			tell(told, v8_piece_key(CODE, part, 0), parts[part].at, parts[part].left);
	}
	tell(told, CODE, &code, sizeof(code));
}

/* The frames at an offset, from the innermost; NULL if the code is refused. */
static char *describe(u64 damage, s64 offset)
{
	static const struct v8_layout layout = { .operand_counts = { 5, 2, 3, 3, 3, 1 },
						 .operation_count = 6 };
	SCOPED(weave_free) struct weave weave = { 0 };
	struct language_functions functions = { 0 };
	struct told told = { .damage = damage };
	struct runtime_process process = { .layout = &layout,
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
