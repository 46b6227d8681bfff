/* What is known of each record type, and blocks: runs of whole records in native byte order. */
#pragma once

#include "base/output.h"
#include "perfdata/format.h"

/* "MMAP" and so on; NULL for a type that we do not know. */
const char *record_type_name(u32 type);

/* The fields that start the record, one character each: 2, 4 or 8 bytes, b for 8 plain bytes,
 * t for text, and * for 64-bit words up to the end. */
const char *record_layout(const struct record *record);

/* Why a record's fields do not fit in it, or NULL. Code that is handed a record relies on this
 * check. */
const char *record_fault(const struct record *record);

static inline bool record_is_switch(const struct record *record)
{
	return record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE;
}

enum thread_state { STATE_RUNNING, STATE_BLOCKED, STATE_WAITING, STATE_COUNT };

extern const char *const state_names[STATE_COUNT];

/* The state that a switch record begins. Our samples of time off the CPU have the same two bits.
 */
static inline enum thread_state record_state(const struct record *record)
{
	return !(record->misc & PERF_RECORD_MISC_SWITCH_OUT)	  ? STATE_RUNNING :
	       record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STATE_WAITING :
								    STATE_BLOCKED;
}

static inline bool record_is_update(const struct record *record, u64 kind)
{
	return record->type == RECORD_EVENT_UPDATE &&
	       record->size >= sizeof(*record) + sizeof(u64) && record_word(record, 0) == kind;
}

static inline u16 state_misc(enum thread_state state)
{
	return (state == STATE_RUNNING ? 0 : PERF_RECORD_MISC_SWITCH_OUT) |
	       (state == STATE_WAITING ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0);
}

/* Of a mapped file whose record has no build id. Zeros where it is not known. */
struct file_identity {
	u32 major, minor;
	u64 inode, generation;
};

/* Mmap and mmap2 records in one form. */
struct mmap_fields {
	s32 pid, tid;
	u64 start, length, offset;
	bool executable;
	struct build_id build_id;
	const char *path;
	struct file_identity file;
};

struct mmap_fields record_mmap_fields(const struct record *record);
/* Whether no file that could be read stands behind it. */
bool mmap_is_anonymous(const struct mmap_fields *mmap);

/* To build a record: begin it, append its fields, and end it, which pads it and sets its size. */
size_t record_begin(struct output *out, u32 type, u16 misc);
/* The same for an update of the event that has this id. */
size_t record_begin_update(struct output *out, u64 kind, u64 id);
void record_add_text(struct output *out, const char *text);
void record_end(struct output *out, size_t start);
void record_add_build_id(struct output *out, const struct build_id *id, const char *path,
			 u8 cpumode);

struct block {
	const u8 *data;
	size_t size;
	u64 position; /* of its first byte among all decoded bytes: it orders records */
	u64 offset; /* in the file, of the block or of the compressed record that held it */
	u32 samples, others; /* the numbers of its records, as the reader counted them */
	bool inflated;
	u32 wrapper; /* the compressed record's type, in the first block out of it */
};

/* The record at a byte offset, or NULL at the end. */
static inline const struct record *block_record(const struct block *block, size_t at)
{
	const struct record *record = (const void *)(block->data + at);

	if (block->size - at < sizeof(*record) || record->size < sizeof(*record) ||
	    record->size > block->size - at)
		return NULL;
	return record;
}

static inline size_t block_index(const struct block *block, const struct record *record)
{
	return (size_t)((const u8 *)record - block->data);
}

#define block_foreach(each, block)                                     \
	for (const struct record *each = block_record(block, 0); each; \
	     (each) = block_record(block, block_index(block, each) + (each)->size))

static inline u64 block_offset(const struct block *block, const struct record *record)
{
	return block->offset + (block->inflated ? 0 : block_index(block, record));
}
