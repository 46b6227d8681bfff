#include "types/probe_point.h"

#include "base/text.h"
#include "binary/files.h"
#include "binary/sources.h"

#include <dwarf.h>

#define MAX_NESTING 256

/* The code of a function, or of one inlined copy of it. */
struct instance {
	Dwarf_Die die, function;
	u64 entry;
};

typedef VECTOR(struct instance) instance_vector;

void probe_finder_free(struct probe_finder *finder)
{
	data_types_free(finder->types);
	sources_free(finder->sources);
	*finder = (struct probe_finder){ 0 };
}

static void open_sources(struct probe_finder *finder)
{
	binary_symbol_at(finder->binary, 0);
	finder->sources = finder->sources ?: sources_open(finder->binary);
	finder->types = finder->types ?: data_types_new(finder->sources);
}

static bool file_matches(const char *path, const char *typed)
{
	size_t extra = path && text_ends(path, typed) ? strlen(path) - strlen(typed) : SIZE_MAX;

	return !extra || (extra != SIZE_MAX && path[extra - 1] == '/');
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute)) ?: "";
}

/* DWARF 5 has a file 0, which libdw's dwarf_decl_file() takes for none. */
static const char *file_of(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	Dwarf_Die root;
	Dwarf_Files *files;
	Dwarf_Half version;
	size_t count;

	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &number) ||
	    !dwarf_cu_die(attribute.cu, &root, &version, NULL, NULL, NULL, NULL, NULL) ||
	    (!number && version < 5) || dwarf_getsrcfiles(&root, &files, &count))
		return NULL;
	return dwarf_filesrc(files, number, NULL, NULL);
}

/* One file may be listed twice: by its whole path, and from the directory of the build. */
static bool is_same_file(const char *one, const char *other)
{
	return one && other && (file_matches(one, other) || file_matches(other, one));
}

static u32 first_line_of(Dwarf_Die *die)
{
	int line = 0;

	dwarf_decl_line(die, &line);
	return (u32)line;
}

/* The linker leaves functions that it has dropped at address 0. */
static u64 entry_of(Dwarf_Die *die)
{
	Dwarf_Addr entry = 0, base, end;

	if (dwarf_entrypc(die, &entry) && dwarf_ranges(die, 0, &base, &entry, &end) <= 0)
		return 0;
	return entry;
}

/* Without a name, all. */
static void add_instances(Dwarf_Die *parent, Dwarf_Die *function, const struct probe_place *place,
			  instance_vector *instances, u32 nesting)
{
	Dwarf_Die die;

	for (int end = nesting < MAX_NESTING ? dwarf_child(parent, &die) : 1; !end;
	     end = dwarf_siblingof(&die, &die)) {
		int tag = dwarf_tag(&die);
		bool is_real = tag == DW_TAG_subprogram,
		     is_code = is_real || tag == DW_TAG_inlined_subroutine;

		if (is_code && (!entry_of(&die) || (!is_real && !function)))
			continue;
		if (is_code &&
		    (!place || ((text_equal(text_of(&die, DW_AT_name), place->function) ||
				 text_equal(text_of(&die, DW_AT_linkage_name), place->function)) &&
				(!place->file || file_matches(file_of(&die), place->file)))))
			vector_add(instances, (struct instance){ die, is_real ? die : *function,
								 entry_of(&die) });
		if (is_code || tag == DW_TAG_lexical_block || tag == DW_TAG_namespace ||
		    tag == DW_TAG_structure_type || tag == DW_TAG_class_type)
			add_instances(&die, is_real ? &die : function, place, instances,
				      nesting + 1);
	}
}

static void find_instances(struct probe_finder *finder, const struct probe_place *place,
			   instance_vector *instances)
{
	Dwarf_Die root;

	for (Dwarf_CU *unit = NULL; sources_next_unit(finder->sources, &unit, &root);)
		add_instances(&root, NULL, place, instances, 0);
}

static void add_point(const struct probe_finder *finder, u64 address,
		      const struct instance *instance, probe_point_vector *points)
{
	const struct image *image = binary_executable(finder->binary);
	struct probe_point point = { symbols_find(&finder->binary->symbols, address), address,
				     .has_scope = instance };

	if (instance) {
		point.function = instance->function;
		point.scope = instance->die;
	} else if ((point.has_scope =
			    sources_function(finder->sources, address, &point.function))) {
		point.scope = point.function;
	}
	vector_foreach(other, points)
		if (other->address == address)
			return;
	if (image_is_code(image, address) && image_offset_of(image, address, &point.file_offset))
		vector_add(points, point);
}

