#include "kernel/privileged_exec.h"

#include "base/file.h"
#include "kernel/target.h"
#include "kernel/tracee.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <sys/xattr.h>

/* It takes the place of the program's first instructions. */
static const struct {
	u8 code[24];
	char path[16];
} starter = {
	{
		0xb8, 59,  0, 0, 0, 0x0f, 0x05, /* execve() */
		0xbf, 126, 0, 0, 0, 0xb8, 231,	0, 0, 0, 0x0f, 0x05, /* exit_group(126) */
	},
	"/proc/self/exe",
};

static bool gives_privilege(const char *path, const struct stat *file, const struct stat *process)
{
	return (file->st_mode & S_ISUID && file->st_uid != process->st_uid) ||
	       (file->st_mode & S_ISGID && file->st_gid != process->st_gid) ||
	       getxattr(path, "security.capability", NULL, 0) > 0;
}

/* Where the process has the name that it was started by, if that leads to the same file. */
static u64 find_name(const char *directory, int pid, const struct stat *file)
{
	AUTO_FREE char *path = format_text("%s/auxv", directory);
	size_t size = 0;
	AUTO_FREE Elf64_auxv_t *entries = (void *)file_read(path, &size);
	char name[PATH_MAX] = "";
	struct stat named;
	u64 address = 0;

	for (size_t i = 0; entries && i < size / sizeof(*entries); i++)
		address = entries[i].a_type == AT_EXECFN ? entries[i].a_un.a_val : address;
	process_read(pid, address, name, sizeof(name) - 1);

	AUTO_FREE char *whole =
		format_text("%s/%s/%s", directory, *name == '/' ? "root" : "cwd", name);
	return !stat(whole, &named) && file_is_same(&named, file) ? address : 0;
}

bool privileged_exec_repeat(const struct host *host, int pid)
{
	AUTO_FREE char *directory = format_text("%s/%d", host->procfs, pid);
	AUTO_FREE char *program = format_text("%s/exe", directory);
	struct tracee_registers registers;
	struct stat file, process;
	u64 count;

	if (stat(directory, &process) || stat(program, &file))
		return errno != EACCES;
	if (!gives_privilege(program, &file, &process))
		return true;
	if (!tracee_get(pid, &registers) ||
	    process_read(pid, registers.sp, &count, sizeof(count)) != sizeof(count))
		return false;
	registers.di = find_name(directory, pid, &file) ?: registers.ip + sizeof(starter.code);
	registers.si = registers.sp + sizeof(u64);
	registers.dx = registers.si + (count + 1) * sizeof(u64);
	return tracee_write(pid, registers.ip, &starter, sizeof(starter)) &&
	       tracee_set(pid, &registers);
}
