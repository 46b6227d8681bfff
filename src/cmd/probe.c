#include "base/file.h"
#include "base/text.h"
#include "binary/catalog.h"
#include "binary/files.h"
#include "cmd/input.h"
#include "kernel/probes.h"
#include "kernel/tracefs.h"
#include "types/probe_point.h"

#include <ctype.h>
#include <fnmatch.h>

struct probe_settings {
	const char *binary, *list, *functions;
	word_list added, deleted;
	bool dry_run, force, quiet;
};

#define SETTINGS struct probe_settings

static const struct option options[] = {
	TEXT('x', "exec", binary, "FILE", "the program or library; without it, the kernel"),
	OPTION(LIST, 'a', "add", added, "PROBE",
	       "[[GROUP:]NAME=]FUNCTION[+OFFSET|%return] [[NAME=]ARGUMENT[:TYPE]]..."),
	OPTION(LIST, 'd', "del", deleted, "PATTERN", "delete the probes that match [GROUP:]NAME"),
	OPTION(TEXT_IF_ANY, 'l', "list", list, "PATTERN", "list the probes"),
	OPTION(TEXT_IF_ANY, 'F', "funcs", functions, "PATTERN", "list the functions of -x"),
	FLAG('f', "force", force, "if the name is taken, add a number to it"),
	FLAG('n', "dry-run", dry_run, "only say what would be done"),
	FLAG('q', "quiet", quiet, "say nothing unless it fails"),
	{ 0 },
};

struct prober {
	const SETTINGS *settings;
	struct output *out;
	char *tracefs;
	struct catalog *catalog;
	struct binary *binary; /* NULL for the kernel */
	probe_vector probes; /* those that there were, and then the new ones */
};

static struct error *open_binary(struct prober *prober, const char *name, struct binary **binary)
{
	AUTO_FREE char *path = realpath(name, NULL);
	AUTO_CLOSE int fd = path ? file_open_regular(path) : -1;

	if (fd < 0)
		return error_advise(error_system("cannot read %s", name), "Give its path.");

	struct build_id id = image_build_id_of(fd);
	*binary = catalog_get(prober->catalog, BINARY_FILE, path, &id, 0);
	binary_symbol_at(*binary, 0);
	if (!binary_executable(*binary))
		return error_new("%s is not a sound ELF file. Name a program or a library.", name);
	/* The kernel splits its commands at these. */
	return strpbrk(path, " \t\n\r\v\f#") ? error_new("the kernel takes no path with a blank or "
							 "a #, as %s. Make a hard link to it.",
							 path) :
					       NULL;
}

static char *as_identifier(const char *text, size_t length)
{
	char *name = copy_text_part(text, length);

	for (char *at = name; *at; at++)
		*at = isalnum((u8)*at) ? *at : '_';
	return name;
}

static bool is_taken(const struct prober *prober, const char *event)
{
	vector_foreach(probe, &prober->probes)
		if (text_equal(probe->event, event))
			return true;
	return false;
}

/* `given` is "GROUP:NAME", "NAME" or NULL. */
static struct error *name_probe(const struct prober *prober, const char *given,
				const char *function, struct probe *probe)
{
	const char *file = prober->binary ? text_basename(prober->binary->path) : "";
	const char *colon = given ? strchr(given, ':') : NULL, *own = colon ? colon + 1 :
								      given ?:
									      function;
	AUTO_FREE char *group = colon ? as_identifier(given, (size_t)(colon - given)) :
					as_identifier(file, strcspn(file, ".-"));
	AUTO_FREE char *name = as_identifier(own, strlen(own));
	AUTO_FREE char *event = format_text("%s%s:%s%s",
					    colon  ? "" :
					    *group ? "probe_" :
						     "probe",
					    group, name, probe->on_return ? "__return" : "");

	if (is_taken(prober, event) && !prober->settings->force)
		return error_new("the probe %s exists. Delete it with -d, give another name as in "
				 "NAME=%s, or use -f.",
				 event, function);
	probe->event = copy_text(event);
	for (int number = 1; is_taken(prober, probe->event); number++) {
		free(probe->event);
		probe->event = format_text("%s_%d", event, number);
	}
	return NULL;
}

