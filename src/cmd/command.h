/* A command is its option table and a function. main() parses the options and prints any error. */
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
	const char *cache;
	bool debug_kernel_maps;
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
	bool runs_program; /* options end at the first other word */
};

#define DEFAULTS(...) \
	.defaults = &(const SETTINGS){ __VA_ARGS__ }, .settings_size = sizeof(SETTINGS)

/* The URLs that --debuginfod or the configuration ask for, "system" for those of the environment,
 * or NULL. */
const char *debuginfod_choice(const struct invocation *invocation, const char *option);
/* The limit that buildid.max-size sets, or 0. */
FALLIBLE struct error *configured_cache_limit(const struct invocation *invocation, u64 *limit);

extern const struct command archive_command, buildid_cache_command, buildid_list_command,
	evlist_command, record_command, report_command, script_command;
