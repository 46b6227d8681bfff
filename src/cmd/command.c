#include "cmd/command.h"

#include "base/text.h"

#include <sys/stat.h>
#include <unistd.h>

const char *debuginfod_choice(const struct invocation *invocation, const char *option)
{
	AUTO_FREE char *key = format_text("%s.debuginfod", invocation->name);
	const char *choice = option					   ?:
				     config_text(&invocation->config, key) ?:
				     config_text(&invocation->config, "core.debuginfod");
	bool on;

	if (option && !*option)
		return "system";
	if (choice && config_parse_bool(choice, &on))
		return on ? "system" : NULL;
	return choice;
}

struct error *configured_cache_limit(const struct invocation *invocation, u64 *limit)
{
	const struct config_entry *entry = config_find(&invocation->config, "buildid.max-size");

	return entry && !text_to_size(entry->value ?: "", limit) ?
		       config_reject(entry, "it must be a size such as 2G") :
		       NULL;
}

struct error *config_parse(const struct invocation *invocation, const char *key,
			   struct error *(*parse)(void *target, const char *value), void *target)
{
	const struct config_entry *entry = config_find(&invocation->config, key);
	struct error *cause = entry ? parse(target, entry->value ?: "true") : NULL;
	struct error *error = cause ? config_reject(entry, cause->message) : NULL;

	error_free(cause);
	return error;
}

static struct error *parse_choice(void *choice, const char *text)
{
	bool value;

	if (!config_parse_bool(text, &value))
		return error_new("it must be true or false");
	*(enum choice *)choice = value ? CHOICE_YES : CHOICE_NO;
	return NULL;
}

struct error *config_choice(const struct invocation *invocation, const char *key,
			    enum choice *choice)
{
	return *choice ? NULL : config_parse(invocation, key, parse_choice, choice);
}

void config_default(const struct invocation *invocation, const char *key, const char **text)
{
	*text = *text ?: config_text(&invocation->config, key);
}

const char *default_recording(void)
{
	struct stat status;

	return !fstat(STDOUT_FILENO, &status) && S_ISFIFO(status.st_mode) ? "-" : "perf.data";
}

const struct command *command_find_subcommand(const struct command *command, const char *word)
{
	for (const struct command *const *each = command->subcommands; each && *each; each++) {
		const char *own = strrchr((*each)->name, ' ') + 1;

		if (text_equal(own, word) ||
		    (command->abbreviates && strlen(word) > 2 && text_starts(own, word)))
			return *each;
	}
	return NULL;
}
