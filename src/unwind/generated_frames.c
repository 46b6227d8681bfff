#include "unwind/generated_frames.h"

#include "base/text.h"
#include "binary/files.h"
#include "disasm/lift.h"

#define MOST_STEPS 96
#define MOST_BRANCHES 8
#define LARGEST_FRAME (16 * KIB)
#define NOT_LOADED INT64_MIN

/* What the instructions ahead show. */
enum outlook {
	OUTLOOK_NONE,
	OUTLOOK_LINKED,
	OUTLOOK_UNLINKED, /* they link the frame, or return without a link */
	OUTLOOK_LEAVES, /* they jump somewhere, which may be a last call */
};

/* Distances are from the sample's stack pointer. */
struct path {
	u64 address;
	s64 depth; /* of the stack pointer; in the end, of the caller's */
	s64 frame_pointer, link_register; /* where they were loaded from */
	bool saved_frame_pointer, has_called;
};

struct scan {
	const struct arch *arch;
	const void *decoder;
	struct stack_region code;
	bool is_built_in;
	struct path branches[MOST_BRANCHES];
	size_t branch_count;
	u32 steps;
};

static bool follow_action(const struct scan *scan, const struct action *action, struct path *path,
			  enum outlook *outlook)
{
	const struct arch *arch = scan->arch;
	bool from_stack = action->base == arch->stack_pointer && action->index == NO_REGISTER;
	bool sets = action->kind == ACTION_SET, loads = action->kind == ACTION_LOAD;
	s64 place = path->depth + action->constant;

	/* It uses its own slots. The interpreter's handlers are built in, and use their caller's.
	 */
	if (!sets && action->base == arch->frame_pointer && action->constant < 0 &&
	    action->kind != ACTION_COMPARE && !scan->is_built_in) {
		*outlook = OUTLOOK_LINKED;
		return false;
	}
	if (action->kind == ACTION_STORE || action->kind == ACTION_COMPARE) {
		path->saved_frame_pointer |= from_stack && action->reg == arch->frame_pointer;
	} else if (action->reg == arch->stack_pointer) {
		path->depth = place;
		*outlook =
			sets && action->base == arch->frame_pointer ? OUTLOOK_LINKED : OUTLOOK_NONE;
		return sets && from_stack;
	} else if (action->reg == arch->frame_pointer && sets && from_stack) {
		path->depth = place + 2 * arch->word_size;
		*outlook = OUTLOOK_UNLINKED;
		return false;
	} else if (loads && from_stack && action->reg == arch->frame_pointer) {
		path->frame_pointer = path->saved_frame_pointer ? NOT_LOADED : place;
	} else if (loads && from_stack && arch->link_register &&
		   action->reg == arch->link_register) {
		path->link_register = path->saved_frame_pointer ? NOT_LOADED : place;
	}
	return true;
}

static bool lift_next(struct scan *scan, u64 address, struct lifted *lifted)
{
	u64 at = address - scan->code.start;

	if (at >= scan->code.size || scan->steps++ >= MOST_STEPS)
		return false;

	struct cursor code = cursor_over(scan->code.bytes + at, scan->code.size - at, false);
	*lifted = (struct lifted){ .address = address, .through = NO_REGISTER };
	if (scan->decoder)
		lift_x86(scan->decoder, code, lifted);
	else
		lift_arm64(code, lifted);
	return !lifted->stops || lifted->flow == FLOW_RETURN;
}

static enum outlook follow_path(struct scan *scan, struct path *path)
{
	enum outlook outlook = OUTLOOK_NONE;

