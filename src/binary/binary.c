#include "binary/binary.h"

#include "base/file.h"
#include "base/progress.h"
#include "base/text.h"
#include "binary/elf_symbols.h"
#include "binary/files.h"
#include "binary/function_ranges.h"
#include "binary/go_sources.h"
#include "binary/go_table.h"
#include "binary/jit_file.h"
#include "binary/jit_lines.h"
#include "binary/kernel_symbols.h"
#include "binary/sources.h"
#include "binary/text_symbols.h"

#include <sys/stat.h>

#define MANY_SITES 16

void binary_free(struct binary *binary)
{
	if (binary->accesses)
		binary->free_accesses(binary->accesses);
	sources_free(binary->sources);
	go_sources_free(binary->go_sources);
	function_ranges_free(binary->ranges);
	if (binary->unwind)
		binary->free_unwind(binary->unwind);
	binary_files_free(binary->files);
	jit_dump_free(&binary->dump);
	symbols_free(&binary->symbols);
	free(binary->symbol_text);
	free(binary->symbol_path);
	free(binary->unread_path);
	arena_free(&binary->arena);
	pair_map_free(&binary->sites);
	pair_map_free(&binary->nameless);
	vector_free(&binary->unresolved);
	free(binary);
}

const struct site *binary_site(struct binary *binary, u64 address)
{
	struct site *site = pair_map_get(&binary->sites, address, 0).pointer;

	if (site)
		return site;
	site = ARENA_NEW(&binary->arena, struct site);
	site->binary = binary;
	site->address = address;
	pair_map_set_pointer(&binary->sites, address, 0, site);
	vector_add(&binary->unresolved, site);
	return site;
}

static void read_elf_symbols(struct binary *binary)
{
	binary->layout = binary_executable(binary);
	if (!binary->layout)
		return;

	const struct image *full = binary_image_with(binary, ".symtab");
	if (full)
		elf_symbols_add(full, ".symtab", &binary->symbols);
	else if (binary->kind != BINARY_VDSO)
		binary->trouble = image_section(binary->layout, ".text", NULL) ? TROUBLE_STRIPPED :
										 TROUBLE_DAMAGED;
	if (!full)
		go_symbols_add(binary->layout, &binary->symbols);
	elf_symbols_add(binary->layout, ".dynsym", &binary->symbols);
	plt_symbols_add(binary->layout, &binary->symbols);
}

static void read_jit_symbols(struct binary *binary)
{
	AUTO_CLOSE int fd = jit_file_open(binary);

	binary->symbol_text = fd < 0 ? NULL : file_read_fd(fd, &binary->symbol_size);
	bool unreadable = !binary->symbol_text && binary_note_unread(binary, binary->symbol_path);
	jit_map_parse(binary->symbol_text, &binary->symbols);
	if (!binary->symbols.symbols.count)
		binary->trouble = unreadable ? TROUBLE_UNREADABLE : TROUBLE_MISSING;
}

void binary_follow_dump(struct binary *binary)
{
	bool was_damaged = binary->dump.is_damaged;
	AUTO_CLOSE int fd = jit_file_open(binary);
	bool unreadable = (fd < 0 || !jit_dump_read(&binary->dump, fd)) &&
			  binary_note_unread(binary, binary->symbol_path);

	if (binary->dump.is_damaged && !was_damaged)
		notice(binary->settings->host.notices,
		       "Warning: %s is damaged at byte %zu, so code from there on has no name, or "
		       "that of "
		       "earlier code at its address. Record again, with one process writing the "
		       "file.",
		       binary->label, binary->dump.parsed);
	binary->symbols_read = true;
	binary->trouble = binary->dump.loads.count ? TROUBLE_NONE :
			  unreadable		   ? TROUBLE_UNREADABLE :
						     TROUBLE_MISSING;
}

