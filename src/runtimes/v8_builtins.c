#include "runtimes/v8_builtins.h"

#include "runtimes/v8_probe_facts.h"

#include <fnmatch.h>

#define MOST_CODE (64 * MIB)
#define LARGEST_BUILTIN MIB
#define DEEPEST 4096

enum { RBP = 6, RSP = 7, R9 = 9 };

/* A stance, from an offset in the function on. */
struct stretch {
	u32 offset;
	struct v8_stance stance;
};

struct builtin {
	u64 start, size;
	enum v8_role role;
	VECTOR(struct stretch) stretches; /* empty until it has been followed */
};

struct v8_builtins {
	VECTOR(struct builtin) all;
	u64 start;
	u8 *code;
	void *decoder;
	bool has_tried_decoder;
};

/* The first that matches counts. */
static const struct {
	const char *pattern;
	enum v8_role role;
} roles[] = {
	{ "*Handler", V8_ROLE_HANDLER },
	{ "*Wasm*", V8_ROLE_FOREIGN },
	{ "InterpreterEntryTrampoline*", V8_ROLE_INTERPRETER },
	{ "BaselineOutOfLinePrologue", V8_ROLE_ENTER_BASELINE },
	{ "BaselineLeaveFrame", V8_ROLE_LEAVE_BASELINE },
	{ "BaselineOutOfLinePrologueDeopt", V8_ROLE_REBUILDS },
	{ "*EnterAt*Bytecode", V8_ROLE_RESUMES },
	{ "ContinueTo*", V8_ROLE_CONTINUES },
	{ "RestartFrameTrampoline", V8_ROLE_REBUILDS },
	{ "Interpreter*Then*", V8_ROLE_GLUE },
	{ "Call_Receiver*", V8_ROLE_GLUE },
	{ "CallFunction_Receiver*", V8_ROLE_GLUE },
	{ "Construct", V8_ROLE_GLUE },
	{ "Construct_*", V8_ROLE_GLUE },
	{ "ConstructFunction", V8_ROLE_GLUE },
	{ "JS*ConstructStub*", V8_ROLE_GLUE },
};

struct v8_builtins *v8_builtins_new(void)
{
	return NEW(struct v8_builtins);
}

void v8_builtins_free(struct v8_builtins *builtins)
{
	vector_foreach(each, &builtins->all)
		vector_free(&each->stretches);
	vector_free(&builtins->all);
	if (builtins->decoder)
		x86_instructions.close(builtins->decoder);
	free(builtins->code);
	free(builtins);
}

void v8_builtins_add(struct v8_builtins *builtins, const char *name, u64 address, u64 size)
{
	struct builtin builtin = { address, size };

	for (size_t i = 0; i < ARRAY_SIZE(roles) && !builtin.role; i++)
		if (!fnmatch(roles[i].pattern, name, 0))
			builtin.role = roles[i].role;
	if (size && size <= LARGEST_BUILTIN && address < BIT(56))
		vector_add(&builtins->all, builtin);
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE(((const struct builtin *)a)->start, ((const struct builtin *)b)->start);
}

bool v8_builtins_seal(struct v8_builtins *builtins, const struct image *image, u64 *start,
		      u64 *size)
{
	u64 end = 0, offset;

	if (!builtins->all.count)
		return false;
	vector_sort(&builtins->all, compare_starts);
	vector_foreach(each, &builtins->all)
		end = MAX(end, each->start + each->size);
	*start = builtins->start = builtins->all.items->start;
	*size = end - *start;
	if (*size > MOST_CODE || !image_offset_of(image, *start, &offset))
		return false;
	builtins->code = reallocate(NULL, *size, 1);
	return image_read(image, offset, builtins->code, *size);
}

bool v8_lift(struct v8_builtins *builtins, struct cursor *code, u64 address, struct lifted *lifted)
{
	if (!builtins->has_tried_decoder)
		error_free(x86_instructions.open(EM_X86_64, SYNTAX_ATT, &builtins->decoder));
	builtins->has_tried_decoder = true;
	if (!builtins->decoder || !code->left)
		return false;
	*lifted = (struct lifted){ .address = address, .through = NO_REGISTER };
	lift_x86(builtins->decoder, *code, lifted);
	cursor_bytes(code, lifted->size);
	return true;
}

static bool is_at(const struct action *action, u8 base, s64 distance)
{
	return action->base == base && action->index == NO_REGISTER && action->constant == distance;
}

static int16_t depth_of(s64 distance)
{
	return (int16_t)(llabs(distance) < DEEPEST ? distance : V8_NOWHERE);
}

static bool is_astray(const struct v8_stance *stance)
{
	return stance->framing == V8_BARE && stance->depth == V8_NOWHERE &&
	       stance->holder == NO_REGISTER;
}

