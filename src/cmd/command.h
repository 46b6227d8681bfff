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
	const char *vendor_events; /* a directory, or NULL */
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
	/* Ended by NULL. They are named "command word", and go on with the settings as they stand.
	 */
	const struct command *const *subcommands;
	int failure_status; /* if it is not 1, which then means something else */
	bool reads_no_config; /* so that it still works when a file is bad */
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

extern const struct command sched_command, trace_command, probe_command, mem_command, diff_command,
	export_command, annotate_command, top_command, config_command, list_command, stat_command,
	archive_command, buildid_cache_command, buildid_list_command, evlist_command,
	record_command, inject_command, report_command, script_command;
