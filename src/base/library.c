#include "base/library.h"

#include <dlfcn.h>
#include <unistd.h>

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
		notice("sear: %s. Install a newer version of that library.", dlerror());
		_exit(1);
	}
	return (void (*)(void))function;
}
