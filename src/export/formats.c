#include "export/formats.h"

static const struct export_format formats[] = {
	{ "folded", { ".folded", ".collapsed" }, export_folded },
	{ "pprof",
	  { ".pb.gz", ".pprof" },
	  export_pprof,
	  .by_address = true,
	  .by_state = true,
	  .binary = true },
	{ "firefox",
	  { ".json" },
	  export_firefox,
	  .by_address = true,
	  .timed = true,
	  .has_no_tree = true },
	{ "svg", { ".svg" }, export_svg, .by_state = true, .is_for_people = true },
	{ "html",
	  { ".html", ".htm" },
	  export_html,
	  .by_state = true,
	  .timed = true,
	  .is_for_people = true },
};

static bool has_suffix(const char *path, const char *const *suffixes)
{
	for (size_t length = strlen(path); *suffixes; suffixes++)
		if (length >= strlen(*suffixes) &&
		    !strcasecmp(path + length - strlen(*suffixes), *suffixes))
			return true;
	return false;
}

struct error *export_format_find(const char *name, const char *path,
				 const struct export_format **format)
{
	AUTO_OUTPUT struct output known = { 0 };

	for (*format = formats; *format < formats + ARRAY_SIZE(formats); ++*format) {
		if (name ? !strcasecmp(name, (*format)->name) :
			   has_suffix(path, (*format)->suffixes))
			return NULL;
		output_printf(&known, "%s%s (%s)", known.length ? ", " : "", (*format)->name,
			      (*format)->suffixes[0]);
	}
	if (name)
		return error_usage("the format '%s' is not supported. There are %s.", name,
				   output_string(&known));
	return error_usage("'%s' does not say which format to write. Give one with --format or by "
			   "its suffix: %s.",
			   path, output_string(&known));
}

void output_markup(struct output *out, const char *text)
{
	for (; *text; text++) {
		if (strchr("<>&\"'", *text))
			output_printf(out, "&#%d;", *text);
		else
			output_char(out, *text);
	}
}

void json_packed(struct json *json, const char *key, struct output *packed)
{
	json_ascii(json, key, output_string(packed), packed->length);
}

/* Only a string can hold these signs. */
void output_embedded_json(struct output *out, const char *json)
{
	while (*json) {
		size_t length = strcspn(json, "<>&");

		output_many_bytes(out, json, length);
		json += length;
		if (*json)
			output_printf(out, "\\u%04x", *json++);
	}
}
