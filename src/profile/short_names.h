/* The names of functions as people want to read them. */
#pragma once

#include "base/output.h"

#define ELLIPSIS "..."

/* The length of a name without suffixes such as ".isra.0" and ".cold". */
size_t function_stem_length(const char *name);
/* The same, but with the suffixes that tell apart static functions of one name. */
size_t function_origin_length(const char *name);

/* Appends the name without the version of a symbol, and without what a C library adds to a public
 * name. `in_libc` says that it is one of the C library's. */
void name_print_public(struct output *out, const char *name, bool in_libc);
/* Appends the name with ELLIPSIS for long lists of template arguments and parameters. The user's
 * own templates keep longer lists, which often are all that tells their instances apart. */
void name_print_short(struct output *out, const char *name, bool is_own);
/* Appends as much as fits in so many columns. Namespaces and classes give way first. */
void name_print_fitted(struct output *out, const char *name, int columns);
