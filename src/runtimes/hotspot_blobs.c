#include "runtimes/hotspot_blobs.h"

#include "base/text.h"

#include <fnmatch.h>

#define LARGEST_BLOB (8 * MIB)
#define LARGEST_FRAME MIB
#define FREE_SEGMENT 0xff
#define MAP_WINDOW 1024
#define LONGEST_NAME 96
#define MOST_STUBS 2048

/* A byte for each segment says how far back to go, until one says 0. Gives 0 for no blob. */
static u64 find_start(const struct jvm *jvm, u64 address)
{
	const struct jvm_heap *heap = jvm->heaps;
	u8 window[MAP_WINDOW];

	while (address < heap->start || address >= heap->limit)
		if (++heap == jvm->heaps + JVM_MOST_HEAPS)
			return 0;

	u64 last = (address - heap->start) >> heap->segment_shift, first = last + 1;
	for (u64 segment = last; last - segment <= LARGEST_BLOB / 64;) {
		if (segment < first) {
			first = segment - MIN(segment, MAP_WINDOW - 1);
			if (!runtime_read(jvm->process, heap->segment_map + first, window,
					  segment - first + 1))
				break;
		}
		u8 hop = window[segment - first];
		if (!hop)
			return heap->start + (segment << heap->segment_shift) +
			       jvm->fields[SIZE_OF_BLOCK];
		if (hop == FREE_SEGMENT || hop > segment)
			break;
		segment -= hop;
	}
	return 0;
}

static enum jvm_blob_kind kind_by_name(const char *name)
{
	static const struct {
		const char *pattern;
		enum jvm_blob_kind kind;
	} kinds[] = {
		{ "nmethod", BLOB_IS_COMPILED },
		{ "native nmethod", BLOB_IS_WRAPPER },
		{ "Interpreter", BLOB_IS_INTERPRETER },
		{ "* adapters", BLOB_IS_ADAPTER },
		{ "vtable chunks", BLOB_IS_DISPATCH },
		{ "InlineCacheBuffer", BLOB_IS_DISPATCH },
		{ "*resolve_*_call*", BLOB_IS_LINKER },
		{ "*wrong_method*", BLOB_IS_LINKER },
		{ "*ic_miss*", BLOB_IS_LINKER },
		{ "UncommonTrapBlob", BLOB_IS_TRAP },
		{ "DeoptimizationBlob", BLOB_IS_DEOPTIMIZER },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (!fnmatch(kinds[i].pattern, name, 0))
			return kinds[i].kind;
	return BLOB_IS_STUB;
}

struct head {
	struct jvm_copy copy;
	char name[LONGEST_NAME];
	enum jvm_blob_kind kind;
	u64 size, identity;
};

/* A block that has just been handed out still has the head of the blob that was there before. */
static bool read_head(const struct jvm *jvm, u64 start, struct head *head)
{
	struct jvm_copy block;

	if (!start || !jvm_copy(jvm, start - jvm->fields[SIZE_OF_BLOCK], SIZE_OF_BLOCK, &block) ||
	    !jvm_field(jvm, &block, BLOCK_IS_USED, 1) ||
	    !jvm_copy(jvm, start, SIZE_OF_COMPILED, &head->copy))
		return false;
	jvm_read_text(jvm->process, jvm_field(jvm, &head->copy, BLOB_NAME, sizeof(u64)), head->name,
		      sizeof(head->name));
	head->kind = kind_by_name(head->name);
	head->size = jvm_field(jvm, &head->copy, BLOB_SIZE, sizeof(u32));
	head->identity = hash_bytes(head->name, strlen(head->name), head->size);
	if (head->kind == BLOB_IS_COMPILED || head->kind == BLOB_IS_WRAPPER)
		head->identity = hash_pair(head->identity,
					   jvm_field(jvm, &head->copy, COMPILED_ID, sizeof(u32)));
	return head->name[0] && head->size <= LARGEST_BLOB &&
	       head->size <= jvm_field(jvm, &block, BLOCK_SEGMENTS, sizeof(u32))
				     << jvm->heaps->segment_shift;
}

static struct cursor read_block(struct jvm *jvm, u64 address, u64 size)
{
	u8 *bytes = size && size <= LARGEST_BLOB ? arena_allocate(&jvm->arena, size) : NULL;

