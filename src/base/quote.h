/* Strings for CSV, a shell and Markdown, in which any name stays one piece of text. */
#pragma once

#include "base/output.h"

/* In quotation marks if it holds the separator, a quotation mark or a line end. NULL never quotes.
 */
void output_csv(struct output *out, const char *text, const char *separator);
/* In single quotation marks, unless a shell would take it as it is. */
void output_shell_word(struct output *out, const char *text);
/* As a span of code, also in the cell of a table. */
void output_markdown_code(struct output *out, const char *text);
