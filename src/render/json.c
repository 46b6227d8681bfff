#include "render/json.h"

#include "base/text.h"

#include <endian.h>
#include <float.h>
#include <stdarg.h>
#include <stdio.h>
#include <yajl/yajl_gen.h>

#define TOKEN_SIZE (16 * KIB)
#define NUMBER_ROOM 24ULL
#define EIGHT_DIGITS 100000000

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
	output_many_bytes(json->out, bytes, size);
}

static void print(void *context, const char *bytes, size_t size)
{
	struct json *json = context;

	if (json->before_token)
		print_spaced(json, bytes, size);
	else if (size == 1)
		output_char(json->out, *bytes);
	else
		output_many_bytes(json->out, bytes, size);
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

/* All eight digits of a number, the first in the lowest byte, from 0 to 9 each. It splits both
 * halves at once, and then all four pairs. */
static inline u64 eight_digits(u64 value)
{
	u64 halves = value / 10000 | value % 10000 << 32;
	u64 hundreds = halves * 10486 >> 20 & 0x7f0000007f;
	u64 pairs = hundreds | (halves - hundreds * 100) << 16;
	u64 tens = pairs * 103 >> 10 & 0xf000f000f000f;

	return tens | (pairs - tens * 10) << 8;
}

static inline char *add_digits(char *at, u64 digits, int count)
{
	u64 characters = htole64(digits | 0x3030303030303030);

	memcpy(at, &characters, sizeof(characters));
	return at + count;
}

static inline char *add_whole(char *at, u64 value)
{
	if (value >= EIGHT_DIGITS)
		return at + snprintf(at, NUMBER_ROOM, "%llu", value);

	u64 digits = eight_digits(value);
	int zeros = __builtin_ctzll(digits | BIT(56)) / 8;

	return add_digits(at, digits >> zeros * 8, 8 - zeros);
}

static inline char *add_decimal(char *at, u64 value, u64 unit, int decimals)
{
	u64 digits = eight_digits(value % unit) >> (8 - decimals) * 8;

	at = add_whole(at, value / unit);
	*at = '.';
	return digits ? add_digits(at + 1, digits, 8 - __builtin_clzll(digits) / 8) : at;
}

/* A value that has come twice in a row, as most weights and categories do. */
struct repeated {
	s64 value;
	size_t length;
	char text[NUMBER_ROOM];
};

/* The generator takes many as one token, since a call for each would be most of the time. */
void json_column(struct json *json, const char *key, const s64 *values, size_t count, int decimals,
		 const char *absent)
{
	char text[TOKEN_SIZE + 2 * NUMBER_ROOM], *at = text, word[8] = "";
	size_t word_length = (size_t)snprintf(word, sizeof(word), "%s", absent);
	struct repeated last = { 0, 1, "0" };
	u64 unit = 1;

	for (int i = 0; i < decimals; i++)
		unit *= 10;
	json_begin_array(json, key);
	for (size_t i = 0; i < count; i++) {
		char *start = at;

		if (values[i] < 0) {
			at = (char *)memcpy(at, word, sizeof(word)) + word_length;
		} else if (values[i] == last.value) {
			at = (char *)memcpy(at, last.text, sizeof(last.text)) + last.length;
		} else {
			at = decimals ? add_decimal(at, (u64)values[i], unit, decimals) :
					add_whole(at, (u64)values[i]);
			if (i && values[i] == values[i - 1]) {
				last = (struct repeated){ values[i], (size_t)(at - start) };
				memcpy(last.text, start, last.length);
			}
		}
		if (at < text + TOKEN_SIZE && i + 1 < count) {
			*at++ = ',';
		} else {
			json_verbatim(json, NULL, text, (size_t)(at - text));
			at = text;
		}
	}
	json_end_array(json);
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
