/* What the runtimes of languages tell of their code. */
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
