#include "binary/jit_dump.h"

#include "base/text.h"
#include "binary/jit_file.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC 0x4a695444
#define FILE_HEADER_SIZE 40
#define RECORD_HEADER_SIZE 16
#define FLAG_ARCH_CLOCK 1
#define PADDING_OF_V8 0xdeadbeef
#define EH_FRAME_ALIGNMENT 8

enum { CODE_LOAD, CODE_MOVE, CODE_DEBUG_INFO, CODE_CLOSE, CODE_UNWINDING_INFO };

bool jit_dump_is_named(const char *path)
{
	return text_starts(text_basename(path), "jit-") && text_ends(path, ".dump");
}

static struct jit_span span_of(const struct jit_dump *dump, struct cursor bytes)
{
	return bytes.left ? (struct jit_span){ (u64)((const char *)bytes.at - dump->bytes.data),
					       bytes.left } :
			    (struct jit_span){ 0 };
}

struct cursor jit_dump_part(const struct jit_dump *dump, struct jit_span span)
{
	struct cursor all = jit_dump_bytes(dump);

	cursor_bytes(&all, span.offset);
	return cursor_part(&all, span.size);
}

/* `rest` has the name, and ends with the code. */
static void add_code(struct jit_dump *dump, struct jit_code code, const struct jit_load *load,
		     u64 index, struct cursor rest)
{
	if (load->size >= rest.left || !memchr(rest.at, 0, rest.left - load->size))
		return;

	u64 end = span_of(dump, rest).offset + rest.left;
	code.symbol = (struct symbol){ end - load->size, end,
				       arena_text(&dump->pool.arena, (const char *)rest.at) };
	if (code.address != load->address)
		code.line_table = (struct jit_span){ 0 };
	code.address = load->address;
	code.index = index;
	vector_add(&dump->codes, arena_copy(&dump->pool.arena, &code, sizeof(code)));
	pair_map_set_pointer(&dump->by_index, index, 0, *vector_last(&dump->codes));
	vector_add(&dump->loads,
		   (struct jit_load){ load->time, load->address, load->size, code.symbol.start });
}

static void parse_placement(struct jit_dump *dump, u32 type, u64 time, struct cursor body)
{
	struct jit_load load = { .time = time };
	struct jit_code code = dump->coming;

	/* The thread, and other addresses. */
	cursor_bytes(&body, 2 * sizeof(u32) + sizeof(u64) * (type == CODE_MOVE ? 2 : 1));
	load.address = cursor_u64(&body);
	load.size = cursor_u64(&body);

	u64 index = cursor_u64(&body);
	const struct jit_code *moved = pair_map_get(&dump->by_index, index, 0).constant;
	if (type == CODE_LOAD)
		dump->coming = (struct jit_code){ 0 };
	if (body.overrun || !load.size)
		return;
	if (type == CODE_LOAD) {
		add_code(dump, code, &load, index, body);
	} else if (moved) {
		load.offset = moved->symbol.start;
		load.size = MIN(load.size, moved->symbol.end - moved->symbol.start);
		vector_add(&dump->loads, load);
	}
}

/* V8 marks its files, and each of LLVM's tables starts at the first byte of its code. */
static void parse_lines(struct jit_dump *dump, struct cursor body)
{
	dump->coming.address = cursor_u64(&body);
	dump->coming.line_table = span_of(dump, body);
	if (cursor_u64(&body) && cursor_u64(&body) != dump->coming.address + JIT_LINE_SHIFT)
		dump->has_exact_lines = !dump->is_of_v8;
}

/* The table is followed by its index, which is all that a record has for code without a table. */
static void parse_unwinding(struct jit_dump *dump, struct cursor body)
{
	u64 size = cursor_u64(&body), index_size = cursor_u64(&body);

	cursor_u64(&body); /* how much of it is in the process's memory */
	dump->coming.unwinding = span_of(dump, cursor_part(&body, size - MIN(size, index_size)));
}

