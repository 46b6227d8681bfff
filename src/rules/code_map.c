#include "rules/code_map.h"

#include "base/hash.h"
#include "rules/code_references.h"

#include <dwarf.h>

#define CACHED_INSTRUCTIONS 8192
#define MAX_SEGMENTS 16
#define LONGEST_INSTRUCTION 15
#define LONGEST_CALL 8
#define DIRECT_CALL_SIZE 5

struct named_function {
	u64 start, size;
};

struct code_map {
	const struct image *image;
	void *decoder; /* for x86-64 */
	struct cursor contents[MAX_SEGMENTS];
	struct lifted *cache;
	bool symbols_read, references_found, index_found;
	VECTOR(struct named_function) functions;
	VECTOR(struct import) imports;
	struct pair_map imports_by_slot; /* the index, from 1 */
	struct pair_map last_callees;
	u64_vector references;
	u64 index_address; /* of .eh_frame_hdr */
};

struct error *code_map_new(const struct image *image, struct code_map **map)
{
	void *decoder = NULL;

	if (image->header.e_machine == EM_X86_64)
		TRY(x86_instructions.open(EM_X86_64, SYNTAX_ATT, &decoder));
	*map = NEW(struct code_map);
	(*map)->image = image;
	(*map)->decoder = decoder;
	(*map)->cache = NEW_ARRAY(struct lifted, CACHED_INSTRUCTIONS);
	return NULL;
}

void code_map_free(struct code_map *map)
{
	if (!map)
		return;
	if (map->decoder)
		x86_instructions.close(map->decoder);
	free(map->cache);
	vector_free(&map->functions);
	vector_free(&map->imports);
	pair_map_free(&map->imports_by_slot);
	pair_map_free(&map->last_callees);
	vector_free(&map->references);
	free(map);
}

struct cursor code_map_bytes(struct code_map *map, u64 address)
{
	for (size_t i = 0; i < MIN(map->image->segments.count, MAX_SEGMENTS); i++) {
		const struct segment *segment = &map->image->segments.items[i];
		struct cursor bytes = map->contents[i];

		if (address - segment->address >= segment->file_size)
			continue;
		if (!bytes.at && !bytes.overrun) {
			const Elf_Data *data =
				elf_getdata_rawchunk(map->image->elf, (int64_t)segment->offset,
						     segment->file_size, ELF_T_BYTE);

			bytes = data ? cursor_over(data->d_buf, data->d_size, false) :
				       (struct cursor){ .overrun = true };
			map->contents[i] = bytes;
		}
		cursor_bytes(&bytes, address - segment->address);
		return bytes;
	}
	return (struct cursor){ 0 };
}

bool code_map_has_code(const struct code_map *map, u64 address)
{
	return image_is_code(map->image, address);
}

void code_map_lift(struct code_map *map, u64 address, struct lifted *lifted)
{
	struct lifted *cached =
		&map->cache[(address >> (map->decoder ? 1 : 2)) % CACHED_INSTRUCTIONS];

	if (cached->address != address || !cached->size) {
		struct cursor code = code_map_has_code(map, address) ?
					     code_map_bytes(map, address) :
					     (struct cursor){ 0 };

		*cached = (struct lifted){ .address = address, .through = NO_REGISTER };
		if (map->decoder)
			lift_x86(map->decoder, code, cached);
		else
			lift_arm64(code, cached);
	}
	*lifted = *cached;
}

static bool is_call_of_size(struct code_map *map, u64 end, u8 size, struct lifted *call)
{
	code_map_lift(map, end - size, call);
	return call->size == size && call->flow == FLOW_CALL && !call->stops &&
	       (call->through != NO_REGISTER || code_map_has_code(map, call->target));
}

bool code_map_call_before(struct code_map *map, u64 address, struct lifted *call)
{
	if (!map->decoder)
		return is_call_of_size(map, address, sizeof(u32), call);
	/* The end of a direct call may read as an indirect one, and seldom the other way round. */
	if (is_call_of_size(map, address, DIRECT_CALL_SIZE, call))
		return true;
	for (u8 size = 2; size <= LONGEST_CALL; size++)
		if (is_call_of_size(map, address, size, call))
			return true;
	return false;
}

static void read_functions(struct code_map *map, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
			continue;
		const char *name = elf_strptr(map->image->elf, header->sh_link, symbol.st_name);

		/* A cold part is jumped to, with its function's frame in place. */
		if (name && !strstr(name, ".cold"))
			vector_add(&map->functions,
				   (struct named_function){ symbol.st_value, symbol.st_size });
	}
}

