#include "cmd/probe.h"

#include "base/text.h"
#include "kernel/tracefs.h"

#include <fnmatch.h>

#define SETTINGS struct probe_settings

static const struct option options[] = {
	TEXT('x', "exec", binary, "FILE", "the program or library; without it, the kernel"),
	OPTION(LIST, 'a', "add", added, "PROBE",
	       "[[GROUP:]NAME=]PLACE [[NAME=]VARIABLE[:TYPE]]...; a place is "
	       "FUNCTION[+OFFSET|:LINE|%return], FILE:LINE or sdt_PROVIDER:NAME"),
	OPTION(LIST, 'D', "definition", defined, "PROBE",
	       "add nothing, and print the probe in the kernel's syntax"),
	OPTION(LIST, 'd', "del", deleted, "PATTERN", "delete the probes that match [GROUP:]NAME"),
	OPTION(TEXT_IF_ANY, 'l', "list", list, "PATTERN", "list the probes"),
	OPTION(TEXT_IF_ANY, 'F', "funcs", functions, "PATTERN",
	       "list the functions; with sdt_*, the USDT probes"),
	TEXT('L', "line", lines, "PLACE",
	     "show the lines that can have a probe: FUNCTION or FILE, then :FIRST, +COUNT or "
	     "-LAST"),
	OPTION(LIST, 'V', "vars", variables, "PLACE",
	       "list the variables that can be fetched there"),
	TEXT('k', "vmlinux", vmlinux, "FILE", "the kernel's ELF file, for lines and variables"),
	INCLUDE(moved_source_options, source),
	OPTION(COUNT, 'v', "verbose", verbosity, NULL,
	       "also show each probe as the kernel gets it"),
	FLAG('f', "force", force, "if the name is taken, add a number to it"),
	FLAG('n', "dry-run", dry_run, "only say what would be done"),
	FLAG('q', "quiet", quiet, "say nothing unless it fails"),
	{ 0 },
};

static void print_probe(struct prober *prober, const struct probe_event *probe)
{
	const char *colon = probe->in_kernel ? NULL : strrchr(probe->place, ':');
	AUTO_FREE char *path =
		colon ? copy_text_part(probe->place, (size_t)(colon - probe->place)) : NULL;
	AUTO_OUTPUT struct output line = { 0 };
	struct binary *binary = NULL;

	if (colon)
		error_free(prober_open_binary(prober, path, &binary));

	const struct site *site =
		binary ? binary_site(binary, strtoull(colon + 1, NULL, 16)) : NULL;
	if (site)
		binary_resolve(binary, 0);
	output_printf(&line, "  %-20s (on %s", probe->event,
		      probe->typed	   ? probe->typed :
		      site && site->symbol ? site->symbol->name :
		      colon		   ? colon + 1 :
					     probe->place);
	if (!probe->typed && site && site->symbol && site->offset)
		output_printf(&line, "+%llu", site->offset);
	output_printf(&line, "%s%s%s", probe->on_return && !probe->typed ? "%return" : "",
		      path ? " in " : "", path ?: "");

	SCOPED(text_vector_free) text_vector arguments = { 0 };
	text_split(probe->arguments, " ", &arguments);
	vector_foreach(argument, &arguments)
		output_printf(&line, "%s %.*s", argument == arguments.items ? " with" : "",
			      (int)strcspn(*argument, "="), *argument);
	output_printable(prober->invocation->out, output_string(&line));
	output_text(prober->invocation->out, ")\n");
	if (prober->settings->verbosity)
		notice(prober->invocation->host.notices, "%s is %s %s", probe->event, probe->place,
		       probe->arguments);
}

static bool matches(const struct probe_event *probe, const char *pattern)
{
	return !fnmatch(pattern,
			strchr(pattern, ':') ? probe->event : strchr(probe->event, ':') + 1, 0);
}

static struct error *delete_matching(struct prober *prober, const char *pattern)
{
	bool found = false;

