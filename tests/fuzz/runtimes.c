/* What the runtimes of languages tell of their code. */
#include "../unit/v8_facts.h"
#include "binary/catalog.h"
#include "runtimes/python_code.h"
#include "runtimes/v8_positions.h"
#include "targets.h"

/* The input is what the probe has told of a code object. */
void fuzz_python(const struct fuzz_input *input)
{
	struct catalog *catalog =
		catalog_new(&(struct binary_settings){ host_from_environment(NULL), .cache = "" });
	SCOPED(probe_facts_free) struct probe_facts facts = { 0 };
	const struct runtime_process process = { .binary = catalog_get(catalog, BINARY_FILE, "",
								       &(struct build_id){ 0 }, 0),
						 .functions = &catalog->functions,
						 .facts = &facts };

	probe_facts_add(&facts, 1, input->text, input->size);
	python_code_frame(&process, &(struct python_setting){ .minor = input->size % 2 ? 10 : 11 },
			  &(struct python_frame){ 1, (s32)(input->size % 97) });
	catalog_free(catalog);
}

void fuzz_v8(const struct fuzz_input *input)
{
	SCOPED(free_scoped) v8_marks marks = { 0 };

	v8_read_positions(&(struct v8_layout){ .has_flagged_positions = input->size % 2 },
			  cursor_over(input->text, input->size, false), &marks);
	v8_position_at(&marks, (s64)input->size);
}

/* A byte says how much to add to the fact, and those after it flip the fact's bits. */
static void damage_by_input(void *rest, UNUSED u64 key, struct output *fact)
{
	const u8 *growth = cursor_bytes(rest, 1);

	output_repeat(fact, 0, growth ? *growth : 0);
	for (size_t i = 0; i < fact->length; i++) {
		const u8 *flips = cursor_bytes(rest, 1);

		fact->data[i] = (char)(fact->data[i] ^ (flips ? *flips : 0));
	}
}

void fuzz_v8_facts(const struct fuzz_input *input)
{
	struct cursor rest = cursor_over(input->text, input->size, false);
	struct told told = { .damage = damage_by_input, .context = &rest };
	struct language_functions functions = { 0 };
	struct v8_layout layout = told_layout;
	struct runtime_process process = { .layout = &layout,
					   .functions = &functions,
					   .facts = &told.facts };
	struct v8_codes codes = { { &process } };
	SCOPED(weave_free) struct weave weave = { 0 };

	memset(layout.bytecode_sizes, 2, sizeof(layout.bytecode_sizes));
	tell_all(&told);

	const struct v8_code *code = v8_code_of(&codes, CODE);
	for (s64 offset = -2; code && code->function && offset < 104; offset += 3)
		v8_code_weave(code, offset, &weave, 0);
	v8_codes_clear(&codes);
	language_functions_sweep(&functions, &(struct pair_map){ 0 });
	probe_facts_free(&told.facts);
}
