#include "binary/function_ranges.h"

#include "binary/files.h"

#include <dwarf.h>

#define FORMAT_BITS 0x0f
#define INDEX_ROW_SIZE (2 * sizeof(u32))

struct function_range {
	u64 start, end;
};

struct function_ranges {
	const struct image *image;
	Elf_Data *entries; /* .eh_frame, or NULL */
	u64 entries_address, index_address;
	struct cursor index; /* the rows of .eh_frame_hdr */
	VECTOR(struct function_range) listed; /* in order; only where there is no index */
};

void function_ranges_free(struct function_ranges *ranges)
{
	if (ranges)
		vector_free(&ranges->listed);
	free(ranges);
}

static u64 take_encoded(const struct function_ranges *ranges, struct cursor *cursor, u8 encoding)
{
	switch (encoding & FORMAT_BITS) {
	case DW_EH_PE_absptr:
		return ranges->image->header.e_ident[EI_CLASS] == ELFCLASS64 ? cursor_u64(cursor) :
									       cursor_u32(cursor);
	case DW_EH_PE_udata4:
		return cursor_u32(cursor);
	case DW_EH_PE_sdata4:
		return (u64)(s32)cursor_u32(cursor);
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return cursor_u64(cursor);
	default:
		cursor->overrun = true;
		return 0;
	}
}

static bool read_entry(const struct function_ranges *ranges, u64 offset, Dwarf_Off *next,
		       Dwarf_CFI_Entry *entry)
{
	return offset < ranges->entries->d_size &&
	       !dwarf_next_cfi(ranges->image->header.e_ident, ranges->entries, true, offset, next,
			       entry);
}

/* How the entries that share a common entry write their addresses, or DW_EH_PE_omit. */
static u8 address_encoding(const struct function_ranges *ranges, u64 common_offset)
{
	Dwarf_CFI_Entry common;
	Dwarf_Off next;

	if (!read_entry(ranges, common_offset, &next, &common) || !dwarf_cfi_cie_p(&common))
		return DW_EH_PE_omit;
	struct cursor data =
		cursor_over(common.cie.augmentation_data, common.cie.augmentation_data_size, false);

	for (const char *letter = common.cie.augmentation; *letter; letter++) {
		if (!strchr("LPR", *letter))
			continue;
		const u8 *encoding = cursor_bytes(&data, 1);

		if (data.overrun)
			return DW_EH_PE_omit;
		if (*letter == 'R')
			return *encoding;
		if (*letter == 'P')
			take_encoded(ranges, &data, *encoding);
	}
	return DW_EH_PE_absptr;
}

/* libdw tells the range of a rule, but not that of its function, so that is decoded here. */
static bool range_of(const struct function_ranges *ranges, const Dwarf_CFI_Entry *entry,
		     struct function_range *range)
{
	if (dwarf_cfi_cie_p(entry) || entry->fde.end < entry->fde.start)
		return false;
	u8 encoding = address_encoding(ranges, entry->fde.CIE_pointer);
	int base = encoding & ~FORMAT_BITS;
	struct cursor fields = cursor_over(
		entry->fde.start, (size_t)(entry->fde.end - entry->fde.start), ranges->index.swap);

	range->start = take_encoded(ranges, &fields, encoding);
	if (base == DW_EH_PE_pcrel)
		range->start += ranges->entries_address +
				(u64)(entry->fde.start - (const u8 *)ranges->entries->d_buf);
	range->end = range->start + take_encoded(ranges, &fields, encoding);
	return !fields.overrun && (!base || base == DW_EH_PE_pcrel) && range->start < range->end &&
	       image_is_code(ranges->image, range->start) &&
	       image_is_code(ranges->image, range->end - 1);
}

static int compare_ranges(const void *left, const void *right)
{
	const struct function_range *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->end, b->end);
}

static void list_entries(struct function_ranges *ranges)
{
	struct function_range range;
	Dwarf_CFI_Entry entry;

	for (Dwarf_Off offset = 0, next; read_entry(ranges, offset, &next, &entry) && next > offset;
	     offset = next)
		if (range_of(ranges, &entry, &range))
			vector_add(&ranges->listed, range);
	vector_sort(&ranges->listed, compare_ranges);
}

/* All linkers write the index in one form. */
static void find_index(struct function_ranges *ranges)
{
	static const u8 usual_form[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					 DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	struct cursor bytes = image_section_bytes(ranges->image, ".eh_frame_hdr");
	const u8 *form = cursor_bytes(&bytes, sizeof(usual_form) + sizeof(u32));
	u64 count = cursor_u32(&bytes);
	GElf_Shdr header;

	if (bytes.overrun || memcmp(form, usual_form, sizeof(usual_form)) != 0 ||
	    !image_section(ranges->image, ".eh_frame_hdr", &header))
		count = 0;
	else
		ranges->index_address = header.sh_addr;
	ranges->index = cursor_part(&bytes, count * INDEX_ROW_SIZE);
}

static struct function_ranges *ranges_of(struct binary *binary)
{
	GElf_Shdr header;

	if (binary->ranges)
		return binary->ranges;
	struct function_ranges *ranges = binary->ranges = NEW(struct function_ranges);

	if (binary->kind == BINARY_FILE || binary->kind == BINARY_VDSO)
		ranges->image = binary_executable(binary);
	if (!ranges->image)
		return ranges;
	Elf_Data *entries = elf_rawdata(image_section(ranges->image, ".eh_frame", &header), NULL);

	if (!entries || !entries->d_buf)
		return ranges;
	ranges->entries = entries;
	ranges->entries_address = header.sh_addr;
	find_index(ranges);
	if (!ranges->index.left)
		list_entries(ranges);
	return ranges;
}

/* A row has the address of a function, and that of its entry. */
static u64 index_field(const struct function_ranges *ranges, u64 row, unsigned field)
{
	struct cursor bytes = ranges->index;

	cursor_bytes(&bytes, row * INDEX_ROW_SIZE + field * sizeof(u32));
	return ranges->index_address + (u64)(s32)cursor_u32(&bytes);
}

static bool last_indexed(const struct function_ranges *ranges, u64 address,
			 struct function_range *range)
{
	u64 low = 0, high = ranges->index.left / INDEX_ROW_SIZE;
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	while (low < high) {
		u64 middle = low + (high - low) / 2;

		if (index_field(ranges, middle, 0) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low &&
	       read_entry(ranges, index_field(ranges, low - 1, 1) - ranges->entries_address, &next,
			  &entry) &&
	       range_of(ranges, &entry, range) && range->start == index_field(ranges, low - 1, 0);
}

bool function_range_at(struct binary *binary, u64 address, u64 *start, u64 *end)
{
	const struct function_ranges *ranges = ranges_of(binary);
	size_t count = vector_partition_point(&ranges->listed, each, each->start <= address);
	struct function_range range;

	if (count)
		range = ranges->listed.items[count - 1];
	else if (!last_indexed(ranges, address, &range))
		return false;
	if (address >= range.end)
		return false;
	*start = range.start;
	*end = range.end;
	return true;
}
