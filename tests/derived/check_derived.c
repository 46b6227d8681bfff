/*
 * Derives a rule at every instruction that a binary's unwind tables cover, and at every return
 * address, and compares it with the tables. Deriving never sees the tables or a debug file.
 *
 * usage: check_derived [-ev] [-s STRIDE] BINARY...
 *
 * -e derives from functions' entries only. -v lists each address whose rule is not right. -s takes
 * only one function in STRIDE. The status is 1 if 0.01% of a binary's rules or more are wrong.
 */
#include "rules/derived_rules.h"
#include "rules/entry_walk.h"

#include <dwarf.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define WRONG_LIMIT 0.01

/* From best to worst. */
enum verdict { RIGHT, PARTIAL, UNDECIDED, WRONG, BAD_TABLE, NO_RULE, VERDICTS };

struct options {
	bool from_entries, verbose;
	u64 stride;
};

struct check {
	struct options options;
	struct walker walker;
	struct walker referee; /* for comparing: it shares the map, and knows where functions end */
	Dwarf_CFI *table;
	u64 function, function_end;
	u64 counts[VERDICTS];
};

/* Both rules are evaluated on the same symbolic registers and stack. */
struct comparison {
	const struct arch *arch;
	Dwarf_Frame *frame;
	const struct draft *draft;
	const struct path *path;
	struct path_history *history;
	bool traced; /* the path comes from the function's entry, so it relates all registers */
	const char *subject; /* of the worst verdict */
};

static bool same(const struct comparison *it, struct value a, struct value b)
{
	const struct loaded *first = value_origin(it->history, a),
			    *second = value_origin(it->history, b);

	return a.offset == b.offset &&
	       (a.root == b.root || (first && second && same(it, first->address, second->address)));
}

/* False for an expression that is more than sums and loads. */
static bool evaluate_table(const struct comparison *it, const Dwarf_Op *operations, size_t count,
			   struct value cfa, struct value *value)
{
	*value = cfa;
	for (const Dwarf_Op *at = operations; at < operations + count; at++) {
		bool is_first = at == operations ||
				(at == operations + 1 && at[-1].atom == DW_OP_call_frame_cfa);

		if (is_first && at->atom >= DW_OP_breg0 && at->atom <= DW_OP_breg31)
			*value = value_plus(it->path->registers[at->atom - DW_OP_breg0],
					    (s64)at->number);
		else if (is_first && (at->atom == DW_OP_bregx || at->atom == DW_OP_regx) &&
			 at->number < MAX_REGISTERS)
			*value = value_plus(it->path->registers[at->number],
					    at->atom == DW_OP_bregx ? (s64)at->number2 : 0);
		else if (at->atom == DW_OP_plus_uconst)
			*value = value_plus(*value, (s64)at->number);
		else if (at->atom == DW_OP_deref)
			*value = path_load(it->path, it->history, *value);
		else if (at->atom != DW_OP_call_frame_cfa && at->atom != DW_OP_stack_value)
			return false;
	}
	return true;
}

static struct value derived_cfa(const struct comparison *it)
{
	const struct unwind_rule *rule = &it->draft->rule;
	struct value value = value_plus(it->path->registers[rule->cfa.base], rule->cfa.offset);

	return rule->loads_cfa ?
		       value_plus(path_load(it->path, it->history, value), rule->cfa_addend) :
		       value;
}

static struct value derived_register(const struct comparison *it, u8 reg, struct value cfa)
{
	for (u8 i = 0; i < it->draft->rule.count; i++) {
		const struct unwind_formula *formula = &it->draft->room[i];
		struct value value = value_plus(
			formula->base == BASE_CFA ? cfa : it->path->registers[formula->base],
			formula->offset);

		if (formula->target == reg)
			return formula->is_value ? value : path_load(it->path, it->history, value);
	}
	return it->path->registers[reg];
}

/* Without a trace, only two different places at a known distance are sure to differ. */
static enum verdict compare_register(const struct comparison *it, u8 reg, struct value cfa)
{
	struct value ours = derived_register(it, reg, cfa), theirs = it->path->registers[reg],
		     place;
	struct value stack = it->path->registers[it->arch->stack_pointer];
	Dwarf_Op *operations, room[3];
	size_t count;

	if (it->draft->rule.lost & BIT(reg))
		return PARTIAL;
	if (dwarf_frame_register(it->frame, reg, room, &operations, &count) ||
	    !evaluate_table(it, operations, count, cfa, &place))
		return UNDECIDED;
	if (count &&
	    (operations[count - 1].atom == DW_OP_stack_value || operations->atom == DW_OP_regx))
		return same(it, ours, place) ? RIGHT : it->traced ? WRONG : UNDECIDED;
	/* In an epilogue the tables still name the places of registers that are already back. */
	if (count && place.root == stack.root && (s64)(place.offset - stack.offset) < 0 &&
	    reg != it->draft->rule.return_register && same(it, ours, theirs))
		return RIGHT;
	if (count)
		theirs = path_load(it->path, it->history, place);
	if (same(it, ours, theirs))
		return RIGHT;

