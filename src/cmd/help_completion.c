/* Completion for bash and zsh. */
#include "cmd/all_commands.h"
#include "cmd/dispatch.h"
#include "cmd/help.h"

typedef void word_printer(struct output *out, const char *prefix, const char *word,
			  const char *help);

static void print_bare(struct output *out, const char *prefix, const char *word,
		       UNUSED const char *help)
{
	output_printf(out, " %s%s", prefix, word);
}

static void print_described(struct output *out, const char *prefix, const char *word,
			    const char *help)
{
	output_printf(out, "\n\t\t\t'%s%s:", prefix, word);
	for (; *help; help++)
		if (*help == '\'')
			output_text(out, "'\\''");
		else
			output_char(out, *help);
	output_char(out, '\'');
}

static void print_case(struct output *out, const char *name, const struct option *table,
		       const struct command *const *further, word_printer *print)
{
	SCOPED(free_scoped) option_vector options = { 0 };

	options_list(table, false, &options);
	output_printf(out, "\t'%s')\n\t\toptions=(", name);
	vector_foreach(option, &options)
		if (option->name)
			print(out, "--", option->name, option->help);
	output_text(out, " )\n\t\tfurther=(");
	for (const struct command *const *each = further; each && *each; each++)
		print(out, "", (*each)->name + (*name ? strlen(name) + 1 : 0), (*each)->summary);
	output_text(out, " ) ;;\n");
}

static void print_cases(struct output *out, const struct command *const *each, word_printer *print)
{
	for (; each && *each; each++) {
		print_case(out, (*each)->name, (*each)->options, (*each)->subcommands, print);
		print_cases(out, (*each)->subcommands, print);
	}
}

/* A function that sets two arrays for a command's name, or fails. Both shells read it. */
static void print_tables(struct output *out, word_printer *print)
{
	output_text(out, "_sear_words() {\n\tcase $1 in\n");
	print_case(out, "", global_options, commands, print);
	print_cases(out, commands, print);
	output_text(out, "\t*) return 1 ;;\n\tesac\n}\n\n");
}

#define FIND_COMMAND(words)                                                  \
	"\tlocal name= word\n\tlocal -a options further\n\t_sear_words ''\n" \
	"\tfor word in " words "; do\n"                                      \
	"\t\t_sear_words \"${name:+$name }$word\" && name=${name:+$name }$word\n\tdone\n"

void help_print_bash_completion(struct output *out)
{
	print_tables(out, print_bare);
	output_text(
		out,
		"_sear() {\n" FIND_COMMAND(
			"\"${COMP_WORDS[@]:1:COMP_CWORD-1}\"") "\tword=${COMP_WORDS[COMP_CWORD]}\n"
							       "\t[[ $word == -* ]] && "
							       "further=(\"${options[@]}\")\n"
							       "\tmapfile -t COMPREPLY < <(compgen "
							       "-W \"${further[*]}\" -- "
							       "\"$word\")\n"
							       "}\n\ncomplete -o default -F _sear "
							       "sear\n");
}

void help_print_zsh_completion(struct output *out)
{
	output_text(out, "#compdef sear\n\n");
	print_tables(out, print_described);
	output_text(out, "_sear() {\n" FIND_COMMAND(
				 "${words[2,CURRENT-1]}") "\tif [[ $PREFIX == -* ]]; "
							  "then\n\t\t_describe option options\n"
							  "\telse\n\t\t_describe command further "
							  "|| _files\n\tfi\n}\n\n_sear \"$@\"\n");
}