/* What does not start with a letter is in the kernel's own syntax. */
static struct error *add_argument(const struct probe *probe, const struct probe_point *point,
				  char *word, struct output *out)
{
	char *value = strchr(word, '=') ? strchr(word, '=') + 1 : word;

	output_text(out, out->length ? " " : "");
	if (!isalpha((u8)*value) && *value != '_') {
		output_text(out, word);
		return NULL;
	}
	if (probe->in_kernel || probe->on_return)
		return error_usage(
			"%s",
			probe->on_return ?
				"a function that returns has lost its arguments. Fetch $retval." :
				"the kernel's arguments are fetched by number, as in $arg1");

	char *type = value;
	const char *expression = strsep(&type, ":"), *last = expression + strlen(expression);
	while (last > expression && !strchr(">.", last[-1]))
		last--;
	output_printf(out, "%.*s%s", value > word ? (int)(value - word) : (int)strlen(last),
		      value > word ? word : last, value > word ? "" : "=");
	return probe_point_fetch(point, expression, type, out);
}

static struct error *define(struct prober *prober, const char *text)
{
	SCOPED(text_vector_free) text_vector words = { 0 };
	AUTO_OUTPUT struct output arguments = { 0 };
	struct probe probe = { !prober->binary };
	struct probe_point point = { 0 };
	u64 offset = 0;

	text_split(text, " \t\r\n", &words);
	if (!words.count)
		return error_usage("a probe needs a function");

	char *rest = words.items[0], *name = strchr(rest, '=') ? strsep(&rest, "=") : NULL;
	probe.on_return = text_ends(rest, "%return");
	rest[strlen(rest) - (probe.on_return ? strlen("%return") : 0)] = '\0';

	const char *function = strsep(&rest, "+");
	if (strpbrk(function, ":;@%*") ||
	    (rest && (probe.on_return || !text_to_u64(rest, 0, &offset))))
		return error_usage("'%s' is not supported. A place is FUNCTION, FUNCTION+OFFSET or "
				   "FUNCTION%%return, with the symbol's raw name.",
				   text);
	if (prober->binary)
		TRY(probe_point_find(prober->binary, function, offset, &point));
	for (size_t i = 1; i < words.count; i++)
		TRY(add_argument(&probe, &point, words.items[i], &arguments));
	TRY(name_probe(prober, name, function, &probe));
	probe.place = prober->binary ?
			      format_text("%s:%#llx", prober->binary->path, point.file_offset) :
			      format_text("%s+%llu", function, offset);
	probe.arguments = copy_text(output_string(&arguments));
	vector_add(&prober->probes, probe);
	return NULL;
}

static void print_probe(struct prober *prober, const struct probe *probe)
{
	const char *colon = probe->in_kernel ? NULL : strrchr(probe->place, ':');
	AUTO_FREE char *path =
		colon ? copy_text_part(probe->place, (size_t)(colon - probe->place)) : NULL;
	AUTO_OUTPUT struct output line = { 0 };
	struct binary *binary = NULL;

	if (colon)
		error_free(open_binary(prober, path, &binary));

	const struct site *site =
		binary ? binary_site(binary, strtoull(colon + 1, NULL, 16)) : NULL;
	if (site)
		binary_resolve(binary, 0);
	output_printf(&line, "  %-20s (on %s", probe->event,
		      site && site->symbol ? site->symbol->name :
		      colon		   ? colon + 1 :
					     probe->place);
	if (site && site->symbol && site->offset)
		output_printf(&line, "+%llu", site->offset);
	output_printf(&line, "%s%s%s", probe->on_return ? "%return" : "", path ? " in " : "",
		      path ?: "");

	SCOPED(text_vector_free) text_vector arguments = { 0 };
	text_split(probe->arguments, " ", &arguments);
	vector_foreach(argument, &arguments)
		output_printf(&line, "%s %.*s", argument == arguments.items ? " with" : "",
			      (int)strcspn(*argument, "="), *argument);
	output_printable(prober->out, output_string(&line));
	output_text(prober->out, ")\n");
}