	vector_foreach(probe, &prober->probes) {
		if (!*probe->event || !matches(probe, pattern))
			continue;
		if (!prober->settings->dry_run)
			TRY(probe_delete(prober->tracefs, probe));
		if (!prober->settings->quiet)
			output_printf(prober->invocation->out, "%s event: %s\n",
				      prober->settings->dry_run ? "Would remove" : "Removed",
				      probe->event);
		/* An event goes with all of its places. */
		vector_foreach(other, &prober->probes)
			if (other != probe && text_equal(other->event, probe->event))
				*other->event = '\0';
		*probe->event = '\0';
		found = true;
	}
	return found ? NULL :
		       error_new("no probe matches %s. `sear probe -l` lists them.", pattern);
}

/* All of them, or none. */
static struct error *add_from(struct prober *prober, size_t first)
{
	const struct probe_event *probes = vector_at(&prober->probes, 0);

	for (size_t i = first; !prober->settings->dry_run && i < prober->probes.count; i++) {
		struct error *error = probe_add(prober->tracefs, &probes[i]);

		while (error && i-- > first)
			error_free(probe_delete(prober->tracefs, &probes[i]));
		TRY(error);
	}
	if (prober->settings->quiet)
		return NULL;
	output_printf(prober->invocation->out, "%s new event%s:\n",
		      prober->settings->dry_run ? "Would add" : "Added",
		      prober->probes.count - first > 1 ? "s" : "");
	for (size_t i = first; i < prober->probes.count; i++)
		print_probe(prober, &probes[i]);
	output_printf(prober->invocation->out, "\nTo use it:\n\n\t%s record -e %s COMMAND\n\n",
		      program_name(), vector_last(&prober->probes)->event);
	return NULL;
}

static struct error *work(struct prober *prober, const struct invocation *invocation)
{
	const SETTINGS *settings = prober->settings;
	AUTO_OUTPUT struct output joined = { 0 };

	vector_foreach(word, &invocation->words)
		output_printf(&joined, "%s%s", joined.length ? " " : "", *word);
	if (!!settings->list + !!settings->functions + !!settings->lines +
		    !!settings->variables.count + !!settings->defined.count +
		    (joined.length || settings->added.count || settings->deleted.count) !=
	    1)
		return error_usage("say one thing: probes to add or delete, -l, -D, -F, -L or -V");
	if (settings->binary && settings->vmlinux)
		return error_usage("-x is for a program and -k for the kernel. Choose one.");
	if (settings->binary)
		TRY(prober_open_binary(prober, settings->binary, &prober->finder.binary));
	if (settings->functions)
		return prober_list_functions(prober, settings->functions);
	if (settings->lines)
		return prober_list_lines(prober, settings->lines);
	vector_foreach(place, &settings->variables)
		TRY(prober_list_variables(prober, *place));
	vector_foreach(text, &settings->defined)
		TRY(prober_define(prober, *text));
	vector_foreach(probe, &prober->probes) {
		AUTO_FREE char *line = probe_definition(probe);

		output_printable(invocation->out, line);
		output_text(invocation->out, "\n");
	}
	if (settings->variables.count || settings->defined.count)
		return NULL;
	TRY(tracefs_find(&invocation->host, &prober->tracefs));
	TRY(probes_list(prober->tracefs, &prober->probes));
	vector_foreach(probe, &prober->probes)
		if (settings->list && matches(probe, *settings->list ? settings->list : "*"))
			print_probe(prober, probe);
	vector_foreach(pattern, &settings->deleted)
		TRY(delete_matching(prober, *pattern));

	size_t first = prober->probes.count;
	vector_foreach(text, &settings->added)
		TRY(prober_define(prober, *text));
	if (joined.length)
		TRY(prober_define(prober, output_string(&joined)));
	return prober->probes.count > first ? add_from(prober, first) : NULL;
}

static struct error *run(struct invocation *invocation, void *settings)
{
	struct binary_settings names = { .host = invocation->host,
					 .cache = invocation->cache,
					 .variables = true };
	struct prober prober = { settings, invocation, .catalog = catalog_new(&names) };
	struct error *error = work(&prober, invocation);

	probes_free(&prober.probes);
	probe_finder_free(&prober.finder);
	catalog_free(prober.catalog);
	free(prober.tracefs);
	return error;
}

const struct command probe_command = {
	.name = "probe",
	.summary = "add, list and delete tracepoints on functions and source lines",
	.arguments = "[PLACE [VARIABLE]...]",
	.options = options,
	DEFAULTS(0),
	.run = run,
};
