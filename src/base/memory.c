#include "base/memory.h"

#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

void out_of_memory(void)
{
	fatal("sear: out of memory. Raise `ulimit -v`, or narrow the work with --time.\n");
}

static void *checked(void *block)
{
	if (!block)
		out_of_memory();
	return block;
}

void *allocate(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *allocate_to_fill(size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes) || bytes < HUGE_PAGE / 2 ||
	    bytes > SIZE_MAX / 2)
		return reallocate(NULL, count, size);

	void *block = checked(aligned_alloc(HUGE_PAGE, ROUND_UP(bytes, HUGE_PAGE)));
	madvise(block, ROUND_UP(bytes, HUGE_PAGE), MADV_HUGEPAGE);
	return block;
}

void *allocate_dense(size_t count, size_t size)
{
	void *block = allocate_to_fill(count, size);

	/* A fresh page that is read before it is written would fault twice. */
	explicit_bzero(block, count * size);
	return block;
}

void *reallocate(void *block, size_t count, size_t size)
{
	return checked(reallocarray(block, MAX(count, 1), MAX(size, 1)));
}

void *copy_bytes(const void *bytes, size_t size)
{
	void *copy = allocate_to_fill(size, 1);

	return size ? memcpy(copy, bytes, size) : copy;
}

char *copy_text(const char *text)
{
	return checked(strdup(text));
}

char *copy_text_part(const char *text, size_t length)
{
	return checked(strndup(text, length));
}

char *format_text(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		out_of_memory();
	va_end(arguments);
	return text;
}

void free_scoped(void *pointer_to_pointer)
{
	void *block;

	memcpy(&block, pointer_to_pointer, sizeof(block));
	free(block);
}
