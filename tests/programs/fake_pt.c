/*
 * Preloaded, it stands in for the kernel's Intel PT: an event of type 8 becomes a file in memory,
 * and its trace buffer gets the bytes of the file that FAKE_TRACE names. The event then counts as
 * disabled by a full buffer: only once it is enabled again do the bytes of FAKE_MORE follow, and
 * that file is removed.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PT_TYPE 8
#define ARGUMENTS 6

static int fake = -1;
static off_t ring_start;
static size_t ring_size;

/* The workload must be laid out as it was when it was stepped. */
__attribute__((constructor)) static void keep_to_this_process(void)
{
	if (getenv("FAKE_TRACE"))
		unsetenv("LD_PRELOAD");
}

long syscall(long number, ...) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	void *words[ARGUMENTS];
	va_list arguments;

	va_start(arguments, number);
	for (int i = 0; i < ARGUMENTS; i++)
		words[i] =
			va_arg(arguments, void *); /* NOLINT(clang-analyzer-valist.Uninitialized) */
	va_end(arguments);
	if (number != SYS_perf_event_open || ((struct perf_event_attr *)words[0])->type != PT_TYPE)
		return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
	fake = memfd_create("pt", MFD_CLOEXEC);
	return ftruncate(fake, 1 << 26) ? -1 : fake;
}

/* Like the hardware, it goes round the buffer. */
static void fill(const char *path, __u64 head)
{
	struct perf_event_mmap_page page = {
		.time_mult = 1, .cap_user_time_zero = 1, .aux_head = head, .aux_tail = head
	};
	int trace = path ? open(path, O_RDONLY) : -1;
	char piece[8];

	for (ssize_t got; (got = read(trace, piece, sizeof(piece))) > 0; page.aux_head += got)
		pwrite(fake, piece, got, ring_start + (off_t)(page.aux_head % ring_size));
	pwrite(fake, &page, sizeof(page), 0);
	close(trace);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
void *mmap64(void *place, size_t size, int protection, int flags, int fd, off64_t offset)
{
	if (fd == fake && fd >= 0 && offset) {
		ring_start = offset;
		ring_size = size;
		fill(getenv("FAKE_TRACE"), 0);
	}
	return mmap(place, size, protection, flags, fd, offset);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int ioctl(int fd, unsigned long request, ...)
{
	const char *more = getenv("FAKE_MORE");
	struct perf_event_mmap_page page;
	va_list arguments;

	va_start(arguments, request);
	void *argument = va_arg(arguments, void *);
	va_end(arguments);
	if (fd == fake && request == PERF_EVENT_IOC_ENABLE && more && !access(more, F_OK) &&
	    pread(fake, &page, sizeof(page), 0) > 0 && page.aux_tail == page.aux_head) {
		fill(more, page.aux_head);
		unlink(more);
	}
	return (int)syscall(SYS_ioctl, fd, request, argument, 0, 0, 0);
}
