/*
 * mover LIBRARY PART UNITS moves a part of the library's code onto anonymous memory, says "ready",
 * and runs it. The part is start, middle, end or whole, and always has hot() in it. With "closed",
 * the library is closed, and the memory in its place stands for a JIT compiler's.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

static unsigned long hot, start, end, page;

static int find_code(struct dl_phdr_info *info, size_t size, void *unused)
{
	(void)size, (void)unused;
	for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
	     each++) {
		start = info->dlpi_addr + each->p_vaddr;
		end = start + each->p_memsz;
		if (each->p_type == PT_LOAD && start <= hot && hot < end)
			return 1;
	}
	return 0;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;

	void *library = dlopen(argv[1], RTLD_NOW);
	void (*run)(int) = dlsym(library, "entry");
	const char *part = argv[2];
	int whole = !strcmp(part, "whole");

	page = sysconf(_SC_PAGESIZE);
	hot = (unsigned long)dlsym(library, "hot");
	dl_iterate_phdr(find_code, NULL);
	start = (whole || !strcmp(part, "start") ? start : hot) & -page;
	end = ((whole || !strcmp(part, "end") ? end : hot + 1) + page - 1) & -page;

	void *copy = memcpy(malloc(end - start), (void *)start, end - start);
	if (!strcmp(part, "closed")) {
		dlclose(library);
		run = (void *)hot;
	}
	if (mmap((void *)start, end - start, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		_exit(1);
	memcpy((void *)start, copy, end - start);
	mprotect((void *)start, end - start, PROT_READ | PROT_EXEC);
	__builtin___clear_cache((char *)start, (char *)end);
	if (write(1, "ready\n", 6) < 0)
		return 1;
	run(atoi(argv[3]));
	_exit(0);
}
