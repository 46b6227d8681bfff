/*
 * The memory of a JVM: a sound one with one compiled method, whose bits the input flips. Each field
 * has a word of its own, so one object can be the blob, its method, the method's class and so on.
 */
#include "binary/catalog.h"
#include "disasm/instruction.h"
#include "runtimes/hotspot_frames.h"
#include "targets.h"

#include <unistd.h>

#define SEGMENT_SHIFT 12
#define POINTS 4

static struct world {
	u64 block[JVM_FIELDS], object[JVM_FIELDS];
	/* These follow the object: as a method's bytecode and lines, and as a class's constants. */
	u8 bytecode[8];
	u64 constant;
	u8 lines[32];
	char name[32];
	u8 code[128];
	u64 metadata[2];
	u8 scopes[32];
	u32 points[POINTS][2];
	u64 stack[16];
	u8 segment_map[8];
} world;

#define AT(member) KEY(&world.member)
#define IN_BLOB(member) (AT(member) - AT(object))

static void make_method(void)
{
	static const enum jvm_field to_itself[] = { ARRAY_ITEMS, COMPILED_METHOD, METHOD_BODY,
						    BODY_POOL,	 POOL_CLASS,	  CLASS_NAME,
						    CLASS_LOADER };
	u64 *object = world.object;

	for (size_t i = 0; i < ARRAY_SIZE(to_itself); i++)
		object[to_itself[i]] = AT(object);
	world.constant = world.metadata[0] = world.metadata[1] = AT(object);
	object[BODY_WORDS] = IN_BLOB(name) / JVM_WORD;
	object[BODY_FLAGS] = object[BODY_NAME] = object[POOL_SOURCE_FILE] = 1;
	object[BODY_CODE_SIZE] = IN_BLOB(lines) - IN_BLOB(bytecode);
	object[POOL_LENGTH] = 2;
	object[SYMBOL_LENGTH] = 3;
	memcpy(&object[SYMBOL_TEXT], "a/b", sizeof("a/b"));
	memcpy(world.lines, (u8[]){ 1, 10, 17 }, 3);
}

static void make_blob(bool has_tables_apart)
{
	/* A frame, a call, a loop with a poll, and the return. */
	static const u8 code[] = { 0x55, 0x48, 0x83, 0xec, 0x10, 0xe8, 0xf6, 0xff, 0xff, 0xff,
				   0x85, 0x02, 0x75, 0xfc, 0x48, 0x83, 0xc4, 0x10, 0x5d, 0xc3 };
	u64 *object = world.object, origin = has_tables_apart ? 0 : AT(object);

	world.block[BLOCK_IS_USED] = world.block[BLOCK_SEGMENTS] = 1;
	strcpy(world.name, "nmethod");
	memcpy(world.code, code, sizeof(code));
	memcpy(world.scopes, (u8[]){ 0, 0, 1, 2, 1, 2, 3 }, 7);
	for (size_t i = 1; has_tables_apart && i < 7; i++)
		world.scopes[i]++;
	memcpy(world.points, (u32[]){ 10, 4, 12, 1 }, 4 * sizeof(u32));
	object[BLOB_NAME] = AT(name);
	object[BLOB_SIZE] = object[COMPILED_DEPENDENCIES] = IN_BLOB(stack);
	object[BLOB_FRAME_WORDS] = 4;
	object[BLOB_CODE] = origin + IN_BLOB(code);
	object[COMPILED_STUBS] = object[COMPILED_HANDLERS] = IN_BLOB(metadata);
	object[COMPILED_METADATA] = IN_BLOB(metadata);
	object[COMPILED_SCOPES] = origin + IN_BLOB(scopes);
	object[COMPILED_POINTS] = IN_BLOB(points);
	if (!has_tables_apart)
		return;
	/* There the points come before the scopes. */
	memcpy(world.stack, world.scopes, sizeof(world.scopes));
	object[COMPILED_FIXED_DATA] = AT(object);
	object[COMPILED_SCOPES] = IN_BLOB(stack);
	object[COMPILED_FIXED_SIZE] = IN_BLOB(segment_map);
	object[BLOB_CHANGING_DATA] = AT(metadata);
	object[BLOB_CHANGING_SIZE] = sizeof(world.metadata);
}

