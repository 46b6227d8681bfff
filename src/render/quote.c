#include "render/quote.h"

#include "base/text.h"

#include <json-c/json.h>

void output_json_string(struct output *out, const char *text)
{
	AUTO_FREE char *valid = text_as_utf8(text);
	json_object *string = json_object_new_string(valid);

	output_text(out, json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(string);
}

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
