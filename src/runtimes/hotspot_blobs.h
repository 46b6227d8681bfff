/* The pieces of HotSpot's code cache, which it calls blobs. */
#pragma once

#include "runtimes/hotspot_vm.h"

enum jvm_blob_kind {
	BLOB_IS_COMPILED, /* by C1 or C2 */
	BLOB_IS_WRAPPER, /* of a native method */
	BLOB_IS_INTERPRETER,
	BLOB_IS_ADAPTER, /* between the interpreter's way to call and the compilers' */
	BLOB_IS_DISPATCH, /* it finds a method and jumps to it */
	BLOB_IS_LINKER, /* the same, with the VM's help */
	BLOB_IS_TRAP, /* this and the next replace a compiled frame with interpreted ones */
	BLOB_IS_DEOPTIMIZER,
	BLOB_IS_STUB,
};

/* A place in compiled code for which the compiler has said what Java code it stands for. */
struct jvm_point {
	u64 address;
	u32 scope;
};

struct jvm_blob {
	struct jvm_lease lease;
	enum jvm_blob_kind kind;
	const char *name;
	u64 start, size;
	u8 *bytes; /* a copy of all that */
	u64 code;
	s64 frame_size; /* with the return address; 0 if it has none that is fixed */

	/* The rest is for compiled methods and wrappers. */
	u64 method;
	u64 stubs,
		handlers; /* where the method's own code ends, and where the stubs for calls do */
	u64 deoptimizers[2]; /* a frame returns to one of these once its code is given up */
	s64 original_return; /* then its true return address is so far into the frame */
	struct jvm_point *points; /* by rising address */
	size_t point_count;
	struct cursor scopes, metadata;
	struct jvm_flow *flow; /* made when it is first needed */
};

/* The blob that the sample's stack had at that address, or NULL. */
struct jvm_blob *jvm_blob_at(struct jvm *jvm, u64 address);
/* Whether it still is that blob. */
bool jvm_blob_holds(struct jvm *jvm, struct jvm_blob *blob);
/* Copies a blob of stubs again, since more may have been added. */
void jvm_blob_refresh(const struct jvm *jvm, struct jvm_blob *blob);
/* The kind of blob that a call leads to. Only stubs are sure to stay what they are. */
enum jvm_blob_kind jvm_callee_kind(struct jvm *jvm, u64 address);
/* The name of the stub at an address, or else of its blob. It lasts as the blob does. */
const char *jvm_stub_name(struct jvm *jvm, const struct jvm_blob *blob, u64 address);

/* The bytes from an address to the end of the blob; none if it is not in the blob's code. */
struct cursor jvm_blob_code(const struct jvm_blob *blob, u64 address);
/* The first point at or after an address, or NULL. */
const struct jvm_point *jvm_point_from(const struct jvm_blob *blob, u64 address);
/* The scope of the point at that very address, or 0. */
u32 jvm_scope_at(const struct jvm_blob *blob, u64 address);
/* Whether the instruction there asks if the thread should stop, as loops do once a turn. */
bool jvm_polls_at(const struct jvm_blob *blob, u64 address);

static inline bool jvm_blob_is_method(const struct jvm_blob *blob)
{
	return blob->kind == BLOB_IS_COMPILED || blob->kind == BLOB_IS_WRAPPER;
}
