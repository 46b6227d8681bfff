#include "kernel/tracefs.h"

#include "base/file.h"
#include "base/text.h"

#include <fnmatch.h>
#include <linux/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

static char *mount_privately(void)
{
	AUTO_CLOSE int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	long mount =
		context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) ?
			-1 :
			syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);

	return mount < 0 ? NULL : format_text("/proc/self/fd/%ld", mount);
}

struct error *tracefs_find(const struct host *host, char **directory)
{
	AUTO_FREE char *events = format_text("%s/kernel/tracing/events", host->sysfs);

	if (!access(events, R_OK))
		*directory = format_text("%s/kernel/tracing", host->sysfs);
	else if (!text_equal(host->sysfs, "/sys") || !(*directory = mount_privately()))
		return error_new("tracepoints need %s, which cannot be read. %s: mount -t tracefs "
				 "-o mode=755 none %s/kernel/tracing",
				 events,
				 geteuid() ?
					 "Run as root, or have root run" :
					 "On a kernel with tracing, and with CAP_SYS_ADMIN (in a "
					 "container, --cap-add SYS_ADMIN), run",
				 host->sysfs);
	return NULL;
}

static char *event_file(const char *directory, const char *name, const char *file)
{
	size_t length = strcspn(name, ":");

	return format_text("%s/events/%.*s/%s/%s", directory, (int)length, name,
			   name + length + !!name[length], file);
}

int tracefs_id(const char *directory, const char *name)
{
	AUTO_FREE char *path = event_file(directory, name, "id");

	return file_read_int(-1, "%s", path);
}

u32 tracefs_field_offset(const char *directory, const char *name, const char *field)
{
	AUTO_FREE char *path = event_file(directory, name, "format");
	AUTO_FREE char *format = file_read(path, NULL),
		       *wanted = format_text(" %s;\toffset:", field);
	const char *found = format ? strstr(format, wanted) : NULL;

	return found ? (u32)strtoul(found + strlen(wanted), NULL, 10) : 0;
}

void tracefs_list(const char *directory, const char *system_pattern, const char *name_pattern,
		  text_vector *names)
{
	SCOPED(text_vector_free) text_vector systems = { 0 };

	file_list(&systems, "%s/events", directory);
	vector_foreach(system, &systems) {
		SCOPED(text_vector_free) text_vector entries = { 0 };

		if (!fnmatch(system_pattern, *system, 0))
			file_list(&entries, "%s/events/%s", directory, *system);
		vector_foreach(entry, &entries) {
			AUTO_FREE char *name = format_text("%s:%s", *system, *entry);
			AUTO_FREE char *id = event_file(directory, name, "id");

			if (!fnmatch(name_pattern, *entry, 0) && file_exists(id))
				vector_add(names, copy_text(name));
		}
	}
}

/* Takes over the path. */
static void add_file(struct output *section, char *owned_path)
{
	AUTO_FREE char *path = owned_path;
	size_t size = 0;
	AUTO_FREE char *text = file_read(path, &size);

	output_u64(section, size);
	output_bytes(section, text, size);
}

void tracefs_describe(const char *directory, const text_vector *names, struct output *section)
{
	static const char start[] = "\x17\x08\x44tracing0.6";
	static const char *const headers[] = { "header_page", "header_event" };

	output_bytes(section, start, sizeof(start));
	output_char(section, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
	output_char(section, sizeof(long));
	output_u32(section, (u32)sysconf(_SC_PAGESIZE));
	for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
		output_bytes(section, headers[i], strlen(headers[i]) + 1);
		add_file(section, format_text("%s/events/%s", directory, headers[i]));
	}
	output_u32(section, 0); /* ftrace's own events */
	/* A system may be listed many times, so each tracepoint gets an entry to itself. */
	output_u32(section, (u32)names->count);
	vector_foreach(name, names) {
		output_bytes(section, *name, strcspn(*name, ":"));
		output_char(section, '\0');
		output_u32(section, 1);
		add_file(section, event_file(directory, *name, "format"));
	}
	output_u32(section, 0); /* kallsyms */

	AUTO_FREE char *path = format_text("%s/printk_formats", directory);
	size_t size = 0;
	AUTO_FREE char *strings = file_read(path, &size);
	output_u32(section, (u32)size);
	output_bytes(section, strings, size);
	output_u64(section, 0); /* command names */
}
