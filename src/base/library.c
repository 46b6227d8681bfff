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
		fatal(format_text("sear: %s. Install a newer version of that library.\n",
				  dlerror()));
	}
	return (void (*)(void))function;
}

static _Thread_local const char *blame;

const char *library_blamed(void)
{
	return blame;
}

const char *library_blame(const char *message)
{
	const char *earlier = blame;

	blame = message;
	return earlier;
}

void library_unblame(const char *const *earlier)
{
	blame = *earlier;
}
