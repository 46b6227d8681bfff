#include "runtimes/hotspot_methods.h"

#include "base/text.h"

#define HAS_LINES 1
#define LONGEST_SYMBOL 1024
#define MOST_LINE_BYTES (64 * KIB)
#define LONG_LINE_ENTRY 0xff
/* The boot, platform and application loaders come first, and never unload a class. */
#define LASTING_LOADERS 3
#define MOST_LOADER_STEPS 64

/* Java writes a character beyond 16 bits as two of three bytes each. */
static void join_surrogates(u8 *text)
{
	u8 *to = text;

	for (const u8 *from = text; *from;) {
		if (from[0] != 0xed || (from[1] & 0xf0) != 0xa0 || !from[2] || from[3] != 0xed ||
		    (from[4] & 0xf0) != 0xb0 || !from[5]) {
			*to++ = *from++;
			continue;
		}
		u32 code = 0x10000 + ((from[1] & 15U) << 16 | (from[2] & 63U) << 10 |
				      (from[4] & 15U) << 6 | (from[5] & 63U));

		*to++ = (u8)(0xf0 | code >> 18);
		for (int shift = 12; shift >= 0; shift -= 6)
			*to++ = (u8)(0x80 | (code >> shift & 63));
		from += 6;
	}
	*to = 0;
}

/* On the heap, or NULL. */
static char *read_symbol(const struct jvm *jvm, u64 symbol)
{
	u64 length = jvm_member(jvm, symbol, SYMBOL_LENGTH, sizeof(u16));
	char text[LONGEST_SYMBOL + 1];

	length = MIN(length, LONGEST_SYMBOL);
	if (!length ||
	    !runtime_read(jvm->process, symbol + jvm->fields[SYMBOL_TEXT], text, length) ||
	    memchr(text, 0, length))
		return NULL;
	text[length] = 0;
	join_surrogates((u8 *)text);
	return text_as_utf8(text);
}

/* A method, its unchanging part, and the constants of its class. */
struct parts {
	u64 body_at, pool_at, class_at;
	struct jvm_copy body, pool;
};

static char *read_constant(const struct jvm *jvm, const struct parts *parts, u64 index)
{
	u64 place = parts->pool_at + jvm->fields[SIZE_OF_POOL] + index * sizeof(u64);

	if (!index || index >= jvm_field(jvm, &parts->pool, POOL_LENGTH, sizeof(u32)))
		return NULL;
	return read_symbol(jvm, jvm_number(jvm, place, sizeof(u64)));
}

static bool read_parts(const struct jvm *jvm, u64 address, struct parts *parts)
{
	parts->body_at = jvm_member(jvm, address, METHOD_BODY, sizeof(u64));
	if (!jvm_copy(jvm, parts->body_at, SIZE_OF_BODY, &parts->body))
		return false;
	parts->pool_at = jvm_field(jvm, &parts->body, BODY_POOL, sizeof(u64));
	if (!jvm_copy(jvm, parts->pool_at, SIZE_OF_POOL, &parts->pool))
		return false;
	parts->class_at = jvm_field(jvm, &parts->pool, POOL_CLASS, sizeof(u64));
	return true;
}

/* A hidden class, such as a lambda's, has its address in its name, which no two runs share. Java
 * 17 also numbers the lambdas. */
static void drop_address(char *class)
{
	char *address = strrchr(class, '+'), *lambda = strstr(class, "$$Lambda$");

	if (address && text_starts(address, "+0x"))
		*(lambda ? lambda + strlen("$$Lambda") : address) = 0;
}

/* The file is where javac looks for it: in the folder of its package. */
static bool read_names(struct jvm *jvm, const struct parts *parts, struct jvm_method *method)
{
	AUTO_FREE char *class =
		read_symbol(jvm, jvm_member(jvm, parts->class_at, CLASS_NAME, sizeof(u64)));
	AUTO_FREE char *own =
		read_constant(jvm, parts, jvm_field(jvm, &parts->body, BODY_NAME, sizeof(u16)));
	AUTO_FREE char *source = read_constant(
		jvm, parts, jvm_field(jvm, &parts->pool, POOL_SOURCE_FILE, sizeof(u16)));

	if (!class || !own)
		return false;
	drop_address(class);

	int folder = (int)(text_basename(class) - class);
	AUTO_FREE char *file =
		source ? format_text("%.*s%s", folder, class, source) : copy_text("[Java]");
	for (char *slash = class; (slash = strchr(slash, '/'));)
		*slash = '.';

	AUTO_FREE char *name = format_text("%s.%s", class, own);
	method->name = arena_text(&jvm->arena, name);
	method->file = arena_text(&jvm->arena, file);
	return true;
}

