/*
 * Names PLT entries by decoding them. Each jumps through a slot of the global offset table, and the
 * slot's relocation names the function. The order of the relocations, which perf relies on, differs
 * from that of the entries with several linkers.
 */
#include "base/hash.h"
#include "base/text.h"
#include "binary/elf_symbols.h"

#define USUAL_ENTRY_SIZE 16

struct plt {
	const struct image *image;
	struct symbol_table *table;
	struct pair_map names_by_slot;
	/* Lazy-binding entries that only push the index of their relocation. */
	struct pair_map names_by_index;
};

static bool skip(struct cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);

	return code->left >= size && !memcmp(code->at, bytes, size) && cursor_bytes(code, size);
}

static const char *decode_x86(const struct plt *plt, struct cursor code, u64 address)
{
	const u8 *start = code.at;
	bool wide = plt->image->header.e_machine == EM_X86_64;
	GElf_Shdr table;

	skip(&code, wide ? "\xf3\x0f\x1e\xfa" : "\xf3\x0f\x1e\xfb"); /* endbr */
	if (skip(&code, "\x68")) /* push $index */
		return wide ? pair_map_get(&plt->names_by_index, cursor_u32(&code), 0).constant :
			      NULL;
	if (skip(&code, "\x41\xbb")) /* mov $index, %r11d */
		cursor_u32(&code);
	skip(&code, "\xf2"); /* bnd */

	bool through_table = !wide && skip(&code, "\xff\xa3"); /* jmp *offset(%ebx) */
	if (!through_table &&
	    !skip(&code, "\xff\x25")) /* jmp *offset(%rip), or absolute in 32 bits */
		return NULL;
	u64 slot = (u64)(s32)cursor_u32(&code);
	if (wide)
		slot += address + (u64)(code.at - start);
	else if (through_table && (image_section(plt->image, ".got.plt", &table) ||
				   image_section(plt->image, ".got", &table)))
		slot += table.sh_addr;
	return pair_map_get(&plt->names_by_slot, slot, 0).constant;
}

static const char *decode_arm64(const struct plt *plt, struct cursor code, u64 address)
{
	u32 page = cursor_u32(&code);

	if (page == 0xd503245f) { /* bti c */
		page = cursor_u32(&code);
		address += 4;
	}
	u32 load = cursor_u32(&code);
	/* adrp x16, page; ldr x17, [x16, offset] */
	if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return NULL;
	u64 pages = (page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3);
	pages -= (pages & BIT(20)) << 1;
	return pair_map_get(&plt->names_by_slot,
			    (address & ~0xfffULL) + (pages << 12) + (load >> 10 & 0xfff) * 8ULL, 0)
		.constant;
}

/* A relocation without a symbol calls a resolver, whose public name is the function's. */
static const char *resolver_name(const struct symbol_table *table, u64 address)
{
	const struct symbol *best = NULL;

	vector_foreach(symbol, &table->symbols)
		if (symbol->start == address &&
		    (!best ||
		     (COMPARE(strspn(best->raw_name, "_"), strspn(symbol->raw_name, "_")) ?:
			      COMPARE(symbol->binding, best->binding)) > 0))
			best = symbol;
	return best ? best->raw_name : NULL;
}

static void read_relocations(struct plt *plt, const char *section_name, bool for_plt)
{
	Elf *elf = plt->image->elf;
	GElf_Shdr header, symbols_header = { 0 };
	Elf_Data *data = elf_getdata(image_section(plt->image, section_name, &header), NULL);

	if (!data)
		return;
	Elf_Data *symbols = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
	gelf_getshdr(elf_getscn(elf, header.sh_link), &symbols_header);
	for (int i = 0;; i++) {
		GElf_Rela relocation = { 0 };
		GElf_Rel plain;
		GElf_Sym symbol;
		const char *name = NULL;

		if (header.sh_type == SHT_REL && gelf_getrel(data, i, &plain))
			relocation = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
		else if (header.sh_type != SHT_RELA || !gelf_getrela(data, i, &relocation))
			break;
		if (GELF_R_SYM(relocation.r_info) &&
		    gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
			name = elf_strptr(elf, symbols_header.sh_link, symbol.st_name);
		else if (for_plt && relocation.r_addend)
			name = resolver_name(plt->table, (u64)relocation.r_addend);
		if (name)
			pair_map_set_pointer(&plt->names_by_slot, relocation.r_offset, 0, name);
		if (name && for_plt)
			pair_map_set_pointer(&plt->names_by_index, (u64)i, 0, name);
	}
}

static void add_section(struct plt *plt, const char *name)
{
	struct cursor code = image_section_bytes(plt->image, name);
	int machine = plt->image->header.e_machine;
	bool arm64 = machine == EM_AARCH64;
	GElf_Shdr header;

	if (!image_section(plt->image, name, &header) ||
	    (!arm64 && machine != EM_X86_64 && machine != EM_386))
		return;
	/* Entries have several sizes, so try each place where one may start, and skip what it
	 * covers. */
	for (u64 address = header.sh_addr; code.left;) {
		const char *target = (arm64 ? decode_arm64 : decode_x86)(plt, code, address);
		u64 size = arm64 ? 4 : 8;

		/* An entry of eight bytes is a jump and two bytes of padding. */
		if (target && (arm64 || code.left < USUAL_ENTRY_SIZE ||
			       memcmp(code.at + 6, "\x66\x90", 2) != 0))
			size = USUAL_ENTRY_SIZE;
		if (target)
			symbols_add(plt->table, (struct symbol){ .start = address,
								 .end = address + size,
								 .raw_name = target,
								 .stub = true });
		cursor_bytes(&code, size);
		address += size;
	}
}

void plt_symbols_add(const struct image *image, struct symbol_table *table)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	struct plt plt = { .image = image, .table = table };

	read_relocations(&plt, ".rela.plt", true);
	read_relocations(&plt, ".rel.plt", true);
	if (image_section(image, ".plt.got", NULL)) {
		read_relocations(&plt, ".rela.dyn", false);
		read_relocations(&plt, ".rel.dyn", false);
	}
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		add_section(&plt, sections[i]);
	pair_map_free(&plt.names_by_slot);
	pair_map_free(&plt.names_by_index);
}
