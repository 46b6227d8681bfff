/* Stands in for C's allocator, whichever library has it. */
#include "capture/preload/reports.h"
#include "capture/preload/stand_in.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

static struct {
	__typeof__(&malloc) malloc, valloc, pvalloc;
	__typeof__(&calloc) calloc, memalign, aligned_alloc;
	__typeof__(&realloc) realloc;
	__typeof__(&posix_memalign) posix_memalign;
	__typeof__(&free) free;
	void (*dallocx)(void *block, int flags);
	void (*sdallocx)(void *block, size_t size, int flags);
} real;

_Atomic bool is_ready;

/* Makes the call that allocates so many bytes. Most often that is a jump. */
#define COUNTED(size, call) (is_surely_unsampled(size) ? (call) : report_allocation(call, size))
#define FIND(name) (real.name = dlsym(RTLD_NEXT, #name))

bool is_of_allocator(const void *function)
{
	Dl_info own, allocator;

	return dladdr(function, &own) && dladdr(real.malloc, &allocator) &&
	       own.dli_fbase == allocator.dli_fbase;
}

/* The first call comes before the first new thread, since starting one allocates. */
bool become_ready(void)
{
	static bool has_begun;
	int number = errno;

	if (has_begun)
		return false;
	has_begun = true;
	reports_open();
	FIND(malloc);
	FIND(calloc);
	FIND(realloc);
	FIND(free);
	is_ready = true;

	/* A search that fails allocates its message, which is none of the program's doing. */
	reports_pause(true);
	FIND(memalign);
	FIND(aligned_alloc);
	FIND(posix_memalign);
	FIND(valloc);
	FIND(pvalloc);
	FIND(dallocx);
	FIND(sdallocx);
	find_operators();
	dlerror();
	reports_pause(false);
	errno = number;
	return true;
}

/* A program's own malloc() comes before ours. */
__attribute__((constructor)) static void start(void)
{
	void *(*first_malloc)(size_t) = dlsym(RTLD_DEFAULT, "malloc");
	void (*first_free)(void *) = dlsym(RTLD_DEFAULT, "free");

	get_ready();
	reports_pause(true);
	first_free(first_malloc(1));
	report_start(bytes_left != UINT64_MAX);
	reports_pause(false);
}

EXPORTED void *malloc(size_t size)
{
	return get_ready() ? COUNTED(size, real.malloc(size)) : NULL;
}

EXPORTED void *calloc(size_t count, size_t size)
{
	return get_ready() ? COUNTED(count * size, real.calloc(count, size)) : NULL;
}

static __attribute__((noinline)) void *resize_sample(void *block, size_t size)
{
	block_slot *slot = claim_block(block);
	void *resized = real.realloc(block, size);

	if (resized || !size)
		report_freed(slot, block);
	else
		keep_block(slot, block);
	return resized;
}

/* It ends one block and begins another, even if the address stays. */
EXPORTED void *realloc(void *block, size_t size)
{
	if (!get_ready())
		return NULL;
	return COUNTED(size, may_be_sampled(block) ? resize_sample(block, size) :
						     real.realloc(block, size));
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
	return get_ready() ? COUNTED(size, real.memalign(alignment, size)) : NULL;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
	return get_ready() ? COUNTED(size, real.aligned_alloc(alignment, size)) : NULL;
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
	int refusal = get_ready() ? real.posix_memalign(block, alignment, size) : ENOMEM;

	if (!refusal && !is_surely_unsampled(size))
		report_allocation(*block, size);
	return refusal;
}

EXPORTED void *valloc(size_t size)
{
	return get_ready() ? COUNTED(size, real.valloc(size)) : NULL;
}

EXPORTED void *pvalloc(size_t size)
{
	return get_ready() ? COUNTED(size, real.pvalloc(size)) : NULL;
}

static inline void note_freeing(const void *block)
{
	if (may_be_sampled(block))
		report_freed(claim_block(block), block);
}

EXPORTED void free(void *block)
{
	if (!get_ready())
		return;
	note_freeing(block);
	real.free(block);
}

/* A block from malloc() may end in one of these: C23's, and jemalloc's. Some libraries call them
 * whenever they exist, so they have to work with any allocator. */
EXPORTED void free_sized(void *block, size_t size);
EXPORTED void free_aligned_sized(void *block, size_t alignment, size_t size);
EXPORTED void dallocx(void *block, int flags);
EXPORTED void sdallocx(void *block, size_t size, int flags);

void free_sized(void *block, __attribute__((unused)) size_t size)
{
	free(block);
}

void free_aligned_sized(void *block, __attribute__((unused)) size_t alignment,
			__attribute__((unused)) size_t size)
{
	free(block);
}

void dallocx(void *block, int flags)
{
	note_freeing(block);
	if (get_ready() && real.dallocx)
		real.dallocx(block, flags);
	else
		free(block);
}

void sdallocx(void *block, size_t size, int flags)
{
	note_freeing(block);
	if (get_ready() && real.sdallocx)
		real.sdallocx(block, size, flags);
	else
		free(block);
}
