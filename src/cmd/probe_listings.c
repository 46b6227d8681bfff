#include "base/file.h"
#include "base/text.h"
#include "binary/files.h"
#include "binary/usdt_notes.h"
#include "cmd/probe.h"

#include <fnmatch.h>

static int compare_texts(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

/* In order, and each once. */
static void print_sorted(struct output *out, const char *indent, text_vector *texts)
{
	vector_sort(texts, compare_texts);
	vector_foreach(text, texts)
		if (text == texts->items || !text_equal(text[-1], *text))
			output_printf(out, "%s%s\n", indent, *text);
}

static struct error *add_kernel_functions(const struct host *host, const char *pattern,
					  text_vector *names)
{
	AUTO_FREE char *path = format_text("%s/kallsyms", host->procfs);
	AUTO_FREE char *text = file_read(path, NULL);

	if (!text)
		return error_system("cannot read %s", path);
	for (char *rest = text, *line; (line = text_next_line(&rest));) {
		strsep(&line, " ");

		const char *kind = strsep(&line, " "), *name = strsep(&line, "\t");
		if (name && strchr("tTwW", *kind) && !text_starts(name, "__pfx_") &&
		    !fnmatch(pattern, name, 0))
			vector_add(names, text_printable(name));
	}
	return NULL;
}

struct error *prober_list_functions(struct prober *prober, const char *pattern)
{
	SCOPED(text_vector_free) text_vector names = { 0 };
	SCOPED(free_scoped) usdt_note_vector notes = { 0 };
	struct binary *binary = prober->finder.binary;

	pattern = *pattern ? pattern : "*";
	if (!binary) {
		TRY(add_kernel_functions(&prober->invocation->host, pattern, &names));
	} else {
		vector_foreach(symbol, &binary->symbols.symbols)
			if (!symbol->stub && !fnmatch(pattern, symbol->raw_name, 0) &&
			    image_is_code(binary_executable(binary), symbol->start))
				vector_add(&names, text_printable(symbol->raw_name));
		if (text_starts(pattern, "sdt_"))
			usdt_notes_read(binary_executable(binary), &notes);
	}
	vector_foreach(note, &notes) {
		AUTO_FREE char *name = format_text("sdt_%s:%s", note->provider, note->name);

		if (!fnmatch(pattern, name, 0))
			vector_add(&names, text_printable(name));
	}
	print_sorted(prober->invocation->out, "", &names);
	return NULL;
}

/* Takes "+COUNT" or "-LAST" off the end of a place that has a line. */
static void cut_range(char *text, u64 *count, u64 *last)
{
	char *colon = strrchr(text, ':'), *sign = colon ? strpbrk(colon, "+-") : NULL;

	if (sign && text_to_u64(sign + 1, 10, *sign == '+' ? count : last))
		*sign = '\0';
}

/* Tabs stay as they are. */
static void print_source(struct output *out, const char *line)
{
	AUTO_FREE char *copy = copy_text(line);

	for (char *rest = copy, *part; (part = strsep(&rest, "\t"));) {
		output_printable(out, part);
		output_char(out, rest ? '\t' : '\n');
	}
}

struct error *prober_list_lines(struct prober *prober, const char *text)
{
	SCOPED(source_files_free) struct source_files files = { 0 };
	AUTO_FREE char *copy = copy_text(text);
	struct output *out = prober->invocation->out;
	struct probe_listing listing = { 0 };
	u64 count = 0, last = 0;
	struct probe_place place;

	cut_range(copy, &count, &last);
	TRY(probe_place_parse(copy, &place));
	TRY(source_files_parse(&prober->settings->source, &files));
	TRY(prober_need_binary(prober));
	TRY(probe_listing_find(&prober->finder, &(struct probe_place){ place.function, place.file },
			       &listing));

	SCOPED(free_scoped) u32_vector with_code = listing.with_code;
	const struct source_file *file = source_files_get(&files, listing.directory, listing.file);
	if (file->fault)
		return error_new("cannot show %s: %s. If the source has moved, give its place with "
				 "--prefix.",
				 file->path, file->fault);

	u64 first = MAX(listing.first + place.line, 1);
	last = count ? first + count - 1 : last ? listing.first + last : listing.last;
	output_printf(out, "<%s%s", place.function ?: "", place.function ? "@" : "");
	output_printable(out, file->path);
	output_printf(out, ":%llu>\n", first - listing.first);
	for (u64 line = first; line <= MIN(last, file->lines.count); line++) {
		size_t at = vector_partition_point(&with_code, each, *each < line);

		if (at < with_code.count && with_code.items[at] == line)
			output_printf(out, "%7llu  ", line - listing.first);
		else
			output_repeat(out, ' ', 9);
		print_source(out, file->lines.items[line - 1]);
	}
	return NULL;
}

struct error *prober_list_variables(struct prober *prober, const char *text)
{
	SCOPED(free_scoped) probe_point_vector points = { 0 };
	AUTO_FREE char *copy = copy_text(text);
	struct output *out = prober->invocation->out;
	struct probe_place place;

	TRY(probe_place_parse(copy, &place));
	TRY(prober_need_binary(prober));
	TRY(probe_points_find(&prober->finder, &place, &points));
	if (!vector_at(&points, 0)->has_scope)
		return error_new("%s has no debug information for %s. Build it with -g, or install "
				 "its debug package.",
				 prober->finder.binary->path, text);
	output_printf(out, "Available variables at %s\n", text);
	vector_foreach(point, &points) {
		SCOPED(free_scoped) probe_variable_vector variables = { 0 };
		SCOPED(text_vector_free) text_vector lines = { 0 };

		output_printf(out, "\t@<%s+%llu>\n", point->symbol ? point->symbol->name : "0",
			      point->address - (point->symbol ? point->symbol->start : 0));
		if (!place.on_return)
			probe_variables_list(&prober->finder, point, &variables);
		vector_foreach(variable, &variables) {
			AUTO_FREE char *name = text_printable(variable->name);

			vector_add(&lines, format_text("%s\t%s", variable->type, name));
		}
		print_sorted(out, "\t\t", &lines);
		output_text(out, lines.count ? "" : "\t\t(No matched variables)\n");
	}
	return NULL;
}
