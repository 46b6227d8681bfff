/* From a frame of HotSpot's generated code to its caller, and to the Java methods in it. */
#pragma once

#include "runtimes/hotspot_exits.h"
#include "runtimes/hotspot_scopes.h"

/* An interpreted frame, in words from rbp. */
enum {
	SLOT_RETURN_ADDRESS = 1,
	SLOT_LINK = 0,
	SLOT_CALLERS_STACK = -1,
	SLOT_METHOD = -3,
	SLOT_POOL_CACHE = -6,
	SLOT_BYTECODE = -8,
};

/* What is the same for all frames at one instruction. */
struct jvm_site {
	struct jvm_blob *blob;
	u64 address;
	bool is_return_address;
	bool is_plausible; /* a frame can be there */
	struct jvm_exit exit;
	struct jvm_calls calls; /* of a compiled method, once they have been asked for */
	const char *stub_name; /* likewise */
};

/* NULL if it is not certain which code the frame is in. */
struct jvm_site *jvm_site_of(struct jvm *jvm, const struct frame_state *state,
			     const struct stack_memory *memory);
enum guidance jvm_step(struct jvm *jvm, struct guided_step *step);
/* The method and line of a frame in the interpreter that has one. The method may be NULL. */
struct jvm_call jvm_interpreted_call(struct jvm *jvm, const struct jvm_site *site,
				     const struct frame_state *state,
				     const struct stack_memory *memory);
