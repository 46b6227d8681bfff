/* The columns that UTF-8 text takes on a terminal, whatever the locale. */
#pragma once

#include "base/types.h"

int text_width(const char *text);
/* The bytes of as much of a text as fits in so many columns. */
size_t text_fit(const char *text, int columns);
