#include "base/library.h"

#include "base/memory.h"

#include <dlfcn.h>

struct error *library_load(const char *soname, const char *package, void **library)
{
	*library = dlopen(soname, RTLD_NOW);
	return *library ?
		       NULL :
		       error_new(
			       "this needs a library that is missing: %s. Install the package %s.",
			       dlerror(), package);
}

void (*library_function(void *library, const char *name))(void)
{
	void *function = dlsym(library, name);

	if (!function) {
		die(format_text("sear: %s. Install a newer version of that library.\n", dlerror()));
	}
	return (void (*)(void))function;
}