static void overwrite(struct v8_stance *stance, u8 reg)
{
	if (reg == stance->holder)
		stance->holder = NO_REGISTER;
	if (reg == RSP)
		stance->depth = V8_NOWHERE;
	if (reg == RBP)
		stance->framing = V8_LOST;

	stance->offset_in_register &= reg != R9;
}

/* To make room for more arguments, V8 copies the stack down, from the return address on. */
static bool copies_stack(const struct action *action)
{
	return action->kind == ACTION_STORE && action->base == RSP &&
	       action->index != NO_REGISTER && !action->constant;
}

static void follow_store(struct v8_stance *stance, const struct action *action)
{
	bool is_on_stack = action->base == RSP && action->index == NO_REGISTER;

	if (stance->framing == V8_BARE && is_on_stack) {
		if (action->reg != NO_REGISTER && action->reg == stance->holder)
			stance->depth = depth_of(action->constant);
		else if (action->constant == stance->depth)
			stance->depth = V8_NOWHERE;
		stance->has_pushed_link = action->reg == RBP;
	}

	if (is_astray(stance) && copies_stack(action))
		stance->depth = 0;
	/* A handler reaches its caller's frame through a copy of the frame pointer. The number is
	 * the upper half of its word. */
	stance->offset_in_frame |= action->base != RSP && action->index == NO_REGISTER &&
				   (action->constant & ~4LL) == V8_FRAME_OFFSET;
}

static void follow_frame_pointer(struct v8_stance *stance, const struct action *action,
				 enum v8_role role)
{
	bool links = action->kind == ACTION_SET && is_at(action, RSP, 0) && stance->has_pushed_link;
	bool pops = action->kind == ACTION_LOAD && is_at(action, RSP, -V8_WORD);

	stance->has_pushed_link = false;
	if (stance->framing == V8_BARE && links && stance->depth == V8_WORD) {
		stance->framing = V8_LINKED;
		stance->holder = NO_REGISTER;
		stance->depth = V8_NOWHERE;
	} else if (stance->framing == V8_LINKED && action->kind == ACTION_LOAD &&
		   (pops || is_at(action, RBP, 0))) {
		stance->framing = V8_BARE;
		stance->depth = pops ? 0 : V8_NOWHERE;
	} else if (!links || role != V8_ROLE_ENTER_BASELINE) {
		stance->framing = V8_LOST;
	}
}

static void follow_action(struct v8_stance *stance, const struct action *action, enum v8_role role)
{
	bool is_sum = action->kind == ACTION_SET && action->index == NO_REGISTER;
	bool takes_address =
		action->kind == ACTION_LOAD ?
			(stance->framing == V8_LINKED ? is_at(action, RBP, V8_WORD) :
							is_at(action, RSP, stance->depth)) :
			stance->holder != NO_REGISTER && is_sum && is_at(action, stance->holder, 0);

	if (action->kind == ACTION_COMPARE)
		return;
	if (action->kind == ACTION_STORE) {
		follow_store(stance, action);
	} else if (action->reg == RBP) {
		follow_frame_pointer(stance, action, role);
	} else if (action->reg == RSP && is_sum && action->base == RSP) {
		stance->depth = depth_of(stance->depth - action->constant);
	} else if (action->reg != R9 || !is_sum || action->base != R9) {
		overwrite(stance, action->reg);
		stance->holder = takes_address && action->reg != RSP ? action->reg : stance->holder;
	}
}

static void follow_instruction(struct v8_stance *stance, const struct lifted *next,
			       enum v8_role role)
{
	for (u8 i = 0; i < next->action_count; i++)
		follow_action(stance, &next->actions[i], role);
	for (u64 left = next->clobbered; left; left &= left - 1)
		overwrite(stance, (u8)__builtin_ctzll(left));
	/* Code without a frame calls only what leaves the stack as it was. */
	if (next->flow == FLOW_CALL) {
		stance->holder = NO_REGISTER;
		stance->offset_in_register = false;
	}
	/* It has dropped the way back to the baseline code, and stands in for it. */
	if (role == V8_ROLE_ENTER_BASELINE && stance->depth == -V8_WORD &&
	    stance->holder == NO_REGISTER)
		stance->depth = 0;
	if (stance->depth < 0)
		stance->depth = V8_NOWHERE;
}

/* Keeps what is true on both paths, and tells whether that is less than before. */
static bool merge(struct v8_stance *known, struct v8_stance other)
{
	struct v8_stance old = *known;

	if (old.framing == V8_UNREACHED) {
		*known = other;
		return true;
	}
	known->framing = old.framing == other.framing ? old.framing : V8_LOST;
	known->holder = old.holder == other.holder ? old.holder : NO_REGISTER;
	known->depth = (int16_t)(old.depth == other.depth ? old.depth : V8_NOWHERE);
	known->has_pushed_link &= other.has_pushed_link;

	known->offset_in_register &= other.offset_in_register;
	known->offset_in_frame &= other.offset_in_frame;
	return memcmp(known, &old, sizeof(old)) != 0;
}

