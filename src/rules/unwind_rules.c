#include "rules/unwind_rules.h"

#include "base/text.h"
#include "binary/files.h"
#include "binary/made_elf.h"
#include "rules/derived_rules.h"
#include "rules/runtime_frames.h"
#include "rules/sframe.h"

#include <dwarf.h>
#include <malloc.h>
#include <stdatomic.h>

#define STUB_SIZE 16
#define MOST_EARLIER_ROWS 32
#define MAX_FRAME_SIZE MIB
/* Any address would do, since a jitdump's tables are relative to their code. */
#define LOGGED_CODE_START (4096 * MIB)

struct unwind_tables {
	const struct image *image;
	Dwarf_CFI *eh_frame;
	Dwarf *debug; /* opened when .eh_frame first fails */
	bool debug_tried, damaged;
	struct runtime_frames *runtime;
	struct walker walker; /* it has a map once a rule has been derived */
	struct pair_map rules;
};

static void unwind_tables_free(struct unwind_tables *tables)
{
	if (tables->eh_frame)
		dwarf_cfi_end(tables->eh_frame);
	dwarf_end(tables->debug);
	runtime_frames_free(tables->runtime);
	walker_free(&tables->walker);
	pair_map_free(&tables->rules);
	free(tables);
}

static struct unwind_tables *tables_of(struct binary *binary)
{
	if (!binary->unwind) {
		binary->unwind = NEW(struct unwind_tables);
		binary->free_unwind = unwind_tables_free;
		if (binary->kind == BINARY_FILE || binary->kind == BINARY_VDSO)
			binary->unwind->image = binary_executable(binary);
		if (binary->unwind->image) {
			binary->unwind->eh_frame = dwarf_getcfi_elf(binary->unwind->image->elf);
			binary->unwind->runtime = runtime_frames_new(binary, binary->unwind->image);
		}
	}
	return binary->unwind;
}

static Dwarf_CFI *debug_frame(struct binary *binary)
{
	struct unwind_tables *tables = binary->unwind;

	if (!tables->debug_tried) {
		const struct image *image = binary_image_with(binary, ".debug_frame");

		tables->debug = image ? binary_begin_dwarf(binary, image) : NULL;
		tables->debug_tried = true;
	}
	return tables->debug ? dwarf_getcfi(tables->debug) : NULL;
}

/* libdw gives every rule as an expression. The common ones are turned back into an addition. */
static struct unwind_formula formula_from(struct binary *binary, const Dwarf_Op *operations,
					  size_t count, u8 target)
{
	struct unwind_formula formula = { .target = target,
					  .is_value =
						  operations[count - 1].atom == DW_OP_stack_value };

	count -= formula.is_value;
	if (count == 1 && (operations->atom == DW_OP_bregx || operations->atom == DW_OP_regx) &&
	    operations->number < MAX_REGISTERS) {
		formula.base = (u8)operations->number;
		formula.offset = operations->atom == DW_OP_bregx ? (s64)operations->number2 : 0;
		formula.is_value |= operations->atom == DW_OP_regx;
	} else if (operations->atom == DW_OP_call_frame_cfa &&
		   (count == 1 || (count == 2 && operations[1].atom == DW_OP_plus_uconst))) {
		formula.base = BASE_CFA;
		formula.offset = count == 2 ? (s64)operations[1].number : 0;
	} else {
		formula.operations =
			arena_copy(&binary->arena, operations, count * sizeof(*operations));
		formula.operation_count = (u32)count;
	}
	return formula;
}

static void draft_from_frame(struct binary *binary, const struct arch *arch, Dwarf_Frame *frame,
			     struct draft *draft)
{
	int return_register = dwarf_frame_info(frame, NULL, NULL, &draft->rule.signal);
	Dwarf_Op *operations, room[3];
	size_t count;

	if (return_register < 0 || return_register >= arch->register_count ||
	    dwarf_frame_cfa(frame, &operations, &count) || !count)
		return;
	draft->rule.kind = RULE_STEP;
	draft->rule.uncalled = draft->rule.signal;
	draft->rule.return_register = (u8)return_register;
	draft->rule.cfa = formula_from(binary, operations, count, 0);
	for (u8 number = 0; number < arch->register_count; number++) {
		if (dwarf_frame_register(frame, number, room, &operations, &count)) {
			draft->rule.kind = RULE_NONE;
			return;
		}
		/* A register that is undefined is never needed, so it may as well keep its value.
		 */
		if (!count && operations && number == return_register)
			draft->rule.kind = RULE_OUTERMOST;
		if (!count)
			continue;
		struct unwind_formula formula = formula_from(binary, operations, count, number);
		if (number != arch->stack_pointer || formula.base != BASE_CFA || formula.offset ||
		    !formula.is_value)
			draft->room[draft->rule.count++] = formula;
	}
}

