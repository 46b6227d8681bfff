/*
 * One running HotSpot VM, and the proof that what is read from it now is what a sample had.
 *
 * HotSpot frees compiled code and classes, and puts others at their addresses. It counts the
 * occasions on which it may do so. What was on a stack at a sample is still there if the count has
 * not risen between a look before the sample and a look after the reading. Failing that, compiled
 * code is proven by having the same serial number before and after the sample.
 */
#pragma once

#include "base/arena.h"
#include "runtimes/hotspot_layout.h"

/* DWARF's numbers. The interpreter keeps its place in the bytecode in r13, and is entered with the
 * method in rbx and the caller's stack pointer in r13. */
enum { JVM_RDX = 1, JVM_RBX = 3, JVM_RBP = 6, JVM_RSP = 7, JVM_R13 = 13, JVM_RIP = 16 };

#define JVM_WORD 8LL
#define JVM_MOST_HEAPS 8
/* Beyond this, the arena is emptied after the sample. */
#define JVM_MOST_REMEMBERED (128 * MIB)

/* Why a sample's frames end early. */
enum jvm_trouble {
	JVM_FINE,
	JVM_FILTERED,
	JVM_KEPT_BY_YAMA,
	JVM_DENIED_TO_USER,
	JVM_DENIED_TO_ROOT,
	JVM_ENDED,
	JVM_DAMAGED,
	JVM_FREED,
	JVM_NO_DECODER,
	JVM_BETWEEN_FRAMES,
	JVM_FRAMES_IN_HEAP,
};

enum jvm_goods { JVM_CODE, JVM_CLASSES, JVM_GOODS };

/* The counts, which only rise, and when they were first seen. */
struct jvm_look {
	u64 time;
	u64 frees[JVM_GOODS];
};

/* What is known about the life of something that was read. */
struct jvm_lease {
	u64 identity;
	u64 since; /* a time at which it was there */
	u64 frees; /* at most the count when it was last known to be on a stack */
	bool was_on_stack;
};

struct jvm_heap {
	u64 start, limit, segment_map;
	u32 segment_shift;
};

struct jvm {
	struct runtime_process *process;
	const struct jvm_file *file;
	bool has_layout, has_started;
	u32 failed_layouts;
	u64 fields[JVM_FIELDS];
	u64 code_start, code_end, call_stub_return;
	struct jvm_heap heaps[JVM_MOST_HEAPS];
	bool describes_all_code; /* -XX:+DebugNonSafepoints */
	bool counted_loops_poll; /* -XX:+UseCountedLoopSafepoints */
	void *decoder;
	enum jvm_trouble denial; /* once there has been one */

	VECTOR(struct jvm_look) looks;
	u64 looked_at, look_count;
	u64 collections_at; /* the address of the count that stands in for those without a symbol */
	bool may_have_redefined;

	/* Of the current sample. */
	u64 time;
	struct jvm_look before;
	enum jvm_trouble trouble;

	/* What has been read. All of it is in the arena, and is forgotten at once. */
	struct arena arena;
	struct pair_map methods, blobs, sites, callees, lasting_loaders;
};

/* A copy of the start of a structure, of which any field can be taken. */
struct jvm_copy {
	u8 bytes[JVM_LARGEST_TYPE];
};

/* Copies as many bytes as one of the SIZE_OF fields says. */
bool jvm_copy(const struct jvm *jvm, u64 address, enum jvm_field size, struct jvm_copy *copy);
u64 jvm_field(const struct jvm *jvm, const struct jvm_copy *copy, enum jvm_field field,
	      size_t size);
/* A number of so many bytes, or 0 if it cannot be read. */
u64 jvm_number(const struct jvm *jvm, u64 address, size_t size);
u64 jvm_member(const struct jvm *jvm, u64 structure, enum jvm_field field, size_t size);
/* A number in HotSpot's compressed form. */
u32 jvm_unpack(const struct jvm *jvm, struct cursor *stream);

/* Notes the first trouble of the sample. It gives NULL, for the caller to return. */
void *jvm_fail(struct jvm *jvm, enum jvm_trouble trouble);

/* Reads the counts. False if the process cannot be read. */
bool jvm_look(struct jvm *jvm);
/* Makes a sample the current one. */
bool jvm_turn_to(struct jvm *jvm, u64 time);
/* Reads the layout and finds the code cache. False if that cannot be done yet. */
bool jvm_start(struct jvm *jvm);
void jvm_forget_readings(struct jvm *jvm);
void jvm_free(struct jvm *jvm);

/* Whether nothing that was on the sample's stack had been freed at the last look. */
bool jvm_has_kept(const struct jvm *jvm, enum jvm_goods goods);
/* For something on the sample's stack: whether an earlier reading still holds, unread. */
bool jvm_lease_holds(const struct jvm *jvm, enum jvm_goods goods, struct jvm_lease *lease);
/* The same, when it has just been read with the lease's identity. `is_unique` says that no other
 * thing ever has that identity. */
bool jvm_lease_renew(struct jvm *jvm, enum jvm_goods goods, struct jvm_lease *lease,
		     bool is_unique);

/* Only damaged sizes make one sample take so much. */
static inline bool jvm_is_overfull(const struct jvm *jvm)
{
	return jvm->arena.total > 2 * JVM_MOST_REMEMBERED;
}

static inline bool jvm_has_code_at(const struct jvm *jvm, u64 address)
{
	return jvm->has_started && address >= jvm->code_start && address < jvm->code_end;
}
