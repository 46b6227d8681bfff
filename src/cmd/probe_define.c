#include "base/file.h"
#include "base/text.h"
#include "binary/files.h"
#include "binary/usdt_notes.h"
#include "cache/entries.h"
#include "cmd/probe.h"

#include <ctype.h>
#include <fnmatch.h>
#include <sys/utsname.h>

#define MOST_POINTS 128
#define USDT_PREFIX "sdt_"

struct error *prober_open_binary(struct prober *prober, const char *name, struct binary **binary)
{
	AUTO_FREE char *path = realpath(name, NULL);
	AUTO_CLOSE int fd = path ? file_open_regular(path) : -1;

	*binary = NULL;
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

struct error *prober_need_binary(struct prober *prober)
{
	static const char *const places[][2] = { { "/usr/lib/debug/boot/vmlinux-", "" },
						 { "/usr/lib/debug/lib/modules/", "/vmlinux" },
						 { "/boot/vmlinux-", "" },
						 { "/lib/modules/", "/build/vmlinux" } };
	struct build_id running = host_kernel_build_id(&prober->invocation->host);
	struct binary **binary = &prober->finder.binary;
	struct utsname system;

	if (*binary)
		return NULL;
	uname(&system);
	if (prober->settings->vmlinux)
		TRY(prober_open_binary(prober, prober->settings->vmlinux, binary));
	for (size_t i = 0; !*binary && i < ARRAY_SIZE(places); i++) {
		AUTO_FREE char *path =
			format_text("%s%s%s", places[i][0], system.release, places[i][1]);

		if (file_exists(path))
			TRY(prober_open_binary(prober, path, binary));
	}
	if (!*binary)
		return error_new(
			"the kernel's ELF file has no debug information, or is not installed. "
			"Install the kernel's debug package, or give the file with -k. "
			"Without it, name a function, and fetch its arguments as $arg1.");
	if (running.size && !build_id_equal(&running, &(*binary)->id))
		return error_new(
			"%s is not the kernel that runs. Give that one's ELF file with -k.",
			(*binary)->path);
	return NULL;
}

struct error *probe_place_parse(char *text, struct probe_place *place)
{
	AUTO_FREE char *typed = copy_text(text);
	u64 number = 0;

	*place = (struct probe_place){ .on_return = text_ends(text, "%return") };
	text[strlen(text) - (place->on_return ? strlen("%return") : 0)] = '\0';

	/* As in perf, a line that is left out is the first. */
	text[strlen(text) - text_ends(text, ":")] = '\0';

	/* FUNCTION:LINE@FILE is taken too, as perf lists probes so. */
	char *at = strchr(text, '@'), *sign = NULL;
	for (char *each = text; *each; each++)
		sign = strchr(":+", *each) && isdigit((u8)each[1]) ? each : sign;
	if (at)
		*at++ = '\0';

	bool is_line = sign && *sign == ':';
	if (sign)
		*sign++ = '\0';
	if (!*text || strpbrk(text, ":;%*?") ||
	    (sign && (!text_to_u64(sign, is_line ? 10 : 0, &number) || number > INT32_MAX ||
		      (place->on_return && number))))
		return error_usage("'%s' is not supported. A place is FUNCTION[@FILE], then "
				   "+OFFSET, :LINE or %%return; or FILE:LINE. In C++, leave out "
				   "the class, or give the raw name.",
				   typed);

