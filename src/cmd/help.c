#include "cmd/help.h"

#include "base/text.h"
#include "cmd/all_commands.h"
#include "cmd/dispatch.h"

#include <ctype.h>

#define HELP_COLUMN 30

struct help_settings {
	bool manual, bash, zsh, compatibility;
};

#define SETTINGS struct help_settings

static const struct option options[] = {
	FLAG(0, "roff", manual, "print the source of the man page"),
	FLAG(0, "bash", bash, "print the script that completes sear's words in bash"),
	FLAG(0, "zsh", zsh, "the same for zsh"),
	FLAG(0, "compatibility", compatibility, "list what perf has and sear lacks"),
	{ 0 },
};

static void print_options(struct output *out, const struct option *table)
{
	SCOPED(free_scoped) option_vector list = { 0 };

	options_list(table, false, &list);
	vector_foreach(option, &list) {
		AUTO_OUTPUT struct output form = { 0 };

		output_text(&form, option->letter ? "  " : "      ");
		option_print_form(&form, option);
		if (form.length >= HELP_COLUMN - 1)
			output_printf(&form, "\n%*s", HELP_COLUMN, "");
		output_printf(out, "%-*s%s\n", HELP_COLUMN, output_string(&form), option->help);
	}
}

void help_print_overview(struct output *out)
{
	output_text(out, "usage: sear [OPTIONS] COMMAND [ARGUMENTS]\n\nCommands:\n");
	for (const struct command *const *each = commands; *each; each++)
		output_printf(out, "  %-16s%s\n", (*each)->name, (*each)->summary);
	output_text(out, "\nOptions:\n");
	print_options(out, global_options);
	output_text(out, "\nTo start: sear run ./program\n");
}

void help_print_usage(struct output *out, const struct command *command)
{
	output_printf(out, "usage: sear %s [OPTIONS]%s%s\n\n%c%s.\n\n", command->name,
		      command->arguments ? " " : "", command->arguments ?: "",
		      toupper(*command->summary), command->summary + 1);
	print_options(out, command->options);
}

void help_print_compatibility(struct output *out)
{
	output_text(out, "| Command that sear lacks | What to do |\n|---|---|\n");
	for (const struct lacking_command *each = lacking_commands; each->name; each++)
		output_printf(out, "| `%s` | %s |\n", each->name, each->advice);
	output_text(out, "\n| Command | Option that sear lacks | What to do |\n|---|---|---|\n");
	for (const struct command *const *each = commands; *each; each++) {
		SCOPED(free_scoped) option_vector lacking = { 0 };

		options_list((*each)->options, true, &lacking);
		vector_foreach(option, &lacking)
			output_printf(out, "| `%s` | `--%s` | %s |\n", (*each)->name, option->name,
				      option->help);
	}
}

static struct error *run(struct invocation *invocation, void *own_settings)
{
	const struct help_settings *settings = own_settings;
	const struct command *command = NULL;
	struct output *out = invocation->out;

	if (invocation->words.count)
		TRY(command_find(invocation->words.items[0], &command));
	for (size_t i = 1; command && i < invocation->words.count; i++)
		command = command_find_subcommand(command, invocation->words.items[i]) ?: command;
	if (settings->manual)
		help_print_manual(out, command);
	else if (settings->bash)
		help_print_bash_completion(out);
	else if (settings->zsh)
		help_print_zsh_completion(out);
	else if (settings->compatibility)
		help_print_compatibility(out);
	else if (command)
		help_print_usage(out, command);
	else
		help_print_overview(out);
	return NULL;
}

const struct command help_command = {
	.name = "help",
	.summary = "show a command's options",
	.arguments = "[COMMAND]",
	.options = options,
	DEFAULTS(0),
	.run = run,
	.reads_no_config = true,
	.pages = true,
};
