#include "binary/sources.h"

#include "base/intern.h"
#include "base/text.h"
#include "binary/files.h"
#include "binary/split_files.h"

#include <dwarf.h>

#define MAX_NESTING 1024

/* Address ranges that may nest; the owner of the innermost is found. */
struct span {
	u64 start, end;
	u64 reach; /* the highest end up to here */
	void *owner;
	u32 depth;
};

typedef VECTOR(struct span) span_vector;

/* A function, or an inlined copy of one. */
struct scope {
	Dwarf_Die die;
	const struct scope *caller; /* NULL for a function that was not inlined */
	struct source_frame call; /* the name, and the place of the call; filled in on first use */
};

struct unit {
	Dwarf_Die skeleton; /* has the line table */
	Dwarf_CU *before; /* the unit before it, or NULL */
	span_vector scopes;
	const char *directory;
	bool indexed;
	bool is_mistaken; /* see read_mistaken_lines() */
};

struct sources {
	struct binary *binary;
	Dwarf *dwarf, *shared;
	struct image *shared_image;
	struct split_files *split;
	span_vector units;
	VECTOR(struct unit *) indexed;
	struct intern_pool pool;
	struct pair_map names; /* from libdw's strings to ours */
};

static bool add_spans(span_vector *spans, Dwarf_Die *die, void *owner, u32 depth)
{
	size_t before = spans->count;
	Dwarf_Addr base, start, end;

	/* The linker leaves functions that it has dropped at address 0. */
	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		if (start && start < end)
			vector_add(spans, (struct span){ start, end, 0, owner, depth });
	return spans->count > before;
}

static int compare_spans(const void *left, const void *right)
{
	const struct span *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->depth, b->depth);
}

static void seal_spans(span_vector *spans)
{
	u64 reach = 0;

	vector_sort(spans, compare_spans);
	vector_foreach(span, spans)
		span->reach = reach = MAX(reach, span->end);
}

static void *find_owner(const span_vector *spans, u64 address)
{
	const struct span *best = NULL;

	/* A span of an outer scope may start inside one of an inner scope, so the first hit is not
	 * enough. */
	for (size_t at = vector_partition_point(spans, span, span->start <= address);
	     at && spans->items[--at].reach > address;) {
		const struct span *span = &spans->items[at];

		if (span->end > address && (!best || span->depth > best->depth))
			best = span;
		if (span->end > address && !span->depth)
			break;
	}
	return best ? best->owner : NULL;
}

static void open_shared(struct sources *sources, const struct image *image)
{
	if (!image_section(image, ".gnu_debugaltlink", NULL))
		return;
	sources->shared_image = binary_find_shared(sources->binary, image);
	sources->shared =
		sources->shared_image ? image_begin_dwarf(sources->shared_image, false) : NULL;
	if (sources->shared) {
		dwarf_setalt(sources->dwarf, sources->shared);
		return;
	}
	/* Left alone, libdw would take a file of that name whatever its build id. */
	dwarf_end(sources->dwarf);
	sources->dwarf = NULL;
}

struct sources *sources_open(struct binary *binary)
{
	struct sources *sources = NEW(struct sources);
	const struct image *image = binary_image_with(binary, ".debug_info");
	Dwarf_Attribute attribute;
	Dwarf_Die die;
	u8 type;

	sources->binary = binary;
	sources->dwarf = image ? image_begin_dwarf(image, binary->settings->variables) : NULL;
	if (sources->dwarf)
		open_shared(sources, image);
	if (sources->dwarf)
		sources->split = split_files_new(binary, image, sources->dwarf);
	/* Not every compiler writes .debug_aranges, so the units themselves are asked. */
	for (Dwarf_CU *before = NULL, *unit;
	     sources->dwarf &&
	     !dwarf_get_units(sources->dwarf, before, &unit, NULL, &type, &die, NULL);
	     before = unit) {
		if (type != DW_UT_compile && type != DW_UT_skeleton && type != DW_UT_split_compile)
			continue;
		struct unit *own = ARENA_NEW(&sources->pool.arena, struct unit);
		own->skeleton = die;
		own->before = before;
		own->is_mistaken = type == DW_UT_split_compile;
		own->directory = dwarf_formstring(dwarf_attr(&die, DW_AT_comp_dir, &attribute));
		add_spans(&sources->units, &die, own, 0);
	}
	seal_spans(&sources->units);
	return sources;
}

