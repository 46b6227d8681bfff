/* The format in which ClickHouse answers: a line for each row, with tabs between its cells. */
#pragma once

#include "store/store.h"

/* It cuts the text up. False at the first line that is not whole, or is of another width. */
bool tabbed_rows_read(char *text, const struct rows *rows);