static bool saves(const struct draft *draft, u8 number)
{
	for (u8 i = 0; i < draft->rule.count; i++)
		if (draft->room[i].target == number)
			return true;
	return false;
}

static bool is_below_pointer(const struct arch *arch, const struct unwind_rule *rule,
			     const struct unwind_formula *saved)
{
	return !rule->cfa.operations && rule->cfa.base == arch->stack_pointer &&
	       !saved->operations && !saved->is_value && saved->base == BASE_CFA &&
	       rule->cfa.offset + saved->offset < 0;
}

/* Of the registers whose places lie below the stack pointer, those whose places have lain there
 * since they were saved. The rows before this one tell. */
static u64 find_red_zone(struct binary *binary, const struct arch *arch, Dwarf_CFI *table,
			 Dwarf_Addr row_start, const struct draft *draft)
{
	u64 below = 0, found = 0;

	for (u8 i = 0; i < draft->rule.count; i++)
		if (is_below_pointer(arch, &draft->rule, &draft->room[i]))
			below |= BIT(draft->room[i].target);
	for (int rows = 0; below && rows < MOST_EARLIER_ROWS; rows++) {
		AUTO_FREE Dwarf_Frame *frame = NULL;
		struct draft earlier = { 0 };
		u64 saved = 0, still = 0;

		if (dwarf_cfi_addrframe(table, row_start - 1, &frame))
			break;
		dwarf_frame_info(frame, &row_start, NULL, NULL);
		draft_from_frame(binary, arch, frame, &earlier);
		for (u8 i = 0; i < earlier.rule.count; i++) {
			saved |= BIT(earlier.room[i].target);
			if (is_below_pointer(arch, &earlier.rule, &earlier.room[i]))
				still |= BIT(earlier.room[i].target);
		}
		found |= below & ~saved;
		below &= still;
	}
	return found | below;
}

static bool is_pop(const struct image *image, const struct arch *arch, u64 address)
{
	struct cursor code = image_bytes_at(image, address, 2);
	const u8 *opcode = cursor_bytes(&code, 1);

	if (opcode && *opcode == 0x41) /* for r8 to r15 */
		opcode = cursor_bytes(&code, 1);
	return arch == &arch_x86_64 && opcode && (*opcode & ~7) == 0x58;
}

static bool draft_from_table(struct binary *binary, const struct arch *arch, Dwarf_CFI *table,
			     u64 address, struct draft *draft)
{
	Dwarf_Frame *frame = NULL;
	Dwarf_Addr row_start;
	bool found =
		table && !binary->unwind->damaged && !dwarf_cfi_addrframe(table, address, &frame);

	/* libdw makes room up to the highest register's number, anew for each address. */
	if (found && malloc_usable_size(frame) > MAX_FRAME_SIZE) {
		notice(binary->settings->host.notices,
		       "Warning: the unwind tables of %s are damaged: they name a register beyond "
		       "65,000. They are not used. Build or install it again.",
		       binary->label);
		binary->unwind->damaged = true;
	} else if (found) {
		draft_from_frame(binary, arch, frame, draft);
		dwarf_frame_info(frame, &row_start, NULL, NULL);
		/* Only __builtin_eh_return saves the register of the result without all others. */
		draft->rule.throws = saves(draft, 0) && !saves(draft, 4);
		draft->rule.in_red_zone = find_red_zone(binary, arch, table, row_start, draft);
		draft->rule.pops = binary->unwind->image &&
				   draft->rule.cfa.base == arch->frame_pointer &&
				   is_pop(binary->unwind->image, arch, address);
	}
	free(frame);
	return found && !binary->unwind->damaged;
}

