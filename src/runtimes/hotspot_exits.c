#include "runtimes/hotspot_exits.h"

#include "disasm/lift.h"

#define MOST_STEPS 4096
#define MOST_STORES 48
#define MOST_FORKS 64
#define GENERAL_REGISTERS 16
/* r15 points to the VM's data on the thread, which is not on the stack. */
#define THREAD_REGISTER 15
/* rbx, rbp, rsp and r12 to r15. */
#define KEPT_BY_CALLS 0xf0c8ULL
#define FARTHEST (1 << 24)

static const struct jvm_value unknown = { NO_REGISTER };

struct store {
	struct jvm_value place, value;
};

struct path {
	u64 address;
	struct jvm_value registers[SCRATCH_REGISTER + 1];
	u8 last_symbol; /* a stack pointer that is computed gets a symbol that no register has */
	u8 store_count;
	struct store stores[MOST_STORES];
};

struct search {
	const struct jvm *jvm;
	const struct jvm_blob *blob;
	VECTOR(struct path) forks;
	struct pair_map seen;
	struct jvm_exit exit;
	struct jvm_exit if_it_throws; /* counts only if no path does better */
};

static bool is_same(struct jvm_value a, struct jvm_value b)
{
	return a.reg == b.reg && a.loads == b.loads && a.places[0] == b.places[0] &&
	       a.places[1] == b.places[1] && a.offset == b.offset;
}

static struct jvm_value plus(struct jvm_value value, s64 constant)
{
	if (value.reg == NO_REGISTER || constant <= -FARTHEST || constant >= FARTHEST ||
	    llabs(value.offset + constant) >= FARTHEST)
		return unknown;
	value.offset += (s32)constant;
	return value;
}

static struct jvm_value load(const struct path *path, struct jvm_value place)
{
	for (u8 i = 0; i < path->store_count; i++)
		if (is_same(path->stores[i].place, place))
			return path->stores[i].value;
	if (place.reg >= THREAD_REGISTER || place.loads == ARRAY_SIZE(place.places))
		return unknown;
	place.places[place.loads++] = place.offset;
	place.offset = 0;
	return place;
}

static bool store(struct path *path, struct jvm_value place, struct jvm_value value)
{
	u8 i = 0;

	while (i < path->store_count && !is_same(path->stores[i].place, place))
		i++;
	if (i == MOST_STORES)
		return false;
	path->stores[i] = (struct store){ place, value };
	path->store_count = (u8)MAX(path->store_count, i + 1);
	return true;
}

static struct jvm_value value_of(const struct path *path, u8 reg)
{
	return reg <= SCRATCH_REGISTER ? path->registers[reg] : unknown;
}

static bool set(struct path *path, u8 reg, struct jvm_value value)
{
	if (reg == JVM_RSP && value.reg == NO_REGISTER) {
		if (path->last_symbol == NO_REGISTER - 1)
			return false;
		value = (struct jvm_value){ ++path->last_symbol };
	}
	if (reg <= SCRATCH_REGISTER)
		path->registers[reg] = value;
	return true;
}

/* False if the path has too much to keep track of. */
static bool act(struct path *path, const struct action *action)
{
	struct jvm_value operand = action->index == NO_REGISTER ?
					   plus(value_of(path, action->base), action->constant) :
					   unknown;
	bool is_word = action->size == sizeof(u64) && operand.reg != NO_REGISTER;

	switch (action->kind) {
	case ACTION_COMPARE:
		return true;
	case ACTION_STORE:
		return !is_word || (action->base != JVM_RSP && action->base != JVM_RBP) ||
		       store(path, operand, value_of(path, action->reg));
	case ACTION_LOAD:
		return set(path, action->reg, is_word ? load(path, operand) : unknown);
	default:
		return set(path, action->reg, action->kind == ACTION_SET ? operand : unknown);
	}
}

static bool run(struct path *path, const struct lifted *lifted)
{
	u64 lost = lifted->clobbered | (lifted->flow == FLOW_CALL ? ~KEPT_BY_CALLS : 0);

	for (u8 i = 0; i < lifted->action_count; i++)
		if (!act(path, &lifted->actions[i]))
			return false;
	for (u8 reg = 0; reg <= SCRATCH_REGISTER; reg++)
		if (lost & BIT(reg) && !set(path, reg, unknown))
			return false;
	return true;
}

/* The return address is on top of the stack, as at a return or at a jump to another function. */
static struct jvm_exit by_return(const struct path *path)
{
	struct jvm_value top = path->registers[JVM_RSP];

	return (struct jvm_exit){
		EXIT_PLAIN, load(path, top), plus(top, JVM_WORD), path->registers[JVM_RBP],
		is_same(path->registers[JVM_R13], (struct jvm_value){ JVM_R13 })
	};
}

static struct jvm_exit by_size(const struct path *path, s64 size)
{
	struct jvm_value end = plus(path->registers[JVM_RSP], size);

	return (struct jvm_exit){ size >= 2 * JVM_WORD ? EXIT_PLAIN : EXIT_UNKNOWN,
				  load(path, plus(end, -JVM_WORD)), end,
				  load(path, plus(end, -2 * JVM_WORD)) };
}

/* The return address has been taken off the stack, into a register. */
static struct jvm_exit by_register(const struct path *path, u8 reg)
{
	return (struct jvm_exit){ EXIT_PLAIN, value_of(path, reg), path->registers[JVM_RSP],
				  path->registers[JVM_RBP] };
}

