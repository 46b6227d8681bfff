/*
 * CPython. The probe gives the frames in groups, each with an address in the native frame of the
 * call of the interpreter's loop that runs it. So the two stacks are joined by place, not by name.
 */
#include "base/text.h"
#include "binary/files.h"
#include "runtimes/python_builtins.h"
#include "runtimes/python_code.h"
#include "runtimes/python_layout.h"

#define LOOP "_PyEval_EvalFrameDefault"
#define BUILTIN_FILE "[built-in]"
#define MOST_CACHED_FRAMES 500000
#define NOWHERE SIZE_MAX

/* What a native frame is. */
enum role {
	ROLE_FOREIGN = 1,
	ROLE_LOOP,
	ROLE_NAMELESS,
	ROLE_NAMED,
	ROLE_TELLING, /* the collector, the wait for the GIL, or one of several built-in functions
		       */
	/* Any other value points at the name of a built-in function. */
};

struct python_file {
	struct python_setting setting;
	bool is_embedded; /* the file is a program with code of its own */
	bool has_builtins;
	struct pair_map builtins, families, roles;
	struct arena names;
};

struct python {
	struct runtime_process *process;
	struct python_file *file;
	struct pair_map frames; /* by key and instruction */
	u64_vector roles; /* of the sample at hand */
};

static void *examine(struct binary *binary, const struct image *image, char **refusal)
{
	struct python_setting setting = { 0 };

	if (!python_layout_read(binary, image, &setting, refusal))
		return NULL;

	struct python_file *file = NEW(struct python_file);
	file->setting = setting;
	file->is_embedded =
		!text_starts(binary->name, "python") && !text_starts(binary->name, "libpython");
	return file;
}

static void forget(void *layout)
{
	struct python_file *file = layout;

	pair_map_free(&file->builtins);
	pair_map_free(&file->families);
	pair_map_free(&file->roles);
	arena_free(&file->names);
	free(file);
}

static void *attach(struct runtime_process *process)
{
	struct python *python = NEW(struct python);

	python->process = process;
	python->file = (struct python_file *)process->layout;
	return python;
}

static void detach(void *state)
{
	struct python *python = state;

	pair_map_free(&python->frames);
	vector_free(&python->roles);
	free(python);
}

static bool set_probe(void *state, struct probe_setting *setting)
{
	const struct python *python = state;
	struct python_setting own = python->file->setting;

	own.interpreters += python->process->bias;
	own.code_type += python->process->bias;
	setting->kind = PROBE_PYTHON;
	memcpy(setting->words, &own, sizeof(own));
	return true;
}

/* A compiler's parts of a function, and the "_impl" that does its work, share the start of its
 * name. */
static u64 family_of(const struct symbol *symbol)
{
	size_t length = strcspn(symbol->name, "."), suffix = strlen("_impl");

	if (length > suffix && !strncmp(symbol->name + length - suffix, "_impl", suffix))
		length -= suffix;
	return hash_bytes(symbol->name, length, 0);
}

static void find_builtins(struct python_file *file, struct binary *binary,
			  const struct image *image)
{
	file->has_builtins = true;
	python_builtins_find(image, &file->names, &file->builtins);
	pair_map_foreach(slot, &file->builtins) {
		u64 offset;
		const struct symbol *symbol = image_offset_of(image, slot->first, &offset) ?
						      binary_symbol_at(binary, offset) :
						      NULL;

		if (symbol && symbol->start == slot->first)
			pair_map_set_pointer(
				&file->families, family_of(symbol), 0,
				pair_map_get(&file->families, family_of(symbol), 0).number ?
					"" :
					slot->value.constant);
	}
}

static u64 find_role(struct python_file *file, struct binary *binary, u64 offset)
{
	const struct image *image = binary_executable(binary);
	u64 address;
	const struct symbol *symbol = image && image_address_of(image, offset, &address) ?
					      binary_function_at(binary, address) :
					      NULL;

	if (symbol && !file->has_builtins)
		find_builtins(file, binary, image);

	const char *builtin = !symbol ?
				      NULL :
			      pair_map_get(&file->builtins, symbol->start, 0).constant ?:
				      pair_map_get(&file->families, family_of(symbol), 0).constant;
	if (builtin && *builtin)
		return KEY(builtin);
	if (!symbol || symbol->nameless)
		return file->is_embedded ? ROLE_FOREIGN : ROLE_NAMELESS;
	if (text_starts(symbol->name, LOOP))
		return ROLE_LOOP;
	if (builtin || text_starts(symbol->name, "gc_collect") ||
	    text_starts(symbol->name, "_PyGC_Collect") || text_starts(symbol->name, "take_gil"))
		return ROLE_TELLING;
	return file->is_embedded && !text_starts(symbol->name + (*symbol->name == '_'), "Py") ?
		       ROLE_FOREIGN :
		       ROLE_NAMED;
}

