/* Finds the tables of names in a tracepoint's print statement. */
#include "base/text.h"
#include "perfdata/tracepoints.h"

#include <traceevent/event-parse.h>

struct search {
	void (*visit)(void *context, const struct value_name *name);
	void *context;
	const char *field; /* the last that was named */
};

static void visit_table(const struct search *search, const struct tep_print_flag_sym *entry,
			const char *separator)
{
	for (; entry && search->field; entry = entry->next) {
		struct value_name name = { search->field, separator, entry->str };

		if (entry->value && entry->str && text_to_u64(entry->value, 0, &name.value))
			search->visit(search->context, &name);
	}
}

static void search_in(struct search *search, const struct tep_print_arg *it)
{
	for (; it; it = it->next) {
		if (it->type == TEP_PRINT_FIELD) {
			search->field = it->field.name;
		} else if (it->type == TEP_PRINT_TYPE) {
			search_in(search, it->typecast.item);
		} else if (it->type == TEP_PRINT_OP) {
			search_in(search, it->op.left);
			search_in(search, it->op.right);
		} else if (it->type == TEP_PRINT_FLAGS) {
			search_in(search, it->flags.field);
			visit_table(search, it->flags.flags, it->flags.delim ?: "");
		} else if (it->type == TEP_PRINT_SYMBOL) {
			search_in(search, it->symbol.field);
			visit_table(search, it->symbol.symbols, NULL);
		}
	}
}

void tracepoint_value_names(const struct tracepoint *tracepoint,
			    void (*visit)(void *context, const struct value_name *name),
			    void *context)
{
	search_in(&(struct search){ visit, context }, tracepoint->format->print_fmt.args);
}
