#include "scripting/python.h"

#include "base/library.h"

#include <dlfcn.h>

#define NEWEST_MINOR 30
#define OLDEST_MINOR 9
#define FILE_INPUT 257

/* Python's own extension modules expect its functions to be global. */
struct error *python_load(void **library)
{
	const char *chosen = getenv("SEAR_LIBPYTHON");

	*library = chosen ? dlopen(chosen, RTLD_NOW | RTLD_GLOBAL) : NULL;
	for (int minor = NEWEST_MINOR; !chosen && !*library && minor >= OLDEST_MINOR; minor--) {
		AUTO_FREE char *name = format_text("libpython3.%d.so.1.0", minor);

		*library = dlopen(name, RTLD_NOW | RTLD_GLOBAL);
	}
	if (*library)
		return NULL;
	return error_new(
		"Python scripts need libpython 3.%d or newer, which is missing%s%s. Install "
		"the package libpython3-dev, or give the library's path in SEAR_LIBPYTHON. "
		"`sear script --json` needs no Python.",
		OLDEST_MINOR, chosen ? ": " : "", chosen ? dlerror() : "");
}

struct error *python_start(struct python *python)
{
	void *library;

	TRY(python_load(&library));
#define FIND(result, name, ...) \
	python->name = (__typeof__(python->name))library_function(library, #name);
	PYTHON_FUNCTIONS(FIND)
#undef FIND
	/* Without its handlers, Ctrl-C and a closed pipe end us as they always do. */
	python->Py_InitializeEx(0);
	return NULL;
}

struct object *python_sure(const struct python *python, struct object *result)
{
	if (result)
		return result;
	python->PyErr_Print();
	fatal("sear: Python failed, as it says above. Check its installation.\n");
}

struct object *python_module(const struct python *python, const char *name, const char *source)
{
	struct object *code =
		python_sure(python, python->Py_CompileString(source, name, FILE_INPUT));
	struct object *module = python_sure(python, python->PyImport_ExecCodeModule(name, code));

	python->Py_DecRef(code);
	return module;
}

struct object *python_text(const struct python *python, const char *text)
{
	return python_sure(python, python->PyUnicode_DecodeUTF8(text, (ssize_t)strlen(text),
								"backslashreplace"));
}

void python_set(const struct python *python, struct object *dictionary, const char *key,
		struct object *value)
{
	python->PyDict_SetItemString(dictionary, key, python_sure(python, value));
	python->Py_DecRef(value);
}

void python_append(const struct python *python, struct object *list, struct object *value)
{
	python->PyList_Append(list, python_sure(python, value));
	python->Py_DecRef(value);
}
