/*
 * All the JSON that sear writes goes through here, to yajl's generator. It streams, since a tree of
 * objects for a million samples would take gigabytes. Values may follow each other at the top.
 *
 * `key` is the member's name in an object, and NULL elsewhere.
 */
#pragma once

#include "base/output.h"

/* The caller sets the output, and any spacing. It must stay where it is once it has been used. */
struct json {
	struct output *out;
	const char *comma, *colon; /* NULL for the bare sign */

	struct yajl_gen_t *generator;
	const char *gap;
	bool before_token;
	u32 depth;
};

void json_free(struct json *json);
#define AUTO_JSON SCOPED(json_free)

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);
/* White space to put before the next key, value or closing bracket, after a bare comma. */
void json_gap(struct json *json, const char *gap);

/* Bytes that are no UTF-8 are spelt out. NULL gives null. */
void json_text(struct json *json, const char *key, const char *text);
/* The same for text that is known to be ASCII. */
void json_ascii(struct json *json, const char *key, const char *text, size_t length);
void json_bool(struct json *json, const char *key, bool value);
void json_signed(struct json *json, const char *key, s64 value);
void json_unsigned(struct json *json, const char *key, u64 value);
/* A number in a format of the caller's. */
PRINTF(3, 4) void json_number(struct json *json, const char *key, const char *format, ...);
/* An array of numbers that count units of up to eight decimals. `absent`, a literal, stands for a
 * negative one.
 */
void json_column(struct json *json, const char *key, const s64 *values, size_t count, int decimals,
		 const char *absent);
/* A value that is JSON already: a literal, or what another `struct json` has written. */
void json_verbatim(struct json *json, const char *key, const char *value, size_t length);
/* Adds the members of an object that another `struct json` has written. Each of the two objects
 * must have a member already. */
void json_add_members(struct json *json, const struct output *object);