	bool is_file = !at && (is_line || !sign) &&
		       text_matches_whole(".*\\.(c|h|cc|cpp|cxx|hh|hpp|rs|go|s)", text);
	place->function = is_file ? NULL : text;
	place->file = is_file ? text : at;
	place->line = is_line ? (u32)number : 0;
	place->offset = is_line ? 0 : number;
	return NULL;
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
static struct error *name_probe(const struct prober *prober, const char *given, const char *usual,
				bool on_return, char **result)
{
	const char *file =
		prober->settings->binary ? text_basename(prober->finder.binary->path) : "";
	const char *colon = given ? strchr(given, ':') : NULL, *own = colon ? colon + 1 :
								      given ?:
									      usual;
	AUTO_FREE char *group = colon ? as_identifier(given, (size_t)(colon - given)) :
					as_identifier(file, strcspn(file, ".-"));
	AUTO_FREE char *name = as_identifier(own, strlen(own));
	AUTO_FREE char *event = format_text("%s%s:%s%s",
					    colon  ? "" :
					    *group ? "probe_" :
						     "probe",
					    group, name, on_return ? "__return" : "");

	if (is_taken(prober, event) && !prober->settings->force)
		return error_new("the probe %s exists. Delete it with -d, give another name as in "
				 "NAME=%s, or use -f.",
				 event, usual);
	*result = copy_text(event);
	for (int number = 1; is_taken(prober, *result); number++) {
		free(*result);
		*result = format_text("%s_%d", event, number);
	}
	return NULL;
}

static bool is_set_of_variables(const char *word)
{
	return text_equal(word, "$params") || text_equal(word, "$vars");
}

static const char *value_in(const char *word)
{
	return strchr(word, '=') ? strchr(word, '=') + 1 : word;
}

/* What does not start with a letter is in the kernel's own syntax. */
static bool names_variable(const char *word)
{
	return isalpha((u8)*value_in(word)) || *value_in(word) == '_' || is_set_of_variables(word);
}

static struct error *add_variable(const struct prober *prober, const struct probe_point *point,
				  const char *word, struct output *out)
{
	const char *value = value_in(word);
	AUTO_FREE char *expression = copy_text(value);
	char *type = expression;

	strsep(&type, ":");

	const char *last = expression + strlen(expression);
	while (last > expression && !strchr(">.", last[-1]))
		last--;

	AUTO_FREE char *name = value > word ?
				       copy_text_part(word, (size_t)(value - word - 1)) :
				       as_identifier(last, strlen(last) - text_ends(last, "]"));
	output_printf(out, "%s%s=", out->length ? " " : "", name);
	return probe_fetch(&prober->finder, point, !prober->settings->binary, expression, type,
			   out);
}

static struct error *add_arguments(const struct prober *prober, const struct probe_point *point,
				   const text_vector *words, struct output *out)
{
	for (size_t i = 1; i < words->count; i++) {
		SCOPED(free_scoped) probe_variable_vector variables = { 0 };
		const char *word = words->items[i];

		if (!point || !names_variable(word))
			output_printf(out, "%s%s", out->length ? " " : "", word);
		else if (!is_set_of_variables(word))
			TRY(add_variable(prober, point, word, out));
		else
			probe_variables_list(&prober->finder, point, &variables);
		vector_foreach(variable, &variables)
			if (variable->is_single &&
			    (variable->is_parameter || text_equal(word, "$vars")))
				TRY(add_variable(prober, point, variable->name, out));
	}
	return NULL;
}

/* The kernel may have several functions of one name, but has one _text. */
static char *place_of(const struct prober *prober, const struct probe_point *point)
{
	const struct binary *binary = prober->finder.binary;
	const struct symbol *base = symbols_find_name(&binary->symbols, "_text") ?: point->symbol;

	if (prober->settings->binary)
		return format_text("%s:%#llx", binary->path, point->file_offset);
	return base ? format_text("%s+%llu", base->raw_name, point->address - base->start) :
		      format_text("%#llx", point->address);
}

/* The names and types, which all the places of one event must share. */
static char *layout_of(const char *arguments)
{
	SCOPED(text_vector_free) text_vector words = { 0 };
	AUTO_OUTPUT struct output layout = { 0 };

	text_split(arguments, " ", &words);
	vector_foreach(word, &words)
		output_printf(&layout, "%.*s%s ", (int)strcspn(*word, "="), *word,
			      strrchr(*word, ':') ?: "");
	return copy_text(output_string(&layout));
}

static struct error *add_probe(struct prober *prober, struct probe_event probe)
{
	const struct probe_event *before =
		prober->probes.count ? vector_last(&prober->probes) : NULL;
	AUTO_FREE char *layout = layout_of(probe.arguments);
	AUTO_FREE char *other = before && text_equal(before->event, probe.event) ?
					layout_of(before->arguments) :
					NULL;