struct line_reader {
	struct cursor stream;
	u32 offset, line;
};

static u32 unpack_signed(const struct jvm *jvm, struct cursor *stream)
{
	u32 folded = jvm_unpack(jvm, stream);

	return folded >> 1 ^ -(folded & 1);
}

static bool next_line(const struct jvm *jvm, struct line_reader *reader)
{
	const u8 *entry = cursor_bytes(&reader->stream, 1);

	if (!entry || !*entry)
		return false;
	if (*entry == LONG_LINE_ENTRY) {
		reader->offset += unpack_signed(jvm, &reader->stream);
		reader->line += unpack_signed(jvm, &reader->stream);
	} else {
		reader->offset += *entry >> 3;
		reader->line += *entry & 7U;
	}
	return !reader->stream.overrun;
}

/* They follow the bytecode. */
static void read_lines(struct jvm *jvm, const struct parts *parts, struct jvm_method *method)
{
	u64 start = method->bytecode + method->bytecode_size;
	u64 end = parts->body_at + jvm_field(jvm, &parts->body, BODY_WORDS, sizeof(u32)) * JVM_WORD;

	if (!(jvm_field(jvm, &parts->body, BODY_FLAGS, 1) & HAS_LINES) || end <= start)
		return;

	size_t size = MIN(end - start, MOST_LINE_BYTES);
	u8 *bytes = arena_allocate(&jvm->arena, size);
	if (!runtime_read(jvm->process, start, bytes, size))
		return;
	method->lines = cursor_over(bytes, size, false);
	for (struct line_reader reader = { method->lines }; next_line(jvm, &reader);) {
		method->first_line = MIN(method->first_line ?: reader.line, reader.line);
		method->last_line = MAX(method->last_line, reader.line);
	}
}

/* While no class is unloaded, this tells a method from any other. */
static u64 hash_parts(const struct jvm *jvm, const struct parts *parts)
{
	u64 words[] = { parts->body_at,
			parts->pool_at,
			parts->class_at,
			jvm_field(jvm, &parts->body, BODY_NAME, sizeof(u16)),
			jvm_field(jvm, &parts->body, BODY_WORDS, sizeof(u32)),
			jvm_field(jvm, &parts->pool, POOL_CACHE, sizeof(u64)) };

	return hash_bytes(words, sizeof(words), 0);
}

static struct jvm_method *read_method(struct jvm *jvm, u64 address, struct parts *parts)
{
	struct jvm_method method = { 0 };

	if (!read_parts(jvm, address, parts) || !read_names(jvm, parts, &method))
		return NULL;
	method.bytecode = parts->body_at + jvm->fields[SIZE_OF_BODY];
	method.bytecode_size = jvm_field(jvm, &parts->body, BODY_CODE_SIZE, sizeof(u16));
	method.pool_cache = jvm_field(jvm, &parts->pool, POOL_CACHE, sizeof(u64));
	method.parts = hash_parts(jvm, parts);
	read_lines(jvm, parts, &method);
	method.lease.identity = hash_bytes(method.name, strlen(method.name),
					   hash_pair(method.parts, method.first_line));
	return arena_copy(&jvm->arena, &method, sizeof(method));
}

/* The methods that an agent has replaced are freed later, and no count shows when. */
static bool is_still_there(const struct jvm *jvm, u64 address, struct jvm_method *method)
{
	struct parts parts;

	if (jvm->may_have_redefined && method->checked_at <= jvm->time) {
		if (!read_parts(jvm, address, &parts) || hash_parts(jvm, &parts) != method->parts)
			return false;
		method->checked_at = jvm->looked_at;
	}
	return jvm_lease_holds(jvm, JVM_CLASSES, &method->lease);
}

/* A class of any other loader may be unloaded, and later be loaded again at the very same
 * addresses. */
