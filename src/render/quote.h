/* Strings for CSV, in which any name stays one value. */
#pragma once

#include "base/output.h"

/* In quotation marks if it holds the separator, a quotation mark or a line end. NULL never quotes.
 */
void output_csv(struct output *out, const char *text, const char *separator);
