#include "binary/elf_symbols.h"

#include "base/text.h"

/* Arm and RISC-V mark runs of code and data with symbols such as $x and $d.1. */
static bool is_mapping_symbol(const char *name)
{
	return name[0] == '$' && name[1] && strchr("adtx", name[1]);
}

static bool is_wanted(const struct image *image, const GElf_Sym *symbol, const GElf_Shdr *section)
{
	int type = GELF_ST_TYPE(symbol->st_info), visibility = GELF_ST_VISIBILITY(symbol->st_other);

	if (!(section->sh_flags & SHF_ALLOC))
		return false;
	/* The loader places a module's other sections where no recording says. */
	if (image->header.e_type == ET_REL &&
	    !text_equal(image_section_name(image, section), ".text"))
		return false;
	if (type != STT_NOTYPE)
		return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;

	const char *section_name = image_section_name(image, section);
	return visibility != STV_HIDDEN && visibility != STV_INTERNAL &&
	       (strstr(section_name, "text") || strstr(section_name, "data"));
}

static u8 binding_of(const GElf_Sym *symbol)
{
	int binding = GELF_ST_BIND(symbol->st_info);

	return binding == STB_WEAK   ? BINDING_WEAK :
	       binding == STB_GLOBAL ? BINDING_GLOBAL :
				       BINDING_LOCAL;
}

void elf_symbols_add(const struct image *image, const char *table_name, struct symbol_table *table)
{
	GElf_Shdr table_header, section = { 0 };
	Elf_Data *data = elf_getdata(image_section(image, table_name, &table_header), NULL);
	u8 source = table->symbols.count ? vector_last(&table->symbols)->source + 1 : 0;
	GElf_Sym symbol;

	for (int i = 0, loaded = SHN_UNDEF; data && gelf_getsym(data, i, &symbol); i++) {
		if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE ||
		    !symbol.st_name)
			continue;
		if (symbol.st_shndx != loaded &&
		    !gelf_getshdr(elf_getscn(image->elf, symbol.st_shndx), &section))
			continue;
		loaded = symbol.st_shndx;

		const char *name = elf_strptr(image->elf, table_header.sh_link, symbol.st_name);
		if (!name || !*name || is_mapping_symbol(name) ||
		    !is_wanted(image, &symbol, &section))
			continue;
		/* The lowest bit marks a Thumb function. */
		bool thumb = image->header.e_machine == EM_ARM &&
			     GELF_ST_TYPE(symbol.st_info) == STT_FUNC;
		u64 start = symbol.st_value & ~(u64)thumb;
		symbols_add(table, (struct symbol){
					   .start = start,
					   .end = start + symbol.st_size,
					   .limit = section.sh_flags & SHF_EXECINSTR ?
							    section.sh_addr + section.sh_size :
							    0,
					   .raw_name = name,
					   .binding = binding_of(&symbol),
					   .source = source,
				   });
	}
}
