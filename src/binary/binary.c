#include "binary/binary.h"

#include "base/file.h"
#include "binary/elf_symbols.h"
#include "binary/files.h"
#include "binary/kernel_symbols.h"
#include "binary/text_symbols.h"

void binary_free(struct binary *binary)
{
	binary_files_free(binary->files);
	symbols_free(&binary->symbols);
	free(binary->symbol_text);
	arena_free(&binary->arena);
	pair_map_free(&binary->sites);
	vector_free(&binary->unresolved);
	free(binary);
}

const struct site *binary_site(struct binary *binary, u64 address)
{
	struct site *site = pair_map_get(&binary->sites, address, 0).pointer;

	if (site)
		return site;
	site = ARENA_NEW(&binary->arena, struct site);
	site->binary = binary;
	site->address = address;
	pair_map_set_pointer(&binary->sites, address, 0, site);
	vector_add(&binary->unresolved, site);
	return site;
}

static void read_elf_symbols(struct binary *binary)
{
	binary->layout = binary_executable(binary);
	if (!binary->layout)
		return;

	const struct image *full = binary_image_with(binary, ".symtab");
	if (full)
		elf_symbols_add(full, ".symtab", &binary->symbols);
	else if (binary->kind != BINARY_VDSO)
		binary->trouble = image_section(binary->layout, ".text", NULL) ? TROUBLE_STRIPPED :
										 TROUBLE_DAMAGED;
	elf_symbols_add(binary->layout, ".dynsym", &binary->symbols);
	plt_symbols_add(binary->layout, &binary->symbols);
}

static void read_jit_symbols(struct binary *binary)
{
	AUTO_FREE char *path = format_text("%s%s", binary->settings->symfs ?: "", binary->path);

	binary->symbol_text = file_read(path, NULL);
	jit_map_parse(binary->symbol_text, &binary->symbols);
	if (!binary->symbols.symbols.count)
		binary->trouble = TROUBLE_MISSING;
}

static void read_symbols(struct binary *binary)
{
	const struct binary_settings *settings = binary->settings;

	binary->symbols_read = true;
	binary->symbols.demangle =
		binary_in_kernel(binary) ? settings->demangle_kernel : settings->demangle;
	switch (binary->kind) {
	case BINARY_FILE:
	case BINARY_VDSO:
		read_elf_symbols(binary);
		break;
	case BINARY_JIT:
		read_jit_symbols(binary);
		break;
	case BINARY_KERNEL:
		kernel_symbols_read(binary);
		break;
	case BINARY_MODULE:
		module_symbols_read(binary);
		break;
	case BINARY_KERNEL_FUNCTION:
		symbols_add(&binary->symbols,
			    (struct symbol){ .end = binary->size, .raw_name = binary->path });
		break;
	case BINARY_MEMORY:
		break;
	}
	symbols_seal(&binary->symbols);
}

void binary_resolve(struct binary *binary)
{
	if (!binary->unresolved.count)
		return;
	if (!binary->symbols_read)
		read_symbols(binary);
	vector_foreach(each, &binary->unresolved) {
		struct site *site = *each;
		u64 address = site->address + binary->bias;

		if (binary->layout && !image_address_of(binary->layout, site->address, &address))
			continue;
		site->symbol = symbols_find(&binary->symbols, address);
		site->offset = site->symbol ? address - site->symbol->start : 0;
	}
	binary->unresolved.count = 0;
}