static void read_imports(struct code_map *map, const char *section_name)
{
	Elf *elf = map->image->elf;
	GElf_Shdr header, symbols_header;
	Elf_Data *data = elf_getdata(image_section(map->image, section_name, &header), NULL);
	GElf_Rela relocation;
	GElf_Sym symbol;

	if (!data || !gelf_getshdr(elf_getscn(elf, header.sh_link), &symbols_header))
		return;
	Elf_Data *symbols = elf_getdata(elf_getscn(elf, header.sh_link), NULL);
	for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
		if (!GELF_R_SYM(relocation.r_info) ||
		    !gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
			continue;
		bool defined =
			symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC;
		const char *name = elf_strptr(elf, symbols_header.sh_link, symbol.st_name);

		vector_add(&map->imports,
			   (struct import){ name ?: "", defined ? symbol.st_value : 0 });
		pair_map_set(&map->imports_by_slot, relocation.r_offset, 0, map->imports.count);
	}
}

static int compare_functions(const void *a, const void *b)
{
	const struct named_function *first = a, *second = b;

	return COMPARE(first->start, second->start) ?: COMPARE(first->size, second->size);
}

static void read_symbols(struct code_map *map)
{
	static const char *const tables[] = { ".symtab", ".dynsym" };
	struct lifted call;
	GElf_Shdr header;

	if (map->symbols_read)
		return;
	map->symbols_read = true;
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		read_functions(map, image_section(map->image, tables[i], &header), &header);
	vector_sort(&map->functions, compare_functions);
	vector_foreach(function, &map->functions)
		if (function->size &&
		    is_call_of_size(map, function->start + function->size,
				    map->decoder ? DIRECT_CALL_SIZE : sizeof(u32), &call))
			pair_map_set(&map->last_callees, call.target, 0, true);
	read_imports(map, ".rela.plt");
	read_imports(map, ".rela.dyn");
}

bool code_map_is_last_callee(struct code_map *map, u64 function)
{
	read_symbols(map);
	return pair_map_get(&map->last_callees, function, 0).number;
}

const struct import *code_map_import(struct code_map *map, u64 slot)
{
	read_symbols(map);
	u64 number = pair_map_get(&map->imports_by_slot, slot, 0).number;

	return number ? &map->imports.items[number - 1] : NULL;
}

u64 code_map_named_start(struct code_map *map, u64 address)
{
	read_symbols(map);
	size_t count =
		vector_partition_point(&map->functions, function, function->start <= address);
	const struct named_function *last = count ? &map->functions.items[count - 1] : NULL;

	return last && (!last->size || address - last->start < last->size) ? last->start : 0;
}

u64 code_map_listed_start(struct code_map *map, u64 address)
{
	static const u8 usual_form[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					 DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	struct PACKED listed {
		s32 start, description;
	};
	GElf_Shdr header;

	if (!map->index_found && image_section(map->image, ".eh_frame_hdr", &header))
		map->index_address = header.sh_addr;
	map->index_found = true;

	struct cursor index = code_map_bytes(map, map->index_address);
	const u8 *form = cursor_bytes(&index, sizeof(usual_form) + sizeof(u32));
	struct {
		size_t count;
		const struct listed *items;
	} list = { cursor_u32(&index) };

	list.items = cursor_array(&index, list.count, sizeof(*list.items));
	if (index.overrun || !form || memcmp(form, usual_form, sizeof(usual_form)) != 0)
		return 0;
	size_t count = vector_partition_point(&list, listed,
					      listed->start <= (s64)(address - map->index_address));
	return count ? map->index_address + (u64)list.items[count - 1].start : 0;
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

static void find_references(struct code_map *map)
{
	const struct image *image = map->image;

	for (size_t i = 0; i < MIN(image->segments.count, MAX_SEGMENTS); i++) {
		const struct segment *segment = &image->segments.items[i];

		code_references_scan(image, segment, code_map_bytes(map, segment->address),
				     &map->references);
	}
	code_references_of_relocations(image, &map->references);
	vector_sort(&map->references, compare_addresses);
	map->references_found = true;
}

/* Whether the bytes before an address can be read as the end of a function, or as padding. */
static bool follows_an_end(struct code_map *map, u64 address)
{
	struct lifted last;
	GElf_Shdr text;

	for (u8 size = 1; size <= LONGEST_INSTRUCTION; size++) {
		code_map_lift(map, address - size, &last);
		if (last.size == size &&
		    (last.pads ? address % FUNCTION_ALIGNMENT == 0 || !map->decoder :
				 (last.flow != FLOW_ON && last.flow != FLOW_BRANCH) ||
					 (last.stops && size > 1)))
			return true;
	}
	return image_section(map->image, ".text", &text) && text.sh_addr == address;
}

u64 code_map_likely_start(struct code_map *map, u64 address, u64 reach)
{
	if (!map->references_found)
		find_references(map);
	size_t count = vector_partition_point(&map->references, each, *each <= address);

	while (count && address - map->references.items[count - 1] <= reach) {
		u64 start = map->references.items[count - 1];

		if (follows_an_end(map, start))
			return start;
		count = vector_partition_point(&map->references, each, *each < start);
	}
	return 0;
}
