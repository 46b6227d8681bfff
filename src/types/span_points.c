#include "types/span_points.h"

#include "binary/files.h"
#include "binary/go_table.h"
#include "binary/usdt_notes.h"
#include "disasm/instruction.h"

#define MOST_FOLLOWED 8

struct search {
	struct binary *binary;
	const struct image *image;
	struct disassembler *disassembler;
	span_point_vector *points;
	VECTOR(const struct symbol *) functions; /* the named ones, and then those jumped to */
	size_t named;
};

static struct span_point *point_at(const struct search *search, u64 offset)
{
	vector_foreach(point, search->points)
		if (point->offset == offset)
			return point;
	return NULL;
}

static u64 offset_of(const struct image *image, u64 address)
{
	u64 offset = 0;

	image_offset_of(image, address, &offset);
	return offset;
}

static bool add_function(struct search *search, const struct symbol *function, size_t most)
{
	vector_foreach(each, &search->functions)
		if ((*each)->start == function->start)
			return true;
	if (search->functions.count >= most)
		return false;
	vector_add(&search->functions, function);
	return true;
}

/* SPAN_NONE if the call goes on in code that is searched too. */
static enum span_role role_of_jump(struct search *search, const struct symbol *function,
				   const struct instruction *jump)
{
	u64 offset = offset_of(search->image, jump->target);
	struct span_point *entry = jump->has_target ? point_at(search, offset) : NULL;
	const struct symbol *target =
		jump->has_target ? binary_function_at(search->binary, jump->target) : NULL;

	if (entry && entry->role == SPAN_ENTRY)
		entry->role = SPAN_LOOPING_ENTRY;
	if (jump->has_target && jump->target >= function->start && jump->target < function->end)
		return SPAN_NONE;
	if (target && !target->stub && !target->nameless &&
	    add_function(search, target, search->named + MOST_FOLLOWED))
		return SPAN_NONE;
	return jump->flow == FLOW_JUMP ? SPAN_JUMP : SPAN_NONE;
}

/* Such a symbol is the code that chooses among several functions, once. */
static bool is_indirect(const struct image *image, u64 address)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(image->elf, section));) {
		bool has_symbols = gelf_getshdr(section, &header) &&
				   (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB);
		Elf_Data *data = has_symbols ? elf_getdata(section, NULL) : NULL;

		for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
			if (symbol.st_value == address &&
			    GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC)
				return true;
	}
	return false;
}

static struct error *add_exits(struct search *search, size_t index)
{
	const struct symbol *function = search->functions.items[index];
	struct cursor code =
		image_bytes_at(search->image, function->start, function->end - function->start);
	struct instruction next;

	if (is_indirect(search->image, function->start))
		return error_new(
			"%s stands for one of several functions, by the CPU. Give --span the "
			"one that a profile shows, or a caller.",
			function->raw_name);
	for (u64 address = function->start; code.left; address += next.size) {
		enum span_role role = SPAN_NONE;

		disassembler_next(search->disassembler, &code, address, &next, NULL);
		/* A probe in the middle of an instruction would break the program. */
		if (next.invalid)
			return error_new(
				"%s has bytes that are no instruction, so its returns cannot "
				"be found. Choose a caller for --span.",
				function->raw_name);
		if (next.flow == FLOW_RETURN)
			role = SPAN_RETURN;
		else if (next.flow == FLOW_JUMP || next.flow == FLOW_BRANCH)
			role = role_of_jump(search, function, &next);
		if (role && point_at(search, offset_of(search->image, address)))
			return error_new("%s only returns, or jumps to another library. Choose a "
					 "function that does the work for --span.",
					 function->raw_name);
		if (role)
			vector_add(search->points,
				   (struct span_point){ role, offset_of(search->image, address) });
	}
	return NULL;
}

/* The compiler's copies of a whole function count, and the parts that it has split off do not. */
static bool is_named(const char *name, const char *wanted)
{
	const char *rest = text_starts(name, wanted) ? name + strlen(wanted) : "?";

	return !*rest || *rest == '@' ||
	       ((text_starts(rest, ".isra") || text_starts(rest, ".constprop") ||
		 text_starts(rest, ".lto_priv") || text_starts(rest, ".llvm")) &&
		!strstr(rest, ".cold") && !strstr(rest, ".part"));
}

static void add_entries(struct search *search, struct suggestion *name)
{
	struct arena arena = { 0 };
	const char *last_part =
		strrchr(name->word, ':') ? strrchr(name->word, ':') + 1 : name->word;

	vector_foreach(symbol, &search->binary->symbols.symbols) {
		const char *raw = symbol->raw_name;

		if (symbol->stub || !image_is_code(search->image, symbol->start))
			continue;
		suggestion_offer(name, raw);
		if (is_named(raw, name->word) ||
		    (strstr(raw, last_part) && !strstr(raw, ".cold") && !strstr(raw, ".part") &&
		     is_named(symbol_display_name(&arena, raw, true), name->word)))
			add_function(search, symbol, SIZE_MAX);
	}
	arena_free(&arena);
	search->named = search->functions.count;
	vector_foreach(function, &search->functions)
		vector_add(search->points,
			   (struct span_point){ SPAN_ENTRY,
						offset_of(search->image, (*function)->start) });
}

struct error *span_points_of_function(struct binary *binary, struct suggestion *name,
				      span_point_vector *points)
{
	struct search search = { binary, binary_executable(binary), .points = points };
	struct error *error = NULL;

	binary_symbol_at(binary, 0);
	add_entries(&search, name);
	if (search.named && image_is_go(search.image))
		error = error_new("%s is a Go program, whose calls move from thread to thread, so "
				  "--span cannot follow them. Use `go tool trace`.",
				  binary->path);
	else if (search.named)
		error = disassembler_new(search.image->header.e_machine, SYNTAX_ATT,
					 &search.disassembler);
	for (size_t i = 0; !error && i < search.functions.count; i++)
		error = add_exits(&search, i);
	if (search.disassembler)
		disassembler_free(search.disassembler);
	vector_free(&search.functions);
	return error;
}

void span_points_of_mark(struct binary *binary, struct suggestion *name, enum span_role role,
			 struct arena *names, span_point_vector *points)
{
	SCOPED(free_scoped) usdt_note_vector notes = { 0 };

	usdt_notes_read(binary_executable(binary), &notes);
	vector_foreach(note, &notes) {
		AUTO_FREE char *full = format_text("%s:%s", note->provider, note->name);

		suggestion_offer(name, arena_text(names, full));
		if (text_equal(full, name->word))
			vector_add(points,
				   (struct span_point){ role, note->offset, note->semaphore });
	}
}
