#include "runtimes/runtime.h"

extern const struct runtime_module cpython_module;

const struct runtime_module *const runtime_modules[] = {
	&cpython_module,
	NULL,
};