	const struct loaded *origin = value_origin(it->history, ours);
	return it->traced || (count && origin && origin->address.root == place.root) ? WRONG :
										       UNDECIDED;
}

static enum verdict compare(struct comparison *it)
{
	struct value ours = derived_cfa(it), theirs;
	enum verdict worst = RIGHT;
	Dwarf_Op *operations;
	size_t count;

	it->subject = "frame";
	if (dwarf_frame_cfa(it->frame, &operations, &count) ||
	    !evaluate_table(it, operations, count, ours, &theirs))
		return UNDECIDED;
	if (!same(it, ours, theirs))
		return it->traced || ours.root == theirs.root ? WRONG : UNDECIDED;
	for (u8 reg = 0; reg < it->arch->register_count; reg++) {
		bool is_return = reg == it->draft->rule.return_register;
		enum verdict verdict = is_return || it->arch->preserved & BIT(reg) ?
					       compare_register(it, reg, ours) :
					       RIGHT;

		if (verdict > worst) {
			worst = verdict;
			it->subject = is_return ? "return address" : "saved register";
		}
	}
	return worst;
}

/* How far the tables have the frame's end from the stack pointer, or -1 if they use another way. */
static s64 listed_depth(const struct check *check, u64 address)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_cfi_addrframe(check->table, address, &frame) ||
	    dwarf_frame_cfa(frame, &operations, &count) || count != 1 ||
	    operations->number != check->walker.arch->stack_pointer)
		return -1;
	return (s64)operations->number2;
}

/* A cold part has an entry in the tables too, but its frame is not empty there. */
static bool starts_without_frame(const struct check *check)
{
	return listed_depth(check, check->function) == arch_pushed_by_call(check->walker.arch);
}

/* Tables that are written by hand may be wrong on their face: an instruction moves the stack
 * pointer down, and they give the same distance from it before and after. */
static bool table_misses_a_push(const struct check *check)
{
	u8 stack_pointer = check->walker.arch->stack_pointer;
	struct lifted lifted;

	for (u64 address = check->function; address < check->function_end; address += lifted.size) {
		s64 depth = listed_depth(check, address);

		code_map_lift(check->walker.map, address, &lifted);
		for (const struct action *at = lifted.actions;
		     at < lifted.actions + lifted.action_count; at++)
			if (at->kind == ACTION_SET && at->reg == stack_pointer &&
			    at->base == stack_pointer && at->constant < 0 && depth >= 0 &&
			    depth == listed_depth(check, address + lifted.size))
				return true;
	}
	return false;
}

/* Rules that are written differently may mean the same. The function's past decides. */
static enum verdict compare_after_trace(struct check *check, u64 address, struct comparison it,
					const char **subject)
{
	SCOPED(entry_walk_free) struct entry_walk trace;

	walker_begin_question(&check->referee);
	if (!entry_walk_run(&trace, &check->referee, check->function, address))
		return UNDECIDED;
	it.path = &trace.path;
	it.history = &trace.walk.history;
	it.traced = true;

	enum verdict verdict = compare(&it);
	*subject = it.subject;
	return verdict;
}

static void print_finding(u64 address, bool is_return_address, enum verdict verdict,
			  const char *subject, const struct unwind_rule *rule)
{
	static const char *const names[] = { "right", "partial",   "undecided",
					     "wrong", "bad-table", "none" };

	printf("%s %llx%s", names[verdict], address, is_return_address ? " (as a caller)" : "");
	if (verdict != NO_RULE)
		printf(": %s; derived r%u%+lld", subject, rule->cfa.base, rule->cfa.offset);
	putchar('\n');
}

static void check_address(struct check *check, Dwarf_Frame *frame, const struct lifted *lifted,
			  bool is_return_address)
{
	SCOPED(path_history_free) struct path_history history = { 0 };
	u64 address = lifted->address + (is_return_address ? lifted->size - 1U : 0);
	enum verdict verdict = NO_RULE;
	struct draft draft;
	struct path path;
	struct comparison it = { check->walker.arch, frame, &draft, &path, &history };

	path_begin(&path, lifted->address);
	if ((check->options.from_entries ? derive_rule_from_entry : derive_rule)(
		    &check->walker, address, is_return_address, &draft))
		verdict = compare(&it);
	if (verdict == UNDECIDED && starts_without_frame(check))
		verdict = compare_after_trace(check, lifted->address, it, &it.subject);
	if (verdict == WRONG && table_misses_a_push(check))
		verdict = BAD_TABLE;
	check->counts[verdict]++;
	if (check->options.verbose && verdict != RIGHT)
		print_finding(lifted->address, is_return_address, verdict, it.subject, &draft.rule);
}

