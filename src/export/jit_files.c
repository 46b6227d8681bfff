#include "export/jit_files.h"

#include "base/file.h"
#include "base/text.h"

#include <elf.h>
#include <sys/mman.h>

#define CODE_OFFSET 0x80
#define SECTION_NAMES "\0.text\0.note.gnu.build-id\0.symtab\0.strtab"

enum { TEXT_SECTION = 1, NOTE_SECTION, SYMBOL_SECTION, NAME_SECTION, SECTION_COUNT };

static Elf64_Shdr add_section(struct output *file, u32 type, const char *name, const void *bytes,
			      size_t size)
{
	const char *names = SECTION_NAMES;
	const char *found = memmem(names, sizeof(SECTION_NAMES), name, strlen(name));

	output_repeat(file, 0, (s64)(ROUND_UP(file->length, 8) - file->length));
	output_bytes(file, bytes, size);
	return (Elf64_Shdr){ .sh_name = (u32)(found - names),
			     .sh_type = type,
			     .sh_offset = file->length - size,
			     .sh_size = size,
			     .sh_addralign = 4 };
}

/* A shared object with one function, whose addresses are its offsets. */
static void make_elf(struct output *file, u16 machine, const char *name, struct cursor code)
{
	Elf64_Sym symbols[] = { { 0 },
				{ sizeof(SECTION_NAMES), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0,
				  TEXT_SECTION, CODE_OFFSET, code.left } };
	struct PACKED {
		Elf64_Nhdr header;
		char owner[4];
		u64 id[2];
	} note = { { 4, sizeof(note.id), NT_GNU_BUILD_ID },
		   "GNU",
		   { hash_bytes(code.at, code.left, 0), hash_bytes(name, strlen(name), 0) } };
	Elf64_Shdr sections[SECTION_COUNT] = { 0 };

	output_repeat(file, 0, CODE_OFFSET);
	sections[TEXT_SECTION] = add_section(file, SHT_PROGBITS, ".text", code.at, code.left);
	sections[TEXT_SECTION].sh_flags = SHF_ALLOC | SHF_EXECINSTR;
	sections[TEXT_SECTION].sh_addr = CODE_OFFSET;
	sections[NOTE_SECTION] = add_section(file, SHT_NOTE, ".note", &note, sizeof(note));
	sections[SYMBOL_SECTION] =
		add_section(file, SHT_SYMTAB, ".symtab", symbols, sizeof(symbols));
	sections[SYMBOL_SECTION].sh_link = NAME_SECTION;
	sections[SYMBOL_SECTION].sh_info = 1;
	sections[SYMBOL_SECTION].sh_entsize = sizeof(*symbols);
	sections[NAME_SECTION] =
		add_section(file, SHT_STRTAB, ".strtab", SECTION_NAMES, sizeof(SECTION_NAMES));
	sections[NAME_SECTION].sh_size += strlen(name) + 1;
	output_bytes(file, name, strlen(name) + 1);
	u64 table = add_section(file, SHT_NULL, "", sections, sizeof(sections)).sh_offset;

	Elf64_Ehdr header = { { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
				__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ELFDATA2MSB : ELFDATA2LSB,
				EV_CURRENT },
			      ET_DYN,
			      machine,
			      EV_CURRENT,
			      0,
			      sizeof(header),
			      table,
			      0,
			      sizeof(header),
			      sizeof(Elf64_Phdr),
			      1,
			      sizeof(Elf64_Shdr),
			      SECTION_COUNT,
			      NAME_SECTION };
	Elf64_Phdr segment = {
		PT_LOAD, PF_R | PF_X, 0, 0, 0, CODE_OFFSET + code.left, CODE_OFFSET + code.left, 8
	};
	memcpy(file->data, &header, sizeof(header));
	memcpy(file->data + sizeof(header), &segment, sizeof(segment));
}

