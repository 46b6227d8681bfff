/* Man pages. */
#include "cmd/all_commands.h"
#include "cmd/dispatch.h"
#include "cmd/help.h"

static void print_line(struct output *out, const char *text)
{
	output_text(out, "\\&");
	for (; *text; text++) {
		if (*text == '-' || *text == '\\')
			output_text(out, *text == '-' ? "\\-" : "\\e");
		else if (*text != '`')
			output_char(out, *text);
	}
	output_char(out, '\n');
}

static void print_entry(struct output *out, const char *term, const char *text)
{
	output_text(out, ".TP\n.B\n");
	print_line(out, term);
	print_line(out, text);
}

static void print_options(struct output *out, const char *heading, const struct option *table,
			  bool lacking)
{
	SCOPED(free_scoped) option_vector options = { 0 };

	options_list(table, lacking, &options);
	if (options.count && heading)
		output_printf(out, ".SH %s\n", heading);
	vector_foreach(option, &options) {
		AUTO_OUTPUT struct output form = { 0 };

		option_print_form(&form, option);
		print_entry(out, output_string(&form), option->help);
	}
}

static void print_synopsis(struct output *out, const struct command *command)
{
	output_printf(out, ".B sear %s\n[OPTIONS]\n", command->name);
	print_line(out, command->arguments ?: "");
}

static void print_main_page(struct output *out)
{
	output_text(out, ".TH SEAR 1 \"\" \"sear " SEAR_VERSION
			 "\"\n.SH NAME\nsear \\- profile programs on Linux\n"
			 ".SH SYNOPSIS\n.B sear\n[OPTIONS] COMMAND [ARGUMENTS]\n.SH DESCRIPTION\n");
	print_line(out, "sear has the commands, options, text and perf.data files of perf. To "
			"start, run sear "
			"record -g ./program, and then sear report. sear test says what this "
			"machine can do.");
	output_text(out, ".SH COMMANDS\n");
	for (const struct command *const *each = commands; *each; each++) {
		AUTO_FREE char *page = format_text("sear-%s(1)", (*each)->name);

		print_entry(out, page, (*each)->summary);
	}
	print_options(out, "OPTIONS", global_options, false);
	output_text(
		out,
		".SH EXIT STATUS\n0 on success, 1 on failure, and 129 for a wrong command line.\n"
		"A command that runs a program gives the status of that.\n"
		".SH SEE ALSO\nThe manual, in share/doc/sear under the prefix of the "
		"installation.\n");
}

static void print_subcommands(struct output *out, const struct command *command)
{
	for (const struct command *const *each = command->subcommands; each && *each; each++) {
		output_printf(out, ".SH \"sear %s\"\n", (*each)->name);
		print_synopsis(out, *each);
		output_text(out, ".PP\n");
		print_line(out, (*each)->summary);
		if ((*each)->options != command->options)
			print_options(out, NULL, (*each)->options, false);
		print_subcommands(out, *each);
	}
}

void help_print_manual(struct output *out, const struct command *command)
{
	if (!command) {
		print_main_page(out);
		return;
	}
	output_printf(out,
		      ".TH \"SEAR-%s\" 1 \"\" \"sear " SEAR_VERSION
		      "\"\n.SH NAME\nsear-%s \\- %s\n.SH SYNOPSIS\n",
		      command->name, command->name, command->summary);
	print_synopsis(out, command);
	print_options(out, "OPTIONS", command->options, false);
	print_subcommands(out, command);
	print_options(out, "OPTIONS OF PERF THAT ARE REFUSED", command->options, true);
	output_text(out, ".SH SEE ALSO\n.BR sear (1)\n");
}