	return cursor_over(
		bytes, bytes && runtime_read(jvm->process, address, bytes, size) ? size : 0, false);
}

static struct cursor slice(struct cursor whole, u64 start, u64 end)
{
	return start < end && end <= whole.left ?
		       cursor_over(whole.at + start, end - start, false) :
		       (struct cursor){ 0 };
}

static u64 offset_in(const struct jvm *jvm, const struct head *head, enum jvm_field field)
{
	return jvm_field(jvm, &head->copy, field, sizeof(u32));
}

/* For the fields that were addresses, and have become offsets. */
static u64 address_in(const struct jvm *jvm, const struct head *head, u64 start,
		      enum jvm_field field)
{
	return jvm_has_tables_apart(jvm->file) ? start + offset_in(jvm, head, field) :
						 jvm_field(jvm, &head->copy, field, sizeof(u64));
}

/* The table starts and ends with entries that have no scope. */
static void take_points(struct jvm *jvm, struct jvm_blob *blob, struct cursor table)
{
	u64 stride = jvm->fields[SIZE_OF_POINT], last = 0;

	if (MAX(jvm->fields[POINT_OFFSET], jvm->fields[POINT_SCOPE]) + sizeof(u32) > stride)
		return;
	blob->points = ARENA_ARRAY(&jvm->arena, struct jvm_point, table.left / stride);
	for (const u8 *entry; (entry = cursor_bytes(&table, stride));) {
		struct jvm_point point = {
			blob->code + *(const raw_u32 *)(entry + jvm->fields[POINT_OFFSET]),
			*(const raw_u32 *)(entry + jvm->fields[POINT_SCOPE]),
		};

		if (point.scope && point.address > last &&
		    point.address - blob->start <= blob->size) {
			blob->points[blob->point_count++] = point;
			last = point.address;
		}
	}
}

static void read_tables(struct jvm *jvm, const struct head *head, struct jvm_blob *blob)
{
	u64 points = offset_in(jvm, head, COMPILED_POINTS);
	u64 scopes = address_in(jvm, head, blob->start, COMPILED_SCOPES) - blob->start;

	if (!jvm_has_tables_apart(jvm->file)) {
		struct cursor all = cursor_over(blob->bytes, blob->size, false);

		blob->metadata = slice(all, offset_in(jvm, head, COMPILED_METADATA), scopes);
		blob->scopes = slice(all, scopes, points);
		take_points(jvm, blob,
			    slice(all, points, offset_in(jvm, head, COMPILED_DEPENDENCIES)));
		return;
	}
	struct cursor fixed =
		read_block(jvm, jvm_field(jvm, &head->copy, COMPILED_FIXED_DATA, sizeof(u64)),
			   offset_in(jvm, head, COMPILED_FIXED_SIZE));
	u64 relocations = offset_in(jvm, head, BLOB_RELOCATIONS_SIZE);

	blob->metadata = read_block(
		jvm, jvm_field(jvm, &head->copy, BLOB_CHANGING_DATA, sizeof(u64)) + relocations,
		offset_in(jvm, head, BLOB_CHANGING_SIZE) - relocations);
	blob->scopes = slice(fixed, scopes, fixed.left);
	take_points(jvm, blob, slice(fixed, points, scopes));
}

static struct jvm_blob *read_blob(struct jvm *jvm, u64 start, const struct head *head)
{
	struct jvm_blob *blob = ARENA_NEW(&jvm->arena, struct jvm_blob);
	u64 frame_size = offset_in(jvm, head, BLOB_FRAME_WORDS) * JVM_WORD;
	AUTO_FREE char *name = text_as_utf8(head->name);

	*blob = (struct jvm_blob){ { head->identity },
				   head->kind,
				   arena_text(&jvm->arena, name),
				   start,
				   head->size,
				   arena_allocate(&jvm->arena, head->size),
				   address_in(jvm, head, start, BLOB_CODE),
				   frame_size <= LARGEST_FRAME ? (s64)frame_size : 0 };
	if (blob->code - start >= blob->size ||
	    !runtime_read(jvm->process, start, blob->bytes, blob->size))
		return NULL;
	if (!jvm_blob_is_method(blob))
		return blob;
	blob->method = jvm_field(jvm, &head->copy, COMPILED_METHOD, sizeof(u64));
	if (blob->kind == BLOB_IS_WRAPPER)
		return blob;
	blob->stubs = start + offset_in(jvm, head, COMPILED_STUBS);
	blob->handlers = start + offset_in(jvm, head, COMPILED_HANDLERS);
	blob->deoptimizers[0] = address_in(jvm, head, start, COMPILED_DEOPTIMIZER);
	blob->deoptimizers[1] = address_in(jvm, head, start, COMPILED_HANDLE_DEOPTIMIZER);
	blob->original_return = (s32)offset_in(jvm, head, COMPILED_ORIGINAL_PC);
	read_tables(jvm, head, blob);
	return blob;
}

static struct jvm_blob *blob_from(struct jvm *jvm, u64 start)
{
	struct jvm_blob *blob = pair_map_get(&jvm->blobs, start, 0).pointer;
	struct head head;

