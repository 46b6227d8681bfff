/*
 * One libFuzzer target for each parser. FUZZ_TARGET chooses; tools/fuzz runs them. Without
 * libFuzzer this is a program that gives the files on its command line to that target.
 */
#include "base/file.h"
#include "base/text.h"
#include "binary/catalog.h"
#include "binary/dwarf_package.h"
#include "binary/go_table.h"
#include "binary/skeleton.h"
#include "binary/text_symbols.h"
#include "cmd/dispatch.h"
#include "cmd/process.h"
#include "count/formula.h"
#include "disasm/arch.h"
#include "kernel/event_syntax.h"
#include "unwind/unwinder.h"

#include <err.h>
#include <sys/mman.h>
#include <unistd.h>

#define CODE_START 0x10000
#define STACK_START 0x7000
#define UNWOUND_BYTES 0x800

struct fuzz_input {
	char *text, *path; /* the bytes with a NUL after them, and a file that has them */
	size_t size;
};

static void fuzz_recording(const struct fuzz_input *input)
{
	static const char *const lines[] = {
		"script --symfs . --show-task --show-mmap --show-switch --header -I",
		"report --symfs . --stdio",
		"report --symfs . -D",
		"script --symfs . --json --itrace=i9ibxwpegl",
		"report --symfs . --stdio --mem-mode",
		"inject --symfs . --itrace=b -o /dev/null",
		"sched timehist --symfs . -wMnS",
		"stat report",
		"export --symfs . --format html -o /dev/null",
		"report --symfs . --mmaps",
		"script --symfs . --call-ret-trace",
	};
	SCOPED(text_vector_free) text_vector words = { 0 };
	AUTO_FREE char *line =
		format_text("sear %s -i %s", lines[input->size % ARRAY_SIZE(lines)], input->path);

	text_split(line, " ", &words);
	vector_add(&words, NULL);
	dispatch(words.items);
}

static void fuzz_events(const struct fuzz_input *input)
{
	SCOPED(event_sources_free)
	struct event_sources sources = { .host = host_from_environment(NULL) };
	SCOPED(selectors_free) selector_vector selectors = { 0 };

	error_free(events_parse(&sources, input->text, &selectors));
}

/* The input is an ELF file, and serves as the stack too. */
static void fuzz_unwinding(const struct fuzz_input *input)
{
	struct catalog *catalog =
		catalog_new(&(struct binary_settings){ host_from_environment(NULL), .cache = "" });
	struct binary *binary =
		catalog_get(catalog, BINARY_FILE, input->path, &(struct build_id){ 0 }, 0);
	struct stack_region region = { STACK_START, input->size, (const u8 *)input->text };
	struct stack_memory memory = { &region, 1 };
	struct unwinder unwinder = { 0 };
	struct arena arena = { 0 };
	const struct space *space = space_map(
		&arena, NULL, (struct mapping){ CODE_START, CODE_START + MIB, 0, binary, true });

	for (u64 offset = 0; offset < UNWOUND_BYTES; offset += 3) {
		const struct arch *arch = (const struct arch *[]){ &arch_x86_64, &arch_i386,
								   &arch_arm64 }[input->size % 3];
		struct unwound stack = { .state = { arch, .known = ~0ULL } };

		/* Rules are derived anew for a caller, and for a thread whose registers are
		 * unknown. */
		stack.state.interrupted = offset % 5;
		if (offset % 7 < 2)
			stack.state.known = BIT(arch->stack_pointer) | BIT(arch->program_counter);
		for (size_t i = 0; i < MAX_REGISTERS; i++)
			stack.state.values[i] = STACK_START + 8 * i;
		stack.state.values[arch->program_counter] = CODE_START + offset;
		vector_add(&stack.addresses, CODE_START + offset);
		unwind_further(&unwinder, space, &memory, &stack);
		unwound_free(&stack);
	}
	unwinder_free(&unwinder);
	arena_free(&arena);
	catalog_free(catalog);
}

static void fuzz_dwarf_package(const struct fuzz_input *input)
{
	AUTO_IMAGE struct image *image =
		image_from_bytes(copy_bytes(input->text, input->size), input->size, "");
	struct dwarf_package package;

	if (!image || image_has_skeletons(image) || dwarf_package_open(image, &package))
		return;
	for (struct cursor ids = package.ids; ids.left;) {
		AUTO_OUTPUT struct output unit = { 0 };

		dwarf_package_extract(&package, cursor_u64(&ids), &unit);
	}
}

