/* ELF files, their tables, and the dumps of JIT compilers. */
#include "binary/catalog.h"
#include "binary/dwarf_package.h"
#include "binary/go_table.h"
#include "binary/line_table.h"
#include "binary/skeleton.h"
#include "binary/usdt_notes.h"
#include "disasm/arch.h"
#include "targets.h"
#include "unwind/unwinder.h"

#define CODE_START 0x10000
#define STACK_START 0x7000
#define UNWOUND_BYTES 0x800
#define STRIDE 101

/* Each input tries a few addresses, and others than its parent did. */
static u64 first_offset(const struct fuzz_input *input)
{
	return hash_bytes(input->text, input->size, 0) % STRIDE;
}

/* The callers of the last stack must never change the result. */
static void unwind_both_ways(struct unwinder *unwinder, struct last_callers *last,
			     const struct space *space, const struct stack_memory *memory,
			     struct frame_state state)
{
	SCOPED(unwound_free) struct unwound plain = { .state = state }, helped = plain;

	vector_add(&plain.addresses, state.values[state.arch->program_counter]);
	vector_add(&helped.addresses, state.values[state.arch->program_counter]);
	unwinder->last = NULL;
	unwind_further(unwinder, space, memory, &plain);
	last_callers_begin(unwinder->last = last, space);
	unwind_further(unwinder, space, memory, &helped);
	if (plain.end != helped.end || plain.addresses.count != helped.addresses.count ||
	    memcmp(plain.addresses.items, helped.addresses.items,
		   plain.addresses.count * sizeof(u64)) != 0)
		abort();
}

/* The input is an ELF file, and serves as the stack too. */
void fuzz_unwinding(const struct fuzz_input *input)
{
	struct catalog *catalog =
		catalog_new(&(struct binary_settings){ host_from_environment(NULL), .cache = "" });
	struct binary *binary =
		catalog_get(catalog, BINARY_FILE, input->path, &(struct build_id){ 0 }, 0);
	struct stack_region region = { STACK_START, input->size, (const u8 *)input->text };
	struct stack_memory memory = { &region, 1 };
	struct unwinder unwinder = { .notes_slots = true };
	struct last_callers last = { 0 };
	struct arena arena = { 0 };
	const struct space *space = space_map(
		&arena, NULL, (struct mapping){ CODE_START, CODE_START + MIB, 0, binary, true });

	for (u64 offset = first_offset(input); offset < UNWOUND_BYTES; offset += STRIDE) {
		const struct arch *arch = (const struct arch *[]){ &arch_x86_64, &arch_i386,
								   &arch_arm64 }[input->size % 3];
		struct frame_state state = { arch, .known = ~0ULL };

		/* Rules are derived anew for a caller, and for a thread whose registers are
		 * unknown. */
		state.interrupted = offset % 5;
		if (offset % 7 < 2)
			state.known = BIT(arch->stack_pointer) | BIT(arch->program_counter);
		for (size_t i = 0; i < MAX_REGISTERS; i++)
			state.values[i] = STACK_START + 8 * i;
		state.values[arch->program_counter] = CODE_START + offset;
		unwind_both_ways(&unwinder, &last, space, &memory, state);
	}
	last_callers_free(&last);
	unwinder_free(&unwinder);
	arena_free(&arena);
	catalog_free(catalog);
}

void fuzz_dwarf_package(const struct fuzz_input *input)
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
void fuzz_go_table(const struct fuzz_input *input)
{
	struct catalog *catalog =
		catalog_new(&(struct binary_settings){ host_from_environment(NULL), .cache = "" });
	struct binary *binary =
		catalog_get(catalog, BINARY_FILE, input->path, &(struct build_id){ 0 }, 0);

	for (u64 offset = first_offset(input); offset < UNWOUND_BYTES; offset += STRIDE)
		binary_site(binary, offset);
	binary_resolve(binary, WANT_INLINES | WANT_LINES);
	if (binary->layout)
		free(go_release_without_table(binary->layout));
	catalog_free(catalog);
}

/* It comes in two parts, as it does while it is being written. */
void fuzz_jit_dump(const struct fuzz_input *input)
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

/* The input is an ELF file. */
void fuzz_dwarf(const struct fuzz_input *input)
{
	AUTO_IMAGE struct image *image =
		image_from_bytes(copy_bytes(input->text, input->size), input->size, "");
	SCOPED(free_scoped) usdt_note_vector notes = { 0 };

	if (!image)
		return;
	usdt_notes_read(image, &notes);
	fuzz_go_table(input);
}

void fuzz_lines(const struct fuzz_input *input)
{
	struct cursor bytes = cursor_over(input->text, input->size, false);
	struct line_table *table =
		line_table_read(&(struct line_sections){ bytes, bytes, bytes, bytes }, 0, "/a");

	for (u64 address = first_offset(input); address < UNWOUND_BYTES; address += STRIDE) {
		const struct line_row *row = line_table_row(table, address);

		line_table_file(table, row ? row->file : address / STRIDE);
	}
	line_table_free(table);
}

/* A byte chooses the method, and two more claim a size. */
void fuzz_inflating(const struct fuzz_input *input)
{
	struct cursor bytes = cursor_over(input->text, input->size, false);
	struct packed packed = { .is_zstd = cursor_u8(&bytes) % 2 };

	packed.size = cursor_u16(&bytes) * 4ULL;
	packed.stored = bytes;
	inflated_free(inflated_from(packed, (struct progress){ 0 }));
}
