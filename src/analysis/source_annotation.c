#include "analysis/source_annotation.h"

#include "base/text.h"

/* Of more lines than this between two that have frames, only the first and the last are shown. */
#define LONGEST_GAP 40
#define LONGEST_DECORATORS 1000
#define TAB_WIDTH 4
#define LONGEST_INDENT 80

static int compare_numbers(const void *left, const void *right)
{
	return COMPARE(*(const u32 *)left, *(const u32 *)right);
}

/* Indentation has meaning in some languages. */
static int indent_of(const struct source_file *file, u32 number)
{
	int width = 0;

	for (const char *at = file->lines.items[number - 1];
	     width < LONGEST_INDENT && (*at == ' ' || *at == '\t'); at++)
		width += *at == '\t' ? TAB_WIDTH : 1;
	return width;
}

static void add_line(struct annotation *annotation, const struct source_file *file, u32 number,
		     bool has_frames)
{
	AUTO_FREE char *text = file ? source_file_line(file, number) : NULL;
	AUTO_FREE char *shown =
		text   ? format_text("%*s%s", *text ? indent_of(file, number) : 0, "", text) :
		number ? format_text("%s:%u", annotation->binary->name, number) :
			 copy_text("[no line]");

	if (!text && !has_frames)
		return;
	vector_add(&annotation->instructions, (u32)annotation->lines.count);
	vector_add(
		&annotation->lines,
		(struct annotation_line){ LINE_INSTRUCTION, arena_text(&annotation->arena, shown),
					  annotation->binary->label, number,
					  .instruction.address = annotation->symbol->start + number,
					  .operands = "", .target_line = NO_LINE });
}

/* A path in a container, or a relative one, may lead to another file here. Python's functions start
 * with their decorators, and then have their names. */
static bool lacks_function(const struct source_file *file, const struct language_function *function)
{
	const char *dot = strrchr(function->name, '.'), *name = dot ? dot + 1 : function->name;

	if (!text_ends(function->file, ".py") || text_equal(name, "__annotate__") || *name == '<' ||
	    *name == '[' || !function->first_line)
		return false;
	for (size_t at = function->first_line - 1;
	     at < file->lines.count && at < (size_t)function->first_line + LONGEST_DECORATORS;
	     at++) {
		const char *line = file->lines.items[at] + strspn(file->lines.items[at], " \t");

		if (strstr(line, name))
			return false;
		if (at == function->first_line - 1 && *line != '@')
			break;
	}
	return true;
}

struct error *source_annotation_make(struct annotation *annotation, const struct header *header,
				     const struct annotation_options *options)
{
	const struct binary *binary = annotation->binary;
	const struct language_function *function =
		language_function_at(binary->functions, annotation->symbol->start);
	SCOPED(free_scoped) u32_vector numbers = { 0 };

	if (*binary->path == '[')
		return error_new("it has no source. Give --show-interpreter, and annotate the "
				 "native function behind it");
	pair_map_foreach(slot, &binary->sites)
		if (slot->first - annotation->symbol->start < LANGUAGE_LINES)
			vector_add(&numbers, (u32)(slot->first % LANGUAGE_LINES));
	vector_sort(&numbers, compare_numbers);

	const struct source_file *file =
		options->sources && *binary->path != '<' ?
			source_files_get(options->sources, NULL, binary->path) :
			NULL;
	char *doubt = file && numbers.count ?
			      source_file_doubt(file, *vector_last(&numbers),
						header->pipe ? 0 : header->modified) :
			      NULL;
	u32 next = function ? function->first_line : 0;

	if (!doubt && file && !file->fault && function && lacks_function(file, function))
		doubt = format_text("%s has no %s at line %u, so it may not be the file that ran. "
				    "For a container's files, give their root with --symfs.",
				    binary->label, annotation->symbol->name, function->first_line);
	if (*binary->path == '<')
		doubt = format_text("%s was not run from a file, so there is no source.",
				    binary->label);
	if (doubt)
		vector_add(&annotation->notes, doubt);
	annotation->code.origin = copy_text(binary->path);
	vector_foreach(number, &numbers) {
		for (u32 first = next; next && next < *number; next++)
			if (next - first < LONGEST_GAP / 2 || *number - next <= LONGEST_GAP / 2)
				add_line(annotation, file, next, false);
		add_line(annotation, file, *number, true);
		next = *number ? *number + 1 : next;
	}
	return NULL;
}
