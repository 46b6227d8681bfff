#include "binary/code.h"

#include "base/file.h"
#include "binary/files.h"
#include "binary/kernel_symbols.h"

#include <errno.h>
#include <unistd.h>

#define KERNEL_REMEDY "Give the recorded kernel's ELF file with -k"

static bool take_bytes(struct code *code, struct cursor bytes, const char *origin)
{
	output_bytes(&code->bytes, bytes.at, bytes.left);
	code->origin = bytes.left ? copy_text(origin) : NULL;
	return bytes.left;
}

static struct cursor part_of(struct cursor all, const struct symbol *symbol)
{
	cursor_bytes(&all, symbol->start);
	return cursor_part(&all, MIN(symbol->end - symbol->start, all.left));
}

static bool read_elf(struct code *code, const struct image *image, const struct symbol *symbol,
		     const char *origin)
{
	if (!image)
		return false;
	code->elf_machine = image->header.e_machine;
	return take_bytes(code,
			  image->header.e_type == ET_REL ?
				  part_of(image_section_bytes(image, ".text"), symbol) :
				  image_bytes_at(image, symbol->start, symbol->end - symbol->start),
			  origin ?: image->path);
}

static struct error *read_kcore(struct code *code, const char *path, u64 address, u64 size)
{
	int fd = file_open_regular(path);
	bool refused = fd < 0 && (errno == EACCES || errno == EPERM);

	if (fd < 0)
		return error_advise(
			error_system("cannot read %s", path), KERNEL_REMEDY "%s",
			!refused  ? "" :
			geteuid() ? ", or run as root" :
				    ", or give sear CAP_SYS_RAWIO on a kernel that is not "
				    "locked down");

	AUTO_IMAGE struct image *core = image_from_fd(fd, path, IMAGE_READ);
	for (size_t i = 0; core && i < core->segments.count; i++) {
		const struct segment *segment = &core->segments.items[i];
		u64 inside = address - segment->address;

		if (inside >= segment->file_size)
			continue;
		size = MIN(size, segment->file_size - inside);
		ssize_t got = pread(core->fd, output_room(&code->bytes, size), size,
				    (off_t)(segment->offset + inside));
		if (got <= 0)
			break;
		code->bytes.length = (size_t)got;
		code->elf_machine = core->header.e_machine;
		code->origin = copy_text(path);
		return NULL;
	}
	return error_new("%s does not have the code at %llx. " KERNEL_REMEDY, path, address);
}

static struct error *read_kernel(struct code *code, struct binary *binary,
				 const struct symbol *symbol)
{
	u64 address;

	if (binary->kind == BINARY_KERNEL_FUNCTION)
		return error_new("it is code that the kernel generated, which recordings do not "
				 "hold. For a BPF program, try `bpftool prog dump jited`");
	/* The ELF file fits the symbols only if they came from it. */
	if (!binary->symbol_path &&
	    read_elf(code, binary_image_with(binary, ".text"), symbol, NULL))
		return NULL;
	if (binary->settings->kcore)
		return read_kcore(code, binary->settings->kcore, symbol->start,
				  symbol->end - symbol->start);
	if (!kernel_running_address(binary, symbol->start, &address))
		return error_new("no file with that kernel's code was found, and it is not the one "
				 "that runs. " KERNEL_REMEDY ", or annotate where it runs");

	AUTO_FREE char *path = format_text("%s/kcore", binary->settings->host.procfs);
	return read_kcore(code, path, address, symbol->end - symbol->start);
}

struct error *code_read(struct code *code, struct binary *binary, const struct symbol *symbol,
			u16 recorded_machine)
{
	*code = (struct code){ .elf_machine = recorded_machine };
	if (symbol->end - symbol->start > MAX_FUNCTION_SIZE)
		return error_new("its symbol spans more than the limit of %llu MiB. Install the "
				 "debug symbols of %s",
				 MAX_FUNCTION_SIZE / MIB, binary->label);
	if (binary_in_kernel(binary))
		return read_kernel(code, binary, symbol);
	if (binary->kind == BINARY_JIT)
		return error_new("a JIT map has names but no code. Have the runtime write a "
				 "jitdump file, as node --perf-prof does");

	const struct jit_code *logged = binary->kind == BINARY_JIT_DUMP ?
						jit_dump_code_at(&binary->dump, symbol->start) :
						NULL;
	if (logged && jit_dump_hides_code(&binary->dump, logged))
		return error_new("it is one of Python's trampolines, and from 3.15 on the jitdump "
				 "has a mark in place of their code. In a recording with -g, "
				 "annotate the Python function by its own name");
	if (binary->kind == BINARY_JIT_DUMP ?
		    take_bytes(code, part_of(jit_dump_bytes(&binary->dump), symbol), binary->path) :
		    read_elf(code, binary_executable(binary), symbol, binary->path))
		return NULL;
	return error_new("%s has no code at %llx. If it is a debug file, put the binary itself in "
			 "its place, or give its root with --symfs",
			 binary->label, symbol->start);
}

void code_read_at(struct code *code, struct binary *binary, u64 address, u64 size,
		  u16 recorded_machine)
{
	/* This finds the files, and the kernel's bias. */
	binary_symbol_at(binary, address);
	struct symbol span = { address + binary->bias, address + binary->bias + size };
	size_t file_size = 0;

	if (binary_in_kernel(binary) || binary_is_generated(binary) || !binary->layout) {
		error_free(code_read(code, binary, &span, recorded_machine));
		return;
	}
	const char *file = elf_rawfile(binary->layout->elf, &file_size);
	*code = (struct code){ .elf_machine = binary->layout->header.e_machine };
	if (image_section(binary->layout, ".text", NULL) || !binary->layout->header.e_shnum)
		take_bytes(code,
			   part_of(cursor_over(file, file_size, false),
				   &(struct symbol){ address, address + size }),
			   binary->path);
}

void code_free(struct code *code)
{
	output_free(&code->bytes);
	free(code->origin);
	code->origin = NULL;
}
