#include "base/config_edit.h"

#include "base/file.h"
#include "base/output.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

struct error *config_check_key(const char *key)
{
	const char *dot = strrchr(key, '.');
	bool valid = dot && dot > key && isalpha((u8)dot[1]);

	for (const char *at = key; *at; at++)
		valid &= isalnum((u8)*at) || strchr("-_.", *at);
	return valid ? NULL :
		       error_usage("'%s' is not a key. A key is a section and a name, as in "
				   "report.children.",
				   key);
}

static void add_assignment(struct output *out, const char *name, const char *value)
{
	bool quoted = strpbrk(value, "#;") || isspace((u8)*value) || text_ends(value, " ");

	output_printf(out, "%s = %s", name, quoted ? "\"" : "");
	for (; *value; value++) {
		output_text(out, strchr("\n\t\\\"", *value) ? "\\" : "");
		output_char(out, (char)(*value == '\n' ? 'n' : *value == '\t' ? 't' : *value));
	}
	output_text(out, quoted ? "\"" : "");
}

static const struct config_entry *last_in_section(const struct config *config, const char *key,
						  size_t section_length)
{
	const struct config_entry *last = NULL;

	vector_foreach(entry, &config->entries)
		if (!strncasecmp(entry->key, key, section_length + 1) &&
		    !strchr(entry->key + section_length + 1, '.'))
			last = entry;
	return last;
}

static void edit(const struct config *config, const char *old, const char *key, const char *value,
		 struct output *text)
{
	const char *name = strrchr(key, '.') + 1, *line_end = strstr(old, "\r\n") ? "\r\n" : "\n";
	size_t section_length = (size_t)(name - 1 - key);
	const struct config_entry *same = config_find(config, key),
				  *neighbour = last_in_section(config, key, section_length);
	size_t start = same	 ? same->start :
		       neighbour ? neighbour->end + strcspn(old + neighbour->end, "\r\n") :
				   strlen(old);

	output_bytes(text, old, start);
	if (!same && !neighbour)
		output_printf(text, "%s[%.*s]", start && old[start - 1] != '\n' ? line_end : "",
			      (int)section_length, key);
	if (!same)
		output_printf(text, "%s\t", line_end);
	add_assignment(text, name, value);
	output_text(text, same ? old + same->end : old[start] ? old + start : line_end);
}

struct error *config_set(const char *path, const char *key, const char *value)
{
	SCOPED(config_free) struct config config = { 0 };
	AUTO_OUTPUT struct output text = { 0 };
	/* A link, as to a repository of settings, stays a link. */
	AUTO_FREE char *real = realpath(path, NULL);
	AUTO_FREE char *old = file_read(path, NULL);
	struct stat status = { .st_mode = 0644 };
	struct new_file file;

	if (!old && errno != ENOENT)
		return error_system("cannot change %s", path);
	TRY(config_read_file(&config, path));
	edit(&config, old ?: "", key, value, &text);
	stat(path, &status);
	TRY(new_file_begin(&file, real ?: path, status.st_mode & 0777));
	return new_file_end(&file,
			    file_write_all(file.fd, text.data, text.length) && !fsync(file.fd));
}
