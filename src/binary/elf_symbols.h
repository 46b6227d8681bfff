/* Symbols from ELF files. Their names point into the image, which must stay open. */
#pragma once

#include "binary/image.h"
#include "binary/symbols.h"

/* Adds the code and data symbols of ".symtab" or ".dynsym". A module's are offsets into its text.
 */
void elf_symbols_add(const struct image *image, const char *table_name, struct symbol_table *table);

/* Adds a "name@plt" symbol for each PLT entry. Call it last: it names some after other symbols. */
void plt_symbols_add(const struct image *image, struct symbol_table *table);