/* The compiler splits a function into parts, of which only the first is an entry. */
static bool is_part(const struct probe_finder *finder, const struct instance *instance)
{
	Dwarf_Die function = instance->function, die = instance->die;
	const struct symbol *symbol = symbols_find(&finder->binary->symbols, entry_of(&function));
	const char *name = text_of(&die, DW_AT_name);

	if (die.addr == function.addr)
		return symbol &&
		       (strstr(symbol->raw_name, ".part") || strstr(symbol->raw_name, ".cold"));

	/* Such a part may be inlined again. Its call then has the function's own line. */
	Dwarf_Attribute attribute;
	Dwarf_Word line = 0;
	dwarf_formudata(dwarf_attr(&die, DW_AT_call_line, &attribute), &line);
	return line == first_line_of(&die) && text_equal(name, text_of(&function, DW_AT_name));
}

static bool is_named(const struct symbol *symbol, const char *function)
{
	return text_starts(symbol->raw_name, function) &&
	       (!symbol->raw_name[strlen(function)] ||
		text_starts(symbol->raw_name + strlen(function), "@@"));
}

static struct error *add_entries(struct probe_finder *finder, const struct probe_place *place,
				 probe_point_vector *points)
{
	SCOPED(free_scoped) instance_vector instances = { 0 };
	struct suggestion suggestion = { .word = place->function };
	const char *path = finder->binary->path;

	vector_foreach(symbol, &finder->binary->symbols.symbols) {
		if (symbol->stub)
			continue;
		suggestion_offer(&suggestion, symbol->raw_name);
		if (!place->file && is_named(symbol, place->function))
			add_point(finder, symbol->start, NULL, points);
	}
	if (!place->offset || !points->count)
		find_instances(finder, place, &instances);
	vector_foreach(instance, &instances)
		if (!is_part(finder, instance) && (instance->die.addr == instance->function.addr ||
						   (!place->on_return && !place->offset)))
			add_point(finder, instance->entry, instance, points);
	if (points->count)
		return NULL;
	if (instances.count)
		return error_new("%s is inlined everywhere, so it has no return and no offsets. "
				 "Give a line of it, as in %s:2.",
				 place->function, place->function);
	if (suggestion.best && !text_equal(suggestion.best, place->function))
		return error_new("%s has no function %s. Did you mean %s?", path, place->function,
				 suggestion.best);
	return error_new(
		"%s has no function %s%s%s. It may be stripped; -F lists those that it has.", path,
		place->function, place->file ? " in " : "", place->file ?: "");
}

static struct error *add_offset(const struct probe_finder *finder, const struct probe_place *place,
				probe_point_vector *points)
{
	struct probe_point entry = *vector_at(points, 0);

	if (points->count > 1)
		return error_new(
			"%s has several functions named %s. Say which, as in %s@FILE+%llu.",
			finder->binary->path, place->function, place->function, place->offset);
	points->count = 0;
	if (entry.symbol && entry.address + place->offset < entry.symbol->end &&
	    place->offset < entry.symbol->end)
		add_point(finder, entry.address + place->offset, NULL, points);
	return points->count ? NULL :
			       error_new("%s+%llu is not in the code of that function. Give a "
					 "function, and an offset within it.",
					 place->function, place->offset);
}

/* The start of a statement. */
struct statement {
	u64 address;
	u32 line;
	int column;
	struct instance instance;
};

typedef VECTOR(struct statement) statement_vector;

/* Of the functions whose code has the address, the one whose text has the line. */
static const struct instance *owner_of(instance_vector *instances, const char *file, u32 line,
				       u64 address)
{
	struct instance *best = NULL;

	vector_foreach(each, instances)
		if ((each->entry == address || dwarf_haspc(&each->die, address) > 0) &&
		    first_line_of(&each->die) <= line && is_same_file(file_of(&each->die), file) &&
		    (!best || first_line_of(&each->die) >= first_line_of(&best->die)))
			best = each;
	return best;
}

/* `line` is 0 for all. `path` is set to the file's whole name. */
static void add_statements(Dwarf_Die *root, const char *file, u32 line, const char **path,
			   statement_vector *statements)
{
	SCOPED(free_scoped) instance_vector instances = { 0 };
	Dwarf_Lines *rows;
	size_t count = 0;

	if (dwarf_getsrclines(root, &rows, &count))
		return;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		struct statement it = { 0 };
		bool starts = false, ends = true;
		Dwarf_Addr address = 0;
		int number = 0;

		dwarf_lineno(row, &number);
		dwarf_linebeginstatement(row, &starts);
		dwarf_lineendsequence(row, &ends);
		if (!starts || ends || (line && (u32)number != line) ||
		    !is_same_file(dwarf_linesrc(row, NULL, NULL), file))
			continue;
		*path = dwarf_linesrc(row, NULL, NULL);
		dwarf_lineaddr(row, &address);
		dwarf_linecol(row, &it.column);
		if (!instances.count)
			add_instances(root, NULL, NULL, &instances, 0);

		const struct instance *owner = owner_of(&instances, *path, (u32)number, address);
		if (owner)
			vector_add(statements,
				   (struct statement){ address, (u32)number, it.column, *owner });
	}
}

