#include "runtimes/hotspot_layout.h"

#include "base/text.h"

#define MOST_ROWS 4096
#define LONGEST_NAME 64
#define SMALLEST_PAGE (4 * KIB)

static const char *const symbol_names[JVM_SYMBOLS] = {
	[TABLE_OF_FIELDS] = "gHotSpotVMStructs",
	[FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
	[FIELD_TYPE_NAME] = "gHotSpotVMStructEntryTypeNameOffset",
	[FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
	[FIELD_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
	[FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
	[FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
	[TABLE_OF_TYPES] = "gHotSpotVMTypes",
	[TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
	[TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
	[TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
	[COUNT_OF_SWEEPS] = "_ZN14NMethodSweeper11_traversalsE",
	[COUNT_OF_MARKINGS] = "_ZN9CodeCache9_gc_epochE",
	[COUNT_OF_DEAD_LOADERS] = "_ZN9metaspace13InternalStats17_num_arena_deathsE",
	[COUNT_OF_REDEFINITIONS] = "_ZN11JvmtiExport19_redefinition_countE",
	[LIST_OF_STUBS] = "_ZN12StubCodeDesc5_listE",
	[RETURN_BARRIER] = "_ZN12StubRoutines19_cont_returnBarrierE",
};

/* A field may have a row for each name that it has had. One without a name is its type's size. */
static const struct wanted {
	enum jvm_field field;
	const char *type, *name;
} wanted[] = {
	{ VARIABLE_HEAPS, "CodeCache", "_heaps" },
	{ VARIABLE_CODE_START, "CodeCache", "_low_bound" },
	{ VARIABLE_CODE_END, "CodeCache", "_high_bound" },
	{ VARIABLE_CALL_STUB_RETURN, "StubRoutines", "_call_stub_return_address" },
	{ VARIABLE_FLAGS, "JVMFlag", "flags" },
	{ VARIABLE_FLAG_COUNT, "JVMFlag", "numFlags" },
	{ VARIABLE_JAVA_HEAP, "Universe", "_collectedHeap" },
	{ JAVA_HEAP_COLLECTIONS, "CollectedHeap", "_total_collections" },
	{ FLAG_NAME, "JVMFlag", "_name" },
	{ FLAG_ADDRESS, "JVMFlag", "_addr" },
	{ ARRAY_LENGTH, "GrowableArrayBase", "_len" },
	{ ARRAY_ITEMS, "GrowableArray<int>", "_data" },
	{ HEAP_MEMORY, "CodeHeap", "_memory" },
	{ HEAP_SEGMENT_MAP, "CodeHeap", "_segmap" },
	{ HEAP_SEGMENT_SHIFT, "CodeHeap", "_log2_segment_size" },
	{ SPACE_START, "VirtualSpace", "_low_boundary" },
	{ SPACE_LIMIT, "VirtualSpace", "_high_boundary" },
	{ BLOCK_IS_USED, "HeapBlock::Header", "_used" },
	{ BLOCK_SEGMENTS, "HeapBlock::Header", "_length" },
	{ BLOB_NAME, "CodeBlob", "_name" },
	{ BLOB_SIZE, "CodeBlob", "_size" },
	{ BLOB_FRAME_WORDS, "CodeBlob", "_frame_size" },
	{ BLOB_CODE, "CodeBlob", "_code_begin" },
	{ BLOB_CODE, "CodeBlob", "_code_offset" },
	{ COMPILED_DEOPTIMIZER, "CompiledMethod", "_deopt_handler_begin" },
	{ COMPILED_DEOPTIMIZER, "nmethod", "_deopt_handler_offset" },
	{ COMPILED_HANDLE_DEOPTIMIZER, "CompiledMethod", "_deopt_mh_handler_begin" },
	{ COMPILED_HANDLE_DEOPTIMIZER, "nmethod", "_deopt_mh_handler_offset" },
	{ COMPILED_METHOD, "CompiledMethod", "_method" },
	{ COMPILED_METHOD, "nmethod", "_method" },
	{ COMPILED_ID, "nmethod", "_compile_id" },
	{ COMPILED_STUBS, "nmethod", "_stub_offset" },
	{ COMPILED_HANDLERS, "nmethod", "_exception_offset" },
	{ COMPILED_ORIGINAL_PC, "nmethod", "_orig_pc_offset" },
	{ COMPILED_POINTS, "nmethod", "_scopes_pcs_offset" },
	{ COMPILED_SCOPES, "CompiledMethod", "_scopes_data_begin" },
	{ COMPILED_SCOPES, "nmethod", "_scopes_data_offset" },
	{ POINT_OFFSET, "PcDesc", "_pc_offset" },
	{ POINT_SCOPE, "PcDesc", "_scope_decode_offset" },
	{ METHOD_BODY, "Method", "_constMethod" },
	{ BODY_POOL, "ConstMethod", "_constants" },
	{ BODY_WORDS, "ConstMethod", "_constMethod_size" },
	{ BODY_FLAGS, "ConstMethod", "_flags" },
	{ BODY_FLAGS, "ConstMethod", "_flags._flags" },
	{ BODY_CODE_SIZE, "ConstMethod", "_code_size" },
	{ BODY_NAME, "ConstMethod", "_name_index" },
	{ POOL_CACHE, "ConstantPool", "_cache" },
	{ POOL_CLASS, "ConstantPool", "_pool_holder" },
	{ POOL_LENGTH, "ConstantPool", "_length" },
	{ POOL_SOURCE_FILE, "ConstantPool", "_source_file_name_index" },
	{ CLASS_NAME, "Klass", "_name" },
	{ CLASS_LOADER, "Klass", "_class_loader_data" },
	{ LOADER_OBJECT, "ClassLoaderData", "_class_loader" },
	{ LOADER_OLDER, "ClassLoaderData", "_next" },
	{ LOADER_IS_FOR_ONE_CLASS, "ClassLoaderData", "_has_class_mirror_holder" },
	{ SYMBOL_LENGTH, "Symbol", "_length" },
	{ SYMBOL_TEXT, "Symbol", "_body" },
	{ SIZE_OF_FLAG, "JVMFlag", "" },
	{ SIZE_OF_BLOCK, "HeapBlock", "" },
	{ SIZE_OF_COMPILED, "nmethod", "" },
	{ SIZE_OF_POINT, "PcDesc", "" },
	{ SIZE_OF_BODY, "ConstMethod", "" },
	{ SIZE_OF_POOL, "ConstantPool", "" },
	{ COMPILED_METADATA, "nmethod", "_metadata_offset" },
	{ COMPILED_DEPENDENCIES, "nmethod", "_dependencies_offset" },
	{ COMPILED_FIXED_DATA, "nmethod", "_immutable_data" },
	{ COMPILED_FIXED_SIZE, "nmethod", "_immutable_data_size" },
	{ BLOB_CHANGING_DATA, "CodeBlob", "_mutable_data" },
	{ BLOB_CHANGING_SIZE, "CodeBlob", "_mutable_data_size" },
	{ BLOB_RELOCATIONS_SIZE, "CodeBlob", "_relocation_size" },
};

/* The VM describes itself as "... for linux-amd64 JRE (17.0.15+6-Debian), built on ...". */
static u32 version_of(const struct image *image)
{
	static const char mark[] = " JRE (";
	struct cursor data = image_section_bytes(image, ".rodata");
	const u8 *found = data.left ? memmem(data.at, data.left, mark, strlen(mark)) : NULL;
	char digits[8] = "";

	if (!found)
		return 0;
	found += strlen(mark);
	memcpy(digits, found, MIN(sizeof(digits) - 1, (size_t)(data.at + data.left - found)));
	return (u32)strtoul(text_starts(digits, "1.") ? digits + 2 : digits, NULL, 10);
}

static void find_private_symbols(const struct image *image, struct jvm_file *file)
{
	GElf_Shdr header;
	Elf_Scn *section = image_section(image, ".symtab", &header);
	Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_size != sizeof(u64))
			continue;

		const char *name = elf_strptr(image->elf, header.sh_link, symbol.st_name);
		for (size_t each = JVM_EXPORTS; name && each < JVM_SYMBOLS; each++)
			if (text_equal(name, symbol_names[each]))
				file->symbols[each] = symbol.st_value;
	}
}

void *jvm_examine(UNUSED struct binary *binary, const struct image *image, char **refusal)
{
	struct jvm_file file = { 0 };

	for (size_t i = 0; i < JVM_EXPORTS; i++)
		if (!(file.symbols[i] = runtime_symbol(image, symbol_names[i])))
			return NULL;
	file.version = version_of(image);
	if (image->header.e_machine != EM_X86_64 ||
	    (file.version != 17 && file.version != 21 && file.version != 25)) {
		AUTO_FREE char *which = file.version ? format_text("Java %u", file.version) :
						       copy_text("a Java of unknown version");

		*refusal = format_text(
			"%s is %s, and sear reads the frames of Java 17, 21 and 25 on x86-64. For "
			"names, run java with -XX:+PreserveFramePointer, and from Java 17 on run "
			"`jcmd PID Compiler.perfmap` while it lives",
			image->path, which);
		return NULL;
	}
	find_private_symbols(image, &file);
	return copy_bytes(&file, sizeof(file));
}

void jvm_read_text(const struct runtime_process *process, u64 address, char *text, size_t size)
{
	size_t in_page = MIN(size - 1, SMALLEST_PAGE - address % SMALLEST_PAGE);

	memset(text, 0, size);
	if (!runtime_read(process, address, text, in_page) ||
	    (strlen(text) == in_page && in_page < size - 1 &&
	     !runtime_read(process, address + in_page, text + in_page, size - 1 - in_page)))
		text[0] = 0;
}

struct tables {
	const struct runtime_process *process;
	u64 exports[JVM_EXPORTS];
	u64 *fields;
	bool found[JVM_FIELDS];
	u8 row[JVM_LARGEST_TYPE];
	u64 type_at; /* the rows of a type come together */
	char type[LONGEST_NAME];
	bool type_is_wanted;
};

static u64 column(const struct tables *tables, enum jvm_symbol which)
{
	u64 offset = tables->exports[which];

	return offset <= sizeof(tables->row) - sizeof(u64) ? *(raw_u64 *)(tables->row + offset) : 0;
}

/* False at the end of the table. */
static bool read_row(struct tables *tables, enum jvm_symbol table, u64 number)
{
	bool has_fields = table == TABLE_OF_FIELDS;
	u64 stride = tables->exports[has_fields ? FIELD_STRIDE : TYPE_STRIDE];

	if (number >= MOST_ROWS || !stride || stride > sizeof(tables->row) ||
	    !runtime_read(tables->process, tables->exports[table] + number * stride, tables->row,
			  stride))
		return false;

	u64 type_at = column(tables, has_fields ? FIELD_TYPE_NAME : TYPE_NAME);
	if (type_at != tables->type_at) {
		jvm_read_text(tables->process, type_at, tables->type, sizeof(tables->type));
		tables->type_at = type_at;
		tables->type_is_wanted = false;
		for (size_t i = 0; i < ARRAY_SIZE(wanted); i++)
			tables->type_is_wanted |= text_equal(wanted[i].type, tables->type);
	}
	return type_at;
}

static void take_row(struct tables *tables, const char *name, u64 value)
{
	for (const struct wanted *each = wanted; each < wanted + ARRAY_SIZE(wanted); each++)
		if (text_equal(each->name, name) && text_equal(each->type, tables->type) &&
		    (each->field <= VARIABLE_JAVA_HEAP ||
		     value <= JVM_LARGEST_TYPE - sizeof(u64))) {
			tables->fields[each->field] = value;
			tables->found[each->field] = true;
		}
}

static bool is_needed(const struct jvm_file *file, enum jvm_field field)
{
	return field < COMPILED_METADATA ||
	       (field >= COMPILED_FIXED_DATA) == jvm_has_tables_apart(file);
}

bool jvm_read_layout(const struct runtime_process *process, u64 fields[JVM_FIELDS])
{
	const struct jvm_file *file = process->layout;
	struct tables tables = { process };
	char name[LONGEST_NAME];

	tables.fields = fields;
	for (size_t i = 0; i < JVM_EXPORTS; i++)
		if (!runtime_read(process, file->symbols[i] + process->bias, &tables.exports[i],
				  sizeof(u64)))
			return false;
	for (u64 number = 0; read_row(&tables, TABLE_OF_FIELDS, number); number++) {
		bool is_static = (u32)column(&tables, FIELD_IS_STATIC);

		if (!tables.type_is_wanted)
			continue;
		jvm_read_text(process, column(&tables, FIELD_NAME), name, sizeof(name));
		if (name[0])
			take_row(&tables, name,
				 column(&tables, is_static ? FIELD_ADDRESS : FIELD_OFFSET));
	}
	for (u64 number = 0; read_row(&tables, TABLE_OF_TYPES, number); number++)
		if (tables.type_is_wanted)
			take_row(&tables, "", column(&tables, TYPE_SIZE));
	for (enum jvm_field field = 0; field < JVM_FIELDS; field++)
		if (is_needed(file, field) && !tables.found[field])
			return false;
	return fields[SIZE_OF_POINT];
}
