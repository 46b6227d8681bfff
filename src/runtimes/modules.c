#include "runtimes/runtime.h"

extern const struct runtime_module cpython_module;
extern const struct runtime_module hotspot_module;
extern const struct runtime_module v8_module;

const struct runtime_module *const runtime_modules[] = {
	&cpython_module,
	&hotspot_module,
	&v8_module,
	NULL,
};
