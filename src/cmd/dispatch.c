#include "cmd/dispatch.h"

#include "base/text.h"
#include "cmd/all_commands.h"
#include "cmd/help.h"
#include "cmd/home.h"
#include "cmd/pager.h"
#include "cmd/process.h"

#include <errno.h>
#include <unistd.h>

#define EXIT_USAGE 129 /* as in perf */

struct global_settings {
	const char *cache, *vendor_events;
	word_list debug;
	bool version, list_commands, no_pager, pager;
};

#define SETTINGS struct global_settings

const struct option global_options[] = {
	TEXT(0, "buildid-dir", cache, "DIR",
	     "the cache of binaries (PERF_BUILDID_DIR, or ~/.debug)"),
	TEXT(0, "pmu-events", vendor_events, "DIR",
	     "vendor events and metrics, as in the kernel's pmu-events"),
	OPTION(LIST, 0, "debug", debug, "WHAT",
	       "kmaps: list the kernel's mappings; verbose[=N]: as -v"),
	FLAG(0, "no-pager", no_pager, "write straight to the terminal"),
	FLAG('p', "paginate", pager, "use the pager even where the configuration turns it off"),
	FLAG(0, "list-cmds", list_commands, "list the commands"),
	FLAG('v', "version", version, "print the version"),
	{ 0 },
};

static struct error *start(const struct command *command, void *settings,
			   struct invocation *invocation)
{
	invocation->only_reads = command->pages;
	if (command->pages && invocation->pager != CHOICE_NO)
		TRY(pager_prepare(invocation, invocation->pager == CHOICE_YES));
	return command->run(invocation, settings);
}

static struct error *run_with_options(const struct command *command, char *const *argv,
				      void *settings, struct invocation *invocation)
{
	SCOPED(free_scoped) struct parsed_words parsed = { 0 };
	struct error *error =
		options_parse(command->options, argv, command->runs_program, settings, &parsed);
	const struct command *subcommand =
		error || !parsed.words.count || parsed.after_dashes ?
			NULL :
			command_find_subcommand(command, parsed.words.items[0]);

	invocation->words = parsed.words;
	if (subcommand) {
		error = run_with_options(subcommand, (char *const *)parsed.words.items + 1,
					 settings, invocation);
		options_free(subcommand->options, settings);
		return error;
	}
	if (parsed.help)
		help_print_usage(invocation->out, command);
	else if (parsed.list)
		options_print_names(invocation->out, command->options);
	else if (!error && parsed.words.count && !command->arguments)
		error = error_usage("%s does not take the word '%s'", command->name,
				    parsed.words.items[0]);
	else if (!error)
		error = start(command, settings, invocation);
	return error && error->usage ?
		       error_advise(error, "`sear %s -h` lists the options.", command->name) :
		       error;
}

static struct error *run_configured(const struct command *command, char *const *argv,
				    const struct global_settings *settings,
				    struct invocation *invocation)
{
	if (command->failure_status)
		set_failure_status(command->failure_status);
	if (!command->reads_no_config)
		TRY(config_read(&invocation->config));

	AUTO_FREE char *cache = NULL, *vendor_events = NULL;

	TRY(home_find_cache(settings->cache		       ?:
				    getenv("PERF_BUILDID_DIR") ?:
				    config_text(&invocation->config, "buildid.dir"),
			    &cache));
	TRY(home_expand(settings->vendor_events		  ?:
				getenv("SEAR_PMU_EVENTS") ?:
				config_text(&invocation->config, "core.pmu-events"),
			&vendor_events));
	invocation->name = command->name;
	invocation->pager = settings->no_pager ? CHOICE_NO :
			    settings->pager    ? CHOICE_YES :
						 CHOICE_UNSET;
	invocation->cache = cache;
	invocation->vendor_events = vendor_events;

	AUTO_FREE void *own_settings = copy_bytes(command->defaults, command->settings_size);
	struct error *error = run_with_options(command, argv, own_settings, invocation);
	options_free(command->options, own_settings);
	return error;
}

static struct error *parse_debug(const char *list, struct invocation *invocation)
{
	SCOPED(text_vector_free) text_vector settings = { 0 };

	text_split(list, ",", &settings);
	vector_foreach(setting, &settings) {
		char *value = *setting;
		const char *name = strsep(&value, "=");
		int level = 1;

		if ((value && !text_to_int(value, &level)) ||
		    (!text_equal(name, "kmaps") && !text_equal(name, "verbose")))
			return error_usage(
				"--debug does not support '%s'. It takes kmaps and verbose[=N].",
				name);
		if (text_equal(name, "kmaps"))
			invocation->debug_kernel_maps = level;
		else
			invocation->verbosity = level;
	}
	return NULL;
}

static struct error *run_words(const struct global_settings *settings,
			       const struct parsed_words *parsed, struct invocation *invocation)
{
	char *const *words = (char *const *)parsed->words.items;
	const struct command *command;

	if (parsed->list) {
		options_print_names(invocation->out, global_options);
	} else if (settings->list_commands) {
		for (const struct command *const *each = commands; *each; each++)
			output_printf(invocation->out, "%s%c", (*each)->name, each[1] ? ' ' : '\n');
	} else if (settings->version || (words[0] && !parsed->help)) {
		TRY(command_find(settings->version ? "version" : words[0], &command));
		vector_foreach(list, &settings->debug)
			TRY(parse_debug(*list, invocation));
		return run_configured(command, settings->version ? words : words + 1, settings,
				      invocation);
	} else {
		help_print_overview(invocation->out);
		invocation->exit_code = !parsed->help;
	}
	return NULL;
}

int dispatch(char *const *argv)
{
	struct output out = output_to(STDOUT_FILENO, "standard output");
	struct signal_watch signals = { 0 };
	struct notices notices = { .fd = STDERR_FILENO, .signals = &signals };
	struct invocation invocation = { .argv = argv,
					 .out = &out,
					 .host = host_from_environment(&notices) };
	struct global_settings settings = { 0 };
	struct parsed_words parsed = { 0 };
	struct error *error = options_parse(global_options, argv + 1, true, &settings, &parsed);

	invocation.host.signals = &signals;
	/* Counters take descriptors by the CPU and thread, and each binary may stay open. */
	invocation.host.workload_file_limit = process_raise_file_limit();
	error = error ?: run_words(&settings, &parsed, &invocation);
	error = error_first(error, output_finish(&out));
	/* Where SIGPIPE is ignored, a closed pipe still means that the reader has had enough. */
	if (error && !(error->number == EPIPE && invocation.only_reads)) {
		notice(&notices, "sear: %s", error->message);
		invocation.exit_code = error->usage		? EXIT_USAGE :
				       invocation.exit_code > 1 ? invocation.exit_code :
								  failure_status();
	}
	pager_finish();
	error_free(error);
	config_free(&invocation.config);
	options_free(global_options, &settings);
	vector_free(&parsed.words);
	return invocation.exit_code;
}
