/*
 * A function that can fail returns an error, or NULL on success. The receiver owns it and passes it
 * up, adding context on the way, to main(), which prints it.
 */
#pragma once

#include "base/types.h"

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

/* Prints a line for the user on standard error, with control characters made visible. */
PRINTF(1, 2) void notice(const char *format, ...);

#define TRY(call)                              \
	do {                                   \
		struct error *error_ = (call); \
		if (error_)                    \
			return error_;         \
	} while (0)
