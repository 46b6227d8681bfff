#include "store/tabbed_rows.h"

/* Cuts off the next cell, and undoes its escapes. */
static char *next_cell(char **rest)
{
	static const char letters[] = "bfnrt", meanings[] = "\b\f\n\r\t";
	char *cell = strsep(rest, "\t"), *to = cell;

	for (const char *from = cell; from && *from; from++) {
		bool is_escaped = *from == '\\' && from[1];
		const char *letter = is_escaped ? strchr(letters, *++from) : NULL;

		*to++ = *(letter ? &meanings[letter - letters] : from);
	}
	if (to)
		*to = '\0';
	return cell;
}

bool tabbed_rows_read(char *text, const struct rows *rows)
{
	AUTO_FREE char **cells = NEW_ARRAY(char *, rows->width);

	while (text && *text) {
		char *line = strsep(&text, "\n");
		bool is_whole = text;

		for (size_t i = 0; i < rows->width; i++)
			is_whole &= !!(cells[i] = next_cell(&line));
		if (!is_whole || line)
			return false;
		rows->visit(rows->context, cells);
	}
	return true;
}
