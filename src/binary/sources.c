#include "binary/sources.h"

#include "base/intern.h"
#include "base/keyed.h"
#include "base/text.h"
#include "binary/files.h"
#include "binary/line_table.h"
#include "binary/spans.h"
#include "binary/split_files.h"

#include <dwarf.h>

#define MAX_NESTING 1024
#define LONGEST_UNIT_HEADER 64

/* A function, or an inlined copy of one. */
struct scope {
	Dwarf_Die die;
	const struct scope *caller; /* NULL for a function that was not inlined */
	struct source_frame call; /* the name, and the place of the call; filled in on first use */
	span_vector *inner; /* of a function: its inlined ones, once it has been looked into */
};

struct unit {
	Dwarf_Die skeleton; /* has the line table */
	span_vector functions; /* but those that are described inside another */
	span_vector scopes; /* all, for the addresses that those lack */
	struct line_table *lines;
	const char *directory;
	bool methods_in_types; /* C and C++ define their methods outside the type */
	bool has_functions, has_scopes;
};

struct sources {
	struct binary *binary;
	Dwarf *dwarf, *shared;
	struct image *shared_image;
	struct split_files *split;
	span_vector units;
	struct line_sections lines;
	VECTOR(span_vector *) indexes;
	VECTOR(struct line_table *) tables;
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

static void open_shared(struct sources *sources, const struct image *image)
{
	if (!image_section(image, ".gnu_debugaltlink", NULL))
		return;
	sources->shared_image = binary_find_shared(sources->binary, image);
	sources->shared = sources->shared_image ?
				  binary_begin_dwarf(sources->binary, sources->shared_image) :
				  NULL;
	if (sources->shared) {
		dwarf_setalt(sources->dwarf, sources->shared);
		return;
	}
	/* Left alone, libdw would take a file of that name whatever its build id. */
	dwarf_end(sources->dwarf);
	sources->dwarf = NULL;
}

void sources_free(struct sources *sources)
{
	if (!sources)
		return;
	vector_foreach(index, &sources->indexes)
		vector_free(*index);
	vector_free(&sources->indexes);
	vector_free_all(&sources->tables, line_table_free);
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
	const struct unit *unit;
	span_vector *spans;
	bool enters_functions;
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
		    (tag == DW_TAG_subprogram &&
		     (walk->enters_functions ? !dwarf_hasattr(&die, DW_AT_declaration) :
					       dwarf_hasattr(&die, DW_AT_low_pc) ||
						       dwarf_hasattr(&die, DW_AT_ranges)))) {
			struct scope *scope = ARENA_NEW(&walk->sources->pool.arena, struct scope);

			*scope = (struct scope){ .die = die, .caller = inlined ? caller : NULL };
			add_spans(walk->spans, &die, scope, scope->caller ? depth : 0);
			if (walk->enters_functions)
				index_children(walk, &die, scope, scope->caller ? depth + 1 : 1,
					       nesting + 1, true);
		} else if (type ? in_function || walk->unit->methods_in_types :
				  tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ||
					   tag == DW_TAG_module || tag == DW_TAG_try_block ||
					   tag == DW_TAG_catch_block) {
			index_children(walk, &die, caller, depth, nesting + 1, in_function);
		}
	}
}

/* `function` is NULL for the root of a unit. */
static void make_index(const struct walk *walk, Dwarf_Die *root, const struct scope *function)
{
	index_children(walk, root, function, !!function, 0, function);
	spans_seal(walk->spans);
	vector_add(&walk->sources->indexes, walk->spans);
}

static void index_unit(struct sources *sources, struct unit *unit, bool whole)
{
	Dwarf_Die root = full_root(sources, unit->skeleton);
	int language = dwarf_srclang(&root);

	unit->methods_in_types = language != DW_LANG_C_plus_plus &&
				 language != DW_LANG_C_plus_plus_11 &&
				 language != DW_LANG_C_plus_plus_14;
	make_index(&(struct walk){ sources, unit, whole ? &unit->scopes : &unit->functions, whole },
		   &root, NULL);
}

/* The innermost. Most of a unit describes what is inlined into functions that have no samples. */
static struct scope *scope_at(struct sources *sources, struct unit *unit, u64 address)
{
	if (!unit->has_functions)
		index_unit(sources, unit, false);
	unit->has_functions = true;

	struct scope *function = spans_find(&unit->functions, address);
	if (!function) {
		if (!unit->has_scopes)
			index_unit(sources, unit, true);
		unit->has_scopes = true;
		return spans_find(&unit->scopes, address);
	}
	if (!function->inner) {
		function->inner = ARENA_NEW(&sources->pool.arena, span_vector);
		make_index(&(struct walk){ sources, unit, function->inner, true }, &function->die,
			   function);
	}
	return spans_find(function->inner, address) ?: function;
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

static struct line_table *lines_of(struct sources *sources, struct unit *unit)
{
	Dwarf_Attribute attribute;
	Dwarf_Word offset;

	if (unit->lines)
		return unit->lines;
	if (dwarf_formudata(dwarf_attr(&unit->skeleton, DW_AT_stmt_list, &attribute), &offset))
		offset = UINT64_MAX;
	unit->lines = line_table_read(&sources->lines, offset, unit->directory);
	return vector_add(&sources->tables, unit->lines);
}

static void locate_call(struct sources *sources, struct unit *unit, struct scope *scope)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file, line;

