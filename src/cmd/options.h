/*
 * Command-line options as tables, parsed the way perf does it: -abc, -xVALUE, --name=VALUE, any
 * unambiguous start of a long name, and --no-name. Help and --list-opts come from the same tables.
 */
#pragma once

#include "base/error.h"
#include "base/output.h"
#include "kernel/selector.h"

enum option_kind {
	OPTION_END,
	OPTION_LACKING, /* one of perf's that is refused, with its help as the advice */
	OPTION_MET, /* one of perf's that asks for what sear does in any case; nothing is stored */
	OPTION_FLAG, /* bool */
	OPTION_CHOICE, /* enum choice: unset until it is given or negated */
	OPTION_COUNT, /* int */
	OPTION_MET_VALUE, /* as OPTION_MET, with a value */
	OPTION_INT, /* int */
	OPTION_TEXT, /* const char * */
	OPTION_ATTACHED_TEXT, /* const char *: only -xVALUE or --name=VALUE gives a value, else it
				 is "" */
	OPTION_MET_ATTACHED, /* as OPTION_MET, with such a value */
	OPTION_SWITCH_TEXT, /* const char *: the same, but --no-name makes it OPTION_NEGATED */
	OPTION_TEXT_IF_ANY, /* const char *: it is "" if no word, or another option, follows */
	OPTION_LIST, /* word_list: each use adds a value */
	OPTION_SEQUENCE, /* word_list: each use adds the option's name and a value, where order
			    matters. Without a value_name it takes no value, and adds NULL */
	OPTION_WORDS, /* word_list: it takes all the words up to the next option */
	OPTION_TABLE, /* more options, for a struct at this offset */
};

extern const char OPTION_NEGATED[];

typedef VECTOR(const char *) word_list;

struct option {
	enum option_kind kind;
	char letter; /* or 0 */
	const char *name; /* or NULL */
	size_t offset; /* of the value in the command's settings */
	const char *value_name;
	const char *help;
	const struct option *table;
};

/* For a file that defines SETTINGS as the struct that its table fills in. */
#define OPTION(kind, letter, name, field, value_name, help)                                    \
	{                                                                                      \
		OPTION_##kind, letter, name, offsetof(SETTINGS, field), value_name, help, NULL \
	}
#define FLAG(letter, name, field, help) OPTION(FLAG, letter, name, field, NULL, help)
#define CHOICE(letter, name, field, help) OPTION(CHOICE, letter, name, field, NULL, help)
#define TEXT(letter, name, field, value_name, help) \
	OPTION(TEXT, letter, name, field, value_name, help)
#define INCLUDE(options, field)                                                       \
	{                                                                             \
		OPTION_TABLE, 0, NULL, offsetof(SETTINGS, field), NULL, NULL, options \
	}

struct parsed_words {
	word_list words; /* those that are not options, followed by a NULL that is not counted */
	bool help, list;
	bool after_dashes; /* the first word came after "--" */
};

/* With `first_word_ends`, all from the first plain word on is left alone: it is a command to run.
 */
FALLIBLE struct error *options_parse(const struct option *table, char *const *argv,
				     bool first_word_ends, void *settings,
				     struct parsed_words *parsed);
/* Frees the lists in the settings. */
void options_free(const struct option *table, void *settings);

typedef VECTOR(struct option) option_vector;

/* Adds the options that work, or those that are lacking, each once. */
void options_list(const struct option *table, bool lacking, option_vector *options);
/* As in "-i, --input FILE". */
void option_print_form(struct output *out, const struct option *option);
void options_print_names(struct output *out, const struct option *table);
