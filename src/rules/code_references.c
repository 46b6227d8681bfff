#include "rules/code_references.h"

#include "disasm/lift.h"

#define X86_CALL 0xe8
#define X86_JUMP 0xe9
#define X86_LEA 0x8d
#define X86_MOVE_CONSTANT 0xc7
#define X86_MOVE_TO_EAX 0xb8
/* How many instructions may lie between an adrp and its add. */
#define PAGE_REACH 8

static void add(const struct image *image, u64 address, u64_vector *found)
{
	if (address && image_is_code(image, address))
		vector_add(found, address);
}

/* Each form ends in 32 bits, and is known by the bytes before them. */
static void scan_x86(const struct image *image, struct cursor code, u64 address, u64_vector *found)
{
	bool is_fixed = image->header.e_type == ET_EXEC;

	for (size_t at = 3; at + sizeof(u32) <= code.left; at++) {
		const u8 *bytes = code.at + at;
		u64 operand = (u64)(s32) * (const raw_u32 *)bytes;
		u64 relative = address + at + sizeof(u32) + operand;

		if (bytes[-1] == X86_CALL ||
		    (bytes[-1] == X86_JUMP && relative % FUNCTION_ALIGNMENT == 0) ||
		    (bytes[-2] == X86_LEA && (bytes[-1] & 0xc7) == 5 && (bytes[-3] & 0xfb) == 0x48))
			add(image, relative, found);
		else if (is_fixed &&
			 ((bytes[-1] & 0xf8) == X86_MOVE_TO_EAX ||
			  (bytes[-2] == X86_MOVE_CONSTANT && (bytes[-1] & 0xf8) == 0xc0)))
			add(image, operand, found);
	}
}

static struct lifted next_arm64(struct cursor *code, u64 address)
{
	struct lifted lifted = { .address = address, .through = NO_REGISTER };

	lift_arm64(cursor_part(code, sizeof(u32)), &lifted);
	return lifted;
}

static void add_from_page(const struct image *image, struct cursor code, const struct action *page,
			  u64_vector *found)
{
	for (u32 i = 0; i < PAGE_REACH; i++) {
		struct lifted next = next_arm64(&code, 0);
		const struct action *sum = next.actions;

		if (next.action_count == 1 && sum->kind == ACTION_SET && sum->base == page->reg &&
		    sum->index == NO_REGISTER) {
			add(image, (u64)page->constant + (u64)sum->constant, found);
			return;
		}
	}
}

static void scan_arm64(const struct image *image, struct cursor code, u64 address,
		       u64_vector *found)
{
	for (; code.left >= sizeof(u32); address += sizeof(u32)) {
		bool is_adrp = (code.at[3] & 0x9f) == 0x90;
		struct lifted lifted = next_arm64(&code, address);

		if (lifted.through == NO_REGISTER &&
		    (lifted.flow == FLOW_CALL ||
		     (lifted.flow == FLOW_JUMP && lifted.target % FUNCTION_ALIGNMENT == 0)))
			add(image, lifted.target, found);
		else if (is_adrp && lifted.action_count)
			add_from_page(image, code, lifted.actions, found);
	}
}

void code_references_scan(const struct image *image, const struct segment *segment,
			  struct cursor bytes, u64_vector *found)
{
	if (segment->executable) {
		(image->header.e_machine == EM_X86_64 ? scan_x86 : scan_arm64)(
			image, bytes, segment->address, found);
		return;
	}
	cursor_bytes(&bytes, -segment->address % sizeof(u64));
	while (bytes.left >= sizeof(u64))
		add(image, cursor_u64(&bytes), found);
}

void code_references_of_relocations(const struct image *image, u64_vector *found)
{
	Elf_Data *data = elf_getdata(image_section(image, ".rela.dyn", NULL), NULL);
	GElf_Rela relocation;

	for (int i = 0; data && gelf_getrela(data, i, &relocation); i++)
		if (!GELF_R_SYM(relocation.r_info))
			add(image, (u64)relocation.r_addend, found);
}