static void make_vm(struct jvm *jvm)
{
	u64 *object = world.object;

	for (size_t i = 0; i < JVM_FIELDS; i++)
		jvm->fields[i] = i <= VARIABLE_JAVA_HEAP		? AT(object[i]) :
				 i >= SIZE_OF_FLAG && i <= SIZE_OF_POOL ? sizeof(world.object) :
									  i * JVM_WORD;
	jvm->fields[HEAP_MEMORY] = jvm->fields[POINT_OFFSET] = 0;
	jvm->fields[POINT_SCOPE] = sizeof(u32);
	jvm->fields[SIZE_OF_POINT] = sizeof(world.points[0]);
	jvm->fields[HEAP_SEGMENT_MAP] = (u64)((HEAP_SEGMENT_MAP - SPACE_START) * JVM_WORD);
	jvm->has_layout = true;
	object[VARIABLE_HEAPS] = object[VARIABLE_JAVA_HEAP] = AT(object);
	object[VARIABLE_CODE_START] = object[SPACE_START] = AT(block);
	object[VARIABLE_CODE_END] = object[SPACE_LIMIT] = AT(segment_map);
	object[ARRAY_LENGTH] = 1;
	object[HEAP_SEGMENT_MAP] = AT(segment_map);
	object[HEAP_SEGMENT_SHIFT] = SEGMENT_SHIFT;
	world.stack[11] = AT(code[10]);
}

static void read_frame(struct jvm *jvm, u64 address, bool interrupted)
{
	struct stack_region region = { AT(stack), sizeof(world.stack), (const u8 *)world.stack };
	struct stack_memory memory = { &region, 1 };
	struct frame_state state = { &arch_x86_64, .known = BIT(JVM_RIP + 1) - 1, interrupted };

	state.values[JVM_RIP] = address;
	state.values[JVM_RSP] = AT(stack[interrupted ? 0 : 8]);
	state.values[JVM_RBP] = AT(stack[10]);
	state.values[JVM_RBX] = AT(object);
	jvm_step(jvm, &(struct guided_step){ &state, .memory = &memory });

	struct jvm_site *site = jvm_site_of(jvm, &state, &memory);
	if (!site)
		return;
	jvm_stub_name(jvm, site->blob, address);
	if (site->exit.kind)
		jvm_interpreted_call(jvm, site, &state, &memory);
	if (!jvm_blob_is_method(site->blob))
		return;

	struct jvm_calls calls = jvm_calls_at(jvm, site->blob, address, !interrupted);
	for (size_t i = 0; i < calls.count; i++)
		jvm_method_frame(jvm, calls.items[i].method, calls.items[i].line);
}

void fuzz_jvm(const struct fuzz_input *input)
{
	struct catalog *catalog =
		catalog_new(&(struct binary_settings){ host_from_environment(NULL), .cache = "" });
	struct jvm_file file = { input->size % 2 ? 25 : 17 };
	struct runtime_process process = { getpid(),
					   getpid(),
					   &file,
					   catalog_get(catalog, BINARY_FILE, "",
						       &(struct build_id){ 0 }, 0),
					   .functions = &catalog->functions,
					   .clock = CLOCK_MONOTONIC };
	struct jvm jvm = { &process, &file };

	world = (struct world){ 0 };
	make_method();
	make_blob(jvm_has_tables_apart(&file));
	make_vm(&jvm);
	for (size_t i = 0; i < COUNT_OF_REDEFINITIONS; i++)
		file.symbols[i] = AT(block[JVM_FIELDS - 1 - i]);
	for (size_t i = 0; i < MIN(input->size, sizeof(world)); i++)
		((u8 *)&world)[i] ^= (u8)input->text[i];
	jvm_read_layout(&process, (u64[JVM_FIELDS]){ 0 });
	if (jvm_look(&jvm) && jvm_turn_to(&jvm, UINT64_MAX) && jvm_start(&jvm)) {
		read_frame(&jvm, AT(code[10]), false);
		read_frame(&jvm, AT(code[input->size / 2 % 24]), true);
	}
	jvm_free(&jvm);
	catalog_free(catalog);
}
