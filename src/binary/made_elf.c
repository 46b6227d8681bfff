#include "binary/made_elf.h"

#define SECTION_ALIGNMENT 8

static bool is_big_endian(bool swap)
{
	return (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__) != swap;
}

void output_number(struct output *out, u64 value, size_t size, bool swap)
{
	for (size_t i = 0; i < size; i++)
		output_char(out, (char)(value >> 8 * (is_big_endian(swap) ? size - 1 - i : i)));
}

/* Gives the offset of the bytes. */
static u64 add_aligned(struct output *out, const void *bytes, size_t size)
{
	output_repeat(out, 0, (s64)(-out->length % SECTION_ALIGNMENT));
	output_bytes(out, bytes, size);
	return out->length - size;
}

static void put_in_order(void *bytes, size_t size, Elf_Type type, u8 encoding)
{
	Elf_Data data = { .d_buf = bytes, .d_type = type, .d_version = EV_CURRENT, .d_size = size };

	elf64_xlatetof(&data, &data, encoding);
}

static void write_start_of_sections(const struct made_elf *elf, size_t most, struct output *out)
{
	u8 encoding = is_big_endian(elf->swap) ? ELFDATA2MSB : ELFDATA2LSB;
	AUTO_VECTOR(Elf64_Shdr) headers = { 0 };
	AUTO_OUTPUT struct output names = { 0 };

	output_repeat(out, 0, sizeof(Elf64_Ehdr));
	output_char(&names, 0);
	vector_add(&headers, (Elf64_Shdr){ 0 });
	for (const struct made_section *it = elf->sections; it < elf->sections + elf->count; it++) {
		size_t size = MIN(it->bytes.left, most);

		if (!size)
			continue;
		vector_add(&headers, (Elf64_Shdr){ (u32)names.length, SHT_PROGBITS, 0, it->address,
						   add_aligned(out, it->bytes.at, size), size });
		output_bytes(&names, it->name, strlen(it->name) + 1);
	}
	vector_add(&headers, (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					   .sh_offset = add_aligned(out, names.data, names.length),
					   .sh_size = names.length });
	put_in_order(headers.items, headers.count * sizeof(Elf64_Shdr), ELF_T_SHDR, encoding);

	Elf64_Ehdr header = {
		{ ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, encoding, EV_CURRENT },
		ET_DYN,
		elf->machine,
		EV_CURRENT,
		.e_shoff = add_aligned(out, headers.items, headers.count * sizeof(Elf64_Shdr)),
		.e_ehsize = sizeof(Elf64_Ehdr),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = (u16)headers.count,
		.e_shstrndx = (u16)(headers.count - 1),
	};
	put_in_order(&header, sizeof(header), ELF_T_EHDR, encoding);
	memcpy(out->data, &header, sizeof(header));
}

void made_elf_write(const struct made_elf *elf, struct output *out)
{
	write_start_of_sections(elf, SIZE_MAX, out);
}

struct image *made_elf_open(const struct made_elf *elf)
{
	struct output file = { 0 };

	write_start_of_sections(elf, 1, &file);

	struct image *image = image_from_bytes(file.data, file.length, "");
	for (size_t i = 0; image && i < elf->count; i++) {
		Elf_Scn *section = image_section(image, elf->sections[i].name, NULL);
		Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;

		if (data) {
			data->d_buf = (void *)elf->sections[i].bytes.at;
			data->d_size = elf->sections[i].bytes.left;
		}
	}
	return image;
}