static struct jvm_exit at_indirect_jump(struct search *search, const struct path *path,
					const struct action *target)
{
	const struct jvm_blob *blob = search->blob;
	u8 reg = target->kind == ACTION_SET ? target->base : NO_REGISTER;
	struct jvm_exit exit = by_return(path);

	switch (blob->kind) {
	case BLOB_IS_COMPILED: /* a switch */
		return by_size(path, blob->frame_size);
	case BLOB_IS_ADAPTER:
		exit.stack_pointer = path->registers[JVM_R13];
		return exit;
	case BLOB_IS_WRAPPER: /* one that links a method handle */
	case BLOB_IS_DISPATCH:
	case BLOB_IS_LINKER:
		return exit;
	case BLOB_IS_INTERPRETER:
		/* A handler of exceptions is reached through rbx, with the return address in rdx.
		 */
		return reg == NO_REGISTER ? exit :
					    by_register(path, reg == JVM_RBX ? JVM_RDX : reg);
	default:
		if (reg == JVM_RBX && !blob->frame_size)
			search->if_it_throws = by_register(path, JVM_RDX);
		return (struct jvm_exit){ EXIT_UNKNOWN };
	}
}

/* The interpreter uses rbp for nothing but its frame, and goes from one bytecode to the next
 * through a table. */
static struct jvm_exit in_interpreter(const struct path *path, const struct lifted *next)
{
	bool has_same_frame = is_same(path->registers[JVM_RBP], (struct jvm_value){ JVM_RBP });

	for (const struct action *each = next->actions; each < next->actions + next->action_count;
	     each++) {
		if (each->kind == ACTION_SET && each->reg == JVM_RBP && each->base == JVM_RSP) {
			struct jvm_exit exit = by_size(path, 2 * JVM_WORD);

			exit.kind = EXIT_ENTERING;
			exit.stack_pointer = path->registers[JVM_R13];
			return exit;
		}
		if (each->base == JVM_RBP ||
		    (next->flow == FLOW_JUMP && each->index != NO_REGISTER))
			return (struct jvm_exit){ has_same_frame ? EXIT_INTERPRETED : EXIT_PLAIN,
						  unknown, unknown, unknown };
	}
	return (struct jvm_exit){ EXIT_UNKNOWN };
}

/* What an instruction shows before it runs. */
static struct jvm_exit exit_at(struct search *search, const struct path *path,
			       const struct lifted *next)
{
	const struct jvm_blob *blob = search->blob;

	if (blob->kind == BLOB_IS_INTERPRETER) {
		struct jvm_exit exit = in_interpreter(path, next);

		if (exit.kind)
			return exit;
	}
	if (blob->kind == BLOB_IS_COMPILED &&
	    (next->flow == FLOW_CALL ? jvm_scope_at(blob, next->address + next->size) :
				       jvm_polls_at(blob, next->address)))
		return by_size(path, blob->frame_size);
	if (next->flow == FLOW_JUMP && next->through != NO_REGISTER)
		return at_indirect_jump(search, path, next->actions);
	if (next->flow == FLOW_RETURN)
		return by_return(path);
	if (next->flow != FLOW_JUMP || jvm_blob_code(blob, next->target).left)
		return (struct jvm_exit){ EXIT_UNKNOWN };
	if (blob->kind != BLOB_IS_INTERPRETER && blob->kind != BLOB_IS_STUB)
		return by_return(path);
	/* On an exception, a stub with a frame may hand that on, or drop its return address. */
	if (!blob->frame_size)
		search->if_it_throws = by_return(path);
	return (struct jvm_exit){ EXIT_UNKNOWN };
}

/* A return address is passed on as it is, but for a safepoint's, whose frame has a fixed size. */
static bool is_usable(const struct jvm_exit *exit)
{
	return exit->kind == EXIT_INTERPRETED ||
	       (exit->kind && exit->program_counter.reg < GENERAL_REGISTERS &&
		!exit->program_counter.offset);
}

static void follow(struct search *search, struct path *path)
{
	while (search->seen.count < MOST_STEPS &&
	       !pair_map_get(&search->seen, path->address, 0).number) {
		struct lifted next = { .address = path->address, .through = NO_REGISTER };

		pair_map_set(&search->seen, path->address, 0, true);
		lift_x86(search->jvm->decoder, jvm_blob_code(search->blob, path->address), &next);
		if (next.stops)
			return;

		struct jvm_exit exit = exit_at(search, path, &next);
		if (is_usable(&exit))
			search->exit = exit;
		if (exit.kind || (next.through != NO_REGISTER && next.flow == FLOW_JUMP) ||
		    !run(path, &next))
			return;
		if (next.flow == FLOW_BRANCH && search->forks.count < MOST_FORKS) {
			path->address = next.target;
			vector_add(&search->forks, *path);
		}
		path->address = next.flow == FLOW_JUMP ? next.target : next.address + next.size;
	}
}

static void begin(struct path *path, u64 address)
{
	path->address = address;
	path->last_symbol = SCRATCH_REGISTER;
	path->store_count = 0;
	for (u8 reg = 0; reg <= SCRATCH_REGISTER; reg++)
		path->registers[reg] =
			reg < GENERAL_REGISTERS ? (struct jvm_value){ reg } : unknown;
}

struct jvm_exit jvm_exit_from(const struct jvm *jvm, const struct jvm_blob *blob, u64 address)
{
	struct search search = { jvm, blob };
	struct path path;

	begin(&path, address);
	for (follow(&search, &path); !search.exit.kind && search.forks.count;) {
		path = search.forks.items[--search.forks.count];
		follow(&search, &path);
	}
	vector_free(&search.forks);
	pair_map_free(&search.seen);
	return !search.exit.kind && is_usable(&search.if_it_throws) ? search.if_it_throws :
								      search.exit;
}

struct jvm_exit jvm_exit_by_size(const struct jvm_blob *blob)
{
	struct path path;

	begin(&path, 0);
	return by_size(&path, blob->frame_size);
}
