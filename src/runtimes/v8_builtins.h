/*
 * V8's built-in code has no unwind tables. Much of it has no frame either, and some pops its return
 * address into a register to push arguments under it. So each function is followed from its entry,
 * once, to learn where the return address is at each instruction. Addresses are the file's.
 */
#pragma once

#include "binary/image.h"
#include "disasm/lift.h"

enum v8_role {
	V8_ROLE_OWN, /* it does work of its own, as Array.prototype.map or a lookup does */
	V8_ROLE_GLUE, /* it only gets a call from one function to another */
	V8_ROLE_HANDLER, /* of a bytecode */
	V8_ROLE_INTERPRETER, /* its frame is an interpreted function's */
	V8_ROLE_ENTER_BASELINE, /* it builds its caller's frame */
	V8_ROLE_LEAVE_BASELINE, /* baseline code jumps to it, with its frame */
	V8_ROLE_RESUMES, /* the deoptimizer returns to its start, with an interpreted frame */
	V8_ROLE_CONTINUES, /* the same with another frame, which it then rewrites */
	V8_ROLE_REBUILDS, /* it is not called, and rewrites the stack */
	V8_ROLE_FOREIGN, /* of WebAssembly */
};

#define V8_NOWHERE INT16_MIN

enum v8_framing {
	V8_UNREACHED,
	V8_LOST,
	V8_BARE, /* the frame pointer is the caller's */
	V8_LINKED,
};

/* How things stand before an instruction. It has no padding, and is compared by its bytes. */
struct v8_stance {
	uint16_t framing;
	int16_t depth; /* of the return address from the stack pointer, or V8_NOWHERE */
	u8 holder; /* a register that has the return address, or NO_REGISTER */
	bool has_pushed_link;

	/* Where a handler has the interpreter's place in the bytecode. */
	bool offset_in_register, offset_in_frame;
};

struct v8_place {
	enum v8_role role;
	bool is_entry;
	struct v8_stance stance;
};

struct v8_builtins;

struct v8_builtins *v8_builtins_new(void);
void v8_builtins_free(struct v8_builtins *builtins);
void v8_builtins_add(struct v8_builtins *builtins, const char *name, u64 address, u64 size);
/* Copies their code, and gives its range. False if there is none. */
bool v8_builtins_seal(struct v8_builtins *builtins, const struct image *image, u64 *start,
		      u64 *size);

/* For any byte of an instruction. False if it is not in built-in code. */
bool v8_builtins_find(struct v8_builtins *builtins, u64 address, struct v8_place *place);
/* Takes one instruction off any code. False if there is none, or no decoder. */
bool v8_lift(struct v8_builtins *builtins, struct cursor *code, u64 address, struct lifted *lifted);