static void draft_from_guess(const struct arch *arch, struct frame_guess guess, struct draft *draft)
{
	s64 word = arch->word_size;
	struct unwind_formula return_address = { .base = BASE_CFA,
						 .offset = -word,
						 .target = arch->link_register ?:
								   arch->program_counter };

	draft->rule.kind = guess.shape == SHAPE_UNKNOWN ? RULE_NONE : RULE_STEP;
	draft->rule.return_register = return_address.target;
	if (guess.shape == SHAPE_LINKED) {
		draft->rule.cfa =
			(struct unwind_formula){ .base = arch->frame_pointer, .offset = 2 * word };
		draft->room[draft->rule.count++] = (struct unwind_formula){
			.base = BASE_CFA, .offset = -2 * word, .target = arch->frame_pointer
		};
	} else {
		draft->rule.cfa =
			(struct unwind_formula){ .base = arch->stack_pointer,
						 .offset = word *
							   (guess.pushed + !arch->link_register) };
	}
	if (guess.shape == SHAPE_LINKED || !arch->link_register)
		draft->room[draft->rule.count++] = return_address;
}

/* lld and mold write no rules for their PLTs. */
static bool guess_in_stub(const struct image *image, const struct arch *arch, u64 address,
			  struct frame_guess *guess)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	GElf_Shdr header;

	for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
		if (!image_section(image, sections[i], &header) ||
		    address - header.sh_addr >= header.sh_size)
			continue;
		u64 offset = address - header.sh_addr, start = offset - offset % STUB_SIZE;
		struct cursor code = image_section_bytes(image, sections[i]);

		cursor_bytes(&code, start);
		*guess = arch->shape_in_stub(code, offset - start, i == 0 && start == 0);
		return true;
	}
	return false;
}

/*
 * For the code that rules cannot be derived for. In code built without frame pointers the register
 * may still hold an outer frame's, and following it would drop callers without a trace. So it is
 * followed only where the function is seen to set it.
 */
static struct frame_guess guess_frame(struct binary *binary, const struct arch *arch, u64 offset,
				      u64 address, bool is_return_address)
{
	const struct image *image = binary->unwind->image;
	struct frame_guess guess = { SHAPE_UNKNOWN };

	if (guess_in_stub(image, arch, address, &guess))
		return guess;
	const struct symbol *function = binary_symbol_at(binary, offset);

	if (function && !arch->preserved) {
		u64 at = address - function->start;

		guess = arch->shape_in_function(
			image_bytes_at(image, function->start, at + 2ULL * sizeof(u32)),
			at + is_return_address, is_return_address);
	}
	return guess;
}

/* NULL if the binary's instructions cannot be followed. */
static struct walker *walker_of(struct binary *binary, const struct arch *arch)
{
	struct unwind_tables *tables = binary->unwind;
	static atomic_bool lacks_decoder;

	if (!arch->preserved || (lacks_decoder && arch == &arch_x86_64))
		return NULL;
	struct error *error =
		tables->walker.map ? NULL : code_map_new(tables->image, &tables->walker.map);

	if (error && !atomic_exchange(&lacks_decoder, true))
		notice(binary->settings->host.notices,
		       "Warning: stacks are cut in code without unwind tables: %s", error->message);
	error_free(error);
	tables->walker.arch = arch;
	return tables->walker.map ? &tables->walker : NULL;
}

static void draft_from_code(struct binary *binary, const struct arch *arch, u64 offset, u64 address,
			    bool is_return_address, struct draft *draft)
{
	struct frame_guess guess = guess_frame(binary, arch, offset, address, is_return_address);
	struct walker *walker = guess.shape == SHAPE_UNKNOWN ? walker_of(binary, arch) : NULL;

	if (!walker || !derive_rule(walker, address, is_return_address, draft))
		draft_from_guess(arch, guess, draft);
}

/* A handler returns to the first byte of its trampoline, for which the byte before says nothing. */
static bool draft_signal_frame(struct binary *binary, const struct arch *arch, u64 address,
			       struct draft *draft)
{
	struct cursor code =
		image_bytes_at(binary->unwind->image, address, arch->signal_return_size);

	if (draft_from_table(binary, arch, binary->unwind->eh_frame, address, draft) &&
	    draft->rule.signal)
		return true;
	*draft = (struct draft){ 0 };
	if (!code.left || code.left != arch->signal_return_size ||
	    memcmp(code.at, arch->signal_return, code.left) != 0)
		return false;
	draft->rule = (struct unwind_rule){ .kind = RULE_STEP,
					    .signal = true,
					    .uncalled = true,
					    .return_register = arch->program_counter,
					    .count = arch->register_count,
					    .cfa.base = arch->stack_pointer };
	for (u8 number = 0; number < arch->register_count; number++)
		draft->room[number] =
			(struct unwind_formula){ .base = BASE_CFA,
						 .offset = (s64)arch->signal_words[number] *
							   arch->word_size,
						 .target = number };
	return true;
}