void sources_free(struct sources *sources)
{
	if (!sources)
		return;
	vector_foreach(unit, &sources->indexed)
		vector_free(&(*unit)->scopes);
	vector_free(&sources->indexed);
	vector_free(&sources->units);
	split_files_free(sources->split);
	dwarf_end(sources->dwarf);
	dwarf_end(sources->shared);
	image_close(sources->shared_image);
	pair_map_free(&sources->names);
	intern_pool_free(&sources->pool);
	free(sources);
}

/* A skeleton whose other half is lost may still have inlined functions of its own. */
static Dwarf_Die full_root(struct sources *sources, Dwarf_Die root)
{
	struct skeleton skeleton;

	if (root.addr && skeleton_from(root, &skeleton))
		split_files_open_unit(sources->split, &skeleton, &root);
	return root;
}

bool sources_next_unit(struct sources *sources, Dwarf_CU **unit, Dwarf_Die *root)
{
	if (!sources->dwarf || dwarf_get_units(sources->dwarf, *unit, unit, NULL, NULL, root, NULL))
		return false;
	*root = full_root(sources, *root);
	return true;
}

struct walk {
	struct sources *sources;
	struct unit *unit;
	bool methods_in_types; /* C and C++ define their methods outside the type */
};

static void index_children(const struct walk *walk, Dwarf_Die *parent, const struct scope *caller,
			   u32 depth, u32 nesting, bool in_function)
{
	Dwarf_Die die;

	for (int end = nesting < MAX_NESTING ? dwarf_child(parent, &die) : 1; !end;
	     end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		bool inlined = tag == DW_TAG_inlined_subroutine;
		bool type = tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
			    tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type;

		if (inlined ||
		    (tag == DW_TAG_subprogram && !dwarf_hasattr(&die, DW_AT_declaration))) {
			struct scope *scope = ARENA_NEW(&walk->sources->pool.arena, struct scope);

			*scope = (struct scope){ .die = die, .caller = inlined ? caller : NULL };
			add_spans(&walk->unit->scopes, &die, scope, scope->caller ? depth : 0);
			index_children(walk, &die, scope, scope->caller ? depth + 1 : 1,
				       nesting + 1, true);
		} else if (type ? in_function || walk->methods_in_types :
				  tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ||
					   tag == DW_TAG_module || tag == DW_TAG_try_block ||
					   tag == DW_TAG_catch_block) {
			index_children(walk, &die, caller, depth, nesting + 1, in_function);
		}
	}
}

static void index_unit(struct sources *sources, struct unit *unit)
{
	unit->indexed = true;
	vector_add(&sources->indexed, unit);

	Dwarf_Die root = full_root(sources, unit->skeleton);
	int language = dwarf_srclang(&root);
	struct walk walk = { sources, unit,
			     language != DW_LANG_C_plus_plus &&
				     language != DW_LANG_C_plus_plus_11 &&
				     language != DW_LANG_C_plus_plus_14 };

	index_children(&walk, &root, NULL, 0, 0, false);
	seal_spans(&unit->scopes);
}

static const char *own_text(struct sources *sources, const char *text, bool is_name)
{
	const char *own = text ? pair_map_get(&sources->names, KEY(text), is_name).constant : NULL;

	if (text && !own) {
		own = is_name ? symbol_display_name(&sources->pool.arena, text,
						    sources->binary->symbols.demangle) :
				intern_printable(&sources->pool, text);
		pair_map_set_pointer(&sources->names, KEY(text), is_name, own);
	}
	return own;
}

static const char *scope_name(struct sources *sources, struct scope *scope)
{
	static const unsigned attributes[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name,
					       DW_AT_name };
	Dwarf_Attribute attribute;

	for (size_t i = 0; !scope->call.function && i < ARRAY_SIZE(attributes); i++)
		scope->call.function = own_text(sources,
						dwarf_formstring(dwarf_attr_integrate(
							&scope->die, attributes[i], &attribute)),
						true);
	return scope->call.function ?: "??";
}

struct line_table {
	Dwarf_Files *files;
	Dwarf_Lines *rows;
	size_t row_count;
};

/* libdw takes a DWARF 4 skeleton that has children for a split unit, and then gives it no lines and
 * the files of another unit. */