static struct error *find_function(struct probe_finder *finder, const struct probe_place *place,
				   Dwarf_Die *function)
{
	SCOPED(free_scoped) instance_vector instances = { 0 };

	find_instances(finder, place, &instances);
	if (!instances.count || !file_of(&instances.items->die))
		return error_new("the debug information of %s has no function %s. Check the name, "
				 "and build it with -g.",
				 finder->binary->path, place->function);
	*function = instances.items->die;
	vector_foreach(each, &instances)
		if (first_line_of(&each->die) != first_line_of(function))
			return error_new("%s has several functions named %s. Say which, as in "
					 "%s@FILE; or give FILE:LINE.",
					 finder->binary->path, place->function, place->function);
	return NULL;
}

/* With a function, only its own statements. */
static struct error *find_statements(struct probe_finder *finder, const struct probe_place *place,
				     struct probe_listing *listing, statement_vector *statements)
{
	const char *file = place->file;
	Dwarf_Die root, function;
	size_t kept = 0;

	if (place->function) {
		TRY(find_function(finder, place, &function));
		file = file_of(&function);
		listing->first = first_line_of(&function);
	}
	for (Dwarf_CU *unit = NULL; sources_next_unit(finder->sources, &unit, &root);) {
		size_t before = statements->count;

		add_statements(&root, file, place->line ? listing->first + place->line : 0,
			       &listing->file, statements);
		if (statements->count > before)
			listing->directory = text_of(&root, DW_AT_comp_dir);
	}
	vector_foreach(each, statements)
		if (!place->function || first_line_of(&each->instance.die) == listing->first)
			statements->items[kept++] = *each;
	statements->count = kept;
	return NULL;
}

/* Only GCC, when it optimises, marks each start of a statement and nothing else. So there a second
 * mark is a second copy. */
static bool marks_copies(Dwarf_Die function)
{
	Dwarf_Die root;
	const char *producer =
		dwarf_diecu(&function, &root, NULL, NULL) ? text_of(&root, DW_AT_producer) : "";

	return text_starts(producer, "GNU") && strstr(producer, " -O") && !strstr(producer, " -O0");
}

static struct error *add_line(struct probe_finder *finder, const struct probe_place *place,
			      probe_point_vector *points)
{
	SCOPED(free_scoped) statement_vector statements = { 0 };
	const char *name = place->function ?: place->file;

	TRY(find_statements(finder, place, &(struct probe_listing){ 0 }, &statements));
	vector_foreach(each, &statements) {
		bool optimised = marks_copies(each->instance.function);
		const struct statement *first = NULL;

		vector_foreach(other, &statements)
			if (other->instance.die.addr == each->instance.die.addr &&
			    (!first || (optimised && other->column < first->column)))
				first = other;
		if (each == first ||
		    (first && optimised && each->column && each->column == first->column))
			add_point(finder, each->address, &each->instance, points);
	}
	return points->count ? NULL :
			       error_new("%s:%u has no code in %s. `sear probe -L %s` shows the "
					 "lines that have.",
					 name, place->line, finder->binary->path, name);
}

struct error *probe_points_find(struct probe_finder *finder, const struct probe_place *place,
				probe_point_vector *points)
{
	open_sources(finder);
	if (place->line || !place->function)
		return add_line(finder, place, points);
	TRY(add_entries(finder, place, points));
	return place->offset ? add_offset(finder, place, points) : NULL;
}

static int compare_lines(const void *left, const void *right)
{
	return COMPARE(*(const u32 *)left, *(const u32 *)right);
}

struct error *probe_listing_find(struct probe_finder *finder, const struct probe_place *place,
				 struct probe_listing *listing)
{
	SCOPED(free_scoped) statement_vector statements = { 0 };

	open_sources(finder);
	TRY(find_statements(finder, place, listing, &statements));
	if (!statements.count)
		return error_new("the debug information of %s has no lines of %s. Check the name, "
				 "and build it with -g.",
				 finder->binary->path, place->function ?: place->file);
	if (place->function)
		vector_add(&listing->with_code, listing->first);
	vector_foreach(each, &statements)
		vector_add(&listing->with_code, each->line);
	vector_sort(&listing->with_code, compare_lines);
	listing->last = place->function ? *vector_last(&listing->with_code) : UINT32_MAX;
	return NULL;
}
