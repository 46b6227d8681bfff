/*
 * Stands in for C++'s new and delete, so that they call malloc() and free(): those of jemalloc and
 * tcmalloc do not. All forms are declared alike: what one lacks is a register that nobody reads.
 */
#include "capture/preload/stand_in.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* musl lacks it. */
#pragma weak dladdr1

typedef void *new_function(size_t size, size_t second, size_t third);
typedef void delete_function(void *block, size_t second, size_t third);

/* Each with the form that the standard has it call. */
#define NEW_FORMS(X)                                                       \
	X(new_one, "_Znwm", from_malloc)                                   \
	X(new_aligned, "_ZnwmSt11align_val_t", from_memalign)              \
	X(new_array, "_Znam", new_one)                                     \
	X(new_aligned_array, "_ZnamSt11align_val_t", new_aligned)          \
	X(try_one, "_ZnwmRKSt9nothrow_t", try_malloc)                      \
	X(try_array, "_ZnamRKSt9nothrow_t", try_one)                       \
	X(try_aligned, "_ZnwmSt11align_val_tRKSt9nothrow_t", try_memalign) \
	X(try_aligned_array, "_ZnamSt11align_val_tRKSt9nothrow_t", try_aligned)

#define DELETE_FORMS(X)                                                        \
	X(delete_one, "_ZdlPv", to_free)                                       \
	X(delete_aligned, "_ZdlPvSt11align_val_t", to_free)                    \
	X(delete_array, "_ZdaPv", delete_one)                                  \
	X(delete_aligned_array, "_ZdaPvSt11align_val_t", delete_aligned)       \
	X(delete_sized, "_ZdlPvm", delete_one)                                 \
	X(delete_sized_array, "_ZdaPvm", delete_array)                         \
	X(delete_sized_aligned, "_ZdlPvmSt11align_val_t", drop_size)           \
	X(delete_sized_aligned_array, "_ZdaPvmSt11align_val_t", drop_size)     \
	X(undo_one, "_ZdlPvRKSt9nothrow_t", delete_one)                        \
	X(undo_array, "_ZdaPvRKSt9nothrow_t", delete_array)                    \
	X(undo_aligned, "_ZdlPvSt11align_val_tRKSt9nothrow_t", delete_aligned) \
	X(undo_aligned_array, "_ZdaPvSt11align_val_tRKSt9nothrow_t", delete_aligned_array)

#define UNUSED __attribute__((unused))

/* A real one is NULL where we do its work. */
#define DECLARE_NEW(name, symbol, otherwise)        \
	EXPORTED new_function name __asm__(symbol); \
	static new_function *real_##name;
#define DECLARE_DELETE(name, symbol, otherwise)        \
	EXPORTED delete_function name __asm__(symbol); \
	static delete_function *real_##name;
NEW_FORMS(DECLARE_NEW)
DELETE_FORMS(DECLARE_DELETE)

static const char *const standard_libraries[] = { "libstdc++.so.6", "libc++abi.so.1" };
#define STANDARD_LIBRARIES (sizeof(standard_libraries) / sizeof(*standard_libraries))

/* Only the standard library can call the program's handler, and throw. */
static void *leave_to_library(const char *symbol, size_t size, size_t alignment)
{
	new_function *function = dlsym(RTLD_NEXT, symbol);

	for (size_t i = 0; !function && i < STANDARD_LIBRARIES; i++) {
		void *library = dlopen(standard_libraries[i], RTLD_LAZY | RTLD_NOLOAD);

		function = library ? dlsym(library, symbol) : NULL;
	}
	if (!function)
		abort();
	return function(size, alignment, 0);
}

static void *try_malloc(size_t size, UNUSED size_t second, UNUSED size_t third)
{
	return malloc(size ?: 1);
}

static void *try_memalign(size_t size, size_t alignment, UNUSED size_t third)
{
	void *block;

	return posix_memalign(&block, alignment < sizeof(block) ? sizeof(block) : alignment,
			      size ?: 1) ?
		       NULL :
		       block;
}

static void *from_malloc(size_t size, size_t second, size_t third)
{
	return try_malloc(size, second, third) ?: leave_to_library("_Znwm", size, 0);
}

static void *from_memalign(size_t size, size_t alignment, size_t third)
{
	return try_memalign(size, alignment, third) ?:
		       leave_to_library("_ZnwmSt11align_val_t", size, alignment);
}

static void to_free(void *block, UNUSED size_t second, UNUSED size_t third)
{
	free(block);
}

static void drop_size(void *block, UNUSED size_t size, size_t alignment)
{
	delete_aligned(block, alignment, 0);
}

#define DEFINE_NEW(name, symbol, otherwise)                                                 \
	void *name(size_t size, size_t second, size_t third)                                \
	{                                                                                   \
		return (get_ready() && real_##name ? real_##name : otherwise)(size, second, \
									      third);       \
	}
#define DEFINE_DELETE(name, symbol, otherwise)                                                \
	void name(void *block, size_t second, size_t third)                                   \
	{                                                                                     \
		(get_ready() && real_##name ? real_##name : otherwise)(block, second, third); \
	}
NEW_FORMS(DEFINE_NEW)
DELETE_FORMS(DEFINE_DELETE)

static bool is_standard(const void *function)
{
	Dl_info place;

	for (size_t i = 0; i < STANDARD_LIBRARIES; i++)
		if (dladdr(function, &place) && strstr(place.dli_fname, standard_libraries[i]))
			return true;
	return false;
}

/* Makes the loader pass over one of our symbols from now on. */
static void withdraw(const char *name)
{
	uintptr_t page_size = getauxval(AT_PAGESZ);
	void *function = dlsym(RTLD_DEFAULT, name);
	ElfW(Sym) *symbol = NULL;
	Dl_info place, own;

	if (!dladdr1 || !dladdr(standard_libraries, &own) ||
	    !dladdr1(function, &place, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
	    place.dli_fbase != own.dli_fbase)
		return;

	void *page = (void *)((uintptr_t)&symbol->st_value & -page_size);
	if (mprotect(page, page_size, PROT_READ | PROT_WRITE | PROT_EXEC))
		return;
	symbol->st_value = 0;
	mprotect(page, page_size, PROT_READ | PROT_EXEC);
}

#define WITHDRAW(name, symbol, otherwise) withdraw(symbol);
#define FIND(name, symbol, otherwise) real_##name = dlsym(RTLD_NEXT, symbol);
#define SKIP_IF_STANDARD(name, symbol, otherwise) \
	real_##name = is_standard(real_##name) ? NULL : real_##name;

void find_operators(void)
{
	void *first = dlsym(RTLD_NEXT, "_Znwm");

	/* A library that a C program loads later must get the operators that it brings. */
	if (!first) {
		NEW_FORMS(WITHDRAW)
		DELETE_FORMS(WITHDRAW)
	}
	if (!first || is_of_allocator(first))
		return;
	NEW_FORMS(FIND)
	DELETE_FORMS(FIND)
	/* The standard library's would only add jumps between the program and the allocator. */
	if (is_standard(first))
		real_new_one = real_new_aligned = NULL;
	DELETE_FORMS(SKIP_IF_STANDARD)
}
