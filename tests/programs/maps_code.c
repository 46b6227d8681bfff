/*
 * usage: maps_code HOW...
 *
 * Each word is a process, and all have one pid. It deals with its map as the word says, spins in
 * generated code, and prints the pid. "wait" makes the process wait for a line of input too.
 */
#define _GNU_SOURCE
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__
/* 1: dec %rdi; jnz 1b; ret */
static const unsigned char loop[] = { 0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3 };
#else
/* 1: subs x0, x0, #1; b.ne 1b; ret */
static const unsigned loop[] = { 0xf1000400, 0x54ffffe1, 0xd65f03c0 };
#endif

static int write_map(const char *path, const char *code)
{
	FILE *map = fopen(path, "w");

	return !map || fprintf(map, "%lx 100 in_the_map\n", (unsigned long)code) < 0 || fclose(map);
}

static int make_map(const char *how, const char *code)
{
	char path[64], other[4096];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	if (!strcmp(how, "none"))
		return 0;
	unlink(path);
	if (!strcmp(how, "symlink"))
		return write_map("other", code) || !realpath("other", other) ||
		       symlink(other, path);
	if (!strcmp(how, "drop") && setuid(65534))
		return 1;
	if (write_map(path, code))
		return 1;
	if (!strcmp(how, "dropped"))
		return !fopen(path, "a") || setuid(65534) || printf("%d\n", getpid()) < 0 ||
		       fflush(stdout) || getchar() < 0;
	snprintf(other, sizeof(other), "%s.link", path);
	if (!strcmp(how, "link"))
		return link(path, other);
	if (!strcmp(how, "old"))
		return utimensat(0, path, (struct timespec[]){ { 1000 }, { 1000 } }, 0);
	return !strcmp(how, "chown") && chown(path, 65534, 65534);
}

static int run(const char *how)
{
	char *code = mmap((void *)0x10000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (code == MAP_FAILED || make_map(how, code))
		return 1;
	memcpy(code, loop, sizeof(loop));
	__builtin___clear_cache(code, code + sizeof(loop));
	((void (*)(long))code)(300000000);
	printf("%d\n", getpid());
	fflush(stdout);
	if (!strcmp(how, "wait"))
		getchar();
	return 0;
}

int main(int count, char **words)
{
	int pid = 0, status = 0;

	for (int i = 1; i < count && !status; i++) {
		struct clone_args same_pid = { .exit_signal = SIGCHLD,
					       .set_tid = (unsigned long)&pid,
					       .set_tid_size = 1 };

		pid = pid ? (int)syscall(SYS_clone3, &same_pid, sizeof(same_pid)) : fork();
		if (!pid)
			return run(words[i]);
		if (waitpid(pid, &status, 0) < 0)
			return 1;
	}
	return !!status;
}