struct following {
	struct v8_builtins *builtins;
	struct builtin *builtin;
	struct v8_stance *stances; /* for each byte */
	u8 *sizes;
	u32_vector pending;
};

static void reach(struct following *following, u64 offset, struct v8_stance stance)
{
	if (offset < following->builtin->size && merge(&following->stances[offset], stance))
		vector_add(&following->pending, (u32)offset);
}

/* Its addresses are offsets. */
static bool lift_at(const struct following *following, u32 offset, struct lifted *lifted)
{
	const struct builtin *builtin = following->builtin;
	const u8 *bytes = following->builtins->code + (builtin->start - following->builtins->start);
	struct cursor code = cursor_over(bytes + offset, builtin->size - offset, false);

	return v8_lift(following->builtins, &code, offset, lifted);
}

/* A stance can only lose knowledge, so each instruction is visited a few times at the most. */
static void follow_pending(struct following *following)
{
	const struct builtin *builtin = following->builtin;

	while (following->pending.count) {
		u32 offset = following->pending.items[--following->pending.count];
		struct v8_stance stance = following->stances[offset];
		struct lifted next;

		if (!lift_at(following, offset, &next))
			return;
		following->sizes[offset] = next.size;
		follow_instruction(&stance, &next, builtin->role);
		/* A jump to the entry is a last call, as one to another function is. */
		if (next.target && next.flow != FLOW_CALL)
			reach(following, next.target, stance);
		if (!next.stops && next.flow != FLOW_JUMP && next.flow != FLOW_RETURN)
			reach(following, offset + next.size, stance);
	}
}

/* After a last call has dropped its frame, only the way to its jump tells where the return address
 * is: there it is on top of the stack. */
static void follow_back(struct following *following, u32 offset)
{
	struct v8_stance *stance = &following->stances[offset], tried = *stance;
	struct lifted next;

	if (!is_astray(stance) || !lift_at(following, offset, &next))
		return;
	if (next.flow == FLOW_JUMP && (!next.target || next.target >= following->builtin->size))
		stance->depth = 0;
	if (next.flow != FLOW_ON || next.stops || offset + next.size >= following->builtin->size)
		return;

	const struct v8_stance *after = stance + next.size;
	s64 depth = after->depth;
	for (u8 i = 0; i < next.action_count; i++)
		if (next.actions[i].kind == ACTION_SET && next.actions[i].reg == RSP)
			depth += next.actions[i].constant;
	tried.depth = depth_of(depth);
	follow_instruction(&tried, &next, following->builtin->role);
	if (after->framing == V8_BARE && depth >= 0 && tried.depth == after->depth &&
	    !copies_stack(next.actions))
		stance->depth = depth_of(depth);
}

static void follow(struct v8_builtins *builtins, struct builtin *builtin)
{
	AUTO_FREE struct v8_stance *stances = NEW_ARRAY(struct v8_stance, builtin->size);
	AUTO_FREE u8 *sizes = NEW_ARRAY(u8, builtin->size);
	struct following following = { builtins, builtin, stances, sizes };
	struct v8_stance linked = { V8_LINKED, V8_NOWHERE, NO_REGISTER };
	struct v8_stance entry = { V8_BARE, 0, NO_REGISTER, .offset_in_register = true };

	if (builtin->role == V8_ROLE_LEAVE_BASELINE || builtin->role == V8_ROLE_RESUMES)
		entry = linked;
	if (builtin->role == V8_ROLE_REBUILDS || builtin->role == V8_ROLE_CONTINUES)
		entry.framing = V8_LOST;
	reach(&following, 0, entry);
	follow_pending(&following);
	vector_free(&following.pending);
	for (u32 offset = (u32)builtin->size; offset--;)
		follow_back(&following, offset);
	if (builtin->role == V8_ROLE_CONTINUES)
		stances[0] = linked;
	for (u32 offset = 0; offset < builtin->size; offset += sizes[offset] ?: 1) {
		struct v8_stance stance = sizes[offset] ? stances[offset] : (struct v8_stance){ 0 };

		if (!offset ||
		    memcmp(&stance, &vector_last(&builtin->stretches)->stance, sizeof(stance)) != 0)
			vector_add(&builtin->stretches, (struct stretch){ offset, stance });
	}
}

bool v8_builtins_find(struct v8_builtins *builtins, u64 address, struct v8_place *place)
{
	size_t count = vector_partition_point(&builtins->all, each, each->start <= address);
	struct builtin *builtin = count ? vector_at(&builtins->all, count - 1) : NULL;

	if (!builtin || address - builtin->start >= builtin->size)
		return false;
	if (!builtin->stretches.count)
		follow(builtins, builtin);
	count = vector_partition_point(&builtin->stretches, each,
				       each->offset <= address - builtin->start);
	*place = (struct v8_place){ builtin->role, address == builtin->start,
				    vector_at(&builtin->stretches, count - 1)->stance };
	return true;
}
