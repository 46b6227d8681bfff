/* The benchmarks of copying and filling memory. */
#include "base/clock.h"
#include "base/text.h"
#include "workloads/benchmarks.h"

#include <sys/mman.h>

typedef void mover(void *to, const void *from, size_t size);

struct memory_function {
	const char *name, *description;
	mover *move;
};

static void copy_by_library(void *to, const void *from, size_t size)
{
	memcpy(to, from, size);
}

static void fill_by_library(void *to, UNUSED const void *from, size_t size)
{
	memset(to, 1, size);
}

#if defined(__x86_64__)
#define STRING_MOVER(name, instruction, unit, last)                  \
	static void name(void *to, const void *from, size_t size)    \
	{                                                            \
		size_t count = size / (unit), rest = size % (unit);  \
                                                                     \
		__asm__ volatile("rep " instruction                  \
				 : "+D"(to), "+S"(from), "+c"(count) \
				 : "a"(1L)                           \
				 : "memory");                        \
		__asm__ volatile("rep " last                         \
				 : "+D"(to), "+S"(from), "+c"(rest)  \
				 : "a"(1L)                           \
				 : "memory");                        \
	}

STRING_MOVER(copy_words, "movsq", 8, "movsb")
STRING_MOVER(copy_octets, "movsb", 1, "movsb")
STRING_MOVER(fill_words, "stosq", 8, "stosb")
STRING_MOVER(fill_octets, "stosb", 1, "stosb")
#endif

static const struct memory_function copiers[] = {
	{ "default", "memcpy() of the C library", copy_by_library },
#if defined(__x86_64__)
	{ "x86-64-movsq", "rep movsq", copy_words },
	{ "x86-64-movsb", "rep movsb", copy_octets },
#endif
	{ 0 },
};

static const struct memory_function fillers[] = {
	{ "default", "memset() of the C library", fill_by_library },
#if defined(__x86_64__)
	{ "x86-64-stosq", "rep stosq", fill_words },
	{ "x86-64-stosb", "rep stosb", fill_octets },
#endif
	{ 0 },
};

static void measure(struct output *out, const struct bench_options *options,
		    const struct memory_function *function, char *buffers, size_t size)
{
	static const char *const units[] = { "bytes", "KB", "MB", "GB" };
	mover *volatile move = function->move;
	int loops = options->loops ?: 1;
	size_t unit = 0;

	output_printf(out, "# function '%s' (%s)\n", function->name, function->description);
	move(buffers, buffers + size, size);

	u64 start = clock_now();
	for (int i = 0; i < loops; i++)
		move(buffers, buffers + size, size);

	u64 elapsed = clock_now() - start;
	double rate = (double)size * loops * NS_PER_SECOND / (double)MAX(elapsed, 1);
	if (options->is_simple) {
		output_printf(out, "%f\n", rate);
		return;
	}
	for (; rate >= KIB && unit + 1 < ARRAY_SIZE(units); unit++)
		rate /= KIB;
	output_printf(out, "# Copying %s bytes ...\n\n %14f %s/sec\n", options->size ?: "1MB", rate,
		      units[unit]);
}

static struct error *measure_chosen(struct output *out, const struct bench_options *options,
				    const struct memory_function *functions)
{
	const char *name = options->function ?: "all";
	bool found = false;
	u64 size = MIB;

	if (text_equal(name, "help")) {
		output_text(out, "Available functions:\n");
		for (; functions->name; functions++)
			output_printf(out, "\t%s ... %s\n", functions->name,
				      functions->description);
		return NULL;
	}
	if (options->size && (!text_to_size(options->size, &size) || !size || size > SIZE_MAX / 4))
		return error_usage("-s takes a size such as 64MB, not '%s'", options->size);

	char *buffers =
		mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (buffers == MAP_FAILED)
		return error_advise(error_system("cannot get two buffers of that size"),
				    "Give a smaller -s.");
	/* Else all of the source would be one page of zeros. */
	memset(buffers + size, 1, size);
	for (; functions->name; functions++)
		if (text_equal(name, "all") || text_equal(name, functions->name)) {
			measure(out, options, functions, buffers, size);
			found = true;
		}
	munmap(buffers, 2 * size);
	return found ? NULL : error_usage("there is no function '%s'. `-f help` lists them.", name);
}

struct error *bench_memcpy(struct output *out, const struct bench_options *options)
{
	return measure_chosen(out, options, copiers);
}

struct error *bench_memset(struct output *out, const struct bench_options *options)
{
	return measure_chosen(out, options, fillers);
}
