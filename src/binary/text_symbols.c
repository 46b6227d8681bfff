#include "binary/text_symbols.h"

#include "base/text.h"

#include <ctype.h>

static char *skip_blanks(char *text)
{
	while (*text == ' ' || *text == '\t')
		text++;
	return text;
}

/* Takes a hexadecimal number that a blank follows. */
static bool take_hex(char **text, u64 *value)
{
	char *start = skip_blanks(*text), *end;

	*value = strtoull(start, &end, 16);
	*text = skip_blanks(end);
	return isxdigit((u8)*start) && *text != end;
}

void kallsyms_parse(char *text, const char *module, struct symbol_table *table)
{
	for (char *line; (line = text_next_line(&text));) {
		u64 address;

		if (!take_hex(&line, &address) || !address || !*line || !strchr("TtWwDdBb", *line))
			continue;
		char type = *line, *name = skip_blanks(line + 1),
		     *end = name + strcspn(name, " \t");
		const char *owner = skip_blanks(end);
		bool wanted = module ? text_starts(owner, module) : *owner != '[';

		if (!wanted || name == end || *name == '$')
			continue;
		*end = '\0';
		symbols_add(table, (struct symbol){
					   .start = address,
					   .end = address,
					   .raw_name = name,
					   .binding = type == 'W'	? BINDING_WEAK :
						      isupper((u8)type) ? BINDING_GLOBAL :
									  BINDING_LOCAL,
				   });
	}
}

void jit_map_parse(char *text, struct symbol_table *table)
{
	table->latest_wins = true;
	for (char *line; (line = text_next_line(&text));) {
		u64 start, size;

		if (take_hex(&line, &start) && take_hex(&line, &size) && *line && size)
			symbols_add(table, (struct symbol){ .start = start,
							    .end = start + size,
							    .raw_name = line });
	}
}
