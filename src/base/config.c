#include "base/config.h"

#include "base/file.h"
#include "base/output.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>

#define BLANKS " \t"

struct parser {
	struct config *config;
	const char *path;
	const char *text, *value_end;
	char *rest;
	int line_number;
	struct output section;
};

static char *next_line(struct parser *parser)
{
	parser->line_number++;
	return text_next_line(&parser->rest);
}

static bool is_over(const char *text)
{
	return strchr("#;", text[strspn(text, BLANKS)]);
}

static char *take_name(char *text, const char *also, struct output *name)
{
	for (; isalnum((u8)*text) || (*text && strchr(also, *text)); text++)
		output_char(name, (char)tolower((u8)*text));
	return text + strspn(text, BLANKS);
}

/* [name] or [name "subsection"] */
static const char *parse_section(struct parser *parser, char **text)
{
	char *at = *text + 1;

	parser->section.length = 0;
	at = take_name(at + strspn(at, BLANKS), "-_.", &parser->section);
	if (*at == '"' && strchr(at + 1, '"')) {
		size_t length = strcspn(++at, "\"");

		output_printf(&parser->section, ".%.*s", (int)length, at);
		at += length + 1;
	}
	*text = at + 1;
	return *at == ']' && parser->section.length ?
		       NULL :
		       "a section is a name in brackets, as in [report]";
}

static const char *parse_value(struct parser *parser, const char *at, struct output *value)
{
	static const char letters[] = "ntb\\\"", meanings[] = "\n\t\b\\\"";
	size_t kept = 0; /* blanks count only between other characters, or in quotes */
	bool quoted = false;

	for (at += strspn(at, BLANKS); *at && (quoted || !strchr("#;", *at));) {
		char character = *at++;

		if (character == '"') {
			quoted = !quoted;
		} else if (character != '\\') {
			output_char(value, character);
		} else if (!*at) {
			at = next_line(parser) ?: at;
		} else if (strchr(letters, *at)) {
			output_char(value, meanings[strchr(letters, *at++) - letters]);
		} else {
			return "a backslash must be written twice";
		}
		if (quoted || !strchr(BLANKS, character)) {
			kept = value->length;
			parser->value_end = at;
		}
	}
	value->length = kept;
	return quoted ? "a quotation mark is not closed" : NULL;
}

static const char *parse_line(struct parser *parser, char *text)
{
	AUTO_OUTPUT struct output key = { 0 }, value = { 0 };
	int first_line = parser->line_number;
	const char *fault = NULL;

	text += strspn(text, BLANKS);
	if (*text == '[' && (fault = parse_section(parser, &text)))
		return fault;
	if (is_over(text))
		return NULL;
	text += strspn(text, BLANKS);
	if (!isalpha((u8)*text))
		return "a line is [section], name = value, or a comment";
	if (!parser->section.length)
		return "a [section] line must come first";
	output_printf(&key, "%s.", output_string(&parser->section));
	size_t start = (size_t)(text - parser->text);
	text = take_name(text, "-_.", &key);
	parser->value_end = text + (*text == '=');
	if (*text != '=' && !is_over(text))
		return "an = must follow the name";
	if (*text == '=' && (fault = parse_value(parser, text + 1, &value)))
		return fault;
	vector_add(&parser->config->entries,
		   (struct config_entry){ copy_text(output_string(&key)),
					  *text == '=' ? copy_text(output_string(&value)) : NULL,
					  copy_text(parser->path), first_line, start,
					  (size_t)(parser->value_end - parser->text) });
	return NULL;
}

struct error *config_read_file(struct config *config, const char *path)
{
	size_t size;
	AUTO_FREE char *text = file_read(path, &size);
	struct parser parser = { .config = config, .path = path, .text = text, .rest = text };
	const char *fault = NULL;

	/* PERF_CONFIG=/dev/null is the usual way to have none, and after su the home may be
	 * another's. */
	if (!text)
		return errno == EISDIR || errno == EIO ? error_system("cannot read %s", path) :
							 NULL;
	if (strlen(text) < size)
		return error_new("%s has NUL bytes, as UTF-16 does. Save it as UTF-8.", path);
	for (char *line; !fault && (line = next_line(&parser));)
		fault = parse_line(&parser, line);
	output_free(&parser.section);
	return fault ? error_new("%s, line %d: %s. Correct or remove that line.", path,
				 parser.line_number, fault) :
		       NULL;
}

char *config_user_path(void)
{
	const char *home = getenv("HOME");

	return home && *home ? format_text("%s/.perfconfig", home) : NULL;
}

const char *config_system_path(void)
{
	return "/etc/perfconfig";
}

static bool is_switched_on(const char *variable)
{
	bool value = false;

	return config_parse_bool(getenv(variable) ?: "", &value) && value;
}

struct error *config_read(struct config *config)
{
	AUTO_FREE char *user = config_user_path();
	const char *only = getenv("PERF_CONFIG");

	if (only)
		return config_read_file(config, only);
	if (!is_switched_on("PERF_CONFIG_NOSYSTEM"))
		TRY(config_read_file(config, config_system_path()));
	return user && !is_switched_on("PERF_CONFIG_NOGLOBAL") ? config_read_file(config, user) :
								 NULL;
}

void config_free(struct config *config)
{
	vector_foreach(entry, &config->entries) {
		free(entry->key);
		free(entry->value);
		free(entry->path);
	}
	vector_free(&config->entries);
}

const struct config_entry *config_find(const struct config *config, const char *key)
{
	for (size_t i = config->entries.count; i--;)
		if (!strcasecmp(config->entries.items[i].key, key))
			return &config->entries.items[i];
	return NULL;
}

const char *config_text(const struct config *config, const char *key)
{
	const struct config_entry *entry = config_find(config, key);

	return entry ? entry->value ?: "true" : NULL;
}

bool config_parse_bool(const char *text, bool *value)
{
	static const char *const words[] = {
		"false", "true", "no", "yes", "off", "on", "0", "1", ""
	};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (!strcasecmp(text, words[i])) {
			*value = i % 2;
			return true;
		}
	}
	return false;
}

struct error *config_reject(const struct config_entry *entry, const char *fault)
{
	return error_new("%s, line %d: %s: %s. Correct or remove that line.", entry->path,
			 entry->line, entry->key, fault);
}
