#include "capture/kernel_copy.h"

#include "base/file.h"
#include "base/output.h"
#include "binary/image.h"
#include "perfdata/file_claim.h"
#include "perfdata/format.h"

#include <stdio.h>
#include <unistd.h>

#define ADVICE "--kcore needs root, and a kernel that has /proc/kcore and is not locked down."
#define PAGE (4 * KIB)
#define MOST_CODE (1024 * MIB)

typedef VECTOR(Elf64_Phdr) segment_vector;

static struct error *store(const char *directory, const char *name, const void *bytes, size_t size)
{
	AUTO_FREE char *path = format_text("%s/" KERNEL_COPIES "/%s", directory, name);
	struct new_file file;

	if (!file_make_parents(path, 0700))
		return error_system("cannot make the directory of %s", path);
	TRY(new_file_begin(&file, path, 0400));
	return new_file_end(&file, file_write_all(file.fd, bytes, size));
}

static struct error *copy_list(const struct host *host, const char *directory, const char *name)
{
	AUTO_FREE char *path = format_text("%s/%s", host->procfs, name);
	size_t size = 0;
	AUTO_FREE char *text = file_read(path, &size);

	/* A kernel may be built without modules. */
	return store(directory, name, text ?: "", size);
}

static bool add_range(const struct image *core, u64 start, u64 size, segment_vector *segments,
		      struct output *code)
{
	u64 offset;

	if (size > MOST_CODE || !image_offset_of(core, start, &offset))
		return false;

	ssize_t got = pread(core->fd, output_room(code, size), size, (off_t)offset);
	if (got <= 0)
		return false;
	vector_add(segments, (Elf64_Phdr){ PT_LOAD, PF_R | PF_X, code->length, start, 0, (u64)got,
					   (u64)got, PAGE });
	code->length += (size_t)got;
	return true;
}

/* An ELF core file that has only the kernel's text and the modules. */
static struct error *read_code(const struct host *host, struct output *file)
{
	AUTO_FREE char *path = format_text("%s/kcore", host->procfs);
	int fd = file_open_regular(path);

	if (fd < 0)
		return error_advise(error_system("cannot read %s", path), ADVICE);

	AUTO_IMAGE struct image *core = image_from_fd(fd, path, IMAGE_READ);
	SCOPED(free_scoped) segment_vector segments = { 0 };
	SCOPED(free_scoped) module_vector modules = { 0 };
	AUTO_OUTPUT struct output code = { 0 };
	const char *first_symbol;
	u64 start, end;

	if (!core || !host_kernel_text(host, &start, &end, &first_symbol) ||
	    !add_range(core, start, end - start, &segments, &code))
		return error_new("%s does not give the kernel's code. " ADVICE, path);
	host_modules(host, &modules);
	vector_foreach(module, &modules)
		add_range(core, module->start, module->size, &segments, &code);

	Elf64_Ehdr header = core->header;
	size_t headers_size = ROUND_UP(sizeof(header) + segments.count * sizeof(Elf64_Phdr), PAGE);
	header.e_phoff = sizeof(header);
	header.e_phnum = (u16)segments.count;
	header.e_shoff = header.e_shnum = 0;
	output_bytes(file, &header, sizeof(header));
	vector_foreach(segment, &segments) {
		segment->p_offset += headers_size;
		output_bytes(file, segment, sizeof(*segment));
	}
	output_repeat(file, 0, (s64)(headers_size - file->length));
	output_bytes(file, code.data, code.length);
	return NULL;
}

struct error *kernel_copy_make(const struct host *host, const char *directory, char **data)
{
	AUTO_OUTPUT struct output core = { 0 };

	*data = format_text("%s/data", directory);
	elf_version(EV_CURRENT);
	TRY(read_code(host, &core));
	TRY(file_move_aside(directory));
	if (file_exists(directory))
		return error_new(
			"%s is there already, and is no recording. Give another name with -o.",
			directory);
	TRY(store(directory, "kcore", core.data, core.length));
	TRY(copy_list(host, directory, "kallsyms"));
	return copy_list(host, directory, "modules");
}
