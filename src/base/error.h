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

/* "perf" if we were started through a link of that name, and else "sear". */
const char *program_name(void);

/* `restore` puts the terminal back before die() prints. It must be safe in a signal handler. */
void before_dying(void (*restore)(void));
/* The exit status of a failure: 1, unless a command gives that another meaning. */
void set_failure_status(int status);
int failure_status(void);
/* Prints the message and exits, for what cannot be passed up. Safe in a signal handler. */
_Noreturn void die(const char *message);

#define TRY(call)                              \
	do {                                   \
		struct error *error_ = (call); \
		if (error_)                    \
			return error_;         \
	} while (0)