static struct line_table read_mistaken_lines(struct sources *sources, struct unit *unit)
{
	struct line_table table = { 0 };
	Dwarf_CU *owner = unit->before;
	Dwarf_Attribute attribute;
	Dwarf_Word offset;
	size_t file_count;

	if (dwarf_formudata(dwarf_attr(&unit->skeleton, DW_AT_stmt_list, &attribute), &offset) ||
	    dwarf_next_lines(sources->dwarf, offset, &offset, &owner, &table.files, &file_count,
			     &table.rows, &table.row_count))
		return (struct line_table){ 0 };
	return table;
}

static Dwarf_Files *files_of(struct sources *sources, struct unit *unit)
{
	Dwarf_Files *files;

	if (unit->is_mistaken)
		return read_mistaken_lines(sources, unit).files;
	return dwarf_getsrcfiles(&unit->skeleton, &files, NULL) ? NULL : files;
}

static Dwarf_Line *row_at(struct sources *sources, struct unit *unit, u64 address)
{
	if (!unit->is_mistaken)
		return dwarf_getsrc_die(&unit->skeleton, address);

	struct line_table table = read_mistaken_lines(sources, unit);
	Dwarf_Line *found = NULL;
	bool ends = true;

	for (size_t low = 0, high = table.row_count; low < high;) {
		size_t middle = (low + high) / 2;
		Dwarf_Line *row = dwarf_onesrcline(table.rows, middle);
		Dwarf_Addr start;

		if (!dwarf_lineaddr(row, &start) && start <= address) {
			found = row;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	dwarf_lineendsequence(found, &ends);
	return ends ? NULL : found;
}

static void locate_call(struct sources *sources, struct unit *unit, struct scope *scope)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;
	Dwarf_Files *files;

	if (scope->call.file ||
	    dwarf_formudata(dwarf_attr(&scope->die, DW_AT_call_file, &attribute), &file) ||
	    dwarf_formudata(dwarf_attr(&scope->die, DW_AT_call_line, &attribute), &line) ||
	    !(files = files_of(sources, unit)))
		return;
	scope->call.file = own_text(sources, dwarf_filesrc(files, file, NULL, NULL), false);
	scope->call.line = (u32)line;
}

static struct source_frame locate_line(struct sources *sources, struct unit *unit, u64 address)
{
	Dwarf_Line *row = row_at(sources, unit, address);
	int line = 0;

	if (!row || dwarf_lineno(row, &line))
		return (struct source_frame){ 0 };
	return (struct source_frame){ .file = own_text(sources, dwarf_linesrc(row, NULL, NULL),
						       false),
				      .directory = unit->directory,
				      .line = (u32)line };
}

void sources_locate(struct sources *sources, struct site *site, u64 address, unsigned wanted)
{
	struct unit *unit = find_owner(&sources->units, address);
	struct scope *scope = NULL;

	if (!unit)
		return;
	if (wanted & WANT_INLINES) {
		if (!unit->indexed)
			index_unit(sources, unit);
		scope = find_owner(&unit->scopes, address);
	}
	site->inline_count = 0;
	for (const struct scope *each = scope; each && each->caller; each = each->caller)
		site->inline_count++;

	struct source_frame *frames =
		ARENA_ARRAY(&sources->pool.arena, struct source_frame, site->inline_count + 1);
	if (wanted & WANT_LINES)
		frames[0] = locate_line(sources, unit, address);
	for (u32 i = 0; scope && i < site->inline_count;
	     i++, scope = (struct scope *)scope->caller) {
		frames[i].function = scope_name(sources, scope);
		if (wanted & WANT_LINES)
			locate_call(sources, unit, scope);
		frames[i + 1] = (struct source_frame){ .file = scope->call.file,
						       .directory = unit->directory,
						       .line = scope->call.line };
	}
	site->sources = frames;
}

bool sources_function(struct sources *sources, u64 address, Dwarf_Die *function)
{
	struct unit *unit = find_owner(&sources->units, address);

	if (unit && !unit->indexed)
		index_unit(sources, unit);

	const struct scope *scope = unit ? find_owner(&unit->scopes, address) : NULL;
	while (scope && scope->caller)
		scope = scope->caller;
	if (scope)
		*function = scope->die;
	return scope;
}