/* The input is an ELF file. */
static void fuzz_go_table(const struct fuzz_input *input)
{
	struct catalog *catalog =
		catalog_new(&(struct binary_settings){ host_from_environment(NULL), .cache = "" });
	struct binary *binary =
		catalog_get(catalog, BINARY_FILE, input->path, &(struct build_id){ 0 }, 0);

	for (u64 offset = 0; offset < MIN(input->size, UNWOUND_BYTES); offset += 3)
		binary_site(binary, offset);
	binary_resolve(binary, WANT_INLINES | WANT_LINES);
	if (binary->layout)
		free(go_release_without_table(binary->layout));
	catalog_free(catalog);
}

static void look_up_all(struct symbol_table *table)
{
	symbols_seal(table);
	for (size_t i = 0; i < table->symbols.count; i++)
		symbols_find(table, table->symbols.items[i].start);
	symbols_free(table);
}

/* It comes in two parts, as it does while it is being written. */
static void fuzz_jit_dump(const struct fuzz_input *input)
{
	struct catalog *catalog =
		catalog_new(&(struct binary_settings){ host_from_environment(NULL), .cache = "" });
	struct binary *binary =
		catalog_get(catalog, BINARY_JIT_DUMP, "", &(struct build_id){ 0 }, 0);
	size_t half = input->size / 2;

	binary->symbols_read = true;
	output_bytes(&binary->dump.bytes, input->text, half);
	jit_dump_parse(&binary->dump);
	output_bytes(&binary->dump.bytes, input->text + half, input->size - half);
	jit_dump_parse(&binary->dump);
	vector_foreach(load, binary_jit_loads(binary)) {
		binary_site(binary, load->offset + load->size / 2);
		binary_logged_rule(binary, &arch_x86_64, load->offset + load->size / 2);
	}
	binary_resolve(binary, WANT_LINES);
	catalog_free(catalog);
}

static void fuzz_jit_map(const struct fuzz_input *input)
{
	struct symbol_table table = { .demangle = true };

	jit_map_parse(input->text, &table);
	look_up_all(&table);
}

static void fuzz_kallsyms(const struct fuzz_input *input)
{
	struct symbol_table table = { 0 };

	kallsyms_parse(input->text, input->size % 2 ? "[module]" : NULL, &table);
	look_up_all(&table);
}

static void fuzz_config(const struct fuzz_input *input)
{
	struct config config = { 0 };

	error_free(config_read_file(&config, input->path));
	config_free(&config);
}

static double answer(UNUSED void *context, UNUSED enum formula_question question, const char *name)
{
	return (double)(strlen(name) % 4);
}

static void fuzz_formula(const struct fuzz_input *input)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	double value;

	error_free(
		formula_evaluate(input->text, &(struct formula_scope){ answer }, &value, &names));
}

static const struct {
	const char *name;
	void (*run)(const struct fuzz_input *input);
} targets[] = {
	{ "recording", fuzz_recording }, { "events", fuzz_events },
	{ "unwinding", fuzz_unwinding }, { "jitdump", fuzz_jit_dump },
	{ "jitmap", fuzz_jit_map },	 { "kallsyms", fuzz_kallsyms },
	{ "config", fuzz_config },	 { "formula", fuzz_formula },
	{ "dwp", fuzz_dwarf_package },	 { "go", fuzz_go_table },
};

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size);

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("input", MFD_CLOEXEC);
	AUTO_FREE char *text = memcpy(allocate(size + 1, 1), bytes, size);
	AUTO_FREE char *path = format_text("/proc/self/fd/%d", fd);

	for (size_t i = 0; i < ARRAY_SIZE(targets) && file_write_all(fd, bytes, i ? 0 : size);
	     i++) {
		if (text_equal(targets[i].name, getenv("FUZZ_TARGET") ?: "")) {
			targets[i].run(&(struct fuzz_input){ text, path, size });
			return 0;
		}
	}
	errx(1, "Set FUZZ_TARGET to the name of a target in tests/fuzz/targets.c.");
}

#ifndef WITH_LIBFUZZER
int main(int argc, char **argv)
{
	process_prepare();
	for (int i = 1; i < argc; i++) {
		size_t size;
		AUTO_FREE char *bytes = file_read(argv[i], &size);

		if (!bytes)
			return 1;
		LLVMFuzzerTestOneInput((const u8 *)bytes, size);
	}
	return 0;
}
#endif
