#include "kernel/syscalls.h"

#include "base/file.h"
#include "base/text.h"

#include <stdio.h>
#include <sys/syscall.h>

static const char *const names[MAX_SYSCALLS] = {
#define SYSCALL(name) [SYS_##name] = #name,
#include <syscall_names.h>
#undef SYSCALL
#define SYSCALL_32(name, number) [FIRST_32_BIT_SYSCALL + (number)] = #name,
#include <syscall_names_32.h>
#undef SYSCALL_32
};

const char *syscall_name(s64 number)
{
	return number >= 0 && number < MAX_SYSCALLS ? names[number] : NULL;
}

/* Inside the kernel some have other names. */
static char *read_format(const char *tracefs, const char *name)
{
	static const char *const forms[][2] = { { "new", "" }, { "", "" }, { "", "64" } };
	char *text = NULL;

	for (size_t i = 0; !text && i < ARRAY_SIZE(forms); i++)
		text = file_read_value("%s/events/syscalls/sys_enter_%s%s%s/format", tracefs,
				       forms[i][0], text_equal(name, "umount2") ? "umount" : name,
				       forms[i][1]);
	return text;
}

static bool is_among(const char *type, const char *const *parts)
{
	while (*parts && !strstr(type, *parts))
		parts++;
	return *parts;
}

/* Each is stored in 64 bits, so only its declaration tells its width. */
static struct syscall_argument argument_from(const char *type, const char *name)
{
	struct syscall_argument argument = {
		.is_pointer = strchr(type, '*'),
		.is_narrow = !is_among(type, (const char *[]){ "long", "size_t", "off_t", "64", "*",
							       "cap_user", "aio_", NULL }),
		.is_unsigned = is_among(type, (const char *[]){ "unsigned", "size_t", "u32", "u64",
								"umode", NULL }),
	};

	snprintf(argument.name, sizeof(argument.name), "%s", name);
	return argument;
}

bool syscall_argument_is_descriptor(const struct syscall_argument *argument)
{
	return !argument->is_pointer &&
	       (text_ends(argument->name, "fd") || text_starts(argument->name, "fd_"));
}

struct syscall_signature syscall_signature(const char *tracefs, const char *name)
{
	AUTO_FREE char *text = read_format(tracefs, name);
	char *rest = text ? strstr(text, "__syscall_nr;") : NULL;
	struct syscall_signature signature = { .known = rest };

	while (rest && (rest = strstr(rest, "\tfield:"))) {
		const char *type = strsep(&rest, ";");
		char *blank = strrchr(type, ' ');

		if (strstr(type, "__data_loc")) {
			signature.gives_path |= text_ends(type, " __filename_val");
		} else if (blank && signature.count < MAX_SYSCALL_ARGUMENTS) {
			*blank = '\0';
			signature.has_wide_argument |=
				!strchr(type, '*') &&
				(strstr(type, "loff_t") || strstr(type, "64"));
			signature.arguments[signature.count++] = argument_from(type, blank + 1);
		}
	}
	return signature;
}

struct syscall_signature syscall_signature_of(const char *tracefs, s64 number)
{
	static const char *const other_arguments[] = { "mmap", "select", "clone", "sigsuspend",
						       NULL };
	const char *name = syscall_name(number);

	if (number < FIRST_32_BIT_SYSCALL)
		return syscall_signature(tracefs, name);

	struct syscall_signature signature =
		syscall_signature(tracefs, text_equal(name, "mmap2") ? "mmap" : name);
	for (u32 i = 0; i < signature.count; i++)
		signature.arguments[i].is_narrow = !signature.arguments[i].is_pointer;
	if (text_equal(name, "mmap2") && signature.count)
		snprintf(signature.arguments[signature.count - 1].name,
			 sizeof(signature.arguments->name), "pgoff");
	return signature.has_wide_argument || text_matches_any(other_arguments, name) ?
		       (struct syscall_signature){ 0 } :
		       signature;
}