/* The outermost frames and signal frames have no caller to find. */
static bool has_caller(Dwarf_Frame *frame)
{
	Dwarf_Op *operations, room[3];
	size_t count;
	bool is_signal;
	int reg = dwarf_frame_info(frame, NULL, NULL, &is_signal);

	return !is_signal && !dwarf_frame_register(frame, reg, room, &operations, &count) &&
	       (count || !operations || reg == arch_arm64.link_register);
}

static bool goes_on(struct check *check, const struct lifted *lifted)
{
	walker_begin_question(&check->referee);
	if (lifted->flow == FLOW_CALL && lifted->through == NO_REGISTER)
		return walker_judge(&check->referee, lifted->target) != RETURNS_NEVER;
	return !lifted->stops && lifted->flow != FLOW_JUMP && lifted->flow != FLOW_RETURN;
}

static void check_function(struct check *check)
{
	struct lifted lifted;
	bool runs = true;

	for (u64 address = check->function; address < check->function_end; address += lifted.size) {
		AUTO_FREE Dwarf_Frame *frame = NULL;

		if (dwarf_cfi_addrframe(check->table, address, &frame))
			return;
		code_map_lift(check->walker.map, address, &lifted);
		if (lifted.pads && !runs)
			continue;
		runs = goes_on(check, &lifted);
		if (!has_caller(frame))
			continue;
		check_address(check, frame, &lifted, false);
		if (lifted.flow == FLOW_CALL)
			check_address(check, frame, &lifted, true);
	}
}

/* The PLT is left out: its rules are never derived. */
static void check_text(struct check *check, const GElf_Shdr *text)
{
	check->function = text->sh_addr + text->sh_size;
	for (u64 i = 0; check->function > text->sh_addr; i++) {
		check->function_end = check->function;
		check->function = code_map_listed_start(check->walker.map, check->function_end - 1);
		if (check->function >= text->sh_addr && i % check->options.stride == 0)
			check_function(check);
	}
}

static double percent(u64 part, u64 whole)
{
	return 100.0 * (double)part / (double)MAX(whole, 1);
}

static bool print_counts(const char *path, const u64 *counts)
{
	u64 rules = counts[RIGHT] + counts[PARTIAL] + counts[UNDECIDED] + counts[WRONG] +
		    counts[BAD_TABLE];
	u64 all = rules + counts[NO_RULE];

	printf("%s: %llu addresses, %.2f%% with a rule; of those %.4f%% wrong (%llu), "
	       "%.4f%% undecided (%llu), %.2f%% partial; %llu where the table is at fault\n",
	       path, all, percent(rules, all), percent(counts[WRONG], rules), counts[WRONG],
	       percent(counts[UNDECIDED], rules), counts[UNDECIDED],
	       percent(counts[PARTIAL], rules), counts[BAD_TABLE]);
	return rules && percent(counts[WRONG], rules) < WRONG_LIMIT;
}

static bool check_binary(const char *path, struct options options)
{
	AUTO_IMAGE struct image *image =
		image_from_fd(open(path, O_RDONLY | O_CLOEXEC), path, IMAGE_MAPPED);
	struct check check = { .walker.arch =
				       image ? arch_of_machine(image->header.e_machine) : NULL,
			       .walker.hides_tables = true,
			       .options = options };
	GElf_Shdr text;

	if (!check.walker.arch || !check.walker.arch->preserved ||
	    !image_section(image, ".text", &text) || !text.sh_addr ||
	    !image_section(image, ".eh_frame_hdr", NULL)) {
		fprintf(stderr,
			"%s is no program or library for x86-64 or arm64 with unwind tables\n",
			path);
		return false;
	}
	struct error *error = code_map_new(image, &check.walker.map);
	if (error) {
		fprintf(stderr, "%s\n", error->message);
		error_free(error);
		return false;
	}
	check.referee = (struct walker){ check.walker.map, check.walker.arch };
	check.table = dwarf_getcfi_elf(image->elf);
	check_text(&check, &text);
	dwarf_cfi_end(check.table);
	check.referee.map = NULL;
	walker_free(&check.referee);
	walker_free(&check.walker);
	return print_counts(path, check.counts);
}

int main(int argc, char **argv)
{
	struct options options = { .stride = 1 };
	bool passed = true;

	for (int option; (option = getopt(argc, argv, "evs:")) != -1;) {
		options.from_entries |= option == 'e';
		options.verbose |= option == 'v';
		if (option == 's')
			options.stride = strtoull(optarg, NULL, 10);
		if (option == '?' || !options.stride)
			errx(1, "usage: check_derived [-ev] [-s STRIDE] BINARY...");
	}
	elf_version(EV_CURRENT);
	for (int i = optind; i < argc; i++)
		passed &= check_binary(argv[i], options);
	return !passed;
}