static void parse_header(struct jit_dump *dump)
{
	struct cursor header = jit_dump_bytes(dump);
	u32 magic = cursor_u32(&header);

	dump->swap = header.swap = magic == __builtin_bswap32(MAGIC);
	cursor_u32(&header); /* the version */
	dump->parsed = cursor_u32(&header);
	cursor_u32(&header); /* the machine, which Python 3.13.0 leaves out */
	dump->is_of_v8 = cursor_u32(&header) == PADDING_OF_V8;
	cursor_bytes(&header, sizeof(u32) + sizeof(u64));
	dump->is_timed = !(cursor_u64(&header) & FLAG_ARCH_CLOCK);
	dump->is_damaged = (magic != MAGIC && !dump->swap) || dump->parsed < FILE_HEADER_SIZE;
	if (dump->is_damaged)
		dump->parsed = 0;
}

void jit_dump_parse(struct jit_dump *dump)
{
	if (!dump->parsed && !dump->is_damaged && dump->bytes.length >= FILE_HEADER_SIZE)
		parse_header(dump);

	struct cursor records = jit_dump_bytes(dump);
	for (cursor_bytes(&records, dump->parsed);
	     dump->parsed && !dump->is_damaged && records.left >= RECORD_HEADER_SIZE;) {
		u32 type = cursor_u32(&records), size = cursor_u32(&records);
		u64 time = cursor_u64(&records) * dump->is_timed;
		struct cursor body = cursor_part(&records, (u64)size - RECORD_HEADER_SIZE);

		dump->is_damaged = size < RECORD_HEADER_SIZE;
		if (records.overrun)
			return;
		dump->parsed += size;
		dump->latest_time = MAX(dump->latest_time, time);
		if (type == CODE_LOAD || type == CODE_MOVE)
			parse_placement(dump, type, time, body);
		else if (type == CODE_DEBUG_INFO)
			parse_lines(dump, body);
		else if (type == CODE_UNWINDING_INFO)
			parse_unwinding(dump, body);
	}
}

bool jit_dump_read(struct jit_dump *dump, int fd)
{
	struct output *bytes = &dump->bytes;
	struct stat status;
	ssize_t got = fstat(fd, &status) ?: 1;

	while (got > 0 && bytes->length < MIN((u64)status.st_size, LARGEST_JIT_FILE)) {
		size_t size = MIN((u64)status.st_size, LARGEST_JIT_FILE) - bytes->length;

		got = TEMP_FAILURE_RETRY(
			pread(fd, output_room(bytes, size), size, (off_t)bytes->length));
		bytes->length += (size_t)MAX(got, 0);
	}
	if (got >= 0)
		jit_dump_parse(dump);
	return got >= 0;
}

void jit_dump_free(struct jit_dump *dump)
{
	output_free(&dump->bytes);
	vector_free(&dump->loads);
	vector_free(&dump->codes);
	pair_map_free(&dump->by_index);
	intern_pool_free(&dump->pool);
}

struct jit_code *jit_dump_code_at(const struct jit_dump *dump, u64 offset)
{
	size_t at = vector_partition_point(&dump->codes, each, (*each)->symbol.end <= offset);

	return at < dump->codes.count && dump->codes.items[at]->symbol.start <= offset ?
		       dump->codes.items[at] :
		       NULL;
}

static u64 first_word_without_index(const struct jit_dump *dump, const struct jit_code *code)
{
	struct cursor bytes =
		jit_dump_part(dump, (struct jit_span){ code->symbol.start,
						       code->symbol.end - code->symbol.start });

	return cursor_u64(&bytes) ^ code->index << 32;
}

/* From 3.15 on, CPython overwrites the first word of each trampoline with a constant of the run,
 * mixed with the code's index. Its dump starts with trampolines. */
bool jit_dump_hides_code(const struct jit_dump *dump, const struct jit_code *code)
{
	if (dump->codes.count < 2 || !text_starts(code->symbol.raw_name, JIT_PYTHON_PREFIX))
		return false;

	const struct jit_code *other = dump->codes.items[code == dump->codes.items[0]];
	return other->index != code->index &&
	       first_word_without_index(dump, other) == first_word_without_index(dump, code);
}

struct cursor jit_dump_eh_frame(const struct jit_dump *dump, const struct jit_code *code,
				u64 *distance)
{
	*distance = ROUND_UP(code->symbol.end - code->symbol.start, EH_FRAME_ALIGNMENT);
	return jit_dump_part(dump, code->unwinding);
}
