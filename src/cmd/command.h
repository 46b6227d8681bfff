/* A command is its option table and a function. dispatch() parses the options and prints any error.
 */
#pragma once

#include "base/config.h"
#include "cmd/options.h"
#include "kernel/host.h"

struct invocation {
	char *const *argv; /* the whole command line */
	word_list words; /* the command's arguments, followed by a NULL */
	struct output *out;
	struct host host;
	const char *name; /* of the command */
	struct config config;
	const char *cache; /* empty if there is no place for one */
	const char *vendor_events; /* a directory, or NULL */
	bool debug_kernel_maps;
	enum choice pager;
	bool only_reads; /* all that the command makes is its output */
	int verbosity; /* from --debug */
	int exit_code; /* a command may set it, with or without an error */
};

struct command {
	const char *name;
	const char *summary;
	const char *arguments; /* for the usage line; NULL if it takes none */
	const struct option *options;
	/* The settings start as a copy of the defaults. */
	const void *defaults;
	size_t settings_size;
	struct error *(*run)(struct invocation *invocation, void *settings);
	/* Ended by NULL. They are named "command word", and go on with the settings as they stand.
	 */
	const struct command *const *subcommands;
	int failure_status; /* if it is not 1, which then means something else */
	bool reads_no_config; /* so that it still works when a file is bad */
	bool pages; /* its output is text for reading, so a terminal gets it through a pager */
	bool abbreviates; /* three letters will do for a subcommand */
	bool runs_program; /* options end at the first other word */
};

#define DEFAULTS(...) \
	.defaults = &(const SETTINGS){ __VA_ARGS__ }, .settings_size = sizeof(SETTINGS)

/* The URLs that --debuginfod or the configuration ask for, "system" for those of the environment,
 * or NULL. */
const char *debuginfod_choice(const struct invocation *invocation, const char *option);
/* The limit that buildid.max-size sets, or 0. */
FALLIBLE struct error *configured_cache_limit(const struct invocation *invocation, u64 *limit);

/* These give a setting its value from the configuration, unless the command line has given it one.
 */
FALLIBLE struct error *config_choice(const struct invocation *invocation, const char *key,
				     enum choice *choice);
void config_default(const struct invocation *invocation, const char *key, const char **text);
/* If the key is set: passes its value to a parser, and names the line in any error. */
FALLIBLE struct error *config_parse(const struct invocation *invocation, const char *key,
				    struct error *(*parse)(void *target, const char *value),
				    void *target);

/* "-" if standard output is a pipe, as in perf, and else "perf.data". */
const char *default_recording(void);

/* By its own word. NULL if the command has none such. */
const struct command *command_find_subcommand(const struct command *command, const char *word);
