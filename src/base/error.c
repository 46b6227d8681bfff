#include "base/error.h"

#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#define FORMAT_ARGUMENTS(text, format)                         \
	do {                                                   \
		va_list arguments;                             \
		va_start(arguments, format);                   \
		if (vasprintf(&(text), format, arguments) < 0) \
			out_of_memory();                       \
		va_end(arguments);                             \
	} while (0)

struct error *error_new(const char *format, ...)
{
	struct error *error = NEW(struct error);

	FORMAT_ARGUMENTS(error->message, format);
	return error;
}

struct error *error_usage(const char *format, ...)
{
	struct error *error = NEW(struct error);

	FORMAT_ARGUMENTS(error->message, format);
	error->usage = true;
	return error;
}

struct error *error_system(const char *format, ...)
{
	int number = errno;
	AUTO_FREE char *text = NULL;

	FORMAT_ARGUMENTS(text, format);
	struct error *error = error_new("%s: %s", text, strerror(number));
	error->number = number;
	return error;
}

struct error *error_prefix(struct error *error, const char *format, ...)
{
	AUTO_FREE char *old = error->message;
	AUTO_FREE char *text = NULL;

	FORMAT_ARGUMENTS(text, format);
	error->message = format_text("%s: %s", text, old);
	return error;
}

struct error *error_advise(struct error *error, const char *format, ...)
{
	AUTO_FREE char *old = error->message;
	AUTO_FREE char *text = NULL;

	FORMAT_ARGUMENTS(text, format);
	error->message = format_text("%s\n%s", old, text);
	return error;
}

void error_free(struct error *error)
{
	if (error)
		free(error->message);
	free(error);
}

struct error *error_first(struct error *first, struct error *second)
{
	if (!first)
		return second;
	error_free(second);
	return first;
}

static void (*fatal_handler)(const char *message);

void set_fatal_handler(void (*handler)(const char *message))
{
	fatal_handler = handler;
}

void fatal(const char *message)
{
	if (fatal_handler)
		fatal_handler(message);
	__builtin_trap();
}

const char *program_name(void)
{
	return strcmp(program_invocation_short_name, "perf") != 0 ? "sear" : "perf";
}
