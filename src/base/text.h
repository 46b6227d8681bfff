/* Strings, and the numbers and lists that people type. */
#pragma once

#include "base/vector.h"

#include <locale.h>

static inline bool text_equal(const char *a, const char *b)
{
	return !strcmp(a, b);
}

static inline bool text_starts(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool text_ends(const char *text, const char *suffix);
/* What follows the last slash. */
const char *text_basename(const char *path);
/* Cuts white space from both ends, in place. */
char *text_trim(char *text);
/* A heap copy with each control character written as \xNN, so that a terminal shows it. */
char *text_printable(const char *text);

/* A heap copy with each byte that is no part of a UTF-8 character written the same way. */
char *text_as_utf8(const char *text);
/* For uselocale(). It is loaded once, and is NULL if the system has none. */
locale_t utf8_locale(void);

/* Adds the trimmed, non-empty parts between separators. */
void text_split(const char *text, const char *separators, text_vector *parts);
/* Whether an extended regular expression matches all of the text, in any letter case. */
bool text_matches_whole(const char *pattern, const char *text);
/* Whether a shell pattern of the list, which ends with NULL, matches. A star matches slashes too.
 */
bool text_matches_any(const char *const *patterns, const char *text);
bool text_vector_has(const text_vector *texts, const char *text);

/* What follows a byte order mark, if the text starts with one. */
char *text_skip_bom(char *text);
/* The lines of a file's contents, cut in place, without a BOM or line ends. NULL after the last. */
char *text_next_line(char **rest);

/* These accept the whole string or nothing. Base 0 takes a 0x prefix. */
bool text_to_u64(const char *text, int base, u64 *value);
bool text_to_int(const char *text, int *value);
bool text_to_double(const char *text, double *value);
/* A size such as 4096, 64k, 1.5G, 2GB or "2 GiB". Each unit is 1024 of the last, however it is
 * spelt. */
bool text_to_size(const char *text, u64 *bytes);
/* Numbers and ranges such as "0,2-5", added in ascending order without repeats. */
bool text_to_ranges(const char *text, int limit, int_vector *numbers);

/* Keeps the candidate that is the fewest edits away from a mistyped word. */
struct suggestion {
	const char *word;
	const char *best; /* NULL while none is near enough */
	size_t distance;
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