	vector_add(&prober->probes, probe);
	if (other && !text_equal(layout, other))
		return error_new("the places of %s differ in their variables, or in the types of "
				 "those. -V lists "
				 "them. Name those that all have, or give a type, as in x:s64.",
				 probe.event);
	return NULL;
}

static struct error *define_at(struct prober *prober, const char *name, char *text,
			       const text_vector *words)
{
	SCOPED(free_scoped) probe_point_vector points = { 0 };
	AUTO_FREE char *typed = copy_text(text), *event = NULL;
	struct probe_place place;
	bool has_variables = false;

	TRY(probe_place_parse(text, &place));
	for (size_t i = 1; i < words->count; i++)
		has_variables |= names_variable(words->items[i]);
	if (has_variables && place.on_return)
		return error_usage(
			"a function that returns has lost its arguments. Fetch $retval.");
	if (prober->settings->binary || prober->settings->vmlinux || has_variables || place.line ||
	    place.file) {
		TRY(prober_need_binary(prober));
		TRY(probe_points_find(&prober->finder, &place, &points));
	}
	if (points.count > MOST_POINTS)
		return error_new("%s is at %zu places, and the limit is %d. Probe a caller.", typed,
				 points.count, MOST_POINTS);

	const char *owner = place.function ?:
				    points.count && points.items->has_scope ?
				    dwarf_diename(&points.items->scope) ?: "line" :
				    "line";
	AUTO_FREE char *usual =
		place.line ? format_text("%s_L%u", owner, place.line) : copy_text(owner);
	TRY(name_probe(prober, name, usual, place.on_return, &event));
	for (size_t i = 0; i < MAX(points.count, 1); i++) {
		const struct probe_point *point = points.count ? &points.items[i] : NULL;
		AUTO_OUTPUT struct output arguments = { 0 };

		TRY(add_arguments(prober, point, words, &arguments));
		TRY(add_probe(prober,
			      (struct probe_event){
				      !prober->settings->binary, place.on_return, copy_text(event),
				      point ? place_of(prober, point) :
					      format_text("%s+%llu", owner, place.offset),
				      copy_text(output_string(&arguments)), copy_text(typed) }));
	}
	return NULL;
}

/* A blank inside brackets belongs to its operand. */
static char *fetch_operands(const struct prober *prober, const struct usdt_note *note)
{
	AUTO_OUTPUT struct output all = { 0 };
	int number = 0;

	for (const char *at = note->arguments; *(at += strspn(at, " "));) {
		size_t length = strcspn(at, " [");
		length += at[length] == '[' ?
				  strcspn(at + length, "]") + !!strchr(at + length, ']') :
				  0;

		AUTO_FREE char *operand = copy_text_part(at, length);
		AUTO_OUTPUT struct output fetch = { 0 };
		number++;
		if (probe_fetch_operand(operand, &fetch))
			output_printf(&all, "%sarg%d=%s", all.length ? " " : "", number,
				      output_string(&fetch));
		else if (!prober->settings->quiet)
			notice(prober->invocation->host.notices,
			       "Note: the kernel cannot fetch argument %d of %s (%s), so it is "
			       "left out.",
			       number, note->name, operand);
		at += length;
	}
	return copy_text(output_string(&all));
}

static struct error *add_notes(struct prober *prober, const char *path, const char *name,
			       const char *pattern, size_t first)
{
	SCOPED(free_scoped) usdt_note_vector notes = { 0 };
	struct binary *binary;
	struct error *error = prober_open_binary(prober, path, &binary);

	if (error || !binary)
		return error;
	usdt_notes_read(binary_executable(binary), &notes);
	vector_foreach(note, &notes) {
		AUTO_FREE char *usual =
				       format_text(USDT_PREFIX "%s:%s", note->provider, note->name),
			       *event = NULL;
		AUTO_FREE char *given =
			!name		  ? copy_text(usual) :
			strchr(name, ':') ? copy_text(name) :
					    format_text(USDT_PREFIX "%s:%s", note->provider, name);

		if (fnmatch(pattern, strchr(pattern, ':') ? usual : note->name, 0))
			continue;

		/* The probes that have just been made are more places of the same events. */
		struct prober earlier = *prober;
		earlier.probes.count = first;
		TRY(name_probe(&earlier, given, usual, false, &event));
		TRY(add_probe(prober,
			      (struct probe_event){
				      false, false, copy_text(event),
				      note->semaphore ?
					      format_text("%s:%#llx(%#llx)", binary->path,
							  note->offset, note->semaphore) :
					      format_text("%s:%#llx", binary->path, note->offset),
				      fetch_operands(prober, note),
				      format_text("%%%s", note->name) }));
	}
	return NULL;
}

/* Without -x, the files that the cache names are searched. */
static struct error *define_usdt(struct prober *prober, const char *name, const char *pattern)
{
	SCOPED(cache_entries_free) cache_entry_vector entries = { 0 };
	SCOPED(text_vector_free) text_vector searched = { 0 };
	size_t first = prober->probes.count;

	if (prober->settings->binary)
		TRY(add_notes(prober, prober->settings->binary, name, pattern, first));
	else
		cache_list(prober->invocation->cache, &entries);
	vector_foreach(entry, &entries) {
		struct binary *binary;

		if (text_vector_has(&searched, entry->name))
			continue;
		vector_add(&searched, copy_text(entry->name));

		struct error *unusable = prober_open_binary(prober, entry->name, &binary);
		if (unusable)
			error_free(unusable);
		else
			TRY(add_notes(prober, entry->name, name, pattern, first));
	}
	if (prober->probes.count > first)
		return NULL;
	return error_new("%s has no USDT probe %s. Name the file with -x; `sear probe -x FILE -F "
			 "'sdt_*'` lists its probes.",
			 prober->settings->binary ?: "the cache", pattern);
}

struct error *prober_define(struct prober *prober, const char *text)
{
	SCOPED(text_vector_free) text_vector words = { 0 };

	text_split(text, " \t\r\n", &words);
	if (!words.count)
		return error_usage("a probe needs a function");

	char *rest = words.items[0], *name = strchr(rest, '=') ? strsep(&rest, "=") : NULL;
	const char *colon = strchr(rest, ':');
	if (*rest != '%' && !(text_starts(rest, USDT_PREFIX) && colon && !isdigit((u8)colon[1])))
		return define_at(prober, name, rest, &words);
	if (words.count > 1)
		return error_usage("a USDT probe has its own arguments. Leave out '%s'.",
				   words.items[1]);
	return define_usdt(prober, name, rest + (*rest == '%'));
}