	for (struct lifted next; lift_next(scan, path->address, &next);) {
		for (u8 i = 0; i < next.action_count; i++)
			if (!follow_action(scan, &next.actions[i], path, &outlook))
				return outlook;
		if (next.clobbered & BIT(scan->arch->stack_pointer))
			break;
		if (next.flow == FLOW_RETURN) {
			path->depth += arch_pushed_by_call(scan->arch);
			return OUTLOOK_UNLINKED;
		}
		path->has_called |= next.flow == FLOW_CALL;
		if (next.flow == FLOW_JUMP &&
		    (next.through != NO_REGISTER ||
		     (scan->is_built_in && next.target - scan->code.start >= scan->code.size))) {
			path->depth += arch_pushed_by_call(scan->arch);
			return OUTLOOK_LEAVES;
		}
		if (next.flow == FLOW_JUMP && next.target <= path->address)
			break;
		if (next.flow == FLOW_BRANCH && next.target > path->address &&
		    scan->branch_count < MOST_BRANCHES) {
			scan->branches[scan->branch_count] = *path;
			scan->branches[scan->branch_count++].address = next.target;
		}
		path->address = next.flow == FLOW_JUMP ? next.target : path->address + next.size;
	}
	return OUTLOOK_NONE;
}

/* What follows a call may never run, and the callee may take its arguments off the stack. */
static enum outlook look_ahead(struct scan *scan, struct path *path)
{
	for (;; *path = scan->branches[--scan->branch_count]) {
		enum outlook outlook = follow_path(scan, path);

		if (outlook == OUTLOOK_LINKED || (outlook && !path->has_called))
			return outlook;
		if (!scan->branch_count)
			return OUTLOOK_NONE;
	}
}

/* V8's built-in code is in a file. This gives the whole function. */
static struct stack_region code_in_file(const struct mapping *mapping, u64 address)
{
	LOCK(&mapping->binary->mutex);
	const struct image *image = binary_executable(mapping->binary);
	u64 offset = mapping_offset(mapping, address), own;
	const struct symbol *function = binary_symbol_at(mapping->binary, offset);

	if (!image || !function || !image_address_of(image, offset, &own))
		return (struct stack_region){ 0 };

	struct cursor code =
		image_bytes_at(image, function->start, function->end - function->start);
	return (struct stack_region){ address - (own - function->start), code.left, code.at };
}

/* The whole function, from a jitdump. V8 also logs its built-in code there. */
static struct stack_region code_in_dump(const struct mapping *mapping, u64 address,
					bool *is_built_in)
{
	const struct jit_dump *dump = &mapping->binary->dump;
	u64 offset = mapping_offset(mapping, address);
	const struct jit_code *code = jit_dump_code_at(dump, offset);

	if (!code || jit_dump_hides_code(dump, code))
		return (struct stack_region){ 0 };

	const struct symbol *function = &code->symbol;
	*is_built_in = dump->is_of_v8 && (text_starts(function->raw_name, "Builtin:") ||
					  text_starts(function->raw_name, "BytecodeHandler:"));
	return (struct stack_region){ address - (offset - function->start),
				      function->end - function->start,
				      jit_dump_bytes(dump).at + function->start };
}

static bool can_decode(struct unwinder *unwinder, const struct arch *arch)
{
	if (arch == &arch_x86_64 && !unwinder->has_tried_decoder) {
		error_free(x86_instructions.open(EM_X86_64, SYNTAX_ATT, &unwinder->decoder));
		unwinder->has_tried_decoder = true;
	}
	return arch == &arch_arm64 || (arch == &arch_x86_64 && unwinder->decoder);
}

void generated_frames_close(struct unwinder *unwinder)
{
	if (unwinder->decoder)
		x86_instructions.close(unwinder->decoder);
	unwinder->decoder = NULL;
}

static bool holds_code(const struct space *space, const struct stack_memory *memory,
		       const struct arch *arch, u64 place)
{
	const struct mapping *mapping;
	u64 word;

	return stack_memory_read(memory, place, arch->word_size, &word) &&
	       (mapping = space_find(space, word & arch->address_mask)) && mapping->executable;
}

/* Whether there is a return address where a frame without a link would have it. */
static bool may_be_unlinked(const struct space *space, const struct stack_memory *memory,
			    const struct frame_state *state, s64 depth)
{
	const struct arch *arch = state->arch;
	u64 linked;

	if (!arch->link_register)
		return holds_code(space, memory, arch,
				  state->values[arch->stack_pointer] + (u64)depth -
					  arch->word_size);
	return !stack_memory_read(memory, state->values[arch->frame_pointer] + arch->word_size,
				  arch->word_size, &linked) ||
	       (linked ^ state->values[arch->link_register]) & arch->address_mask;
}

