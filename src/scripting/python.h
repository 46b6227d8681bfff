/*
 * The few functions of Python's stable interface that we use. The library is loaded on demand, and
 * any version will do. A function that returns an object gives up its reference to it.
 */
#pragma once

#include "base/error.h"

#include <sys/types.h>

struct object;

struct method {
	const char *name;
	struct object *(*call)(struct object *self, struct object *argument);
	int flags;
	const char *documentation;
};

#define METHOD_TAKES_ONE 8

#define PYTHON_FUNCTIONS(EACH)                                                                  \
	EACH(void, Py_InitializeEx, int)                                                        \
	EACH(int, Py_FinalizeEx, void)                                                          \
	EACH(void, Py_DecRef, struct object *)                                                  \
	EACH(struct object *, Py_BuildValue, const char *, ...)                                 \
	EACH(struct object *, Py_CompileString, const char *, const char *, int)                \
	EACH(struct object *, PyImport_ExecCodeModule, const char *, struct object *)           \
	EACH(struct object *, PyObject_CallMethod, struct object *, const char *, const char *, \
	     ...)                                                                               \
	EACH(struct object *, PyCFunction_NewEx, const struct method *, struct object *,        \
	     struct object *)                                                                   \
	EACH(struct object *, PyBytes_FromStringAndSize, const void *, ssize_t)                 \
	EACH(struct object *, PyByteArray_FromStringAndSize, const void *, ssize_t)             \
	EACH(struct object *, PyUnicode_DecodeUTF8, const char *, ssize_t, const char *)        \
	EACH(struct object *, PyUnicode_DecodeFSDefault, const char *)                          \
	EACH(struct object *, PyBool_FromLong, long)                                            \
	EACH(long, PyLong_AsLong, struct object *)                                              \
	EACH(char *, PyBytes_AsString, struct object *)                                         \
	EACH(int, PyDict_SetItemString, struct object *, const char *, struct object *)         \
	EACH(int, PyList_Append, struct object *, struct object *)                              \
	EACH(void, PyErr_Print, void)

struct python {
#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__);
	PYTHON_FUNCTIONS(DECLARE)
#undef DECLARE
};

FALLIBLE struct error *python_load(void **library);
/* Loads the library and starts the interpreter, once in a process. */
FALLIBLE struct error *python_start(struct python *python);
/* Makes a module of its source. */
struct object *python_module(const struct python *python, const char *name, const char *source);
/* A str in which bytes that are no UTF-8 are escaped. */
struct object *python_text(const struct python *python, const char *text);
/* These take over the reference to the value. */
void python_set(const struct python *python, struct object *dictionary, const char *key,
		struct object *value);
void python_append(const struct python *python, struct object *list, struct object *value);
/* For what only a lack of memory or a fault of ours can make fail. */
struct object *python_sure(const struct python *python, struct object *result);

#define BUILD(python, ...) python_sure(python, (python)->Py_BuildValue(__VA_ARGS__))
