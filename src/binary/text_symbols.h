/* Symbol lists in text. The parsers cut the text up in place, and the names point into it. */
#pragma once

#include "binary/symbols.h"

/* kallsyms: "address type name [module]". Adds one module's symbols, or with NULL the kernel's own.
 */
void kallsyms_parse(char *text, const char *module, struct symbol_table *table);

/* A JIT compiler's perf-PID.map: "start size name". */
void jit_map_parse(char *text, struct symbol_table *table);
