#include "replay/fetch.h"

#include "binary/code.h"

#define PAGE (4 * KIB)

struct page {
	struct cursor bytes; /* they go on for one instruction past its end */
	u16 elf_machine;
};

void fetcher_free(struct fetcher *fetcher)
{
	pair_map_foreach(slot, &fetcher->disassemblers)
		disassembler_free(slot->value.pointer);
	pair_map_free(&fetcher->disassemblers);
	pair_map_free(&fetcher->instructions);
	pair_map_free(&fetcher->pages);
	arena_free(&fetcher->arena);
}

static const struct page *page_at(struct fetcher *fetcher, struct binary *binary, u64 start)
{
	struct page *page = pair_map_get(&fetcher->pages, KEY(binary), start).pointer;
	struct code code;

	if (page)
		return page;
	code_read_at(&code, binary, start, PAGE + LONGEST_INSTRUCTION,
		     fetcher->recorded_machine ?: EM_X86_64);
	page = ARENA_NEW(&fetcher->arena, struct page);
	page->bytes = cursor_over(arena_copy(&fetcher->arena, code.bytes.data, code.bytes.length),
				  code.bytes.length, false);
	page->elf_machine = code.elf_machine;
	code_free(&code);
	pair_map_set_pointer(&fetcher->pages, KEY(binary), start, page);
	return page;
}

static struct disassembler *disassembler_for(struct fetcher *fetcher, u16 elf_machine,
					     struct notices *notices)
{
	struct disassembler *made = pair_map_get(&fetcher->disassemblers, elf_machine, 0).pointer;

	if (made || fetcher->complained)
		return made;
	struct error *error = disassembler_new(elf_machine, SYNTAX_SUFFIXED, &made);
	if (error)
		notice(notices, "Warning: instructions are left out: %s", error->message);
	else
		pair_map_set_pointer(&fetcher->disassemblers, elf_machine, 0, made);
	fetcher->complained = error;
	error_free(error);
	return made;
}

static void decode(struct fetcher *fetcher, struct fetched *made, u64 offset, u64 address)
{
	const struct page *page = page_at(fetcher, made->binary, offset - offset % PAGE);
	struct cursor code = page->bytes;
	struct instruction instruction;

	cursor_bytes(&code, offset % PAGE);
	struct disassembler *disassembler =
		code.left ? disassembler_for(fetcher, page->elf_machine,
					     made->binary->settings->host.notices) :
			    NULL;
	if (!disassembler)
		return;
	disassembler_next(disassembler, &code, address, &instruction, NULL);
	if (instruction.invalid)
		return;
	*made = (struct fetched){ instruction.target, made->binary,	    instruction.size,
				  instruction.flow,   instruction.transfer, instruction.has_target,
				  page->elf_machine };
	memcpy(made->bytes, instruction.bytes, instruction.size);
}

static struct binary *binary_at(const struct scene *scene, u8 cpumode, u64 address, u64 *offset)
{
	const struct mapping *mapping = space_find(scene_space(scene, cpumode), address);

	*offset = mapping ? mapping_offset(mapping, address) : address;
	if (mapping)
		return mapping->binary;
	return cpumode == PERF_RECORD_MISC_KERNEL ? scene->kernel_image : NULL;
}

struct cursor fetch_bytes(struct fetcher *fetcher, const struct scene *scene, u8 cpumode,
			  u64 address, struct binary **binary)
{
	u64 offset;

	if (!(*binary = binary_at(scene, cpumode, address, &offset)))
		return (struct cursor){ 0 };

	struct cursor code = page_at(fetcher, *binary, offset - offset % PAGE)->bytes;
	cursor_bytes(&code, offset % PAGE);
	return code;
}

const struct fetched *fetch_anew(struct fetcher *fetcher, const struct scene *scene, u8 cpumode,
				 u64 address)
{
	const struct space *space = scene_space(scene, cpumode);
	struct fetched *made = ARENA_NEW(&fetcher->arena, struct fetched);
	u64 offset;

	made->binary = binary_at(scene, cpumode, address, &offset);
	if (made->binary)
		decode(fetcher, made, offset, address);
	pair_map_set_pointer(&fetcher->instructions, KEY(space) | cpumode, address, made);
	return made;
}

void fetched_print(struct fetcher *fetcher, struct output *out, const struct scene *scene,
		   u8 cpumode, u64 address)
{
	const struct fetched *fetched = fetch(fetcher, scene, cpumode, address);
	struct cursor code = cursor_over(fetched->bytes, fetched->size, false);
	struct instruction instruction;
	struct instruction_text text;

	if (!fetched->size)
		return;
	disassembler_next(disassembler_for(fetcher, fetched->elf_machine, NULL), &code, address,
			  &instruction, &text);
	output_printf(out, "%s%s%s", text.mnemonic, *text.operands ? " " : "", text.operands);
	if (!fetched->has_target)
		return;
	const struct site *target = scene_resolve(scene, cpumode, fetched->target);
	if (target && target->symbol)
		output_printf(out, " %s+0x%llx", target->symbol->name, target->offset);
	else
		output_printf(out, " 0x%llx", fetched->target);
}
