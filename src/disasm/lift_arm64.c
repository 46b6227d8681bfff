/* Decodes by the groups of the A64 encoding. Only the general registers are of interest. */
#include "disasm/lift.h"

enum { LINK = 30, SP = 31 };

static u32 field(u32 word, u32 lowest, u32 width)
{
	return word >> lowest & ((1U << width) - 1);
}

static s64 signed_field(u32 word, u32 lowest, u32 width)
{
	s64 value = field(word, lowest, width);

	return value - ((value & (s64)BIT(width - 1)) << 1);
}

/* Number 31 is the stack pointer in some fields, and a register that is always zero in others. */
static u8 or_stack(u32 word, u32 lowest)
{
	return (u8)field(word, lowest, 5);
}

static u8 or_zero(u32 word, u32 lowest)
{
	return or_stack(word, lowest) == SP ? NO_REGISTER : or_stack(word, lowest);
}

static void clobber(struct lifted *lifted, u8 reg)
{
	if (reg != NO_REGISTER)
		lifted->clobbered |= BIT(reg);
}

static void narrow(struct lifted *lifted, u8 reg, u8 source, u32 size, bool is_signed)
{
	struct action *action = lifted_add(lifted, ACTION_NARROW, reg, source, 0);

	action->size = (u8)size;
	action->is_signed = is_signed;
}

static void lift_add_immediate(u32 word, struct lifted *lifted)
{
	bool subtracts = field(word, 30, 1), sets_flags = field(word, 29, 1);
	s64 constant = (s64)field(word, 10, 12) << 12 * field(word, 22, 1);
	u8 target = sets_flags ? or_zero(word, 0) : or_stack(word, 0);

	lifted->keeps_flags = !sets_flags;
	if (target == NO_REGISTER && subtracts)
		lifted_add(lifted, ACTION_COMPARE, or_stack(word, 5), NO_REGISTER, constant);
	else if (target != NO_REGISTER && field(word, 31, 1))
		lifted_add(lifted, ACTION_SET, target, or_stack(word, 5),
			   subtracts ? -constant : constant);
	else
		clobber(lifted, target);
}

static void lift_move_wide(u32 word, u8 target, struct lifted *lifted)
{
	u32 shift = 16 * field(word, 21, 2), operation = field(word, 29, 2);
	u64 value = (u64)field(word, 5, 16) << shift;

	value = operation ? value : ~value;
	if (operation == 3) /* movk */
		lifted_add(lifted, ACTION_INSERT, target, NO_REGISTER, field(word, 5, 16))->size =
			(u8)shift;
	else
		lifted_add(lifted, ACTION_SET, target, NO_REGISTER,
			   (s64)(field(word, 31, 1) ? value : (u32)value));
}

static void lift_immediate(u32 word, struct lifted *lifted)
{
	u32 group = field(word, 23, 3);
	u8 target = or_zero(word, 0);

	if (group == 2) {
		lift_add_immediate(word, lifted);
	} else if (group == 4 && field(word, 29, 2) == 3) { /* ands */
		lifted->keeps_flags = false;
		clobber(lifted, target);
	} else if ((word & 0x7f9f8000) == 0x12000000 && field(word, 22, 1) == field(word, 31, 1)) {
		/* and, with a run of the lowest bits */
		lifted_add(lifted, ACTION_MASK, or_stack(word, 0), NO_REGISTER,
			   field(word, 21, 1) ? -1 : (s64)BIT(field(word, 10, 5) + 1) - 1);
	} else if (group == 3 || group == 4) {
		clobber(lifted, or_stack(word, 0));
	} else if (group < 2 && target != NO_REGISTER) { /* adr, adrp */
		u64 distance = (u64)signed_field(word, 5, 19) << 2 | field(word, 29, 2);

		lifted_add(lifted, ACTION_SET, target, NO_REGISTER,
			   (s64)(field(word, 31, 1) ?
					 (lifted->address & ~0xfffULL) + (distance << 12) :
					 lifted->address + distance));
	} else if (group == 5 && target != NO_REGISTER) {
		lift_move_wide(word, target, lifted);
	} else {
		clobber(lifted, target);
	}
}

static void lift_add_register(u32 word, struct lifted *lifted)
{
	bool extends = field(word, 21, 1), subtracts = field(word, 30, 1);
	bool sets_flags = field(word, 29, 1);
	u8 target = extends && !sets_flags ? or_stack(word, 0) : or_zero(word, 0);
	u8 base = extends ? or_stack(word, 5) : or_zero(word, 5), index = or_zero(word, 16);
	u32 shift = field(word, 10, extends ? 3 : 6), size = 1U << field(word, 13, 2);

	lifted->keeps_flags = !sets_flags;
	if (!field(word, 31, 1) || field(word, 22, 2) || shift > 4) {
		clobber(lifted, target);
		return;
	}
	if (extends && size < sizeof(u64)) {
		narrow(lifted, SCRATCH_REGISTER, index, size, field(word, 15, 1));
		index = SCRATCH_REGISTER;
	}
	if (target != NO_REGISTER) {
		struct action *sum = lifted_add(lifted, ACTION_SET, target, base, 0);

		sum->index = index;
		sum->scale = (int16_t)((subtracts ? -1 : 1) * (1 << shift));
	} else if (subtracts && !shift && base != NO_REGISTER) {
		lifted_add(lifted, ACTION_COMPARE, base, index, 0);
	}
}

