/*
 * A JIT compiler whose code keeps no frame pointer, and which logs that code with its unwind table.
 * Each function hot_NAME is called by the generated function NAME, and that by main.
 *
 * `old` is logged at once. `new` takes its place, and is logged only as the program ends. Its frame
 * has the return address of decoy() where the table of `old` would look. A child of the program
 * runs `old` too. With an argument, the program stays in the function of that name.
 */
#include "spin.h"

#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CODE_SIZE 16
#define OLD_FRAME 24
#define NEW_FRAME 56

typedef void generated(void (*callee)(void), void *filler);

static FILE *dump;

static void put(uint64_t value, size_t size)
{
	fwrite(&value, size, 1, dump);
}

static void begin_record(int type, size_t size)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	put(type, 4);
	put(16 + size, 4);
	put(now.tv_sec * 1000000000ULL + now.tv_nsec, 8);
}

static void compile(uint8_t *place, const char *name, uint8_t frame)
{
	/* sub $frame, %rsp; mov %rsi, 24(%rsp) or a long nop; call *%rdi; add $frame, %rsp; ret */
	uint8_t code[CODE_SIZE] = "\x48\x83\xec?\x48\x89\x74\x24\x18\xff\xd7\x48\x83\xc4?\xc3";
	uint8_t table[] =
		"\x14\0\0\0\0\0\0\0\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1\0\0"
		"\x14\0\0\0\x1c\0\0\0\xd0\xff\xff\xff\x10\0\0\0\0\x44\x0e?\x4b\x0e\x08\0\0\0";

	code[3] = code[14] = frame;
	table[43] = frame + 8;
	if (frame == OLD_FRAME)
		memcpy(code + 4, "\x0f\x1f\x44\0\0", 5); /* NOLINT: these are no strings */
	memcpy(place, code, sizeof(code));

	begin_record(4, 24 + sizeof(table));
	put(sizeof(table), 8);
	put(0, 8);
	put(0, 8);
	fwrite(table, sizeof(table), 1, dump);
	begin_record(0, 40 + strlen(name) + 1 + CODE_SIZE);
	put(0, 8);
	put((uintptr_t)place, 8);
	put((uintptr_t)place, 8);
	put(CODE_SIZE, 8);
	put(frame, 8);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(code, CODE_SIZE, 1, dump);
}

static KEEP void hot_old(void)
{
	SPIN_BRIEFLY()
}

static KEEP void hot_new(void)
{
	SPIN(1)
}

static KEEP void *return_address(void)
{
	return __builtin_return_address(0);
}

static KEEP void *decoy(void)
{
	void *address = return_address();

	NOT_TAIL();
	return address;
}

int main(int argc, char **argv)
{
	uint8_t *place = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const char *stays_in = argc > 1 ? argv[1] : "";

	dump = fopen("jit-1.dump", "w+");
	fwrite((uint32_t[10]){ 0x4a695444, 1, 40, 62 }, 40, 1, dump);
	if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		return 1;
	compile(place, "old", OLD_FRAME);
	fflush(dump);

	do
		((generated *)place)(hot_old, NULL);
	while (!strcmp(stays_in, "old"));
	if (!*stays_in && !fork()) {
		raise(SIGSTOP);
		((generated *)place)(hot_old, NULL);
		_exit(0);
	}

	pid_t child = waitpid(-1, NULL, WUNTRACED);
	/* This shows a reader that the file has all that came before. */
	compile(place + CODE_SIZE, "unused", OLD_FRAME);
	fflush(dump);
	if (child > 0 && !kill(child, SIGCONT))
		wait(NULL);
	compile(place, "new", NEW_FRAME);
	do
		((generated *)place)(hot_new, decoy());
	while (*stays_in);
	return fclose(dump);
}
