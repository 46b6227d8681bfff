#include "runtimes/hotspot_vm.h"

#include "base/clock.h"
#include "base/text.h"
#include "disasm/instruction.h"
#include "kernel/memory_access.h"

#include <errno.h>
#include <unistd.h>

#define MOST_LOOKS 4096
#define MOST_FLAGS 4096
#define MOST_FAILED_LAYOUTS 3
#define LARGEST_SEGMENT_SHIFT 16
/* From this version on, the collector frees code, and compressed numbers have no zero byte. */
#define FIRST_WITHOUT_SWEEPER 20

bool jvm_copy(const struct jvm *jvm, u64 address, enum jvm_field size, struct jvm_copy *copy)
{
	*copy = (struct jvm_copy){ 0 };
	return runtime_read(jvm->process, address, copy->bytes, jvm->fields[size]);
}

u64 jvm_field(const struct jvm *jvm, const struct jvm_copy *copy, enum jvm_field field, size_t size)
{
	u64 value = 0;

	memcpy(&value, copy->bytes + jvm->fields[field], size);
	return value;
}

u64 jvm_number(const struct jvm *jvm, u64 address, size_t size)
{
	u64 value = 0;

	return runtime_read(jvm->process, address, &value, size) ? value : 0;
}

u64 jvm_member(const struct jvm *jvm, u64 structure, enum jvm_field field, size_t size)
{
	return jvm_number(jvm, structure + jvm->fields[field], size);
}

/* Up to five digits of base 64, the lowest first. A byte below 192 is the last. */
u32 jvm_unpack(const struct jvm *jvm, struct cursor *stream)
{
	u32 unused = jvm->file->version >= FIRST_WITHOUT_SWEEPER, sum = 0;

	for (u32 shift = 0; shift <= 24; shift += 6) {
		const u8 *byte = cursor_bytes(stream, 1);

		if (!byte)
			return 0;
		sum += (*byte - unused) << shift;
		if (*byte < 192)
			break;
	}
	return sum;
}

void *jvm_fail(struct jvm *jvm, enum jvm_trouble trouble)
{
	jvm->trouble = jvm->trouble ?: trouble;
	return NULL;
}

/* Without a symbol, the count of collections will do for what only a collection frees. Where there
 * is no such count, anything may have been freed between two looks. */
static bool read_count(const struct jvm *jvm, enum jvm_symbol symbol, u64 *count)
{
	*count = 0;
	if (jvm->file->symbols[symbol])
		return runtime_read(jvm->process, jvm->file->symbols[symbol] + jvm->process->bias,
				    count, sizeof(u64));
	if (symbol == COUNT_OF_SWEEPS)
		*count = jvm->look_count + 1;
	else if (jvm->collections_at && symbol != COUNT_OF_REDEFINITIONS)
		return runtime_read(jvm->process, jvm->collections_at, count, sizeof(u32));
	return runtime_read(jvm->process, jvm->file->symbols[TABLE_OF_FIELDS] + jvm->process->bias,
			    &(u64){ 0 }, sizeof(u64));
}

/* For a reading that has just failed. */
static enum jvm_trouble find_cause(struct jvm *jvm)
{
	const struct host *host = &jvm->process->binary->settings->host;

	if (errno == ESRCH || errno == EFAULT)
		return JVM_ENDED;
	if (jvm->denial)
		return jvm->denial;

	enum memory_access access = memory_access_to(host, jvm->process->tid);
	switch (access == MEMORY_GONE ? memory_access_to(host, jvm->process->pid) : access) {
	case MEMORY_FILTERED:
		return jvm->denial = JVM_FILTERED;
	case MEMORY_KEPT_BY_YAMA:
		return jvm->denial = JVM_KEPT_BY_YAMA;
	case MEMORY_PRIVATE:
		return jvm->denial = geteuid() ? JVM_DENIED_TO_USER : JVM_DENIED_TO_ROOT;
	default:
		return JVM_ENDED;
	}
}

