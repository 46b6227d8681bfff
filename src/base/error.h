/*
 * A function that can fail returns an error, or NULL on success. The receiver owns it and passes it
 * up, adding context on the way, to dispatch(), which prints it.
 */
#pragma once

#include "base/notices.h"
#include "base/types.h"
#include "base/vector.h"

struct error {
	char *message;
	int number; /* errno, or 0 */
	bool usage; /* the command line was wrong */
};

#define FALLIBLE __attribute__((warn_unused_result))
#define MAKES_ERROR __attribute__((warn_unused_result, returns_nonnull))

MAKES_ERROR PRINTF(1, 2) struct error *error_new(const char *format, ...);
MAKES_ERROR PRINTF(1, 2) struct error *error_usage(const char *format, ...);
/* Ends the message with the text for errno. */
MAKES_ERROR PRINTF(1, 2) struct error *error_system(const char *format, ...);
/* These add text before or after the message, and return the same error. */
MAKES_ERROR PRINTF(2, 3) struct error *error_prefix(struct error *error, const char *format, ...);
MAKES_ERROR PRINTF(2, 3) struct error *error_advise(struct error *error, const char *format, ...);
void error_free(struct error *error);
/* Returns the first error that is set, and frees the other. */
FALLIBLE struct error *error_first(struct error *first, struct error *second);

/* Hands over an error that was kept for later. */
FALLIBLE static inline struct error *error_take(struct error **kept)
{
	struct error *error = *kept;

	*kept = NULL;
	return error;
}

/* "perf" if we were started through a link of that name, and else "sear". */
const char *program_name(void);

/*
 * For a lack of memory or a broken library, which can strike at any call and are not passed up. The
 * program installs the handler, which must not return. Without one, it is a crash.
 */
void set_fatal_handler(void (*handler)(const char *message));
_Noreturn void fatal(const char *message);

#define TRY(call)                              \
	do {                                   \
		struct error *error_ = (call); \
		if (error_)                    \
			return error_;         \
	} while (0)
