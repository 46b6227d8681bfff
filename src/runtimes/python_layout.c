#include "runtimes/python_layout.h"

#define OLDEST 10
#define FIRST_PUBLISHING 13
#define NEWEST 15
#define RELEASE_CANDIDATE 0xc
#define PUBLISHED_WORDS 96
#define LARGEST_OFFSET MIB

/* What 3.10 to 3.12 have in common. */
#define EARLY_LAYOUT                                                                               \
	.thread_next = 8, .object_type = 8, .bytes_size = 16, .bytes_data = 32, .text_length = 16, \
	.text_state = 32

/* Before 3.13, the layouts are known only from the headers. `interpreters` is an offset in
 * _PyRuntime. */
static const struct python_setting early_layouts[] = {
	{ EARLY_LAYOUT, .interpreters = 32, .interpreter_threads = 8, .thread_id = 176,
	  .thread_frame = 24, .thread_call = 48, .thread_last_call = 264, .call_previous = 8,
	  .frame_previous = 24, .frame_code = 32, .frame_instruction = 96, .frame_owner = 108,
	  .code_name = 112, .code_file = 104, .code_lines = 120, .code_first_line = 40,
	  .text_ascii_data = 48 },
	{ EARLY_LAYOUT, .interpreters = 40, .interpreter_threads = 16, .thread_id = 152,
	  .thread_call = 56, .call_frame = 8, .call_previous = 16, .thread_stack_top = 304,
	  .frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .frame_owner = 68,
	  .code_name = 128, .code_file = 112, .code_lines = 136, .code_first_line = 72,
	  .code_instructions = 184, .text_ascii_data = 48 },
	{ EARLY_LAYOUT, .interpreters = 40, .interpreter_threads = 72, .thread_id = 136,
	  .thread_call = 56, .call_previous = 8, .frame_previous = 8, .frame_instruction = 56,
	  .frame_owner = 70, .code_name = 128, .code_file = 112, .code_lines = 136,
	  .code_first_line = 68, .code_instructions = 192, .text_ascii_data = 40 },
};

enum { COOKIE_WORD, VERSION_WORD, FREE_THREADED_WORD, INTERPRETERS_WORD = 5 };

#define FIELD(name) offsetof(struct python_setting, name)

/* From 3.13, _PyRuntime starts with a table of offsets. Each version has them at other words of it.
 */
static const struct {
	u16 field;
	u8 words[NEWEST - FIRST_PUBLISHING + 1];
} published[] = {
	{ FIELD(interpreter_next), { 8, 8, 8 } },     { FIELD(interpreter_threads), { 9, 9, 9 } },
	{ FIELD(thread_previous), { 20, 23, 23 } },   { FIELD(thread_next), { 21, 24, 24 } },
	{ FIELD(thread_frame), { 23, 26, 26 } },      { FIELD(thread_id), { 24, 27, 30 } },
	{ FIELD(frame_previous), { 29, 32, 40 } },    { FIELD(frame_code), { 30, 33, 41 } },
	{ FIELD(frame_instruction), { 31, 34, 42 } }, { FIELD(frame_owner), { 33, 36, 44 } },
	{ FIELD(frame_copy), { 0, 38, 46 } },	      { FIELD(code_file), { 35, 40, 48 } },
	{ FIELD(code_name), { 37, 42, 50 } },	      { FIELD(code_lines), { 38, 43, 51 } },
	{ FIELD(code_first_line), { 39, 44, 52 } },   { FIELD(code_instructions), { 43, 48, 56 } },
	{ FIELD(code_copies), { 0, 49, 57 } },	      { FIELD(object_type), { 45, 51, 59 } },
	{ FIELD(bytes_size), { 65, 75, 87 } },	      { FIELD(bytes_data), { 66, 76, 88 } },
	{ FIELD(text_state), { 68, 78, 90 } },	      { FIELD(text_length), { 69, 79, 91 } },
	{ FIELD(text_ascii_data), { 70, 80, 92 } },
};

static bool read_published(const struct image *image, u64 runtime, u64 version,
			   struct python_setting *setting)
{
	u64 words[PUBLISHED_WORDS], minor = version >> 16 & 0xff;

