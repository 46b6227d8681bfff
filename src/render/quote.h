/* Strings for machine-readable output, in which any name stays one value. */
#pragma once

#include "base/output.h"

void output_json_string(struct output *out, const char *text);
/* In quotation marks if it holds the separator, a quotation mark or a line end. NULL never quotes.
 */
void output_csv(struct output *out, const char *text, const char *separator);