static bool is_lasting(const struct jvm *jvm, u64 loader)
{
	u32 ordinary = 0;

	if (pair_map_get(&jvm->lasting_loaders, loader, 0).number)
		return true;
	for (u32 steps = 0; loader && steps < MOST_LOADER_STEPS; steps++) {
		bool is_ordinary = !jvm_member(jvm, loader, LOADER_IS_FOR_ONE_CLASS, 1);

		ordinary += is_ordinary;
		if (!ordinary || ordinary > LASTING_LOADERS)
			break;
		/* The list of dead loaders does not end in the boot loader, which has no object. */
		if (is_ordinary && !jvm_member(jvm, loader, LOADER_OBJECT, sizeof(u64)))
			return true;
		loader = jvm_member(jvm, loader, LOADER_OLDER, sizeof(u64));
	}
	return false;
}

struct jvm_method *jvm_method_at(struct jvm *jvm, u64 address)
{
	struct jvm_method *known = pair_map_get(&jvm->methods, address, 0).pointer;
	struct parts parts;

	if (known && is_still_there(jvm, address, known))
		return known;
	if (jvm_is_overfull(jvm))
		return jvm_fail(jvm, JVM_DAMAGED);

	struct jvm_method *method = read_method(jvm, address, &parts);
	if (!method) {
		if (jvm_look(jvm))
			jvm_fail(jvm, jvm_has_kept(jvm, JVM_CLASSES) ? JVM_DAMAGED : JVM_FREED);
		return NULL;
	}
	if (known && known->lease.identity == method->lease.identity)
		method = known;
	else
		pair_map_set_pointer(&jvm->methods, address, 0, method);
	method->checked_at = jvm->looked_at;

	/* What a dead class says about its loader means nothing, so this needs the proof too. */
	u64 loader = jvm_member(jvm, parts.class_at, CLASS_LOADER, sizeof(u64));
	bool lasts = method->lasts || is_lasting(jvm, loader);
	if (!jvm_lease_renew(jvm, JVM_CLASSES, &method->lease, method->lasts))
		return NULL;
	method->lasts = lasts;
	if (lasts)
		pair_map_set(&jvm->lasting_loaders, loader, 0, true);
	return method;
}

u32 jvm_method_line(const struct jvm *jvm, const struct jvm_method *method, s64 offset)
{
	u32 best_offset = 0, line = 0;

	if (method->first_line == method->last_line)
		return method->first_line;
	for (struct line_reader reader = { method->lines }; next_line(jvm, &reader);) {
		if (reader.offset == offset)
			return reader.line;
		if (reader.offset < offset && reader.offset >= best_offset) {
			best_offset = reader.offset;
			line = reader.line;
		}
	}
	return line;
}

/* 0 for a call, and for the rare ones whose size varies. From 203 on they are the interpreter's
 * quicker forms. One that stands for two leaves the second in place. */
static u8 size_of_bytecode(u8 opcode)
{
	static const struct {
		u8 last, size;
	} ranges[] = {
		{ 15, 1 },  { 16, 2 },	{ 17, 3 },  { 18, 2 },	{ 20, 3 },  { 25, 2 },	{ 53, 1 },
		{ 58, 2 },  { 131, 1 }, { 132, 3 }, { 152, 1 }, { 167, 3 }, { 171, 0 }, { 177, 1 },
		{ 181, 3 }, { 186, 0 }, { 187, 3 }, { 188, 2 }, { 189, 3 }, { 191, 1 }, { 193, 3 },
		{ 195, 1 }, { 202, 0 }, { 219, 3 }, { 223, 1 }, { 226, 2 }, { 229, 0 }, { 230, 2 },
		{ 231, 3 }, { 233, 0 }, { 235, 3 }, { 236, 1 }, { 237, 2 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(ranges); i++)
		if (opcode <= ranges[i].last)
			return ranges[i].size;
	return 0;
}

bool jvm_method_may_call(const struct jvm *jvm, const struct jvm_method *method)
{
	AUTO_FREE u8 *code = allocate(method->bytecode_size + 1, 1);
	u64 at = 0;

	if (!runtime_read(jvm->process, method->bytecode, code, method->bytecode_size))
		return true;
	while (at < method->bytecode_size && size_of_bytecode(code[at]))
		at += size_of_bytecode(code[at]);
	return at != method->bytecode_size;
}

u64 jvm_method_frame(const struct jvm *jvm, struct jvm_method *method, u32 line)
{
	struct language_functions *functions = jvm->process->functions;

	if (!method->function || !language_function_at(functions, method->function))
		method->function = language_function_add(functions, method->name, method->file,
							 method->first_line);
	return language_frame(method->function, line);
}
