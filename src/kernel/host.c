#include "kernel/host.h"

#include "base/file.h"
#include "base/text.h"

#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

struct host host_from_environment(struct notices *notices)
{
	return (struct host){ getenv("SYSFS_PATH") ?: "/sys", getenv("PROCFS_PATH") ?: "/proc",
			      notices };
}

void host_online_cpus(const struct host *host, int_vector *cpus)
{
	AUTO_FREE char *list = file_read_value("%s/devices/system/cpu/online", host->sysfs);

	if (list && text_to_ranges(list, MAX_CPUS, cpus))
		return;
	cpus->count = 0;
	for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
		vector_add(cpus, cpu);
}

void host_nodes(const struct host *host, int_vector *nodes)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	int node;

	file_list(&names, "%s/devices/system/node", host->sysfs);
	vector_foreach(name, &names)
		if (text_starts(*name, "node") && text_to_int(*name + strlen("node"), &node))
			vector_add(nodes, node);
}

int host_setting(const struct host *host, const char *name, int otherwise)
{
	return file_read_int(otherwise, "%s/sys/kernel/%s", host->procfs, name);
}

static void close_stream(FILE **stream)
{
	if (*stream)
		fclose(*stream);
}

#define AUTO_STREAM SCOPED(close_stream)

/* Line by line, because the kernel makes these files slowly and the answer usually comes early. */
static FILE *open_proc(const struct host *host, const char *name)
{
	AUTO_FREE char *path = format_text("%s/%s", host->procfs, name);

	return fopen(path, "re");
}

char *host_cpu_field(const struct host *host, const char *name)
{
	AUTO_STREAM FILE *stream = open_proc(host, "cpuinfo");
	AUTO_FREE char *line = NULL;

	for (size_t size = 0; stream && getline(&line, &size, stream) > 1;) {
		char *value = line;

		if (text_equal(text_trim(strsep(&value, ":")), name) && value)
			return copy_text(text_trim(value));
	}
	return NULL;
}

char *host_cpu_id(const struct host *host, int cpu)
{
	AUTO_FREE char *vendor = host_cpu_field(host, "vendor_id");
	AUTO_FREE char *family = host_cpu_field(host, "cpu family");
	AUTO_FREE char *model = host_cpu_field(host, "model");
	AUTO_FREE char *stepping = host_cpu_field(host, "stepping");

	if (vendor && family && model && stepping)
		return format_text("%s,%s,%s,%s", vendor, family, model, stepping);
	return file_read_value("%s/devices/system/cpu/cpu%d/regs/identification/midr_el1",
			       host->sysfs, cpu);
}

static struct build_id build_id_in_file(char *owned_path)
{
	AUTO_FREE char *path = owned_path;
	size_t size = 0;
	AUTO_FREE char *notes = file_read(path, &size);

	return build_id_in_notes(notes, size);
}

struct build_id host_kernel_build_id(const struct host *host)
{
	return build_id_in_file(format_text("%s/kernel/notes", host->sysfs));
}

struct build_id host_module_build_id(const struct host *host, const char *name)
{
	return build_id_in_file(
		format_text("%s/module/%s/notes/.note.gnu.build-id", host->sysfs, name));
}

/* kallsyms has the end of the code too, but only after a tenth of a second of other symbols. */
static u64 kernel_code_size(const struct host *host)
{
	AUTO_STREAM FILE *stream = open_proc(host, "iomem");
	char line[256], *rest;

	while (stream && fgets(line, sizeof(line), stream)) {
		if (!text_ends(line, " : Kernel code\n"))
			continue;
		u64 first = strtoull(line, &rest, 16), last = strtoull(rest + 1, NULL, 16);
		return last > first ? last - first + 1 : 0;
	}
	return 0;
}

bool host_kernel_text(const struct host *host, u64 *start, u64 *end, const char **start_symbol)
{
	AUTO_STREAM FILE *stream = open_proc(host, "kallsyms");
	u64 size = kernel_code_size(host);
	char line[1024];

	*start = 0;
	*end = ~0ULL;
	*start_symbol = "_text";
	while (stream && fgets(line, sizeof(line), stream)) {
		u64 address = strtoull(line, NULL, 16);

		if (*start && size && address > *start) {
			*end = *start + size;
			break;
		}
		if (text_ends(line, " _text\n") || (!*start && text_ends(line, " _stext\n"))) {
			*start = address;
			*start_symbol = text_ends(line, " _text\n") ? "_text" : "_stext";
			if (!address)
				break;
		} else if (text_ends(line, " _etext\n")) {
			*end = address;
			break;
		}
	}
	return *start;
}

bool host_scheduler_text(const struct host *host, u64 *start, u64 *end)
{
	AUTO_STREAM FILE *stream = open_proc(host, "kallsyms");
	char line[1024];

	*start = *end = 0;
	while (stream && !*end && fgets(line, sizeof(line), stream)) {
		if (text_ends(line, " __sched_text_start\n"))
			*start = strtoull(line, NULL, 16);
		else if (text_ends(line, " __sched_text_end\n"))
			*end = strtoull(line, NULL, 16) ?: ~0ULL;
	}
	return *start && *end;
}

bool host_ids_are_private(const struct host *host)
{
	const ino_t first_namespace = 0xeffffffc;
	AUTO_FREE char *path = format_text("%s/self/ns/pid", host->procfs);
	struct stat status;

	return !stat(path, &status) && status.st_ino != first_namespace;
}

bool host_clocks_are_shifted(const struct host *host)
{
	AUTO_FREE char *offsets = file_read_value("%s/self/timens_offsets", host->procfs);

	return offsets && strpbrk(offsets, "123456789");
}

void host_modules(const struct host *host, module_vector *modules)
{
	AUTO_FREE char *text = file_read_value("%s/modules", host->procfs);

	for (char *rest = text, *line; (line = text_next_line(&rest));) {
		SCOPED(text_vector_free) text_vector words = { 0 };
		struct host_module module;

		text_split(line, " ", &words);
		if (words.count < 6 || !text_to_u64(words.items[1], 10, &module.size) ||
		    !text_to_u64(words.items[5], 16, &module.start) || !module.start)
			continue;
		snprintf(module.name, sizeof(module.name), "%s", words.items[0]);
		vector_add(modules, module);
	}
}

const void *host_vdso(size_t *size)
{
	const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);

	*size = image ? image->e_shoff + (size_t)image->e_shnum * image->e_shentsize : 0;
	return image;
}