static struct error *write_elf(const struct jit_files *files, const struct followed_dump *from,
			       const struct jit_load *load, char **path)
{
	const struct symbol *symbol = binary_symbol_at(from->dump, load->offset);
	struct cursor dump = jit_dump_bytes(&from->dump->dump);
	AUTO_FREE char *typed = copy_text_part(
		files->output, (size_t)(text_basename(files->output) - files->output));
	AUTO_FREE char *directory = realpath(*typed ? typed : ".", NULL);
	AUTO_OUTPUT struct output elf = { 0 };
	struct cursor header = dump;
	struct new_file file;

	cursor_bytes(&header, 3 * sizeof(u32));
	cursor_bytes(&dump, load->offset);
	make_elf(&elf, (u16)cursor_u32(&header), symbol ? symbol->raw_name : "[unknown]",
		 cursor_part(&dump, MIN(load->size, dump.left)));
	*path = format_text("%s/jitted-%d-%zu.so", directory ?: ".", from->pid, from->done);
	TRY(new_file_begin(&file, *path, 0600));
	return new_file_end(&file, file_write_all(file.fd, elf.data, elf.length));
}

static struct error *add_loads(struct jit_files *files, struct followed_dump *from, u64 until,
			       struct output *out)
{
	const jit_load_vector *loads = binary_jit_loads(from->dump);

	for (; from->done < loads->count && loads->items[from->done].time <= until; from->done++) {
		const struct jit_load *load = &loads->items[from->done];
		struct mmap2_record mapping = { .pid = from->pid,
						.tid = from->pid,
						.start = load->address,
						.length = load->size,
						.offset = CODE_OFFSET,
						.protection = PROT_READ | PROT_EXEC,
						.flags = MAP_PRIVATE };
		AUTO_FREE char *path = NULL;

		TRY(write_elf(files, from, load, &path));
		size_t start = record_begin(out, PERF_RECORD_MMAP2, PERF_RECORD_MISC_USER);
		output_bytes(out, &mapping.header + 1, sizeof(mapping) - sizeof(mapping.header));
		record_add_text(out, path);
		sample_id_add(out, *vector_at(&files->written->events, 0), from->pid, from->pid,
			      load->time ?: until);
		record_end(out, start);
	}
	return NULL;
}

static void warn_of_empty_dump(const struct binary *dump)
{
	if (dump->unread_path)
		notice(dump->settings->host.notices, "Warning: %s cannot be opened: %s.",
		       dump->unread_path, strerror(dump->unread_number));
	else
		notice(dump->settings->host.notices,
		       "Warning: %s is missing or has no code. Put it back, or give its root with "
		       "--symfs.",
		       dump->label);
}

static struct error *follow_dump(struct jit_files *files, const struct mmap_fields *mmap)
{
	const struct header *header = files->recording->header;
	struct binary *dump = catalog_get(files->recording->catalog, BINARY_JIT_DUMP, mmap->path,
					  &mmap->build_id, 0);

	if (!header_times_dumps(header))
		return error_new(
			"the times in %s are not on the clock of %s. Record with -k monotonic.",
			header->path, dump->label);
	if (!binary_jit_loads(dump)->count)
		warn_of_empty_dump(dump);
	vector_add(&files->dumps, (struct followed_dump){ dump, mmap->pid });
	return NULL;
}

struct error *jit_files_follow(struct jit_files *files, const struct record *record,
			       struct output *out, bool *replaced)
{
	u64 time = record_time(files->recording->header, record);
	bool followed = false;

	vector_foreach(dump, &files->dumps)
		TRY(add_loads(files, dump, time, out));
	if (record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2)
		return NULL;
	struct mmap_fields mmap = record_mmap_fields(record);
	vector_foreach(dump, &files->dumps)
		followed |= dump->pid == mmap.pid && binary_jit_loads(dump->dump)->count;
	/* The compiler announces its memory again and again, which would cover the new mappings. */
	*replaced = jit_dump_is_named(mmap.path) ||
		    (followed && mmap.executable && mmap_is_anonymous(&mmap));
	return jit_dump_is_named(mmap.path) && !followed ? follow_dump(files, &mmap) : NULL;
}

void jit_files_free(struct jit_files *files)
{
	vector_free(&files->dumps);
}