/* While the kernel returns from a signal, the thread's address is just past the trampoline. */
static bool draft_signal_end(struct binary *binary, const struct arch *arch, u64 address,
			     struct draft *draft)
{
	u64 start = address - arch->signal_return_size;
	struct cursor code = image_bytes_at(binary->unwind->image, start, arch->signal_return_size);

	if (!arch->signal_segment || code.left != arch->signal_return_size ||
	    memcmp(code.at, arch->signal_return, code.left) != 0 ||
	    !draft_signal_frame(binary, arch, start, draft))
		return false;
	return draft->rule.leaves_signal = true;
}

/* glibc leaves these few instructions without rules, since two threads come out of them. */
static bool draft_clone(const struct image *image, const struct arch *arch, u64 address,
			struct draft *draft)
{
	if (!arch->is_in_clone ||
	    !arch->is_in_clone(image_bytes_at(image, address - CLONE_REACH, 2ULL * CLONE_REACH)))
		return false;
	draft_from_guess(arch, (struct frame_guess){ SHAPE_BARE }, draft);
	draft->rule.clones = true;
	return true;
}

static bool find_code(const struct unwind_tables *tables, const struct arch *arch, u64 offset,
		      u64 *address)
{
	return tables->image && tables->image->header.e_machine == arch->elf_machine &&
	       image_address_of(tables->image, offset, address);
}

static bool draft_generated(const struct arch *arch, struct draft *draft)
{
	draft_from_guess(arch, (struct frame_guess){ SHAPE_LINKED }, draft);
	return draft->rule.generated = true;
}

/* V8's built-in code was generated as V8 was built, and keeps the ways of the rest. */
static bool is_built_in(struct binary *binary, u64 offset)
{
	const struct symbol *function = binary_symbol_at(binary, offset);

	/* Two labels lie inside a function. */
	return function && (text_starts(function->raw_name, "Builtins_") ||
			    text_starts(function->raw_name, "construct_stub_"));
}

static void draft_rule(struct binary *binary, const struct arch *arch, u64 offset,
		       bool is_return_address, struct draft *draft)
{
	const struct unwind_tables *tables = binary->unwind;
	u64 address;

	if (binary_is_generated(binary)) {
		draft_generated(arch, draft);
		return;
	}
	if (!find_code(tables, arch, offset, &address) ||
	    runtime_frames_overrule(tables->runtime, arch, address, is_return_address, draft) ||
	    (!is_return_address && draft_signal_end(binary, arch, address, draft)) ||
	    draft_from_table(binary, arch, tables->eh_frame, address, draft) ||
	    draft_from_table(binary, arch, debug_frame(binary), address, draft) ||
	    sframe_draft(tables->image, arch, address, &binary->arena, draft) ||
	    draft_signal_frame(binary, arch, address + is_return_address, draft) ||
	    draft_clone(tables->image, arch, address, draft) ||
	    runtime_frames_fill_gap(tables->runtime, arch, address, is_return_address, draft) ||
	    (is_built_in(binary, offset) && draft_generated(arch, draft)))
		return;
	draft_from_code(binary, arch, offset, address, is_return_address, draft);
}

static void note_if_plain(struct unwind_rule *rule, const struct arch *arch)
{
	s64 lowest = 0, of_return = 0;

	if (rule->kind != RULE_STEP || rule->signal || rule->clones || rule->switches ||
	    rule->derived || rule->generated || rule->loads_cfa || rule->throws ||
	    rule->leaves_signal || rule->cfa.operations || rule->cfa.base == BASE_CFA ||
	    rule->lost & BIT(arch->stack_pointer) || arch->word_size != sizeof(u64))
		return;
	for (const struct unwind_formula *each = rule->saved; each < rule->saved + rule->count;
	     each++) {
		if (each->operations || each->base != BASE_CFA || each->is_value ||
		    each->target == arch->stack_pointer || each->offset > -(s64)sizeof(u64) ||
		    each->offset < -UINT16_MAX)
			return;
		lowest = MIN(lowest, each->offset);
		rule->plain_saved |= BIT(each->target);
		if (each->target == arch->frame_pointer)
			rule->link_depth = (u16)-each->offset;
		of_return = each->target == rule->return_register ? each->offset : of_return;
	}
	rule->plain_depth = of_return ? (u16)-lowest : 0;
	rule->return_depth = (u16)-of_return;
}