static void read_symbols(struct binary *binary)
{
	const struct binary_settings *settings = binary->settings;

	if (binary->symbols_read)
		return;
	binary->symbols_read = true;
	binary->symbols.demangle =
		binary_in_kernel(binary) ? settings->demangle_kernel : settings->demangle;
	switch (binary->kind) {
	case BINARY_FILE:
	case BINARY_VDSO:
		read_elf_symbols(binary);
		break;
	case BINARY_JIT:
		read_jit_symbols(binary);
		break;
	case BINARY_JIT_DUMP:
		binary_follow_dump(binary);
		break;
	case BINARY_KERNEL:
		kernel_symbols_read(binary);
		break;
	case BINARY_MODULE:
		module_symbols_read(binary);
		break;
	case BINARY_KERNEL_FUNCTION:
		symbols_add(&binary->symbols,
			    (struct symbol){ .end = binary->size, .raw_name = binary->path });
		break;
	case BINARY_MEMORY:
	case BINARY_SOURCE:
		break;
	}
	symbols_seal(&binary->symbols);
}

bool binary_own_address(struct binary *binary, u64 address, u64 *own)
{
	read_symbols(binary);
	*own = address + binary->bias;
	return !binary->layout || image_address_of(binary->layout, address, own);
}

static const struct symbol *language_symbol_at(struct binary *binary, u64 address)
{
	u64 start = address & -LANGUAGE_LINES, end = start + LANGUAGE_LINES;
	struct symbol *symbol = pair_map_get(&binary->nameless, start, end).pointer;
	const struct language_function *function = language_function_at(binary->functions, start);

	if (!symbol && function) {
		const char *name = symbol_display_name(&binary->arena, function->name, false);

		symbol = ARENA_NEW(&binary->arena, struct symbol);
		*symbol = (struct symbol){ start, end, name, name };
		pair_map_set_pointer(&binary->nameless, start, end, symbol);
	}
	return symbol;
}

static const struct symbol *logged_symbol_at(struct binary *binary, u64 address)
{
	struct jit_code *code = jit_dump_code_at(&binary->dump, address);

	if (code && !code->symbol.name)
		code->symbol.name = symbol_display_name(&binary->arena, code->symbol.raw_name,
							binary->settings->demangle);
	return code ? &code->symbol : NULL;
}

static const struct symbol *named_function_at(struct binary *binary, u64 address)
{
	if (binary->kind == BINARY_JIT_DUMP)
		return logged_symbol_at(binary, address);
	return binary->kind == BINARY_SOURCE ? language_symbol_at(binary, address) :
					       symbols_find(&binary->symbols, address);
}

const struct symbol *binary_symbol_at(struct binary *binary, u64 address)
{
	return binary_own_address(binary, address, &address) ? named_function_at(binary, address) :
							       NULL;
}

static const struct symbol *nameless_function_at(struct binary *binary, u64 address)
{
	u64 start, end;

	if (!binary->layout || !image_is_code(binary->layout, address) ||
	    !function_range_at(binary, address, &start, &end))
		return NULL;
	struct symbol *symbol = pair_map_get(&binary->nameless, start, end).pointer;

	if (!symbol) {
		AUTO_FREE char *text = format_text("0x%llx", start);
		const char *name = arena_text(&binary->arena, text);

		symbol = ARENA_NEW(&binary->arena, struct symbol);
		*symbol = (struct symbol){ start, end, name, name, .nameless = true };
		pair_map_set_pointer(&binary->nameless, start, end, symbol);
	}
	return symbol;
}

const struct symbol *binary_function_at(struct binary *binary, u64 address)
{
	read_symbols(binary);
	return named_function_at(binary, address) ?: nameless_function_at(binary, address);
}

const jit_load_vector *binary_jit_loads(struct binary *binary)
{
	read_symbols(binary);
	return &binary->dump.loads;
}

/* The kernel's DWARF fits only if its symbols, and so its bias, came from the same file. */
static struct sources *sources_of(struct binary *binary)
{
	if (!binary->sources &&
	    (binary->layout || (binary->kind == BINARY_KERNEL && !binary->symbol_path)))
		binary->sources = sources_open(binary);
	return binary->sources;
}