static bool may_be_returned_to(const struct space *space, const struct arch *arch, u64 word)
{
	u64 call = (word & arch->address_mask) - 1;
	const struct mapping *mapping = space_find(space, call);

	return mapping && mapping->executable &&
	       (binary_is_generated(mapping->binary) || !arch->preserved ||
		binary_call_ends_at(mapping->binary, arch, mapping_offset(mapping, call)));
}

/* A frame without a link has its return address below the place that the frame pointer names. */
static bool skips_a_frame(const struct space *space, const struct stack_memory *memory,
			  const struct frame_state *state)
{
	const struct arch *arch = state->arch;
	u64 end = state->values[arch->frame_pointer], start = state->values[arch->stack_pointer],
	    word;

	for (u64 place = start; place < end && end - start < LARGEST_FRAME;
	     place += arch->word_size)
		if (stack_memory_read(memory, place, arch->word_size, &word) &&
		    may_be_returned_to(space, arch, word))
			return true;
	return end - start >= LARGEST_FRAME;
}

static const struct unwind_rule *draft_unlinked(const struct arch *arch, const struct path *path,
						struct draft *draft)
{
	s64 return_address =
		arch->link_register ? path->link_register : path->depth - arch->word_size;

	draft->rule = (struct unwind_rule){
		RULE_STEP, .return_register = arch->link_register ?: arch->program_counter,
		.cfa = { .base = arch->stack_pointer, .offset = path->depth }, .saved = draft->room
	};
	if (return_address != NOT_LOADED)
		draft->room[draft->rule.count++] =
			(struct unwind_formula){ .base = arch->stack_pointer,
						 .offset = return_address,
						 .target = draft->rule.return_register };
	if (path->frame_pointer != NOT_LOADED)
		draft->room[draft->rule.count++] =
			(struct unwind_formula){ .base = arch->stack_pointer,
						 .offset = path->frame_pointer,
						 .target = arch->frame_pointer };
	return &draft->rule;
}

const struct unwind_rule *generated_frame_rule(struct unwinder *unwinder, const struct space *space,
					       const struct frame_state *state,
					       const struct stack_memory *memory,
					       const struct unwind_rule *linked, struct draft *room)
{
	static const struct unwind_rule none = { RULE_NONE };
	const struct arch *arch = state->arch;

	if (!state->interrupted)
		return !unwinder->trusts_links && skips_a_frame(space, memory, state) ? &none :
											linked;

	struct path path = { state->values[arch->program_counter], 0, NOT_LOADED, NOT_LOADED };
	const struct mapping *mapping = space_find(space, path.address);
	bool is_built_in = !binary_is_generated(mapping->binary);
	enum outlook outlook = OUTLOOK_NONE;
	struct stack_region code =
		is_built_in ? code_in_file(mapping, path.address) : unwinder->code;

	if (!unwinder->dumps.find && unwinder->times_dumps &&
	    mapping->binary->kind == BINARY_JIT_DUMP)
		code = code_in_dump(mapping, path.address, &is_built_in);
	if (can_decode(unwinder, arch))
		outlook = look_ahead(
			&(struct scan){ arch, arch == &arch_x86_64 ? unwinder->decoder : NULL, code,
					is_built_in },
			&path);

	bool in_doubt = outlook != OUTLOOK_LINKED &&
			may_be_unlinked(space, memory, state,
					outlook ? path.depth : arch_pushed_by_call(arch));
	/* Most built-in functions have no frame, and end in a jump. */
	if (outlook == OUTLOOK_UNLINKED || (outlook == OUTLOOK_LEAVES && is_built_in && in_doubt))
		return draft_unlinked(arch, &path, room);
	if (outlook == OUTLOOK_LINKED)
		return linked;
	return in_doubt || (!unwinder->trusts_links && skips_a_frame(space, memory, state)) ?
		       &none :
		       linked;
}