static struct unwind_rule *keep_rule(struct binary *binary, const struct arch *arch,
				     const struct draft *draft)
{
	struct unwind_rule *rule = arena_copy(&binary->arena, &draft->rule, sizeof(*rule));

	rule->saved = arena_copy(&binary->arena, draft->room, rule->count * sizeof(*rule->saved));
	note_if_plain(rule, arch);
	return rule;
}

/* A table that was meant for another place would give the rules of other instructions. */
static bool starts_with_code(Dwarf_CFI *table)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Addr start = 1;

	if (table && !dwarf_cfi_addrframe(table, LOGGED_CODE_START, &frame))
		dwarf_frame_info(frame, &start, NULL, NULL);
	return start == LOGGED_CODE_START;
}

const struct unwind_rule *binary_logged_rule(struct binary *dump, const struct arch *arch,
					     u64 address)
{
	static const struct unwind_rule none = { RULE_NONE };
	LOCK(&dump->mutex);
	const struct jit_code *code = jit_dump_code_at(&dump->dump, address);
	struct made_section section = { ".eh_frame" };
	struct output file = { 0 };
	struct draft draft = { 0 };

	if (!code || !code->unwinding.size || arch->word_size != sizeof(u64))
		return &none;
	tables_of(dump);
	section.bytes = jit_dump_eh_frame(&dump->dump, code, &section.address);
	section.address += LOGGED_CODE_START;
	made_elf_write(&(struct made_elf){ arch->elf_machine, section.bytes.swap, &section, 1 },
		       &file);

	AUTO_IMAGE struct image *image = image_from_bytes(file.data, file.length, dump->path);
	Dwarf_CFI *table = image ? dwarf_getcfi_elf(image->elf) : NULL;
	bool found = starts_with_code(table) &&
		     draft_from_table(dump, arch, table,
				      LOGGED_CODE_START + address - code->symbol.start, &draft);

	if (table)
		dwarf_cfi_end(table);
	return found && draft.rule.kind == RULE_STEP ? keep_rule(dump, arch, &draft) : &none;
}

const struct unwind_rule *binary_unwind_rule(struct binary *binary, const struct arch *arch,
					     u64 address, bool is_return_address)
{
	LOCK(&binary->mutex);
	struct unwind_tables *tables = tables_of(binary);
	u64 kind = KEY(arch) | is_return_address;

	/* All generated code has one rule. */
	address = binary_is_generated(binary) ? 0 : address;
	struct unwind_rule *rule = pair_map_get(&tables->rules, address, kind).pointer;
	if (!rule) {
		struct draft draft = { 0 };

		draft_rule(binary, arch, address, is_return_address, &draft);
		rule = keep_rule(binary, arch, &draft);
		pair_map_set_pointer(&tables->rules, address, kind, rule);
	}
	return rule;
}

const struct unwind_rule *binary_unwind_rule_from_stack_pointer(struct binary *binary,
								const struct arch *arch,
								u64 address, bool is_return_address)
{
	static const struct unwind_rule none = { RULE_NONE };
	struct unwind_rule rule = *binary_unwind_rule(binary, arch, address, is_return_address);
	LOCK(&binary->mutex);
	struct unwind_tables *tables = binary->unwind;

	if (!find_code(tables, arch, address, &address) || !walker_of(binary, arch) ||
	    !derive_from_stack_pointer(&tables->walker, address, is_return_address, &rule))
		return &none;
	return arena_copy(&binary->arena, &rule, sizeof(rule));
}

bool binary_call_ends_at(struct binary *binary, const struct arch *arch, u64 address)
{
	LOCK(&binary->mutex);
	struct unwind_tables *tables = tables_of(binary);
	struct lifted call;

	return find_code(tables, arch, address, &address) && walker_of(binary, arch) &&
	       code_map_call_before(tables->walker.map, address + 1, &call);
}

bool binary_lacks_rule(struct binary *binary, u64 address)
{
	const struct image *image = binary_is_generated(binary) ? NULL : binary_executable(binary);
	const struct arch *arch = image ? arch_of_machine(image->header.e_machine) : NULL;

	return !arch || binary_unwind_rule(binary, arch, address, true)->kind == RULE_NONE;
}
