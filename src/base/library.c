#include "base/library.h"

#include "base/memory.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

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

static const int crashes[] = { SIGSEGV, SIGFPE, SIGABRT };
static struct sigaction earlier_actions[NSIG];
static _Thread_local const char *blame;

static void report_crash(int signal)
{
	if (blame)
		die(blame);
	sigaction(signal, &earlier_actions[signal], NULL);
	raise(signal);
}

static void catch_crashes(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(crashes); i++)
		sigaction(crashes[i], &(struct sigaction){ .sa_handler = report_crash },
			  &earlier_actions[crashes[i]]);
}

const char *library_blame(const char *message)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const char *earlier = blame;

	pthread_once(&once, catch_crashes);
	blame = message;
	return earlier;
}

void library_unblame(const char *const *earlier)
{
	blame = *earlier;
}
