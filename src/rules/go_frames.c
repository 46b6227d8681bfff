#include "rules/go_frames.h"

#include "base/text.h"
#include "rules/go_code.h"

#include <dwarf.h>

#define MAX_SCANNED_SIZE (16 * KIB)
/* On arm64 the runtime saves the link register in so much room before it injects a call. */
#define INJECTED_ROOM 16

#define IS_ONE_OF(name, ...) is_one_of(name, (const char *const[]){ __VA_ARGS__, NULL })

/* What holds between two of a function's own moves of the stack pointer. */
enum stage {
	STAGE_PLAIN = 'p', /* the table's frame size is right */
	STAGE_SWITCHED = 's', /* it is the first frame on the system stack */
	STAGE_STORED =
		'm', /* the old stack pointer is in the frame, and is loaded after the call */
	STAGE_UNKNOWN = '-',
};

/* The stages, in the order of the code. A function that has none of its shapes is not trusted. */
static const struct {
	const char *name, *stages;
} switchers[] = {
	{ "runtime.mcall", "ps" },
	{ "runtime.morestack", "ps" },
	{ "runtime.morestack", "pss" },
	{ "runtime.systemstack", "psp" },
	{ "runtime.systemstack", "psp-" },
	{ "runtime.asmcgocall", "psssp-mp" },
	{ "runtime.asmcgocall", "psspmp" },
	{ "runtime.asmcgocall_no_g", "p-mp" },
	/* It makes a frame of the same size on the goroutine's stack. */
	{ "runtime.cgocallback", "ppp" },
};

struct go_frame {
	struct go_code code;
	u64 at;
	bool is_return_address;
	s32 size;
	struct draft *draft;
};

static bool is_one_of(const char *name, const char *const *names)
{
	while (*names && !text_equal(name, *names))
		names++;
	return *names;
}

static void restore(struct draft *draft, u8 target, s64 offset)
{
	draft->room[draft->rule.count++] =
		(struct unwind_formula){ .base = BASE_CFA, .offset = offset, .target = target };
}

/* Go preserves no registers, and the C code that called it may count on some. */
static void draft_way_back_to_c(const struct go_frame *frame, s64 link_offset)
{
	const struct arch *arch = frame->code.arch;
	bool saves_frame_pointer =
		frame->is_return_address && text_equal(frame->code.function.name, "crosscall2") &&
		frame->code.table->format != GO_FORMAT_1_16 && arch->word_size == 8;

	frame->draft->rule.lost = ~BIT(arch->stack_pointer);
	if (saves_frame_pointer)
		restore(frame->draft, arch->frame_pointer, link_offset - arch->word_size);
}

/* The frame has `size` bytes, from the address in a register upwards. */
static void draft_step(const struct go_frame *frame, u8 base, s32 size)
{
	const struct arch *arch = frame->code.arch;
	const char *name = frame->code.function.name;
	struct draft *draft = frame->draft;
	/* A signal handler has made it look as if the interrupted instruction had called these. */
	bool injected = IS_ONE_OF(name, "runtime.asyncPreempt", "runtime.sigpanic",
				  "runtime.sigpanic0", "runtime.debugCallV2");
	s64 room = arch->link_register ? injected * INJECTED_ROOM : arch->word_size, slot = size;

	if (arch->link_register && size && !go_find_link_slot(&frame->code, frame->at, &slot))
		return;
	if (arch->link_register && !size && frame->is_return_address)
		return;
	draft->rule.kind = RULE_STEP;
	draft->rule.signal = injected;
	draft->rule.return_register = arch->program_counter;
	draft->rule.cfa = (struct unwind_formula){ .base = base, .offset = size + room };
	if (size || !arch->link_register)
		restore(draft, arch->program_counter, slot - size - room);
	else
		draft->room[draft->rule.count++] =
			(struct unwind_formula){ .base = arch->link_register,
						 .target = arch->program_counter,
						 .is_value = true };
	if (arch->link_register && injected)
		restore(draft, arch->link_register, -room);
	if (size &&
	    (IS_ONE_OF(name, "crosscall2", "runtime.sigtramp") || text_starts(name, "_rt0_")))
		draft_way_back_to_c(frame, slot - size - room);
}

static void draft_plain(const struct go_frame *frame)
{
	draft_step(frame, frame->code.arch->stack_pointer, frame->size);
}

static void draft_stored(const struct go_frame *frame, struct arena *arena)
{
	const struct arch *arch = frame->code.arch;
	struct unwind_formula *cfa = &frame->draft->rule.cfa;
	s64 offset;

	if (!frame->is_return_address || !go_loads_from_frame(&frame->code, frame->at + 1, &offset))
		return;
	draft_plain(frame);
	Dwarf_Op operations[] = {
		{ .atom = DW_OP_bregx, .number = arch->stack_pointer, .number2 = (u64)offset },
		{ .atom = DW_OP_deref },
		{ .atom = DW_OP_plus_uconst, .number = (u64)cfa->offset },
	};
	*cfa = (struct unwind_formula){ .operations =
						arena_copy(arena, operations, sizeof(operations)),
					.operation_count = ARRAY_SIZE(operations) };
}

/* These call C code or the vDSO, and keep their stack pointer in a register meanwhile. */
static bool draft_kept(const struct go_frame *frame, struct go_moves moves)
{
	const char *name = frame->code.function.name;
	bool switches =
		IS_ONE_OF(name, "runtime.nanotime1", "runtime.walltime", "runtime.walltime1",
			  "time.now", "runtime.vgetrandom1", "racecall");
	u8 number;
	u64 at;

	if (!(switches || text_starts(name, "runtime.callCgo") ||
	      text_equal(name, "runtime.sigfwd")) ||
	    !go_find_kept_stack_pointer(&frame->code, moves.first, &number, &at))
		return false;
	s32 size = go_frame_size(&frame->code, at);
	if (frame->size < size) {
		draft_plain(frame); /* the epilogue */
	} else if (size >= 0) {
		draft_step(frame, number, size);
		frame->draft->rule.switches = switches;
	}
	return true;
}

