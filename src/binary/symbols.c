#include "binary/symbols.h"

#include "base/keyed.h"
#include "base/text.h"
#include "binary/demangle.h"

#include <strings.h>

#define PAGE 4096

void symbols_add(struct symbol_table *table, struct symbol symbol)
{
	symbol.order = (u32)table->symbols.count;
	vector_add(&table->symbols, symbol);
}

/* Those at one address keep their order. */
static void sort_symbols(struct symbol_table *table)
{
	SCOPED(free_scoped) keyed_vector order = { 0 };
	struct symbol *unsorted = table->symbols.items;

	vector_foreach(symbol, &table->symbols)
		vector_add(&order, (struct keyed){ symbol->start, (u64)(symbol - unsorted) });
	keyed_sort(&order);
	memset(&table->symbols, 0, sizeof(table->symbols));
	vector_reserve(&table->symbols, order.count);
	vector_foreach(each, &order)
		vector_add(&table->symbols, unsorted[each->value]);
	free(unsorted);
}

void symbols_seal(struct symbol_table *table)
{
	size_t count = table->symbols.count, sorted = 1;
	u64 reach = 0;

	while (sorted < count &&
	       table->symbols.items[sorted - 1].start <= table->symbols.items[sorted].start)
		sorted++;
	if (sorted < count)
		sort_symbols(table);

	struct symbol *symbols = table->symbols.items;
	/* A symbol of no size runs to the next address that has one. Of aliases, only the last
	 * does. */
	for (size_t i = 0, next = 0; i < count; i++) {
		struct symbol *symbol = &symbols[i];

		while (next < count && symbols[next].start <= symbol->start)
			next++;
		if (symbol->end <= symbol->start &&
		    (i + 1 == next || symbols[i + 1].source != symbol->source)) {
			symbol->end = next < count ? symbols[next].start :
						     ROUND_UP(symbol->start, PAGE) + PAGE;
			if (symbol->limit)
				symbol->end = MIN(symbol->end, symbol->limit);
		}
		symbol->reach = reach = MAX(reach, symbol->end);
	}
}

void symbols_free(struct symbol_table *table)
{
	vector_free(&table->symbols);
	arena_free(&table->names);
}

const char *symbol_display_name(struct arena *arena, const char *raw_name, bool demangle)
{
	AUTO_FREE char *demangled = demangle ? demangle_name(raw_name) : NULL;
	AUTO_FREE char *safe = text_printable(demangled ?: raw_name);

	return arena_text(arena, safe);
}

static const char *name_of(struct symbol_table *table, struct symbol *symbol)
{
	if (symbol->name)
		return symbol->name;
	symbol->name = symbol_display_name(&table->names, symbol->raw_name, table->demangle);
	if (symbol->stub) {
		AUTO_FREE char *name = format_text("%s@plt", symbol->name);

		symbol->name = arena_text(&table->names, name);
	}
	return symbol->name;
}

/* Of two names for one address, perf shows the more public, then the longer. */
static bool is_better_alias(struct symbol_table *table, struct symbol *a, struct symbol *b)
{
	if (a->stub != b->stub)
		return a->stub;
	if (a->binding != b->binding)
		return a->binding > b->binding;

	const char *a_name = name_of(table, a), *b_name = name_of(table, b);
	int order = COMPARE(strspn(b_name, "_"), strspn(a_name, "_")) ?:
			    COMPARE(strlen(a_name), strlen(b_name));
	return order ? order > 0 : a->order < b->order;
}

/* Not one that is reserved to the implementation, or kept only for old programs. */
static bool is_public(const char *name)
{
	static const char *const outdated[] = { "cfree",  "bcmp",    "index",	"rindex",
						"strtoq", "strtouq", "gsignal", NULL };
	const char *version = strchr(name, '@');

	return *name != '_' && (!version || version[1] == '@') && !text_matches_any(outdated, name);
}

static void find_public_name(struct symbol_table *table, struct symbol *own)
{
	struct symbol *each = own, *best = NULL;

	if (own->stub || text_starts(own->raw_name, "_Z") || is_public(own->raw_name))
		return;
	while (each > table->symbols.items && each[-1].start == own->start)
		each--;
	for (; each <= vector_last(&table->symbols) && each->start == own->start; each++)
		if (each->end == own->end && is_public(each->raw_name) &&
		    (!best || strcspn(each->raw_name, "@") < strcspn(best->raw_name, "@")))
			best = each;
	own->public_name = best ? name_of(table, best) : NULL;
}

const struct symbol *symbols_find(struct symbol_table *table, u64 address)
{
	size_t at = vector_partition_point(&table->symbols, symbol, symbol->start <= address);
	struct symbol *best = NULL;

	/* Backwards, so the innermost of nested symbols comes first. */
	while (at && table->symbols.items[--at].reach > address) {
		struct symbol *symbol = &table->symbols.items[at];

		if (best && symbol->start != best->start && !table->latest_wins)
			break;
		if (symbol->end > address &&
		    (!best || (table->latest_wins ? symbol->order > best->order :
						    is_better_alias(table, symbol, best))))
			best = symbol;
	}
	if (best && !best->was_found) {
		best->was_found = true;
		name_of(table, best);
		find_public_name(table, best);
	}
	return best;
}

bool symbol_name_is(const char *name, const char *word)
{
	u64 start, wanted;

	return text_equal(name, word) ||
	       (text_starts(name, "0x") && !strncasecmp(word, "0x", 2) &&
		text_to_u64(name, 16, &start) && text_to_u64(word, 16, &wanted) && start == wanted);
}

const struct symbol *symbols_find_name(const struct symbol_table *table, const char *name)
{
	vector_foreach(symbol, &table->symbols)
		if (text_equal(symbol->raw_name, name))
			return symbol;
	return NULL;
}
