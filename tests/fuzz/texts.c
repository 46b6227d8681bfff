/* What people type, and names and lists of symbols. */
#include "base/config.h"
#include "binary/demangle.h"
#include "binary/text_symbols.h"
#include "cmd/probe.h"
#include "count/formula.h"
#include "kernel/event_syntax.h"
#include "profile/short_names.h"
#include "targets.h"
#include "types/probe_fetch.h"

void fuzz_events(const struct fuzz_input *input)
{
	SCOPED(event_sources_free)
	struct event_sources sources = { .host = host_from_environment(NULL) };
	SCOPED(selectors_free) selector_vector selectors = { 0 };

	error_free(events_parse(&sources, input->text, &selectors));
}

static void look_up_all(struct symbol_table *table)
{
	symbols_seal(table);
	for (size_t i = 0; i < table->symbols.count; i++)
		symbols_find(table, table->symbols.items[i].start);
	symbols_free(table);
}

void fuzz_jit_map(const struct fuzz_input *input)
{
	struct symbol_table table = { .demangle = true };

	jit_map_parse(input->text, &table);
	look_up_all(&table);
}

void fuzz_kallsyms(const struct fuzz_input *input)
{
	struct symbol_table table = { 0 };

	kallsyms_parse(input->text, input->size % 2 ? "[module]" : NULL, &table);
	look_up_all(&table);
}

void fuzz_config(const struct fuzz_input *input)
{
	struct config config = { 0 };

	error_free(config_read_file(&config, input->path));
	config_free(&config);
}

static double answer(UNUSED void *context, UNUSED enum formula_question question, const char *name)
{
	return (double)(strlen(name) % 4);
}

void fuzz_formula(const struct fuzz_input *input)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	double value;

	error_free(
		formula_evaluate(input->text, &(struct formula_scope){ answer }, &value, &names));
}

void fuzz_names(const struct fuzz_input *input)
{
	AUTO_FREE char *demangled = demangle_name(input->text);
	const char *name = demangled ?: input->text;
	AUTO_OUTPUT struct output out = { 0 };

	output_bytes(&out, name, MAX(function_stem_length(name), function_origin_length(name)));
	name_print_public(&out, name, input->size % 2);
	name_print_short(&out, name, input->size % 2);
	name_print_fitted(&out, name, (int)(input->size % 40));
}

void fuzz_probe(const struct fuzz_input *input)
{
	AUTO_OUTPUT struct output out = { 0 };

	probe_fetch_operand(input->text, &out);
	error_free(probe_place_parse(input->text, &(struct probe_place){ 0 }));
}
