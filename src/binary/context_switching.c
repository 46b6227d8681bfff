#include "binary/context_switching.h"

#include "base/text.h"
#include "binary/files.h"

static bool lists_a_switch(const struct image *image, const char *table_name, bool undefined)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(image_section(image, table_name, &header), NULL);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = (symbol.st_shndx == SHN_UNDEF) == undefined ?
					   elf_strptr(image->elf, header.sh_link, symbol.st_name) :
					   NULL;

		if (name && (text_equal(name, "swapcontext") || text_equal(name, "setcontext")))
			return true;
	}
	return false;
}

/* The C library defines them in any case. A static program has them only if it calls them. */
static bool calls_a_switch(const struct image *image)
{
	return lists_a_switch(image, ".dynsym", true) ||
	       (!lists_a_switch(image, ".dynsym", false) &&
		lists_a_switch(image, ".symtab", false));
}

bool binary_switches_contexts(struct binary *binary)
{
	if (!binary->switching_is_known && binary->kind == BINARY_FILE) {
		const struct image *image = binary_executable(binary);

		binary->switches_contexts = image && calls_a_switch(image);
		binary->switching_is_known = true;
	}
	return binary->switches_contexts;
}
