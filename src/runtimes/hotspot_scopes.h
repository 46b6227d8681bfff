/*
 * Which Java methods, inlined ones included, an instruction of compiled code belongs to.
 *
 * The compilers say that only at calls and safepoints, unless -XX:+DebugNonSafepoints is given. The
 * next such point may be in quite another inlined method. So an instruction between points gets the
 * frames that all the points just before it and just after it have in common, or those of the loop
 * that it is in.
 */
#pragma once

#include "runtimes/hotspot_blobs.h"
#include "runtimes/hotspot_methods.h"

struct jvm_call {
	struct jvm_method *method;
	u32 line;
};

/* The innermost is first. They are in the VM's arena. */
struct jvm_calls {
	struct jvm_call *items;
	size_t count;
	bool may_lack_some; /* small methods that are inlined into the first */
	const char *unknown_loop; /* if it may lack any, the name of a frame that stands for them */
};

/* There are none if a method cannot be named. */
struct jvm_calls jvm_calls_at(struct jvm *jvm, struct jvm_blob *blob, u64 address,
			      bool is_return_address);
