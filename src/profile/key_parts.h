/* For the files that define sort keys. */
#pragma once

#include "profile/columns.h"

/* The tables that columns.c joins to its own. Each ends with an entry that has no name. */
extern const struct sort_key memory_keys[], branch_keys[], type_keys[], tracepoint_keys[];
/* An instruction by its function and offset. */
extern const struct sort_key *const instruction_key;

/* "[.] name", or the address. */
void frame_print_symbol(struct output *out, const struct frame *frame);
int compare_texts(const char *a, const char *b);

/* A key whose identity is one expression of the subject `it`, and sorts by that. */
#define NUMBER_KEY(key, expression)                                                \
	static u64 key##_identity(const struct subject *it)                        \
	{                                                                          \
		return (u64)(expression);                                          \
	}                                                                          \
	static int key##_compare(const struct subject *a, const struct subject *b) \
	{                                                                          \
		return COMPARE((s64)key##_identity(a), (s64)key##_identity(b));    \
	}

/* The same for an interned string. Subjects without one come last, and show `otherwise`. */
#define TEXT_KEY(key, expression, otherwise)                                       \
	static const char *key##_of(const struct subject *it)                      \
	{                                                                          \
		return expression;                                                 \
	}                                                                          \
	static u64 key##_identity(const struct subject *subject)                   \
	{                                                                          \
		return KEY(key##_of(subject));                                     \
	}                                                                          \
	static int key##_compare(const struct subject *a, const struct subject *b) \
	{                                                                          \
		return compare_texts(key##_of(a), key##_of(b));                    \
	}                                                                          \
	KEY_TEXT(key)                                                              \
	{                                                                          \
		output_text(out, key##_of(subject) ?: (otherwise));                \
	}

#define KEY_TEXT(key)                                                             \
	static void key##_text(struct output *out, const struct subject *subject, \
			       UNUSED const struct key_style *style)

#define KEY_FUNCTIONS(key) key##_identity, key##_compare, key##_text
