#include "base/config_edit.h"
#include "base/text.h"
#include "cmd/command.h"

struct config_settings {
	bool list, user, system;
};

#define SETTINGS struct config_settings

static const struct option options[] = {
	FLAG('l', "list", list, "list all the settings"),
	FLAG(0, "user", user, "use only ~/.perfconfig"),
	FLAG(0, "system", system, "use only /etc/perfconfig"),
	{ 0 },
};

static void print_entry(struct output *out, const struct config_entry *entry)
{
	output_printable(out, entry->key);
	output_char(out, '=');
	output_printable(out, entry->value ?: "true");
	output_char(out, '\n');
}

/* With no key, all of them: each once, with its last value, in the place of its first. */
static struct error *print_settings(struct output *out, const char *only_path, const char *key)
{
	SCOPED(config_free) struct config config = { 0 };
	SCOPED(text_vector_free) text_vector printed = { 0 };

	TRY(only_path ? config_read_file(&config, only_path) : config_read(&config));
	vector_foreach(entry, &config.entries) {
		if ((key && strcasecmp(key, entry->key) != 0) ||
		    text_vector_has(&printed, entry->key))
			continue;
		vector_add(&printed, copy_text(entry->key));
		print_entry(out, config_find(&config, entry->key));
	}
	return NULL;
}

static struct error *run(struct invocation *invocation, void *own_settings)
{
	const struct config_settings *settings = own_settings;
	AUTO_FREE char *user = config_user_path();
	const char *only = settings->system ? config_system_path() :
			   settings->user   ? user :
					      getenv("PERF_CONFIG");

	if (settings->user && settings->system)
		return error_usage("--user and --system cannot go together");
	if (settings->list && invocation->words.count)
		return error_usage("--list takes no keys");
	if (!only && !user)
		return error_new("HOME is not set, so there is no file of the user's. Set it, or "
				 "PERF_CONFIG.");
	if (!invocation->words.count)
		return print_settings(invocation->out, only, NULL);
	vector_foreach(word, &invocation->words) {
		AUTO_FREE char *key = copy_text_part(*word, strcspn(*word, "="));
		const char *value = strchr(*word, '=');

		TRY(config_check_key(key));
		TRY(value ? config_set(only ?: user, key, value + 1) :
			    print_settings(invocation->out, only, key));
	}
	return NULL;
}

const struct command config_command = {
	.name = "config",
	.summary = "show or change the settings in perf's configuration files",
	.arguments = "[SECTION.NAME[=VALUE]]...",
	.options = options,
	DEFAULTS(0),
	.run = run,
	.reads_no_config = true,
};
