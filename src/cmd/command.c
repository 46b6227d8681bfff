#include "cmd/command.h"

#include "base/text.h"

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