bool jvm_look(struct jvm *jvm)
{
	bool sweeps = jvm->file->version < FIRST_WITHOUT_SWEEPER;
	u64 began = clock_ns(jvm->process->clock), redefinitions;
	struct jvm_look look;

	if (!read_count(jvm, sweeps ? COUNT_OF_SWEEPS : COUNT_OF_MARKINGS, &look.frees[JVM_CODE]) ||
	    !read_count(jvm, COUNT_OF_DEAD_LOADERS, &look.frees[JVM_CLASSES]) ||
	    !read_count(jvm, COUNT_OF_REDEFINITIONS, &redefinitions))
		return jvm_fail(jvm, find_cause(jvm));
	look.frees[JVM_CLASSES] += redefinitions;
	look.time = clock_ns(jvm->process->clock);
	jvm->may_have_redefined = redefinitions || !jvm->file->symbols[COUNT_OF_REDEFINITIONS];
	jvm->looked_at = began;
	jvm->look_count++;
	if (jvm->looks.count == MOST_LOOKS)
		vector_drop_front(&jvm->looks, MOST_LOOKS / 2);
	if (!jvm->looks.count ||
	    memcmp(vector_last(&jvm->looks)->frees, look.frees, sizeof(look.frees)) != 0)
		vector_add(&jvm->looks, look);
	return true;
}

bool jvm_turn_to(struct jvm *jvm, u64 time)
{
	size_t earlier = vector_partition_point(&jvm->looks, look, look->time < time);
	/* The count of markings starts at 2. */
	struct jvm_look first = { .frees[JVM_CODE] =
					  jvm->file->symbols[COUNT_OF_MARKINGS] ? 2 : 0 };

	jvm->time = time;
	jvm->before = earlier ? jvm->looks.items[earlier - 1] : first;
	return (time && jvm->looked_at > time) || jvm_look(jvm);
}

/* The count of markings rises at the start of each and at its end. Code on a stack outlives the
 * marking that is under way, so it takes both to free it. */
static bool has_kept_since(const struct jvm *jvm, enum jvm_goods goods, u64 frees)
{
	u64 harmless = goods == JVM_CODE && jvm->file->symbols[COUNT_OF_MARKINGS];

	return vector_last(&jvm->looks)->frees[goods] - frees <= harmless;
}

bool jvm_has_kept(const struct jvm *jvm, enum jvm_goods goods)
{
	return has_kept_since(jvm, goods, jvm->before.frees[goods]);
}

bool jvm_lease_holds(const struct jvm *jvm, enum jvm_goods goods, struct jvm_lease *lease)
{
	if (!lease->was_on_stack || !has_kept_since(jvm, goods, lease->frees) ||
	    (lease->since > jvm->time && !jvm_has_kept(jvm, goods)))
		return false;
	lease->frees = jvm->before.frees[goods];
	return true;
}

bool jvm_lease_renew(struct jvm *jvm, enum jvm_goods goods, struct jvm_lease *lease, bool is_unique)
{
	lease->since = lease->since ?: clock_ns(jvm->process->clock);
	lease->was_on_stack = false;
	if (!is_unique || lease->since > jvm->time) {
		if (!jvm_look(jvm))
			return false;
		if (!jvm_has_kept(jvm, goods))
			return jvm_fail(jvm, JVM_FREED);
	}
	lease->since = MIN(lease->since, jvm->time ?: lease->since);
	lease->frees = jvm->before.frees[goods];
	lease->was_on_stack = true;
	return true;
}