	if (!runtime_constant(image, runtime, words, sizeof(words)) ||
	    memcmp(&words[COOKIE_WORD], "xdebugpy", sizeof(u64)) != 0 ||
	    words[VERSION_WORD] != version)
		return false;
	*setting = (struct python_setting){ words[INTERPRETERS_WORD] };
	for (size_t i = 0; i < ARRAY_SIZE(published); i++) {
		u8 word = published[i].words[minor - FIRST_PUBLISHING];
		u32 offset = word ? (u32)words[word] : 0;

		if (word && words[word] > LARGEST_OFFSET)
			return false;
		memcpy((u8 *)setting + published[i].field, &offset, sizeof(offset));
	}
	/* Without the GIL, the first of a string's flags has a byte to itself. */
	setting->text_kind_shift = words[FREE_THREADED_WORD] && minor > FIRST_PUBLISHING ? 8 : 0;
	return true;
}

/* What follows from the rest. False if the probe has no room for it. */
static bool complete(struct python_setting *setting)
{
	u32 last_of_code = MAX(setting->code_name, setting->code_lines);
	u32 last_of_frame = MAX(setting->frame_instruction, setting->frame_owner);

	setting->code_size = MAX(last_of_code, setting->code_copies) + (u32)sizeof(u64);
	setting->frame_size = (last_of_frame & -8U) + (u32)sizeof(u64);
	setting->type_name = setting->bytes_size + (u32)sizeof(u64);
	setting->text_kind_shift = setting->text_kind_shift ?: 2;
	setting->text_compact_data = setting->text_ascii_data + (setting->minor < 12 ? 24 : 16);
	return setting->code_size <= 256 && setting->frame_size <= 256 &&
	       setting->text_ascii_data <= PYTHON_HEAD_SIZE &&
	       setting->bytes_data <= PYTHON_HEAD_SIZE;
}

/* As PY_VERSION_HEX. Before 3.11, a version is known by the functions that it brought. */
static u64 version_of(const struct image *image)
{
	static const struct {
		const char *symbol;
		u32 version;
	} signs[] = { { "PyAIter_Check", 0x030a00f0 },	{ "PyCMethod_New", 0x030900f0 },
		      { "PyConfig_Clear", 0x030800f0 }, { "PyContext_New", 0x030700f0 },
		      { "PyOS_FSPath", 0x030600f0 },	{ "PyCapsule_New", 0x020700f0 } };
	u64 address = runtime_symbol(image, "Py_Version");
	u32 version = 0;

	if (address)
		return runtime_constant(image, address, &version, sizeof(version)) ? version : 0;
	for (size_t i = 0; i < ARRAY_SIZE(signs) && !version; i++)
		version = runtime_symbol(image, signs[i].symbol) ? signs[i].version : 0;
	return version >> 24 == 2 && !runtime_symbol(image, "PyString_FromString") ? 0 : version;
}

bool python_layout_read(const struct binary *binary, const struct image *image,
			struct python_setting *setting, char **refusal)
{
	if (!runtime_symbol(image, "PyEval_EvalFrameEx") &&
	    !runtime_symbol(image, "_PyEval_EvalFrameDefault"))
		return false;

	u64 version = version_of(image), runtime = runtime_symbol(image, "_PyRuntime");
	u32 major = (u32)(version >> 24), minor = version >> 16 & 0xff;
	bool is_released = (version >> 4 & 0xf) >= RELEASE_CANDIDATE;
	bool is_wide = image->header.e_ident[EI_CLASS] == ELFCLASS64;
	bool is_known = major == 3 && minor >= OLDEST && minor <= NEWEST && is_released && is_wide;
	bool is_sound = is_known && runtime;

	if (is_sound && minor < FIRST_PUBLISHING)
		*setting = early_layouts[minor - OLDEST];
	else if (is_sound)
		is_sound = read_published(image, runtime, version, setting);
	setting->minor = minor;
	setting->interpreters += runtime;
	setting->code_type = runtime_symbol(image, "PyCode_Type");
	if (is_sound && setting->code_type && complete(setting))
		return true;

	AUTO_FREE char *name =
		version ? format_text("%s%sPython %u.%u", is_wide ? "" : "a 32-bit ",
				      is_released ? "" : "a preview of ", major, minor) :
			  copy_text("a Python of an unknown version");
	*refusal = is_known ? format_text("%s is %s, but does not describe itself as its releases "
					  "do. Try an unchanged build.",
					  binary->label, name) :
			      format_text("%s is %s, and sear reads the 64-bit releases from 3.%d "
					  "to 3.%d. %s.",
					  binary->label, name, OLDEST, NEWEST,
					  major == 3 && minor > NEWEST ?
						  "Use a newer sear, or run python with -X perf" :
						  "Run the program with one of those");
	return false;
}
