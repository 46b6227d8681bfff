#include "render/json.h"

#include "base/text.h"

#include <float.h>
#include <stdarg.h>
#include <stdio.h>
#include <yajl/yajl_gen.h>

/* No token starts with a comma or a colon, so one that comes first is the generator's own. */
static void print_spaced(void *context, const char *bytes, size_t size)
{
	struct json *json = context;

	if (json->before_token && size) {
		if (*bytes == ',' || *bytes == ':') {
			output_text(json->out, *bytes == ':' ? json->colon ?: ":" :
					       json->gap     ? "," :
					       json->comma   ?:
							       ",");
			bytes++, size--;
		}
		output_text(json->out, json->gap ?: "");
		json->gap = NULL;
		json->before_token = false;
	}
	output_bytes(json->out, bytes, size);
}

static void print(void *context, const char *bytes, size_t size)
{
	struct json *json = context;

	if (json->before_token)
		print_spaced(json, bytes, size);
	else if (size == 1)
		output_char(json->out, *bytes);
	else
		output_bytes(json->out, bytes, size);
}

static yajl_gen next_token(struct json *json)
{
	json->before_token = json->gap || json->comma || json->colon;
	return json->generator;
}

static bool is_ascii(const char *text, size_t *length)
{
	const char *end = text;

	while ((signed char)*end > 0)
		end++;
	*length = (size_t)(end - text);
	return !*end;
}

static void print_text(struct json *json, const char *text)
{
	size_t length;
	char *valid = is_ascii(text, &length) ? NULL : text_as_utf8(text);

	yajl_gen_string(next_token(json), (const u8 *)(valid ?: text),
			valid ? strlen(valid) : length);
	if (valid)
		free(valid);
}

static yajl_gen next_value(struct json *json, const char *key)
{
	if (!json->generator) {
		if (!(json->generator = yajl_gen_alloc(NULL)))
			out_of_memory();
		yajl_gen_config(json->generator, yajl_gen_print_callback, print, json);
	}
	if (!json->depth)
		yajl_gen_reset(json->generator, NULL);
	if (key)
		print_text(json, key);
	return next_token(json);
}

void json_free(struct json *json)
{
	if (json->generator)
		yajl_gen_free(json->generator);
	json->generator = NULL;
}

void json_begin_object(struct json *json, const char *key)
{
	yajl_gen_map_open(next_value(json, key));
	json->depth++;
}

void json_end_object(struct json *json)
{
	yajl_gen_map_close(next_token(json));
	json->depth--;
}

void json_begin_array(struct json *json, const char *key)
{
	yajl_gen_array_open(next_value(json, key));
	json->depth++;
}

void json_end_array(struct json *json)
{
	yajl_gen_array_close(next_token(json));
	json->depth--;
}

void json_gap(struct json *json, const char *gap)
{
	json->gap = gap;
}

void json_text(struct json *json, const char *key, const char *text)
{
	yajl_gen generator = next_value(json, key);

	if (text)
		print_text(json, text);
	else
		yajl_gen_null(generator);
}

void json_ascii(struct json *json, const char *key, const char *text, size_t length)
{
	yajl_gen_string(next_value(json, key), (const u8 *)text, length);
}

void json_bool(struct json *json, const char *key, bool value)
{
	yajl_gen_bool(next_value(json, key), value);
}

/* The generator's own integers are signed, and go through sprintf(), which is slow. */
static void print_integer(struct json *json, const char *key, bool negative, u64 magnitude)
{
	char digits[24], *end = digits + sizeof(digits), *start = end;

	do
		*--start = (char)('0' + magnitude % 10);
	while (magnitude /= 10);
	if (negative)
		*--start = '-';
	json_verbatim(json, key, start, (size_t)(end - start));
}

void json_signed(struct json *json, const char *key, s64 value)
{
	print_integer(json, key, value < 0, value < 0 ? -(u64)value : (u64)value);
}

void json_unsigned(struct json *json, const char *key, u64 value)
{
	print_integer(json, key, false, value);
}

void json_number(struct json *json, const char *key, const char *format, ...)
{
	char text[DBL_MAX_10_EXP + 32];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	json_verbatim(json, key, text, strlen(text));
}

void json_verbatim(struct json *json, const char *key, const char *value, size_t length)
{
	yajl_gen_number(next_value(json, key), value, length);
}

void json_add_members(struct json *json, const struct output *object)
{
	output_text(json->out, json->comma ?: ",");
	output_bytes(json->out, object->data + 1, object->length - 2);
}
