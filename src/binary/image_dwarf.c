/* Opens an image's DWARF. Compressed sections are inflated here, several times faster than by
 * libelf. */
#include "base/text.h"
#include "base/workers.h"
#include "binary/image.h"

#define COMPRESSED_BY_ZSTD 2
#define UNITS ".debug_info"

struct packed_section {
	Elf_Scn *section;
	Elf_Data *data;
	struct packed packed;
	struct progress progress;
	struct inflated contents;
};

static void inflate_section(void *sections, size_t index)
{
	struct packed_section *it = (struct packed_section *)sections + index;

	it->contents = inflated_from(it->packed, it->progress);
}

static int compare_sizes(const void *left, const void *right)
{
	return COMPARE(((const struct packed_section *)right)->packed.size,
		       ((const struct packed_section *)left)->packed.size);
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
		inflated_free(it->contents);
		return;
	}
	if (it->data && it->contents.bytes) {
		vector_add(&image->inflated, it->contents);
		it->data->d_buf = it->contents.bytes;
		it->data->d_size = header.sh_size = it->contents.size;
		it->data->d_type = ELF_T_BYTE;
		header.sh_flags &= ~(u64)SHF_COMPRESSED;
	} else {
		header.sh_type = SHT_NOBITS;
	}
	gelf_update_shdr(it->section, &header);
}

static void find_stored(const struct image *image, struct packed_section *it)
{
	GElf_Chdr header;

	if (!gelf_getchdr(it->section, &header) || !(it->data = elf_getdata(it->section, NULL)) ||
	    (header.ch_type != ELFCOMPRESS_ZLIB && header.ch_type != COMPRESSED_BY_ZSTD))
		return;
	it->packed = (struct packed){ cursor_over(it->data->d_buf, it->data->d_size, false),
				      header.ch_type == COMPRESSED_BY_ZSTD, image->is_mapped,
				      header.ch_size };
	cursor_bytes(&it->packed.stored, gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT));
}

struct cursor image_debug_bytes(const struct image *image, const char *name)
{
	GElf_Shdr header;
	struct packed_section it = { image_section(image, name, &header) };

	if (it.section && header.sh_flags & SHF_COMPRESSED) {
		find_stored(image, &it);
		inflate_section(&it, 0);
		replace_contents((struct image *)image, &it);
		it.section = it.contents.bytes ? it.section : NULL;
	}

	const Elf_Data *data = elf_getdata(it.section, NULL);
	return cursor_over(data ? data->d_buf : NULL, data && data->d_buf ? data->d_size : 0,
			   image_is_swapped(image));
}

Dwarf *image_begin_dwarf_early(const struct image *image, bool with_locations,
			       const struct notices *progress, struct inflater **coming)
{
	AUTO_VECTOR(struct packed_section) packed = { 0 };
	const Elf_Scn *units = image_section(image, UNITS, NULL);
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		struct packed_section it = { section };

		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
		    !(header.sh_flags & SHF_COMPRESSED) ||
		    !text_starts(image_section_name(image, &header), ".debug_"))
			continue;
		if (!is_unused(image_section_name(image, &header), with_locations))
			find_stored(image, &it);
		if (section == units) {
			it.progress = progress_begin(progress, "Unpacking debug information");
			if (coming)
				*coming = inflater_start(it.packed, it.progress, &it.contents);
		}
		if (it.contents.bytes)
			replace_contents((struct image *)image, &it);
		else
			vector_add(&packed, it);
	}
	vector_sort(&packed, compare_sizes);
	if (coming && *coming)
		for (size_t i = 0; i < packed.count; i++)
			inflate_section(packed.items, i);
	else
		workers_run(packed.count, inflate_section, packed.items);
	vector_foreach(it, &packed)
		replace_contents((struct image *)image, it);
	return dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
}

bool image_finish_units(const struct image *image, struct inflater *coming)
{
	if (!coming || inflater_finish(coming))
		return true;
	replace_contents((struct image *)image,
			 &(struct packed_section){ image_section(image, UNITS, NULL) });
	return false;
}

Dwarf *image_begin_dwarf(const struct image *image, bool with_locations,
			 const struct notices *progress)
{
	return image_begin_dwarf_early(image, with_locations, progress, NULL);
}