static void lift_register(u32 word, struct lifted *lifted)
{
	u8 target = or_zero(word, 0);

	if ((word & 0x1f000000) == 0x0b000000) {
		lift_add_register(word, lifted);
	} else if ((word & 0x7fe0ffe0) == 0x2a0003e0 && target != NO_REGISTER) { /* mov */
		if (field(word, 31, 1))
			lifted_add(lifted, ACTION_SET, target, or_zero(word, 16), 0);
		else
			narrow(lifted, target, or_zero(word, 16), sizeof(u32), false);
	} else {
		lifted->keeps_flags = false;
		/* Neither ccmp nor the signing of a pointer changes what we follow. */
		if ((word & 0x1fe00000) != 0x1a400000 && (word & 0xffff0000) != 0xdac10000)
			clobber(lifted, target);
	}
}

static void lift_indirect(u32 word, struct lifted *lifted)
{
	u32 operation = field(word, 21, 3);

	lifted->flow = operation == 0 ? FLOW_JUMP : operation == 1 ? FLOW_CALL : FLOW_RETURN;
	/* retaa and retab name no register. */
	lifted->through = operation == 2 && field(word, 11, 1) ? LINK : or_zero(word, 5);
	lifted->stops = operation > 2 || lifted->through == NO_REGISTER;
}

static void lift_control(u32 word, struct lifted *lifted)
{
	static const u8 conditions[16] = {
		[0] = WHEN_EQUAL, [1] = WHEN_UNEQUAL, [8] = WHEN_ABOVE, [9] = WHEN_NOT_ABOVE
	};

	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		lifted->flow = field(word, 31, 1) ? FLOW_CALL : FLOW_JUMP;
		lifted->target = lifted->address + (u64)signed_field(word, 0, 26) * 4;
	} else if ((word & 0x7c000000) == 0x34000000) { /* cbz, tbz and their opposites */
		lifted->flow = FLOW_BRANCH;
		lifted->target = lifted->address +
				 (u64)signed_field(word, 5, field(word, 25, 1) ? 14 : 19) * 4;
	} else if (word >> 24 == 0x54) {
		lifted->flow = FLOW_BRANCH;
		lifted->condition = conditions[field(word, 0, 4)];
		lifted->target = lifted->address + (u64)signed_field(word, 5, 19) * 4;
	} else if ((word & 0xfe000000) == 0xd6000000) {
		lift_indirect(word, lifted);
	} else if ((word & 0xffe0001f) == 0xd4000001) { /* svc */
		lifted->calls_system = true;
		clobber(lifted, 0);
	} else if ((word & 0xffc00000) == 0xd5000000) { /* hints, barriers, msr and mrs */
		lifted->pads = word == 0xd503201f;
		clobber(lifted, field(word, 21, 1) ? or_zero(word, 0) : NO_REGISTER);
	} else {
		lifted->stops = true;
	}
}

/* `reg` is NO_REGISTER for the zero register and for vector registers. */
static struct action *transfer(struct lifted *lifted, bool loads, u8 reg, u8 base, s64 offset,
			       u32 size)
{
	struct action *action =
		lifted_add(lifted, loads ? ACTION_LOAD : ACTION_STORE,
			   loads && reg == NO_REGISTER ? SCRATCH_REGISTER : reg, base, offset);

	action->size = (u8)size;
	return action;
}

static void lift_pair(u32 word, struct lifted *lifted)
{
	bool is_vector = field(word, 26, 1), loads = field(word, 22, 1);
	u32 mode = field(word, 23, 2), kind = field(word, 30, 2);
	u32 size = is_vector ? 4U << kind : 4U << (kind >> 1);
	bool with_tag = !is_vector && !loads && kind == 1; /* stgp */
	s64 offset = signed_field(word, 15, 7) * (with_tag ? 16 : size);
	u8 base = or_stack(word, 5), regs[] = { or_zero(word, 0), or_zero(word, 10) };

	/* A register that is also the base is loaded last. */
	for (u32 i = 0, which = regs[0] == base; i < 2; i++, which ^= 1)
		transfer(lifted, loads, is_vector ? NO_REGISTER : regs[which], base,
			 (mode == 1 ? 0 : offset) + which * size, size);
	if (mode & 1)
		lifted_add(lifted, ACTION_SET, base, base, offset);
}