static void locate_logged(struct binary *binary, struct site *site, u64 address)
{
	const struct jit_line *found = jit_line_at(&binary->dump, address);

	if (found)
		site->sources = arena_copy(
			&binary->arena,
			&(struct source_frame){ .file = found->file, .line = found->line },
			sizeof(struct source_frame));
}

static void locate(struct binary *binary, struct site *site, u64 address, unsigned wanted)
{
	struct source_frame line = { .file = binary->label, .line = address % LANGUAGE_LINES };

	site->sources = NULL;
	if (binary->kind == BINARY_SOURCE && (line.line || *binary->path != '['))
		site->sources = arena_copy(&binary->arena, &line, sizeof(line));
	else if (binary->kind == BINARY_JIT_DUMP && wanted & WANT_LINES)
		locate_logged(binary, site, address);
	else if (sources_of(binary))
		sources_locate(binary->sources, site, address, wanted);
	if (!site->sources && binary->layout)
		go_sources_locate(binary, site, address, wanted);
}

static void unresolve(struct binary *binary)
{
	binary->unresolved.count = 0;
	pair_map_foreach(slot, &binary->sites)
		vector_add(&binary->unresolved, slot->value.pointer);
}

const struct notices *binary_progress_notices(const struct binary *binary)
{
	return binary->settings->open_held ? NULL : binary->settings->host.notices;
}

Dwarf *binary_begin_dwarf(const struct binary *binary, const struct image *image)
{
	return image_begin_dwarf(image, binary->settings->variables,
				 binary_progress_notices(binary));
}

void binary_resolve(struct binary *binary, unsigned wanted)
{
	if (wanted & ~binary->wanted)
		unresolve(binary);
	binary->wanted |= wanted;

	SCOPED(progress_end)
	struct progress progress =
		progress_begin(binary->wanted && binary->unresolved.count >= MANY_SITES ?
				       binary_progress_notices(binary) :
				       NULL,
			       "Finding lines and inlined functions");
	vector_foreach(each, &binary->unresolved) {
		struct site *site = *each;
		u64 address;

		if (!binary_own_address(binary, site->address, &address))
			continue;
		site->symbol = named_function_at(binary, address);
		site->nameless = site->symbol ? NULL : nameless_function_at(binary, address);
		site->offset = site_function(site) ? address - site_function(site)->start : 0;
		if (binary->wanted)
			locate(binary, site, address, binary->wanted);
		progress_update(&progress, (u64)(each - binary->unresolved.items),
				binary->unresolved.count);
	}
	binary->unresolved.count = 0;
}

void binary_refresh(struct binary *binary)
{
	AUTO_CLOSE int fd =
		binary->kind == BINARY_JIT && binary->symbols_read ? jit_file_open(binary) : -1;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || (size_t)status.st_size == binary->symbol_size)
		return;
	symbols_free(&binary->symbols);
	free(binary->symbol_text);
	binary->trouble = TROUBLE_NONE;
	read_jit_symbols(binary);
	symbols_seal(&binary->symbols);
	unresolve(binary);
}

struct site binary_locate(struct binary *binary, u64 address, unsigned wanted)
{
	struct site site = { .binary = binary, .address = address };

	locate(binary, &site, address, wanted);
	return site;
}

void site_print_line(struct output *out, const struct site *site, const struct source_frame *source,
		     bool full_path, bool by_symbol)
{
	if (source && source->file) {
		output_text(out, full_path ? source->file : text_basename(source->file));
		output_char(out, ':');
		output_decimal(out, source->line, 0, ' ');
		return;
	}
	if (!site || site->binary->kind == BINARY_SOURCE ||
	    (site->binary->layout && !(site->symbol && site->symbol->stub)))
		output_text(out, "??:0");
	else if (site->symbol && by_symbol)
		output_printf(out, "%s+%llu", site->symbol->name, site->offset);
	else
		output_printf(out, "%s[%llx]", site->binary->name, site->address);
}
