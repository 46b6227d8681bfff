#include "runtimes/runtime.h"

#include "base/text.h"
#include "kernel/target.h"

#include <iconv.h>

bool runtime_read(const struct runtime_process *process, u64 address, void *bytes, size_t size)
{
	return process_read(process->tid, address, bytes, size) == (s64)size ||
	       (errno == ESRCH && process_read(process->pid, address, bytes, size) == (s64)size);
}

/* A static program exports nothing, so its other symbols have to do. */
void runtime_visit_symbols(const struct image *image, const char *prefix,
			   void (*visit)(void *context, const char *name, u64 address),
			   void *context)
{
	GElf_Shdr header;
	Elf_Scn *section = image_section(image, ".dynsym", &header) ?:
				   image_section(image, ".symtab", &header);
	Elf_Data *table = section ? elf_getdata(section, NULL) : NULL;
	Elf_Data *texts = table ? elf_getdata(elf_getscn(image->elf, header.sh_link), NULL) : NULL;
	const char *names = texts && texts->d_size ? texts->d_buf : NULL;
	GElf_Sym symbol;

	if (!names || names[texts->d_size - 1])
		return;
	for (int i = 0; gelf_getsym(table, i, &symbol); i++)
		if (symbol.st_shndx != SHN_UNDEF && symbol.st_name < texts->d_size &&
		    text_starts(names + symbol.st_name, prefix))
			visit(context, names + symbol.st_name, symbol.st_value);
}

struct wanted_symbol {
	const char *name;
	u64 address;
};

static void take_if_wanted(void *context, const char *name, u64 address)
{
	struct wanted_symbol *wanted = context;

	if (text_equal(name, wanted->name))
		wanted->address = address;
}

u64 runtime_symbol(const struct image *image, const char *name)
{
	struct wanted_symbol wanted = { name };

	runtime_visit_symbols(image, name, take_if_wanted, &wanted);
	return wanted.address;
}

bool runtime_constant(const struct image *image, u64 address, void *bytes, size_t size)
{
	u64 offset;

	return image_offset_of(image, address, &offset) && image_read(image, offset, bytes, size);
}

/* Latin-1 is widened, since the C library has only the conversion of wide characters built in. */
char *runtime_text(const void *units, size_t size, u32 width)
{
	if (width == 1) {
		AUTO_FREE u32 *wide = NEW_ARRAY(u32, size + 1);

		for (size_t i = 0; i < size; i++)
			wide[i] = ((const u8 *)units)[i];
		return runtime_text(wide, size * sizeof(u32), sizeof(u32));
	}

	iconv_t converter = iconv_open("UTF-8", width == 2 ? "UTF-16LE" : "WCHAR_T");
	size_t room = 2 * size;
	char *text = allocate(room + 1, 1), *from = (char *)units, *to = text;

	if (converter == (iconv_t)-1)
		return memset(text, '?', size / width);
	while (size >= width && iconv(converter, &from, &size, &to, &room) == (size_t)-1 &&
	       size >= width) {
		*to++ = '?';
		room--;
		from += width;
		size -= width;
	}
	iconv_close(converter);
	return text;
}
