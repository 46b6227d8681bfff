#include "base/file.h"
#include "base/text.h"
#include "cmd/command.h"
#include "kernel/privilege.h"
#include "perfdata/format.h"

struct kallsyms_settings {
	int verbosity;
};

#define SETTINGS struct kallsyms_settings

static const struct option options[] = {
	OPTION(COUNT, 'v', "verbose", verbosity, NULL,
	       "show each symbol of the name, not only the first"),
	{ 0 },
};

struct listed_symbol {
	u64 start;
	const char *name, *module;
};

typedef VECTOR(struct listed_symbol) listed_vector;

/* Such as "ffffffffc0000000 t brd_init\t[brd]". */
static void parse(char *text, listed_vector *symbols)
{
	for (char *line; (line = text_next_line(&text));) {
		u64 start = strtoull(strsep(&line, " "), NULL, 16);

		strsep(&line, " ");

		const char *name = strsep(&line, "\t");
		if (start && name)
			vector_add(symbols, (struct listed_symbol){ start, name, line });
	}
}

static void print(struct output *out, const listed_vector *symbols,
		  const struct listed_symbol *symbol)
{
	u64 end = UINT64_MAX;

	vector_foreach(other, symbols)
		if (other->start > symbol->start &&
		    text_equal(other->module ?: "", symbol->module ?: ""))
			end = MIN(end, other->start);
	end = end == UINT64_MAX ? symbol->start : end;
	output_printf(out, "%s: %s %s %#llx-%#llx (%#llx-%#llx)\n", symbol->name,
		      symbol->module ?: "[kernel]", symbol->module ?: KERNEL_NAME, symbol->start,
		      end, symbol->start, end);
}

static struct error *run(struct invocation *invocation, void *settings)
{
	AUTO_FREE char *path = format_text("%s/kallsyms", invocation->host.procfs);
	SCOPED(free_scoped) listed_vector symbols = { 0 };

	if (!invocation->words.count)
		return error_usage("name a symbol of the kernel");

	AUTO_FREE char *text = file_read(path, NULL);
	if (!text)
		return error_system("cannot read %s", path);
	parse(text, &symbols);
	if (!symbols.count)
		return error_new("the kernel's addresses are hidden. %s.",
				 privilege_for_kernel_addresses(&invocation->host));
	vector_foreach(name, &invocation->words) {
		bool found = false;

		vector_foreach(symbol, &symbols)
			if (text_equal(symbol->name, *name) &&
			    (!found || ((SETTINGS *)settings)->verbosity)) {
				print(invocation->out, &symbols, symbol);
				found = true;
			}
		if (!found)
			output_printf(invocation->out, "%s: not found\n", *name);
	}
	return NULL;
}

const struct command kallsyms_command = {
	.name = "kallsyms",
	.summary = "say where a symbol of the running kernel is",
	.arguments = "SYMBOL...",
	.options = options,
	DEFAULTS(0),
	.run = run,
};
