/*
 * A table of symbols by address. Add them, seal the table, then look up. A zero-filled table is
 * empty. Names are demangled, and one of several aliases is chosen, only when an address asks.
 */
#pragma once

#include "base/arena.h"
#include "base/vector.h"

enum binding { BINDING_WEAK, BINDING_LOCAL, BINDING_GLOBAL };

struct symbol {
	u64 start, end;
	const char *raw_name; /* must outlive the table */
	const char *name; /* demangled and printable; set once the symbol has been found */
	const char
		*public_name; /* an alias that programs would call it by, or NULL; set then too */
	union {
		u64 limit; /* when added: the furthest that a symbol of no size may extend, or 0 */
		u64 reach; /* when sealed: the highest end of all symbols up to this one */
	};
	u32 order;
	u8 binding;
	u8 source; /* which of a file's tables it came from */
	bool was_found : 1;
	bool stub : 1; /* a PLT entry that leads to the named function */
	bool nameless : 1; /* made up for a function that has none, and named by its start:
			      "0x15a30" */
};

struct symbol_table {
	VECTOR(struct symbol) symbols;
	struct arena names;
	bool demangle;
	bool latest_wins; /* JIT code: a later symbol replaces those that it overlaps */
};

void symbols_add(struct symbol_table *table, struct symbol symbol);
void symbols_seal(struct symbol_table *table);
void symbols_free(struct symbol_table *table);

const struct symbol *symbols_find(struct symbol_table *table, u64 address);
/* By raw name; the table need not be sealed. */
const struct symbol *symbols_find_name(const struct symbol_table *table, const char *name);

/* Whether a user's word means the function of that name. An address may be padded with zeros. */
bool symbol_name_is(const char *name, const char *word);

/* A name as it is shown, in the arena: demangled if asked, without parameters, and printable. */
const char *symbol_display_name(struct arena *arena, const char *raw_name, bool demangle);
