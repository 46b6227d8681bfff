/* Libraries that few runs need. They are loaded on demand, so that they cost nothing at start-up.
 */
#pragma once

#include "base/error.h"

#include <libraries.h>

/* A LIBRARY_* macro, which the build writes, gives the soname and the package to name if the
 * library is missing. It stays loaded. */
FALLIBLE struct error *library_load(const char *soname, const char *package, void **library);
/* A function of a loaded library. It is fatal() if the library lacks it. */
void (*library_function(void *library, const char *name))(void);

/* The same for a function that a header declares, with its type; and a call of it. */
#define LIBRARY_FUNCTION(library, function) \
	((__typeof__(&(function)))library_function(library, #function))
#define LIBRARY_CALL(library, function, ...) \
	((__typeof__(&(function)))library_function(library, #function))(__VA_ARGS__)

/* For the handler of a crash: the message that is in force on this thread, or NULL. */
const char *library_blamed(void);
const char *library_blame(const char *message);
void library_unblame(const char *const *earlier);

/* For a library that crashes on bad input: until the end of the block, a crash of this thread is
 * explained by the message. */
#define BLAME_CRASHES(message) \
	UNUSED SCOPED(library_unblame) const char *const blamed_ = library_blame(message)
