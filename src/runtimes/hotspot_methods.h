/* Java methods: their names, source files and lines. */
#pragma once

#include "runtimes/hotspot_vm.h"

/* Its names and lines never change. */
struct jvm_method {
	struct jvm_lease lease;
	bool lasts; /* its class is never unloaded */
	u64 checked_at; /* it was last read after this time */
	u64 parts; /* a hash of where the VM keeps its parts */
	u64 bytecode, bytecode_size;
	u64 pool_cache; /* an interpreted frame holds this too */
	const char *name, *file;
	struct cursor lines;
	u32 first_line, last_line;
	u64 function;
};

/* The method that the sample's stack had at that address, or NULL. */
struct jvm_method *jvm_method_at(struct jvm *jvm, u64 address);
/* The line of an offset in the bytecode, which is negative if unknown. 0 if there is none. */
u32 jvm_method_line(const struct jvm *jvm, const struct jvm_method *method, s64 offset);
/* False if it surely calls no method, so that none can be inlined into it. */
bool jvm_method_may_call(const struct jvm *jvm, const struct jvm_method *method);
/* The made-up address of a frame. */
u64 jvm_method_frame(const struct jvm *jvm, struct jvm_method *method, u32 line);
