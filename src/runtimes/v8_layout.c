#include "runtimes/v8_layout.h"

#include "base/text.h"
#include "binary/files.h"
#include "runtimes/runtime.h"

#define PREFIX "v8dbg_"
#define OPERAND_COUNTS \
	"_ZZN2v88internal29TranslationOpcodeOperandCountENS0_17TranslationOpcodeEE6counts"
#define HELP "Run node with --perf-basic-prof --interpreted-frames-native-stack."

/* What a version does not export. */
struct version {
	u8 major, minor, node;
	u8 bytecode_positions, code_data, code_table, code_flags, code_size;
	u8 scope_flags_shift, regexp_kind, safepoint_count;
	bool has_flagged_positions;
};

static const struct version versions[] = {
	{ 11, 3, 20, 32, 16, 24, 48, 56, 32, 3, 0, false },
	{ 12, 4, 22, 24, 8, 16, 48, 52, 32, 3, 0, false },
	{ 13, 6, 24, 24, 8, 16, 52, 56, 0, 3, 4, false },
	{ 14, 6, 26, 24, 8, 16, 52, 56, 0, 4, 4, true },
};

#define PLACE(member) offsetof(struct v8_setting, member)

/* A name may go on with the type of a field, which changes between versions. */
static const struct exported {
	const char *name;
	size_t place;
	bool is_optional;
} exported[] = {
	{ "type_Script__", PLACE(script_type) },
	{ "type_SharedFunctionInfo__", PLACE(shared_type) },
	{ "type_ScopeInfo__", PLACE(scope_type) },
	{ "type_BytecodeArray__", PLACE(bytecode_type) },
	{ "type_DebugInfo__", PLACE(debug_info_type) },
	{ "type_SharedFunctionInfoWrapper__", PLACE(wrapper_type), true },
	{ "class_JSFunction__shared__", PLACE(function_shared) },
	{ "class_SharedFunctionInfo__name_or_scope_info__", PLACE(shared_name) },
	{ "class_SharedFunctionInfo__script_", PLACE(shared_script) },
	{ "class_BytecodeArray__data__", PLACE(bytecode_bytes) },
	{ "class_InstructionStream__instruction_start__", PLACE(stream_bytes) },
	{ "DeoptimizationDataLiteralArrayIndex", PLACE(literals_index) },
	{ "DeoptimizationDataSharedFunctionInfoIndex", PLACE(shared_index), true },
	{ "DeoptimizationDataWrappedSharedFunctionInfoIndex", PLACE(shared_index), true },
	{ "DeoptimizationDataInliningPositionsIndex", PLACE(inlinings_index) },
	{ "CodeKindBaseline", PLACE(baseline_kind) },
	{ "scopeinfo_idx_first_vars", PLACE(scope_variables_index) },
};

/* A build with compressed pointers, for one, has other values. */
static const struct {
	const char *name;
	s32 value;
} assumed[] = {
	{ "TaggedSize", V8_WORD },
	{ "SmiShiftSize", 31 },
	{ "FirstNonstringType", V8_STRING_TYPES },
	{ "OneByteStringTag", V8_STRING_ONE_BYTE },
	{ "CodeKindFieldMask", V8_CODE_KIND_MASK },
	{ "DeoptimizationDataInlinedFunctionCountIndex", V8_INLINED_COUNT_INDEX },
	{ "class_Map__instance_type__uint16_t", V8_MAP_TYPE },
	{ "class_FixedArray__data__uintptr_t", V8_ARRAY_ITEMS },
	{ "class_String__length__int32_t", V8_STRING_LENGTH },
	{ "class_SeqOneByteString__chars__char", V8_STRING_FIRST },
	{ "class_Script__source__Object", V8_SCRIPT_SOURCE },
	{ "class_Script__name__Object", V8_SCRIPT_NAME },
	{ "off_fp_context", V8_FRAME_CONTEXT },
	{ "off_fp_function", V8_FRAME_FUNCTION },
	{ "off_fp_bytecode_array", V8_FRAME_BYTECODE },
	{ "off_fp_bytecode_offset", V8_FRAME_OFFSET },
	{ "frametype_EntryFrame", V8_ENTRY_FRAME },
	{ "frametype_ConstructEntryFrame", V8_CONSTRUCT_ENTRY_FRAME },
};

struct survey {
	const struct image *image;
	struct v8_setting setting;
	u64 found, confirmed; /* a bit for each row of the two tables */
	bool is_v8;
};

static void take_constant(void *context, const char *name, u64 address)
{
	struct survey *survey = context;
	s32 value = 0; /* as it stays if the file has no bytes for it */

	name += strlen(PREFIX);
	survey->is_v8 = true;
	for (size_t i = 0; i < ARRAY_SIZE(exported); i++) {
		if (!text_starts(name, exported[i].name))
			continue;
		runtime_constant(survey->image, address, &value, sizeof(value));
		memcpy((u8 *)&survey->setting + exported[i].place, &(u16){ (u16)value },
		       sizeof(u16));
		survey->found |= BIT(i);
	}
	for (size_t i = 0; i < ARRAY_SIZE(assumed); i++)
		if (text_equal(name, assumed[i].name) &&
		    runtime_constant(survey->image, address, &value, sizeof(value)) &&
		    value == assumed[i].value)
			survey->confirmed |= BIT(i);
}

/* The name of a constant that is missing or has another value, or NULL. */
static const char *find_surprise(const struct survey *survey)
{
	for (size_t i = 0; i < ARRAY_SIZE(assumed); i++)
		if (!(survey->confirmed & BIT(i)))
			return assumed[i].name;
	for (size_t i = 0; i < ARRAY_SIZE(exported); i++)
		if (!(survey->found & BIT(i)) && !exported[i].is_optional)
			return exported[i].name;
	return NULL;
}