/* Gives each native frame its role. False if none is the loop's. */
static bool cast(struct python *python, const struct space *space, const struct unwound *stack)
{
	struct python_file *file = python->file;
	const struct mapping *mapping = NULL;
	bool has_loop = false;

	python->roles.count = 0;
	vector_foreach(address, &stack->addresses) {
		u64 role = ROLE_FOREIGN;

		if (!mapping || *address - mapping->start >= mapping->end - mapping->start)
			mapping = space_find(space, *address);
		if (mapping && mapping->binary == python->process->binary) {
			u64 offset = mapping_offset(mapping, *address);

			role = pair_map_get(&file->roles, offset, 0).number;
			if (!role)
				pair_map_set(&file->roles, offset, 0,
					     role = find_role(file, mapping->binary, offset));
		}
		has_loop |= role == ROLE_LOOP;
		vector_add(&python->roles, role);
	}
	return has_loop;
}

static bool holds(const struct unwound *stack, size_t native, u32 anchor)
{
	const struct frame_place *place = &stack->places.items[native];

	return place[1].stack_pointer > place->stack_pointer &&
	       (u32)(anchor - place->stack_pointer) < place[1].stack_pointer - place->stack_pointer;
}

/* The native frame, from `first` on, that holds an anchor. The loop's cold part may have no name.
 */
static size_t find_anchor(const struct python *python, const struct unwound *stack, size_t first,
			  u32 anchor)
{
	for (size_t i = first; i + 1 < stack->places.count; i++)
		if ((python->roles.items[i] != ROLE_FOREIGN || python->file->is_embedded) &&
		    holds(stack, i, anchor))
			return i;
	return NOWHERE;
}

static u64 frame_address(struct python *python, const struct python_frame *frame)
{
	u64 address = pair_map_get(&python->frames, frame->key, (u32)frame->instruction).number;

	if (address)
		return address;
	if (python->frames.count > MOST_CACHED_FRAMES)
		pair_map_free(&python->frames);
	address = python_code_frame(python->process, &python->file->setting, frame);
	if (address)
		pair_map_set(&python->frames, frame->key, (u32)frame->instruction, address);
	return address;
}

/* The part of a reading that is still to be woven. */
struct groups {
	const struct python_frame *frames, *anchors; /* in 3.10 they may be one apart */
	size_t count;
	size_t innermost, outermost; /* the native frames that have got a group, or NOWHERE */
};

/* The record that a greenlet starts with lies in the frame of another library. */
static bool is_borrowed(const struct python *python, const struct unwound *stack, u32 anchor)
{
	for (size_t i = 0; i + 1 < stack->places.count; i++)
		if (holds(stack, i, anchor))
			return python->roles.items[i] == ROLE_FOREIGN;
	return false;
}

/* A call of 3.10's loop is linked just before its frame, and unlinked just before it too. */
static bool align(const struct python *python, const struct python_reading *reading,
		  const struct unwound *stack, struct groups *groups)
{
	if (reading->unlinked)
		return find_anchor(python, stack, 0, reading->unlinked) == 0;
	if (python->file->setting.minor != 10 || !groups->count)
		return true;
	if (reading->end != PYTHON_WHOLE)
		return reading->end == PYTHON_TOO_DEEP && *python->roles.items != ROLE_LOOP;
	if (!reading->more_calls)
		return true;

	u32 outermost = groups->anchors[--groups->count].anchor;
	if (reading->more_calls == 1 && is_borrowed(python, stack, outermost))
		return true;
	for (size_t i = 0; i < groups->count; i++)
		if (!groups->anchors[i].anchor)
			return false;
	groups->frames += reading->more_calls < 0;
	groups->anchors += reading->more_calls > 0;
	return *python->roles.items == ROLE_LOOP &&
	       (reading->more_calls == 1 ? find_anchor(python, stack, 0, outermost) != NOWHERE :
					   reading->more_calls == -1 && reading->is_leaving);
}

/* False if it cannot be placed or named. */
static bool weave_group(struct python *python, const struct unwound *stack, struct groups *groups,
			struct weave *weave)
{
	size_t size = 1;

	while (size < groups->count && !groups->anchors[size - 1].anchor)
		size++;