static bool matches(const struct probe *probe, const char *pattern)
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
			output_printf(prober->out, "%s event: %s\n",
				      prober->settings->dry_run ? "Would remove" : "Removed",
				      probe->event);
		*probe->event = '\0';
		found = true;
	}
	return found ? NULL :
		       error_new("no probe matches %s. `sear probe -l` lists them.", pattern);
}

/* All of them, or none. */
static struct error *add_from(struct prober *prober, size_t first)
{
	const struct probe *probes = vector_at(&prober->probes, 0);

	for (size_t i = first; !prober->settings->dry_run && i < prober->probes.count; i++) {
		struct error *error = probe_add(prober->tracefs, &probes[i]);

		while (error && i-- > first)
			error_free(probe_delete(prober->tracefs, &probes[i]));
		TRY(error);
	}
	if (prober->settings->quiet)
		return NULL;
	output_printf(prober->out, "%s new event%s:\n",
		      prober->settings->dry_run ? "Would add" : "Added",
		      prober->probes.count - first > 1 ? "s" : "");
	for (size_t i = first; i < prober->probes.count; i++)
		print_probe(prober, &probes[i]);
	output_printf(prober->out, "\nTo use it: sear record -e %s COMMAND\n",
		      vector_last(&prober->probes)->event);
	return NULL;
}

static void list_functions(const struct prober *prober, const char *pattern)
{
	const struct image *image = binary_executable(prober->binary);

	vector_foreach(symbol, &prober->binary->symbols.symbols) {
		if (symbol->stub || (*pattern && fnmatch(pattern, symbol->raw_name, 0)) ||
		    !image_is_code(image, symbol->start))
			continue;
		output_printable(prober->out, symbol->raw_name);
		output_char(prober->out, '\n');
	}
}

static struct error *work(struct prober *prober, const struct invocation *invocation)
{
	const SETTINGS *settings = prober->settings;
	AUTO_OUTPUT struct output joined = { 0 };

	vector_foreach(word, &invocation->words)
		output_printf(&joined, "%s%s", joined.length ? " " : "", *word);
	if (!!settings->list + !!settings->functions +
		    (joined.length || settings->added.count || settings->deleted.count) !=
	    1)
		return error_usage("say one thing: probes to add or delete, -l, or -F");
	if (settings->binary)
		TRY(open_binary(prober, settings->binary, &prober->binary));
	if (settings->functions && !prober->binary)
		return error_usage(
			"-F lists the functions of -x FILE. The kernel's are in /proc/kallsyms.");
	if (settings->functions) {
		list_functions(prober, settings->functions);
		return NULL;
	}
	TRY(tracefs_find(&invocation->host, &prober->tracefs));
	TRY(probes_list(prober->tracefs, &prober->probes));
	vector_foreach(probe, &prober->probes)
		if (settings->list && matches(probe, *settings->list ? settings->list : "*"))
			print_probe(prober, probe);
	vector_foreach(pattern, &settings->deleted)
		TRY(delete_matching(prober, *pattern));

	size_t first = prober->probes.count;
	vector_foreach(text, &settings->added)
		TRY(define(prober, *text));
	if (joined.length)
		TRY(define(prober, output_string(&joined)));
	return prober->probes.count > first ? add_from(prober, first) : NULL;
}

static struct error *run(struct invocation *invocation, void *settings)
{
	struct binary_settings names = { .host = invocation->host,
					 .cache = invocation->cache,
					 .variables = true };
	struct prober prober = { settings, invocation->out, .catalog = catalog_new(&names) };
	struct error *error = work(&prober, invocation);

	probes_free(&prober.probes);
	catalog_free(prober.catalog);
	free(prober.tracefs);
	return error;
}

const struct command probe_command = {
	.name = "probe",
	.summary = "add, list and delete tracepoints on functions",
	.arguments = "[FUNCTION[%return] [ARGUMENT]...]",
	.options = options,
	DEFAULTS(0),
	.run = run,
};
