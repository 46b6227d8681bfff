/* What the tables of commands and options say, in each form in which users meet it. */
#pragma once

#include "cmd/command.h"

void help_print_overview(struct output *out);
void help_print_usage(struct output *out, const struct command *command);
/* With no command, the page of sear itself. */
void help_print_manual(struct output *out, const struct command *command);
void help_print_bash_completion(struct output *out);
void help_print_zsh_completion(struct output *out);
/* The part of docs/compatibility.md that lists what is lacking. */
void help_print_compatibility(struct output *out);
