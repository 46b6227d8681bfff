#include "base/file.h"
#include "base/text.h"
#include "binary/cache.h"
#include "cmd/command.h"

#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#define EXIT_USAGE 129 /* as in perf */

static const struct command *const commands[] = {
	&record_command,	&report_command,  &annotate_command, &top_command,
	&diff_command,		&export_command,  &mem_command,	     &script_command,
	&sched_command,		&trace_command,	  &probe_command,    &stat_command,
	&list_command,		&config_command,  &evlist_command,   &buildid_list_command,
	&buildid_cache_command, &archive_command, &inject_command,
};

struct global_settings {
	const char *cache, *vendor_events;
	word_list debug;
	bool version, list_commands, no_pager;
};

#define SETTINGS struct global_settings

static const struct option global_options[] = {
	TEXT(0, "buildid-dir", cache, "DIR",
	     "the cache of binaries (PERF_BUILDID_DIR, or ~/.debug)"),
	TEXT(0, "pmu-events", vendor_events, "DIR",
	     "vendor events and metrics, as in the kernel's pmu-events"),
	OPTION(LIST, 0, "debug", debug, "WHAT",
	       "kmaps: list the kernel's mappings; verbose[=N]: as -v"),
	FLAG(0, "no-pager", no_pager, "write straight to the terminal, as sear always does"),
	FLAG(0, "list-cmds", list_commands, "list the commands"),
	FLAG('v', "version", version, "print the version"),
	{ 0 },
};

static void print_overview(struct output *out)
{
	output_text(out, "usage: sear [OPTIONS] COMMAND [ARGUMENTS]\n\nCommands:\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		output_printf(out, "  %-16s%s\n", commands[i]->name, commands[i]->summary);
	output_printf(out, "  %-16s%s\n  %-16s%s\n", "help", "show a command's options", "version",
		      "print the version");
	output_text(out, "\nOptions:\n");
	options_print_help(out, global_options);
	output_text(out, "\nTo start: sear record -g ./program, and then: sear report\n");
}

static void print_usage(struct output *out, const struct command *command)
{
	output_printf(out, "usage: sear %s [OPTIONS]%s%s\n\n%c%s.\n\n", command->name,
		      command->arguments ? " " : "", command->arguments ?: "",
		      command->summary[0] - 'a' + 'A', command->summary + 1);
	options_print_help(out, command->options);
}

static struct error *find_command(const char *name, const struct command **command)
{
	struct suggestion suggestion = { .word = name };

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		*command = commands[i];
		if (text_equal(commands[i]->name, name))
			return NULL;
		suggestion_offer(&suggestion, commands[i]->name);
	}
	if (suggestion.best)
		return error_new("the command '%s' is not supported. Did you mean '%s'?", name,
				 suggestion.best);
	return error_new("the command '%s' is not supported. `sear help` lists those that are.",
			 name);
}

static const struct command *find_subcommand(const struct command *command,
					     const struct parsed_words *parsed)
{
	for (const struct command *const *each = command->subcommands;
	     each && *each && parsed->words.count && !parsed->after_dashes; each++)
		if (text_equal(strchr((*each)->name, ' ') + 1, parsed->words.items[0]))
			return *each;
	return NULL;
}

static struct error *run_command(const struct command *command, char *const *argv, void *settings,
				 struct invocation *invocation)
{
	SCOPED(free_scoped) struct parsed_words parsed = { 0 };
	struct error *error =
		options_parse(command->options, argv, command->runs_program, settings, &parsed);
	const struct command *subcommand = error ? NULL : find_subcommand(command, &parsed);

	invocation->words = parsed.words;
	if (subcommand) {
		error = run_command(subcommand, (char *const *)parsed.words.items + 1, settings,
				    invocation);
		options_free(subcommand->options, settings);
		return error;
	}
	if (parsed.help)
		print_usage(invocation->out, command);
	else if (parsed.list)
		options_print_names(invocation->out, command->options);
	else if (!error && parsed.words.count && !command->arguments)
		error = error_usage("%s does not take the word '%s'", command->name,
				    parsed.words.items[0]);
	else if (!error)
		error = command->run(invocation, settings);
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

	const char *configured =
		getenv("PERF_BUILDID_DIR") ? NULL : config_text(&invocation->config, "buildid.dir");
	AUTO_FREE char *cache = cache_directory(settings->cache ?: configured);

	invocation->name = command->name;
	invocation->cache = cache;
	invocation->vendor_events = settings->vendor_events ?: getenv("SEAR_PMU_EVENTS");
	config_default(invocation, "core.pmu-events", &invocation->vendor_events);

	AUTO_FREE void *own_settings = copy_bytes(command->defaults, command->settings_size);
	struct error *error = run_command(command, argv, own_settings, invocation);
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

static struct error *dispatch(const struct global_settings *settings,
			      const struct parsed_words *parsed, struct invocation *invocation)
{
	char *const *words = (char *const *)parsed->words.items;
	bool help = parsed->help || !words[0] || text_equal(words[0], "help");
	const struct command *command;

	if (parsed->list) {
		options_print_names(invocation->out, global_options);
	} else if (settings->list_commands) {
		for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
			output_printf(invocation->out, "%s ", commands[i]->name);
		output_text(invocation->out, "help version\n");
	} else if (settings->version || (words[0] && text_equal(words[0], "version"))) {
		output_text(invocation->out, "sear version " SEAR_VERSION "\n");
	} else if (help && parsed->words.count < 2) {
		print_overview(invocation->out);
		invocation->exit_code = !words[0] && !parsed->help;
	} else {
		TRY(find_command(words[help], &command));
		vector_foreach(list, &settings->debug)
			TRY(parse_debug(*list, invocation));
		if (!help)
			return run_configured(command, words + 1, settings, invocation);
		print_usage(invocation->out, command);
	}
	return NULL;
}

/* Binaries are mapped, so one that shrinks while we read it shows as a bus error. */
static void report_bus_error(UNUSED int signal)
{
	die("sear: a binary was cut short while it was being read. Run the command again.\n");
}

int main(int argc, char **argv)
{
	struct output out = output_to(STDOUT_FILENO, "standard output");
	struct invocation invocation = { .argv = argv,
					 .out = &out,
					 .host = host_from_environment() };
	struct global_settings settings = { 0 };
	struct parsed_words parsed = { 0 };

	/* Blocks of records come and go all the time; giving each back to the kernel costs page
	 * faults. */
	mallopt(M_MMAP_THRESHOLD, 16 * MIB);
	mallopt(M_TRIM_THRESHOLD, 64 * MIB);
	mallopt(M_TOP_PAD, MIB);
	sigaction(SIGBUS, &(struct sigaction){ .sa_handler = report_bus_error }, NULL);

	struct error *error =
		options_parse(global_options, argv + (argc > 0), true, &settings, &parsed);
	error = error ?: dispatch(&settings, &parsed, &invocation);
	error = error_first(error, output_finish(&out));
	if (error) {
		notice("sear: %s", error->message);
		invocation.exit_code = error->usage		? EXIT_USAGE :
				       invocation.exit_code > 1 ? invocation.exit_code :
								  failure_status();
	}
	error_free(error);
	config_free(&invocation.config);
	options_free(global_options, &settings);
	vector_free(&parsed.words);
	return invocation.exit_code;
}