	if (scope->call.file ||
	    dwarf_formudata(dwarf_attr(&scope->die, DW_AT_call_file, &attribute), &file) ||
	    dwarf_formudata(dwarf_attr(&scope->die, DW_AT_call_line, &attribute), &line))
		return;
	scope->call.file = own_text(sources, line_table_file(lines_of(sources, unit), file), false);
	scope->call.line = (u32)line;
}

static struct source_frame locate_line(struct sources *sources, struct unit *unit, u64 address)
{
	const struct line_row *row = line_table_row(lines_of(sources, unit), address);

	if (!row)
		return (struct source_frame){ 0 };
	return (struct source_frame){
		.file = own_text(sources, line_table_file(unit->lines, row->file), false),
		.directory = unit->directory,
		.line = row->line
	};
}

static void list_awaited(struct binary *binary, keyed_vector *addresses)
{
	vector_foreach(site, &binary->unresolved) {
		u64 address;

		if (binary_own_address(binary, (*site)->address, &address))
			vector_add(addresses, (struct keyed){ address });
	}
	keyed_sort(addresses);
}

/* What will be needed for the addresses in a span, as far as it takes no other unit. Their
 * values count the units that have claimed them. */
static void prepare(struct sources *sources, const struct span *span, keyed_vector *addresses)
{
	struct unit *unit = span->owner;

	for (size_t i = vector_partition_point(addresses, each, each->key < span->start);
	     i < addresses->count && addresses->items[i].key < span->end; i++) {
		if (addresses->items[i].value++)
			continue;
		if (sources->binary->wanted & WANT_INLINES &&
		    !skeleton_from(unit->skeleton, &(struct skeleton){ 0 }))
			scope_at(sources, unit, addresses->items[i].key);
		if (sources->binary->wanted & WANT_LINES)
			lines_of(sources, unit);
	}
}

/* Waits for the unit at an offset, and gives that of the next. */
static Dwarf_Off await_unit(Dwarf *dwarf, const struct inflater *coming, Dwarf_Off offset)
{
	inflater_await(coming, offset + MIN(LONGEST_UNIT_HEADER, UINT64_MAX - offset));
	if (dwarf_next_unit(dwarf, offset, &offset, NULL, NULL, NULL, NULL, NULL, NULL, NULL))
		offset = UINT64_MAX;
	inflater_await(coming, offset);
	return offset;
}

/* Not every compiler writes .debug_aranges, so the units themselves are asked. */
static void list_units(struct sources *sources, const struct inflater *coming)
{
	SCOPED(free_scoped) keyed_vector awaited = { 0 };
	Dwarf_Attribute attribute;
	Dwarf_CU *unit = NULL;
	Dwarf_Die die;
	u8 type;

	if (coming)
		list_awaited(sources->binary, &awaited);
	for (Dwarf_Off offset = 0;;) {
		offset = coming ? await_unit(sources->dwarf, coming, offset) : 0;
		if (dwarf_get_units(sources->dwarf, unit, &unit, NULL, &type, &die, NULL))
			break;
		if (type != DW_UT_compile && type != DW_UT_skeleton && type != DW_UT_split_compile)
			continue;

		struct unit *own = ARENA_NEW(&sources->pool.arena, struct unit);
		size_t first = sources->units.count;

		own->skeleton = die;
		own->directory = dwarf_formstring(dwarf_attr(&die, DW_AT_comp_dir, &attribute));
		add_spans(&sources->units, &die, own, 0);
		for (size_t i = first; awaited.count && i < sources->units.count; i++)
			prepare(sources, &sources->units.items[i], &awaited);
	}
	spans_seal(&sources->units);
}

struct sources *sources_open(struct binary *binary)
{
	struct sources *sources = NEW(struct sources);
	const struct image *image = binary_image_with(binary, ".debug_info") ?:
					    binary_image_with(binary, ".zdebug_info");
	struct inflater *coming = NULL;

	sources->binary = binary;
	if (image)
		sources->dwarf = image_begin_dwarf_early(image, binary->settings->variables,
							 binary_progress_notices(binary), &coming);
	if (sources->dwarf)
		open_shared(sources, image);
	if (sources->dwarf) {
		sources->lines = line_sections_of(image, sources->shared_image);
		list_units(sources, coming);
	}
	if (!image_finish_units(image, coming)) {
		dwarf_end(sources->dwarf);
		sources->dwarf = NULL;
		sources->units.count = 0;
	}
	if (sources->dwarf)
		sources->split = split_files_new(binary, image, sources->dwarf);
	return sources;
}

void sources_locate(struct sources *sources, struct site *site, u64 address, unsigned wanted)
{
	struct unit *unit = spans_find(&sources->units, address);
	struct scope *scope = NULL;

	if (!unit)
		return;
	if (wanted & WANT_INLINES)
		scope = scope_at(sources, unit, address);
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
	struct unit *unit = spans_find(&sources->units, address);
	const struct scope *scope = unit ? scope_at(sources, unit, address) : NULL;

	while (scope && scope->caller)
		scope = scope->caller;
	if (scope)
		*function = scope->die;
	return scope;
}