static bool flag_is_set(const struct jvm *jvm, const char *wanted)
{
	u64 flags = jvm_number(jvm, jvm->fields[VARIABLE_FLAGS], sizeof(u64));
	u64 count = jvm_number(jvm, jvm->fields[VARIABLE_FLAG_COUNT], sizeof(u64));
	struct jvm_copy flag;
	char name[32];

	for (u64 i = 0; i < MIN(count, MOST_FLAGS) &&
			jvm_copy(jvm, flags + i * jvm->fields[SIZE_OF_FLAG], SIZE_OF_FLAG, &flag);
	     i++) {
		jvm_read_text(jvm->process, jvm_field(jvm, &flag, FLAG_NAME, sizeof(u64)), name,
			      sizeof(name));
		if (text_equal(name, wanted))
			return jvm_number(jvm, jvm_field(jvm, &flag, FLAG_ADDRESS, sizeof(u64)), 1);
	}
	return false;
}

static bool find_heaps(struct jvm *jvm)
{
	u64 array = jvm_number(jvm, jvm->fields[VARIABLE_HEAPS], sizeof(u64));
	u64 count = jvm_member(jvm, array, ARRAY_LENGTH, sizeof(u32));
	u64 items = jvm_member(jvm, array, ARRAY_ITEMS, sizeof(u64));

	for (u64 i = 0; i < MIN(count, JVM_MOST_HEAPS); i++) {
		u64 heap = jvm_number(jvm, items + i * sizeof(u64), sizeof(u64));
		u64 memory = heap + jvm->fields[HEAP_MEMORY];
		u64 shift = jvm_member(jvm, heap, HEAP_SEGMENT_SHIFT, sizeof(u32));

		jvm->heaps[i] = (struct jvm_heap){
			jvm_member(jvm, memory, SPACE_START, sizeof(u64)),
			jvm_member(jvm, memory, SPACE_LIMIT, sizeof(u64)),
			jvm_member(jvm, heap + jvm->fields[HEAP_SEGMENT_MAP], SPACE_START,
				   sizeof(u64)),
			(u32)MIN(shift, LARGEST_SEGMENT_SHIFT),
		};
	}
	return count;
}

bool jvm_start(struct jvm *jvm)
{
	if (jvm->has_started)
		return true;
	if (!jvm->has_layout && jvm->failed_layouts < MOST_FAILED_LAYOUTS) {
		jvm->has_layout = jvm_read_layout(jvm->process, jvm->fields);
		jvm->failed_layouts += !jvm->has_layout;
	}
	if (!jvm->has_layout)
		return jvm_look(jvm) && jvm_fail(jvm, JVM_DAMAGED);

	/* The Java heap is made after the code cache and the call stub. */
	u64 java_heap = jvm_number(jvm, jvm->fields[VARIABLE_JAVA_HEAP], sizeof(u64));
	if (!java_heap || !find_heaps(jvm))
		return false;
	jvm->collections_at = java_heap + jvm->fields[JAVA_HEAP_COLLECTIONS];
	jvm->code_start = jvm_number(jvm, jvm->fields[VARIABLE_CODE_START], sizeof(u64));
	jvm->code_end = jvm_number(jvm, jvm->fields[VARIABLE_CODE_END], sizeof(u64));
	jvm->call_stub_return =
		jvm_number(jvm, jvm->fields[VARIABLE_CALL_STUB_RETURN], sizeof(u64));
	jvm->describes_all_code = flag_is_set(jvm, "DebugNonSafepoints");
	jvm->counted_loops_poll = flag_is_set(jvm, "UseCountedLoopSafepoints");
	error_free(x86_instructions.open(EM_X86_64, SYNTAX_ATT, &jvm->decoder));
	jvm->has_started = true;
	return jvm_look(jvm);
}

void jvm_forget_readings(struct jvm *jvm)
{
	pair_map_free(&jvm->methods);
	pair_map_free(&jvm->blobs);
	pair_map_free(&jvm->sites);
	pair_map_free(&jvm->callees);
	pair_map_free(&jvm->lasting_loaders);
	arena_free(&jvm->arena);
}

void jvm_free(struct jvm *jvm)
{
	jvm_forget_readings(jvm);
	if (jvm->decoder)
		x86_instructions.close(jvm->decoder);
	vector_free(&jvm->looks);
}
