/*
 * Where HotSpot keeps things. libjvm.so exports tables of its types and fields for debuggers. It
 * fills them in as it starts, so they are read from the process. The file gives the version, and
 * a few variables that the tables leave out.
 */
#pragma once

#include "runtimes/runtime.h"

/* Each is an offset, but for the variables, which are addresses, and the sizes of types. */
enum jvm_field {
	VARIABLE_HEAPS,
	VARIABLE_CODE_START,
	VARIABLE_CODE_END,
	VARIABLE_CALL_STUB_RETURN,
	VARIABLE_FLAGS,
	VARIABLE_FLAG_COUNT,
	VARIABLE_JAVA_HEAP,
	JAVA_HEAP_COLLECTIONS,
	FLAG_NAME,
	FLAG_ADDRESS,
	ARRAY_LENGTH,
	ARRAY_ITEMS,
	HEAP_MEMORY,
	HEAP_SEGMENT_MAP,
	HEAP_SEGMENT_SHIFT,
	SPACE_START,
	SPACE_LIMIT,
	BLOCK_IS_USED,
	BLOCK_SEGMENTS,
	BLOB_NAME,
	BLOB_SIZE,
	BLOB_FRAME_WORDS,
	BLOB_CODE, /* this and the next two are addresses before Java 23, and offsets since */
	COMPILED_DEOPTIMIZER,
	COMPILED_HANDLE_DEOPTIMIZER,
	COMPILED_METHOD,
	COMPILED_ID,
	COMPILED_STUBS,
	COMPILED_HANDLERS,
	COMPILED_ORIGINAL_PC,
	COMPILED_POINTS,
	COMPILED_SCOPES,
	POINT_OFFSET,
	POINT_SCOPE,
	METHOD_BODY,
	BODY_POOL,
	BODY_WORDS,
	BODY_FLAGS,
	BODY_CODE_SIZE,
	BODY_NAME,
	POOL_CACHE,
	POOL_CLASS,
	POOL_LENGTH,
	POOL_SOURCE_FILE,
	CLASS_NAME,
	CLASS_LOADER,
	LOADER_OLDER,
	LOADER_OBJECT,
	LOADER_IS_FOR_ONE_CLASS,
	SYMBOL_LENGTH,
	SYMBOL_TEXT,
	SIZE_OF_FLAG,
	SIZE_OF_BLOCK,
	SIZE_OF_COMPILED,
	SIZE_OF_POINT,
	SIZE_OF_BODY,
	SIZE_OF_POOL,
	/* Before Java 23, a compiled method's tables follow its code. */
	COMPILED_METADATA,
	COMPILED_DEPENDENCIES,
	/* Later they are in two blocks of their own. */
	COMPILED_FIXED_DATA,
	COMPILED_FIXED_SIZE,
	BLOB_CHANGING_DATA,
	BLOB_CHANGING_SIZE,
	BLOB_RELOCATIONS_SIZE,
	JVM_FIELDS
};

/* The first of these are exported; the others are 0 in a stripped library. */
enum jvm_symbol {
	TABLE_OF_FIELDS,
	FIELD_STRIDE,
	FIELD_TYPE_NAME,
	FIELD_NAME,
	FIELD_IS_STATIC,
	FIELD_OFFSET,
	FIELD_ADDRESS,
	TABLE_OF_TYPES,
	TYPE_STRIDE,
	TYPE_NAME,
	TYPE_SIZE,
	JVM_EXPORTS,
	COUNT_OF_SWEEPS = JVM_EXPORTS,
	COUNT_OF_MARKINGS,
	COUNT_OF_DEAD_LOADERS,
	COUNT_OF_REDEFINITIONS,
	LIST_OF_STUBS,
	RETURN_BARRIER,
	JVM_SYMBOLS
};

struct jvm_file {
	u32 version; /* such as 17 */
	u64 symbols[JVM_SYMBOLS];
};

/* No structure that is copied whole is larger, and no offset. */
#define JVM_LARGEST_TYPE 1024

static inline bool jvm_has_tables_apart(const struct jvm_file *file)
{
	return file->version >= 23;
}

/* See `examine` in struct runtime_module. */
void *jvm_examine(struct binary *binary, const struct image *image, char **refusal);
/* False if a table cannot be read, or lacks a field. */
bool jvm_read_layout(const struct runtime_process *process, u64 fields[JVM_FIELDS]);
/* Reads a C string, and cuts it to fit. It is empty if it cannot be read. */
void jvm_read_text(const struct runtime_process *process, u64 address, char *text, size_t size);