static void lift_single(u32 word, struct lifted *lifted)
{
	bool is_vector = field(word, 26, 1);
	u32 operation = field(word, 22, 2), mode = field(word, 10, 2);
	u32 size = is_vector && operation > 1 ? 16 : 1U << field(word, 30, 2);
	bool loads = is_vector ? operation & 1 : operation;
	bool prefetches = !is_vector && size == sizeof(u64) && operation == 2;
	u8 base = or_stack(word, 5), reg = is_vector || prefetches ? NO_REGISTER : or_zero(word, 0);
	struct action *action;

	if (field(word, 24, 1)) {
		action = transfer(lifted, loads, reg, base, field(word, 10, 12) * size, size);
	} else if (!field(word, 21, 1)) {
		s64 offset = signed_field(word, 12, 9);

		action = transfer(lifted, loads, reg, base, mode == 1 ? 0 : offset, size);
		if (mode & 1)
			lifted_add(lifted, ACTION_SET, base, base, offset);
	} else if (mode == 2) {
		action = transfer(lifted, loads, reg, base, 0, size);
		action->index = or_zero(word, 16);
		action->scale = (int16_t)(field(word, 12, 1) ? size : 1);
	} else { /* atomic operations, and loads through signed pointers */
		clobber(lifted, or_zero(word, 0));
		clobber(lifted, mode == 3 ? base : NO_REGISTER);
		return;
	}
	action->is_signed = operation > 1;
}

static void lift_exclusive(u32 word, struct lifted *lifted)
{
	bool ordered = field(word, 23, 1), loads = field(word, 22, 1), paired = field(word, 21, 1);

	if (paired && (ordered || !field(word, 31, 1))) { /* cas, casp */
		clobber(lifted, or_zero(word, 16));
		clobber(lifted, ordered ? NO_REGISTER : or_zero(word | 1U << 16, 16));
	} else if (loads) {
		clobber(lifted, or_zero(word, 0));
		clobber(lifted, paired ? or_zero(word, 10) : NO_REGISTER);
	} else if (!ordered) {
		clobber(lifted, or_zero(word, 16));
	}
}

/* ld1, st1 and their like, which may step their base by a register or by what they transfer. */
static void lift_structures(u32 word, struct lifted *lifted)
{
	static const u8 registers[16] = {
		[0] = 4, [2] = 4, [4] = 3, [6] = 3, [7] = 1, [8] = 2, [10] = 2
	};
	u8 base = or_stack(word, 5);

	if (!field(word, 23, 1))
		return;
	if (field(word, 24, 1) || or_zero(word, 16) != NO_REGISTER)
		clobber(lifted, base);
	else
		lifted_add(lifted, ACTION_SET, base, base,
			   registers[field(word, 12, 4)] * (8 << field(word, 30, 1)));
}

static void lift_memory(u32 word, struct lifted *lifted)
{
	if (field(word, 28, 2) == 2) {
		lift_pair(word, lifted);
	} else if (field(word, 28, 2) == 3) {
		lift_single(word, lifted);
	} else if ((word & 0x3f000000) == 0x08000000) {
		lift_exclusive(word, lifted);
	} else if ((word & 0xbe000000) == 0x0c000000) {
		lift_structures(word, lifted);
	} else if ((word & 0x3b000000) == 0x18000000) { /* from a literal */
		if (!field(word, 26, 1) && field(word, 30, 2) != 3)
			clobber(lifted, or_zero(word, 0));
	} else { /* tags, unscaled ordered accesses, and copies of memory */
		clobber(lifted, or_zero(word, 0));
		clobber(lifted, field(word, 10, 1) ? or_stack(word, 5) : NO_REGISTER);
	}
}

/* The few vector and floating-point instructions that write a general register. */
static void lift_vector(u32 word, struct lifted *lifted)
{
	bool converts = (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000;
	bool from_general = field(word, 17, 2) == 1 || field(word, 16, 3) == 7;

	lifted->keeps_flags = false;
	if ((word & 0xffa0f000) == 0x04205000) /* addvl, addpl */
		clobber(lifted, or_stack(word, 0));
	else if ((converts && !from_general) ||
		 (word & 0xbfe0ec00) == 0x0e002c00 || /* smov, umov */
		 (word & 0xfffff800) == 0x04bf5000 || /* rdvl */
		 (word & 0xff20e000) == 0x0420e000 || /* counts of elements */
		 (word & 0xff3fc000) == 0x25208000 || (word & 0xff38f800) == 0x25288800 ||
		 (word & 0xff2ee000) == 0x0520a000) /* lasta and its like */
		clobber(lifted, or_zero(word, 0));
}

void lift_arm64(struct cursor code, struct lifted *lifted)
{
	u32 word = cursor_u32(&code), group = field(word, 25, 4);

	lifted->size = sizeof(word);
	lifted->keeps_flags = true;
	if (lifted->address % sizeof(word) || group < 2 || group == 3) {
		lifted->stops = true;
		lifted->pads = !word;
	} else if ((group & 0xe) == 8) {
		lift_immediate(word, lifted);
	} else if ((group & 0xe) == 0xa) {
		lift_control(word, lifted);
	} else if ((group & 5) == 4) {
		lift_memory(word, lifted);
	} else if ((group & 7) == 5) {
		lift_register(word, lifted);
	} else {
		lift_vector(word, lifted);
	}
}
