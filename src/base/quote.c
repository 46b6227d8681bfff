#include "base/quote.h"

#include <ctype.h>

void output_csv(struct output *out, const char *text, const char *separator)
{
	if (!separator || (!strstr(text, separator) && !strpbrk(text, "\"\r\n"))) {
		output_text(out, text);
		return;
	}
	output_char(out, '"');
	for (; *text; text++)
		output_repeat(out, *text, *text == '"' ? 2 : 1);
	output_char(out, '"');
}

void output_shell_word(struct output *out, const char *text)
{
	const char *at = text;

	while (isalnum((u8)*at) || (*at && strchr("_./:,+@%-", *at)) || (*at == '=' && at > text))
		at++;
	if (*text && !*at) {
		output_text(out, text);
		return;
	}
	output_char(out, '\'');
	for (; *text; text++)
		output_bytes(out, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
	output_char(out, '\'');
}

void output_markdown_code(struct output *out, const char *text)
{
	size_t longest = 0;

	for (const char *at = text; *at; at++)
		longest = MAX(longest, strspn(at, "`"));
	output_repeat(out, '`', (s64)longest + 1);
	output_repeat(out, ' ', !!longest);
	for (; *text; text++) {
		output_repeat(out, '\\', *text == '|');
		output_char(out, *text);
	}
	output_repeat(out, ' ', !!longest);
	output_repeat(out, '`', (s64)longest + 1);
}
