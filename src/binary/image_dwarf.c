/* Opens an image's DWARF. Compressed sections are inflated here, several times faster than by
 * libelf. */
#include "base/text.h"
#include "base/workers.h"
#include "binary/image.h"

#include <libdeflate.h>
#include <zstd.h>

#define COMPRESSED_BY_ZSTD 2
#define MAX_SECTION_SIZE (4096 * MIB)
/* No deflate stream expands further, so a header that says more is damaged. */
#define MAX_EXPANSION 1032

struct packed_section {
	Elf_Scn *section;
	Elf_Data *data;
	GElf_Chdr header;
	struct cursor stored;
	void *contents; /* NULL if it is damaged */
};

static void inflate_section(void *sections, size_t index)
{
	struct packed_section *it = (struct packed_section *)sections + index;
	size_t size = it->header.ch_size;
	void *contents =
		size && size <= MAX_SECTION_SIZE && size / MAX_EXPANSION <= it->stored.left ?
			malloc(size) :
			NULL;
	bool whole = false;

	if (contents && it->header.ch_type == COMPRESSED_BY_ZSTD) {
		whole = ZSTD_decompress(contents, size, it->stored.at, it->stored.left) == size;
	} else if (contents && it->header.ch_type == ELFCOMPRESS_ZLIB) {
		struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();

		whole = inflater &&
			libdeflate_zlib_decompress(inflater, it->stored.at, it->stored.left,
						   contents, size, NULL) == LIBDEFLATE_SUCCESS;
		libdeflate_free_decompressor(inflater);
	}
	if (whole)
		it->contents = contents;
	else
		free(contents);
}

static bool is_unused(const char *name, bool with_locations)
{
	return text_starts(name, ".debug_mac") || text_starts(name, ".debug_pub") ||
	       (!with_locations && text_starts(name, ".debug_loc"));
}

/* libdw passes over a section without contents. */
static void replace_contents(struct image *image, const struct packed_section *it)
{
	GElf_Shdr header;

	if (!gelf_getshdr(it->section, &header)) {
		free(it->contents);
		return;
	}
	if (it->contents) {
		it->data->d_buf = vector_add(&image->inflated, it->contents);
		it->data->d_size = header.sh_size = it->header.ch_size;
		it->data->d_type = ELF_T_BYTE;
		header.sh_flags &= ~(u64)SHF_COMPRESSED;
	} else {
		header.sh_type = SHT_NOBITS;
	}
	gelf_update_shdr(it->section, &header);
}

static void find_stored(const struct image *image, struct packed_section *it)
{
	if (gelf_getchdr(it->section, &it->header) && (it->data = elf_getdata(it->section, NULL))) {
		it->stored = cursor_over(it->data->d_buf, it->data->d_size, false);
		cursor_bytes(&it->stored, gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT));
	}
}

struct cursor image_debug_bytes(const struct image *image, const char *name)
{
	GElf_Shdr header;
	struct packed_section it = { image_section(image, name, &header) };

	if (it.section && header.sh_flags & SHF_COMPRESSED) {
		find_stored(image, &it);
		inflate_section(&it, 0);
		replace_contents((struct image *)image, &it);
		it.section = it.contents ? it.section : NULL;
	}

	const Elf_Data *data = elf_getdata(it.section, NULL);
	return cursor_over(data ? data->d_buf : NULL, data && data->d_buf ? data->d_size : 0,
			   image_is_swapped(image));
}

Dwarf *image_begin_dwarf(const struct image *image, bool with_locations)
{
	AUTO_VECTOR(struct packed_section) packed = { 0 };
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		struct packed_section it = { section };

		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
		    !(header.sh_flags & SHF_COMPRESSED) ||
		    !text_starts(image_section_name(image, &header), ".debug_"))
			continue;
		if (!is_unused(image_section_name(image, &header), with_locations))
			find_stored(image, &it);
		vector_add(&packed, it);
	}
	workers_run(packed.count, inflate_section, packed.items);
	vector_foreach(it, &packed)
		replace_contents((struct image *)image, it);
	return dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
}
