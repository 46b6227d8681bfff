#include "render/quote.h"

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
