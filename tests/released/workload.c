/*
 * What the released recordings are of, for x86-64. It needs no library, so the cache holds nothing
 * else. It works, sleeps, and runs two pieces of generated code: a map names one, a dump the other.
 */
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#define KEEP __attribute__((noinline))
#define ROUNDS 50000000
#define MAPPED_CODE 0x10000000
#define DUMPED_CODE 0x20000000
/* 1: dec %rdi; jnz 1b; ret */
#define LOOP 0xc3fb75cfff48

struct dump {
	uint32_t magic, version, header_size, machine, padding, pid;
	uint64_t time, flags;
	uint32_t kind, size;
	uint64_t load_time;
	uint32_t load_pid, load_tid;
	uint64_t address, code_address, code_size, index;
	char name[8];
	uint64_t code;
};

static long kernel(long number, long first, long second, long third, long fourth, long fifth)
{
	__asm__ volatile("mov %4, %%r10; mov %5, %%r8; xor %%r9d, %%r9d; syscall"
			 : "+a"(number)
			 : "D"(first), "S"(second), "d"(third), "r"(fourth), "r"(fifth)
			 : "rcx", "r8", "r9", "r10", "r11", "memory");
	return number;
}

static inline __attribute__((always_inline)) void count(long rounds)
{
	while (rounds--)
		__asm__ volatile("");
}

KEEP static void works(void)
{
	count(ROUNDS);
}

KEEP static void sleeps(void)
{
	static const struct timespec pause = { .tv_nsec = 200000000 };

	kernel(SYS_nanosleep, (long)&pause, 0, 0, 0, 0);
}

KEEP static void generates(long address)
{
	kernel(SYS_mmap, address, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
	       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
	*(uint64_t *)address = LOOP;
	((void (*)(long))address)(ROUNDS);
}

/* The process is one of the first nine of its namespace, and its id takes the place of the #. */
static long write_file(char *path, const void *content, long size)
{
	for (char *at = path; *at; at++)
		if (*at == '#')
			*at = (char)('0' + kernel(SYS_getpid, 0, 0, 0, 0, 0));

	long file = kernel(SYS_open, (long)path, O_RDWR | O_CREAT, 0644, 0, 0);

	kernel(SYS_write, file, (long)content, size, 0, 0);
	return file;
}

KEEP static void names_its_code(void)
{
	static char map_path[] = "/tmp/perf-#.map", dump_path[] = "jit-#.dump";
	static const char map[] = "10000000 8 mapped\n";
	static const struct dump dump = { .magic = 0x4A695444,
					  .version = 1,
					  .header_size = 40,
					  .machine = 62,
					  .size = sizeof(dump) - 40,
					  .address = DUMPED_CODE,
					  .code_address = DUMPED_CODE,
					  .code_size = 8,
					  .name = "dumped1",
					  .code = LOOP };

	write_file(map_path, map, sizeof(map) - 1);
	kernel(SYS_mmap, 0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE,
	       write_file(dump_path, &dump, sizeof(dump)));
}

void start(void)
{
	__asm__(".cfi_undefined rip");
	works();
#ifdef GENERATES
	names_its_code();
	generates(MAPPED_CODE);
	generates(DUMPED_CODE);
#endif
	sleeps();
	kernel(SYS_exit, 0, 0, 0, 0, 0);
}