static s32 version_part(const struct image *image, const char *part)
{
	AUTO_FREE char *name = format_text("_ZN2v88internal7Version6%s_E", part);
	u64 address = runtime_symbol(image, name);
	s32 value = 0;

	return address && runtime_constant(image, address, &value, sizeof(value)) ? value : 0;
}

static const struct version *find_version(const struct image *image, char **refusal)
{
	s32 major = version_part(image, "major"), minor = version_part(image, "minor");
	AUTO_OUTPUT struct output known = { 0 };

	for (const struct version *each = versions; each < versions + ARRAY_SIZE(versions);
	     each++) {
		if (each->major == major && each->minor == minor)
			return each;
		output_printf(&known, "%s%u.%u (Node %u)", each == versions ? "" : ", ",
			      each->major, each->minor, each->node);
	}
	*refusal = format_text("They are of V8 %d.%d, and sear knows only V8 %s. " HELP, major,
			       minor, output_string(&known));
	return NULL;
}

static void take_bytecode_sizes(const struct image *image, const GElf_Sym *symbol,
				struct v8_layout *layout)
{
	u64 count = symbol->st_size / ARRAY_SIZE(layout->bytecode_sizes);

	for (u64 i = 0; i < ARRAY_SIZE(layout->bytecode_sizes) && count <= V8_MOST_BYTECODES; i++)
		runtime_constant(image, symbol->st_value + i * count, layout->bytecode_sizes[i],
				 count);
}

static void take_operand_counts(const struct image *image, const GElf_Sym *symbol,
				struct v8_layout *layout)
{
	if (symbol->st_size <= sizeof(layout->operand_counts) &&
	    runtime_constant(image, symbol->st_value, layout->operand_counts, symbol->st_size))
		layout->operation_count = symbol->st_size / sizeof(*layout->operand_counts);
}

/* These symbols are not exported. The first samples wait for this, so nothing else is sorted. */
static void read_symbols(struct binary *binary, const struct image *image, struct v8_layout *layout)
{
	const struct image *holder = binary_image_with(binary, ".symtab");
	GElf_Shdr header;
	Elf_Scn *section = holder ? image_section(holder, ".symtab", &header) : NULL;
	Elf_Data *table = section ? elf_getdata(section, NULL) : NULL;
	GElf_Sym symbol;

	for (int i = 0; table && gelf_getsym(table, i, &symbol); i++) {
		const char *name = elf_strptr(holder->elf, header.sh_link, symbol.st_name) ?: "";

		if (text_starts(name, "Builtins_"))
			v8_builtins_add(layout->builtins, name + strlen("Builtins_"),
					symbol.st_value, symbol.st_size);
		else if (text_equal(name,
				    "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"))
			take_bytecode_sizes(image, &symbol, layout);
		else if (text_equal(name, OPERAND_COUNTS))
			take_operand_counts(image, &symbol, layout);
	}
}

static void find_code(const struct image *image, struct v8_setting *setting)
{
	u64 start = UINT64_MAX, end = 0;

	vector_foreach(segment, &image->segments) {
		if (segment->executable) {
			start = MIN(start, segment->address);
			end = MAX(end, segment->address + segment->memory_size);
		}
	}
	setting->file_start = start;
	setting->file_size = end - start;
}

static struct v8_layout *new_layout(const struct survey *survey, const struct version *version)
{
	struct v8_layout *layout = NEW(struct v8_layout);
	struct v8_setting *setting = &layout->setting;

	*setting = survey->setting;
	setting->bytecode_positions = version->bytecode_positions;
	setting->code_data = version->code_data;
	setting->code_table = version->code_table;
	setting->code_flags = version->code_flags;
	setting->code_size = version->code_size;
	setting->scope_flags_shift = version->scope_flags_shift;
	setting->regexp_kind = version->regexp_kind;
	setting->builtin_kind = (u16)(version->regexp_kind - 1);
	find_code(survey->image, setting);
	layout->has_flagged_positions = version->has_flagged_positions;
	layout->safepoint_count = version->safepoint_count;
	layout->builtins = v8_builtins_new();
	return layout;
}

void *v8_examine(struct binary *binary, const struct image *image, char **refusal)
{
	struct survey survey = { image };

	runtime_visit_symbols(image, PREFIX, take_constant, &survey);
	if (!survey.is_v8)
		return NULL;
	if (image->header.e_machine != EM_X86_64) {
		*refusal = copy_text("sear reads JavaScript's frames only on x86-64. " HELP);
		return NULL;
	}

	const struct version *version = find_version(image, refusal);
	const char *surprise = find_surprise(&survey);
	if (version && surprise)
		*refusal = format_text(
			"This build of V8 %u.%u differs from the usual one, in " PREFIX "%s. " HELP,
			version->major, version->minor, surprise);
	if (!version || surprise)
		return NULL;

	struct v8_layout *layout = new_layout(&survey, version);
	u64 offset;

	read_symbols(binary, image, layout);
	if (v8_builtins_seal(layout->builtins, image, &layout->setting.builtins_start,
			     &layout->setting.builtins_size) &&
	    image_offset_of(image, layout->setting.builtins_start, &offset)) {
		layout->builtins_shift = layout->setting.builtins_start - offset;
		return layout;
	}
	v8_layout_free(layout);
	*refusal = format_text("%s is stripped, and JavaScript's frames need the symbols of V8's "
			       "built-in code. Install its debug package, or use a build from "
			       "nodejs.org.",
			       binary->name);
	return NULL;
}

void v8_layout_free(void *layout)
{
	v8_builtins_free(((struct v8_layout *)layout)->builtins);
	free(layout);
}