	if (blob && jvm_lease_holds(jvm, JVM_CODE, &blob->lease))
		return blob;
	if (!read_head(jvm, start, &head))
		return NULL;

	/* One that never was on a stack may have been copied while it was being made. */
	bool is_known = blob && blob->lease.identity == head.identity;
	if (!is_known || !blob->lease.was_on_stack) {
		u64 since = is_known ? blob->lease.since : 0;

		blob = read_blob(jvm, start, &head);
		if (!blob || !read_head(jvm, start, &head) || head.identity != blob->lease.identity)
			return NULL;
		blob->lease.since = since;
		pair_map_set_pointer(&jvm->blobs, start, 0, blob);
	}
	return jvm_lease_renew(jvm, JVM_CODE, &blob->lease, true) ? blob : NULL;
}

struct jvm_blob *jvm_blob_at(struct jvm *jvm, u64 address)
{
	struct jvm_blob *blob = blob_from(jvm, find_start(jvm, address));

	if (blob && jvm_blob_code(blob, address).left)
		return blob;
	if (jvm_look(jvm))
		jvm_fail(jvm, jvm_has_kept(jvm, JVM_CODE) ? JVM_DAMAGED : JVM_FREED);
	return NULL;
}

bool jvm_blob_holds(struct jvm *jvm, struct jvm_blob *blob)
{
	struct head head;

	return jvm_lease_holds(jvm, JVM_CODE, &blob->lease) ||
	       (blob->lease.since <= jvm->time && read_head(jvm, blob->start, &head) &&
		head.identity == blob->lease.identity &&
		jvm_lease_renew(jvm, JVM_CODE, &blob->lease, true));
}

void jvm_blob_refresh(const struct jvm *jvm, struct jvm_blob *blob)
{
	if (blob->kind == BLOB_IS_STUB || blob->kind == BLOB_IS_DISPATCH)
		runtime_read(jvm->process, blob->start, blob->bytes, blob->size);
}

enum jvm_blob_kind jvm_callee_kind(struct jvm *jvm, u64 address)
{
	u64 known = pair_map_get(&jvm->callees, address, 0).number;
	struct head head;

	if (!known) {
		known = 1 + (read_head(jvm, find_start(jvm, address), &head) ? head.kind :
									       BLOB_IS_COMPILED);
		pair_map_set(&jvm->callees, address, 0, known);
	}
	return (enum jvm_blob_kind)(known - 1);
}

/* The VM keeps a list of its routines, for its crash reports. */
const char *jvm_stub_name(struct jvm *jvm, const struct jvm_blob *blob, u64 address)
{
	struct {
		u64 next, group, name, start, end;
	} stub = { 0 };
	char name[LONGEST_NAME];

	if (jvm->file->symbols[LIST_OF_STUBS] && text_starts(blob->name, "StubRoutines"))
		stub.next = jvm_number(jvm, jvm->file->symbols[LIST_OF_STUBS] + jvm->process->bias,
				       sizeof(u64));
	for (u32 i = 0; i < MOST_STUBS && stub.next &&
			runtime_read(jvm->process, stub.next, &stub, sizeof(stub));
	     i++) {
		if (address < stub.start || address >= stub.end)
			continue;
		jvm_read_text(jvm->process, stub.name, name, sizeof(name));

		AUTO_FREE char *text = text_as_utf8(name);
		return name[0] ? arena_text(&jvm->arena, text) : blob->name;
	}
	return blob->name;
}

struct cursor jvm_blob_code(const struct jvm_blob *blob, u64 address)
{
	return address < blob->code ? (struct cursor){ 0 } :
				      slice(cursor_over(blob->bytes, blob->size, false),
					    address - blob->start, blob->size);
}

const struct jvm_point *jvm_point_from(const struct jvm_blob *blob, u64 address)
{
	struct {
		const struct jvm_point *items;
		size_t count;
	} points = { blob->points, blob->point_count };
	size_t before = vector_partition_point(&points, point, point->address < address);

	return before < points.count ? &points.items[before] : NULL;
}

u32 jvm_scope_at(const struct jvm_blob *blob, u64 address)
{
	const struct jvm_point *point = jvm_point_from(blob, address);

	return point && point->address == address ? point->scope : 0;
}

/* It is `test %eax, (register)`. */
bool jvm_polls_at(const struct jvm_blob *blob, u64 address)
{
	struct cursor code = jvm_blob_code(blob, address);

	if (code.left < 3)
		return false;

	const u8 *opcode = code.at + (code.at[0] == 0x41);
	return opcode[0] == 0x85 && !(opcode[1] & 0xb8) && jvm_scope_at(blob, address);
}
