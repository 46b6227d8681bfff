#include "binary/jit_dump.h"

#include "base/hash.h"
#include "base/text.h"

#define MAGIC 0x4a695444
#define RECORD_HEADER_SIZE 16
#define FLAG_ARCH_CLOCK 1

enum { CODE_LOAD, CODE_MOVE };

bool jit_dump_is_named(const char *path)
{
	return text_starts(text_basename(path), "jit-") && text_ends(path, ".dump");
}

static void parse_record(const u8 *file, u32 type, u64 time, struct cursor body,
			 struct symbol_table *table, jit_load_vector *loads,
			 struct pair_map *offsets)
{
	struct jit_load load = { .time = time };

	cursor_bytes(&body,
		     2 * sizeof(u32) +
			     sizeof(u64) * (type == CODE_MOVE ?
						    2 :
						    1)); /* the thread, and other addresses */
	load.address = cursor_u64(&body);
	load.size = cursor_u64(&body);
	u64 index = cursor_u64(&body);

	if (body.overrun || !load.size)
		return;
	if (type == CODE_LOAD) {
		if (load.size >= body.left || !memchr(body.at, 0, body.left - load.size))
			return;
		load.offset = (u64)(body.at - file) + body.left - load.size;
		symbols_add(table, (struct symbol){ .start = load.offset,
						    .end = load.offset + load.size,
						    .raw_name = (const char *)body.at });
		pair_map_set(offsets, index, 0, load.offset);
	}
	load.offset = pair_map_get(offsets, index, 0).number;
	if (load.offset)
		vector_add(loads, load);
}

bool jit_dump_parse(const void *bytes, size_t size, struct symbol_table *table,
		    jit_load_vector *loads)
{
	SCOPED(pair_map_free) struct pair_map offsets = { 0 };
	struct cursor header = cursor_over(bytes, size, false);
	u32 magic = cursor_u32(&header);

	header.swap = magic == __builtin_bswap32(MAGIC);
	cursor_u32(&header);
	u32 header_size = cursor_u32(&header);
	cursor_bytes(&header, 3 * sizeof(u32) + sizeof(u64));
	bool timed = !(cursor_u64(&header) & FLAG_ARCH_CLOCK);
	if (header.overrun || (magic != MAGIC && !header.swap))
		return false;

	struct cursor records = cursor_over(bytes, size, header.swap);
	for (cursor_bytes(&records, header_size); records.left;) {
		u32 type = cursor_u32(&records), record_size = cursor_u32(&records);
		u64 time = cursor_u64(&records);
		struct cursor body = cursor_part(&records, (u64)record_size - RECORD_HEADER_SIZE);

		if (type == CODE_LOAD || type == CODE_MOVE)
			parse_record(bytes, type, timed ? time : 0, body, table, loads, &offsets);
	}
	return true;
}