static enum stage stage_of(const char *name, struct go_moves moves)
{
	for (size_t i = 0; i < ARRAY_SIZE(switchers); i++)
		if (text_equal(name, switchers[i].name) &&
		    strlen(switchers[i].stages) == moves.count + 1)
			return (enum stage)switchers[i].stages[moves.passed];
	return moves.passed ? STAGE_UNKNOWN : STAGE_PLAIN;
}

static void draft_moving(const struct go_frame *frame, struct arena *arena)
{
	const struct go_code *code = &frame->code;

	if (code->bytes.left > MAX_SCANNED_SIZE || code->arch->word_size != sizeof(u64))
		return;
	struct go_moves moves = go_find_moves(code, frame->at);
	if ((!moves.count && code->function.flags & GO_WRITES_STACK_POINTER) ||
	    (moves.passed && draft_kept(frame, moves)))
		return;
	enum stage stage = stage_of(code->function.name, moves);
	/* A function without a frame loses its link register at its first call. */
	bool has_lost_link =
		code->arch->link_register && !frame->size && go_has_called(code, frame->at);

	if (stage == STAGE_SWITCHED)
		frame->draft->rule.kind = RULE_OUTERMOST;
	else if (stage == STAGE_STORED)
		draft_stored(frame, arena);
	else if (stage == STAGE_PLAIN && !has_lost_link)
		draft_plain(frame);
}

/* Both threads come out of the system call. Only the new one gets beyond the return. */
static bool draft_clone(const struct go_frame *frame)
{
	u64 call_end, return_end;

	if (!text_equal(frame->code.function.name, "runtime.clone") ||
	    frame->code.arch->word_size != sizeof(u64) ||
	    !go_find_system_call(&frame->code, &call_end, &return_end))
		return false;
	if (frame->at >= return_end) {
		frame->draft->rule.kind = RULE_OUTERMOST;
	} else {
		draft_plain(frame);
		frame->draft->rule.clones = frame->at >= call_end;
	}
	return true;
}

static bool is_outermost(const struct go_function *function)
{
	const char *name = function->name;

	if (text_starts(name, "_rt0_"))
		return !strstr(name, "_lib");
	/* Go's own tracebacks stop at a signal handler, but the stack goes on. */
	return (function->flags & GO_TOP_FRAME && !text_equal(name, "runtime.sigtramp")) ||
	       IS_ONE_OF(name, "runtime.goexit", "runtime.mstart", "runtime.rt0_go");
}

static bool moves_stack_pointer(const struct go_code *code)
{
	const char *name = code->function.name;

	if (code->table->format != GO_FORMAT_1_16)
		return code->function.flags & GO_WRITES_STACK_POINTER;
	for (size_t i = 0; i < ARRAY_SIZE(switchers); i++)
		if (text_equal(name, switchers[i].name))
			return true;
	return code->function.flags & GO_WRITES_STACK_POINTER ||
	       text_starts(name, "runtime.callCgo") ||
	       IS_ONE_OF(name, "runtime.gogo", "runtime.jmpdefer", "runtime.nanotime1",
			 "runtime.walltime1", "runtime.sigfwd", "racecall");
}

static void draft_signal_return(const struct arch *arch, struct draft *draft)
{
	if (!arch->signal_return)
		return;
	draft->rule = (struct unwind_rule){ .kind = RULE_STEP,
					    .signal = true,
					    .uncalled = true,
					    .return_register = arch->program_counter,
					    .cfa.base = arch->stack_pointer };
	for (u8 number = 0; number < arch->register_count; number++)
		restore(draft, number, (s64)arch->signal_words[number] * arch->word_size);
}

/* The kernel and the runtime have frames return to the first byte of these. */
static bool find_uncalled(const struct go_table *table, u64 address, struct go_function *function)
{
	return go_table_find(table, address, function) && function->start == address &&
	       (text_starts(function->name, "runtime.sigreturn") ||
		text_equal(function->name, "runtime.systemstack_switch"));
}

bool go_frames_draft(const struct image *image, const struct go_table *table,
		     const struct arch *arch, u64 address, bool is_return_address,
		     struct arena *arena, struct draft *draft)
{
	struct go_frame frame = { { arch, table },
				  .is_return_address = is_return_address,
				  .draft = draft };
	struct go_function *function = &frame.code.function;
	bool uncalled = is_return_address && find_uncalled(table, address + 1, function);

	/* The linker also lists C functions, without frame sizes. */
	if (!uncalled && (!go_table_find(table, address, function) || !function->frame_sizes))
		return false;
	frame.at = address + uncalled - function->start;
	frame.code.bytes = image_bytes_at(image, function->start, function->end - function->start);
	frame.size = go_frame_size(&frame.code, frame.at);
	draft->rule.uncalled = uncalled;

	if (frame.size < 0 || draft_clone(&frame))
		return true;
	if (is_outermost(function)) {
		draft->rule.kind = RULE_OUTERMOST;
		draft->rule.migrates = text_equal(function->name, "runtime.goexit");
	} else if (text_starts(function->name, "runtime.sigreturn")) {
		draft_signal_return(arch, draft);
	} else if (moves_stack_pointer(&frame.code)) {
		draft_moving(&frame, arena);
	} else if (is_return_address || !arch->link_register ||
		   !go_has_just_moved(&frame.code, frame.at)) {
		draft_plain(&frame);
	}
	return true;
}