	u32 anchor = groups->anchors[size - 1].anchor;
	size_t native =
		anchor ? find_anchor(python, stack, groups->outermost + 1, anchor) : NOWHERE;
	for (size_t i = 0; i < size; i++)
		if (native == NOWHERE || !frame_address(python, &groups->frames[i]))
			return false;
	for (size_t i = 0; i < size; i++)
		if (frame_address(python, &groups->frames[i]) != PYTHON_SHIM)
			weave_add(weave, native, frame_address(python, &groups->frames[i]));
	python->roles.items[native] = ROLE_NAMELESS;
	*groups = (struct groups){ groups->frames + size, groups->anchors + size,
				   groups->count - size, MIN(groups->innermost, native), native };
	return true;
}

/* A call of the loop that is just starting or ending has no frames. */
static size_t find_idle_loop(const struct python *python, size_t innermost)
{
	for (size_t i = 0; i < innermost; i++)
		if (python->roles.items[i] == ROLE_LOOP)
			return i;
	return NOWHERE;
}

/* Under -X perf, each call of the loop comes through a piece of generated code. */
static bool is_trampoline(const struct space *space, const struct unwound *stack, size_t native,
			  const struct weave *weave)
{
	const struct mapping *mapping = native && weave_has_added(weave, native - 1) ?
						space_find(space, stack->addresses.items[native]) :
						NULL;

	return mapping && binary_is_generated(mapping->binary);
}

/* What another library calls in the interpreter is part of that library's work, unless it leads
 * back into Python. The last frame shows where the stack ends. */
static void hide_interpreter(const struct python *python, const struct space *space,
			     const struct unwound *stack, const struct groups *groups,
			     struct weave *weave)
{
	size_t innermost = groups->innermost, idle_loop = find_idle_loop(python, innermost);
	bool is_called_by_other = false;

	for (size_t i = python->roles.count - 1; i--;) {
		u64 role = python->roles.items[i];
		bool is_passage = role == ROLE_FOREIGN && is_trampoline(space, stack, i, weave);
		bool is_idle = i == idle_loop ||
			       (role == ROLE_LOOP && i > innermost && i < groups->outermost);

		if (role > ROLE_TELLING && role != python->roles.items[i + 1])
			weave_add(weave, i,
				  language_function_add(python->process->functions,
							(const char *)(uintptr_t)role, BUILTIN_FILE,
							0));
		if (role > ROLE_TELLING || role == ROLE_NAMELESS || is_passage || is_idle ||
		    (role == ROLE_NAMED && !is_called_by_other))
			weave_hide(weave, i);
		is_called_by_other |= i < innermost && role == ROLE_FOREIGN && !is_passage;
	}
}

static void weave_frames(void *state, const struct runtime_sample *sample,
			 const struct unwound *stack, struct weave *weave)
{
	struct python *python = state;
	const struct python_reading *reading = (const void *)sample->reading.at;
	size_t head = offsetof(struct python_reading, frames);
	bool has_loop = cast(python, sample->space, stack);

	if (sample->reading.left < head) {
		if (has_loop)
			weave_remark_because(weave, "lack their Python frames.",
					     sample->without_probe);
		return;
	}

	struct groups groups = { reading->frames, reading->frames,
				 (sample->reading.left - head) / sizeof(struct python_frame),
				 NOWHERE, NOWHERE };
	bool is_sound = align(python, reading, stack, &groups);
	bool is_entering =
		!groups.count && reading->end == PYTHON_WHOLE && *python->roles.items == ROLE_LOOP;

	while (is_sound && groups.count)
		is_sound = weave_group(python, stack, &groups, weave);
	if (groups.innermost == NOWHERE) {
		if (has_loop && !is_entering &&
		    (stack->end == UNWOUND_WHOLE || reading->end != PYTHON_WHOLE))
			weave_remark(weave,
				     reading->end == PYTHON_TOO_DEEP ?
					     "lack their Python frames, of which there were over "
					     "8,000 in a row." :
					     "lack their Python frames, which could not be read: "
					     "they were being changed, swapped out or damaged.");
		return;
	}
	hide_interpreter(python, sample->space, stack, &groups, weave);
	if (reading->end != PYTHON_WHOLE || (!is_sound && stack->end == UNWOUND_WHOLE))
		weave_cut(weave, groups.outermost);
}

const struct runtime_module cpython_module = {
	.library = "libpython[23]*",
	.program = "python*",
	.examine = examine,
	.forget = forget,
	.attach = attach,
	.detach = detach,
	.set_probe = set_probe,
	.weave = weave_frames,
};
