#include "cmd/options.h"

#include "base/text.h"

const char OPTION_NEGATED[] = "no";

struct parser {
	option_vector options;
	char *const *argv;
	char *settings;
};

static void flatten(const struct option *table, size_t base, option_vector *options)
{
	for (; table->kind; table++) {
		struct option option = *table;

		option.offset += base;
		if (option.kind == OPTION_TABLE)
			flatten(option.table, option.offset, options);
		else
			vector_add(options, option);
	}
}

static bool takes_value(const struct option *option)
{
	return option->kind >= OPTION_MET_VALUE &&
	       (option->kind != OPTION_SEQUENCE || option->value_name);
}

static bool is_met(const struct option *option)
{
	return option->kind == OPTION_MET || option->kind == OPTION_MET_VALUE ||
	       option->kind == OPTION_MET_ATTACHED;
}

static bool value_is_optional(const struct option *option)
{
	return option->kind >= OPTION_ATTACHED_TEXT && option->kind <= OPTION_TEXT_IF_ANY;
}

static struct error *misused(const struct option *option, const char *fault)
{
	return option->name ? error_usage("the option --%s %s", option->name, fault) :
			      error_usage("the option -%c %s", option->letter, fault);
}

static struct error *refuse(const struct option *option)
{
	if (option->letter)
		return error_usage("the option --%s (-%c) is not supported. %s", option->name,
				   option->letter, option->help);
	return error_usage("the option --%s is not supported. %s", option->name, option->help);
}

static void negate(const struct option *option, void *value)
{
	if (option->kind == OPTION_FLAG)
		*(bool *)value = false;
	else if (option->kind == OPTION_CHOICE)
		*(enum choice *)value = CHOICE_NO;
	else if (option->kind == OPTION_COUNT || option->kind == OPTION_INT)
		*(int *)value = 0;
	else if (option->kind >= OPTION_LIST)
		((word_list *)value)->count = 0;
	else
		*(const char **)value = option->kind == OPTION_SWITCH_TEXT ? OPTION_NEGATED : NULL;
}

static void add_to_list(word_list *list, const struct option *option, const char *text)
{
	if (option->kind == OPTION_SEQUENCE)
		vector_add(list, option->name);
	vector_add(list, text);
}

/* `text` is the value that was attached to the option, or NULL. */
static struct error *apply(struct parser *parser, const struct option *option, const char *text)
{
	void *value = parser->settings + option->offset;
	const char *next = *parser->argv;

	if (!text && takes_value(option) && next &&
	    (!value_is_optional(option) || (option->kind == OPTION_TEXT_IF_ANY && *next != '-')))
		text = *parser->argv++;
	if (is_met(option))
		return !text && option->kind == OPTION_MET_VALUE ?
			       misused(option, "needs a value") :
			       NULL;
	if (option->kind == OPTION_FLAG)
		*(bool *)value = true;
	else if (option->kind == OPTION_CHOICE)
		*(enum choice *)value = CHOICE_YES;
	else if (option->kind == OPTION_COUNT)
		++*(int *)value;
	else if (value_is_optional(option))
		*(const char **)value = text ?: "";
	else if (!text && takes_value(option))
		return misused(option, "needs a value");
	else if (option->kind == OPTION_TEXT)
		*(const char **)value = text;
	else if (option->kind >= OPTION_LIST)
		add_to_list(value, option, text);
	else if (!text_to_int(text, value))
		return misused(option, "takes a whole number");
	while (option->kind == OPTION_WORDS && *parser->argv && **parser->argv != '-')
		add_to_list(value, option, *parser->argv++);
	return NULL;
}

static struct error *parse_letters(struct parser *parser, const char *letters, bool *help)
{
	for (; *letters; letters++) {
		const struct option *found = NULL;

		vector_foreach(option, &parser->options)
			found = option->letter == *letters ? option : found;
		*help |= !found && *letters == 'h';
		if (!found)
			return *help ? NULL :
				       error_usage("the option -%c is not supported", *letters);
		if (found->kind == OPTION_LACKING)
			return refuse(found);
		if (takes_value(found))
			return apply(parser, found, letters[1] ? letters + 1 : NULL);
		TRY(apply(parser, found, NULL));
	}
	return NULL;
}

enum match { NO_MATCH, START_MATCHES, WHOLE_MATCHES };

static enum match match(const char *name, const char *typed)
{
	return text_equal(name, typed)		  ? WHOLE_MATCHES :
	       *typed && text_starts(name, typed) ? START_MATCHES :
						    NO_MATCH;
}

/* A name is negated by adding "no-", or by leaving it out if the name has it. */
static enum match match_negated(const char *name, const char *typed)
{
	if (text_starts(name, "no-"))
		return match(name + strlen("no-"), typed) == WHOLE_MATCHES ? WHOLE_MATCHES :
									     NO_MATCH;
	return text_starts(typed, "no-") ? match(name, typed + strlen("no-")) : NO_MATCH;
}

/* Leaves `found` alone if no option has that name, or one near it. */
static struct error *find_long(const struct parser *parser, const char *typed,
			       const struct option **found, bool *negated)
{
	struct suggestion suggestion = { .word = typed };
	const struct option *rival = NULL;
	int best = 0;

	vector_foreach(option, &parser->options) {
		if (!option->name)
			continue;
		enum match plain = match(option->name, typed),
			   negative = match_negated(option->name, typed);
		int score = MAX(2 * (int)plain, 2 * (int)negative - (negative == WHOLE_MATCHES));

		if (option->kind != OPTION_LACKING)
			suggestion_offer(&suggestion, option->name);
		if (score && score == best &&
		    (is_met(option) || (*found)->offset != option->offset ||
		     (*found)->kind != option->kind))
			rival = option;
		/* A command may give its own meaning to an option of a table that it includes. */
		if (score > best ||
		    (score && score == best && text_equal((*found)->name, option->name))) {
			best = score;
			*found = option;
			*negated = negative > plain;
			rival = NULL;
		}
	}
	if (rival)
		return error_usage("--%s could be --%s or --%s. Type more of it.", typed,
				   (*found)->name, rival->name);
	if (!*found && suggestion.best)
		return error_usage("the option --%s is not supported. Did you mean --%s?", typed,
				   suggestion.best);
	return NULL;
}

static struct error *parse_long(struct parser *parser, const char *word)
{
	AUTO_FREE char *typed = copy_text_part(word, strcspn(word, "="));
	const char *text = strchr(word, '=');
	const struct option *option = NULL;
	bool negated = false;

	TRY(find_long(parser, typed, &option, &negated));
	if (!option)
		return error_usage("the option --%s is not supported", typed);
	if (option->kind == OPTION_LACKING)
		return refuse(option);
	if (text && (negated || !takes_value(option)))
		return misused(option, "takes no value here");
	if (!negated)
		return apply(parser, option, text ? text + 1 : NULL);
	if (is_met(option))
		return misused(option, "cannot be turned off");
	negate(option, parser->settings + option->offset);
	return NULL;
}

static struct error *parse_words(struct parser *parser, bool first_word_ends,
				 struct parsed_words *parsed)
{
	for (bool ended = false; *parser->argv && !parsed->help && !parsed->list;) {
		const char *word = *parser->argv++;

		if (ended || word[0] != '-' || !word[1]) {
			vector_add(&parsed->words, word);
			ended |= first_word_ends;
		} else if (text_equal(word, "--")) {
			ended = true;
			parsed->after_dashes = !parsed->words.count;
		} else if (text_equal(word, "--help")) {
			parsed->help = true;
		} else if (text_equal(word, "--list-opts")) {
			parsed->list = true;
		} else {
			TRY(word[1] == '-' ? parse_long(parser, word + 2) :
					     parse_letters(parser, word + 1, &parsed->help));
		}
	}
	vector_add(&parsed->words, NULL);
	parsed->words.count--;
	return NULL;
}

struct error *options_parse(const struct option *table, char *const *argv, bool first_word_ends,
			    void *settings, struct parsed_words *parsed)
{
	struct parser parser = { .argv = argv, .settings = settings };

	flatten(table, 0, &parser.options);
	struct error *error = parse_words(&parser, first_word_ends, parsed);
	vector_free(&parser.options);
	return error;
}

void options_free(const struct option *table, void *settings)
{
	SCOPED(free_scoped) option_vector options = { 0 };

	flatten(table, 0, &options);
	vector_foreach(option, &options)
		if (option->kind >= OPTION_LIST)
			vector_free((word_list *)(void *)((char *)settings + option->offset));
}

/* A later row takes over the name or the letter of an earlier one. */
void options_list(const struct option *table, bool lacking, option_vector *options)
{
	SCOPED(free_scoped) option_vector all = { 0 };

	flatten(table, 0, &all);
	vector_foreach(option, &all) {
		for (const struct option *later = option + 1; later < all.items + all.count;
		     later++) {
			if (later->letter == option->letter)
				option->letter = 0;
			if (option->name && later->name && text_equal(later->name, option->name))
				option->name = NULL;
		}
		if ((option->name || (option->letter && !lacking)) &&
		    (option->kind == OPTION_LACKING) == lacking)
			vector_add(options, *option);
	}
}

void option_print_form(struct output *out, const struct option *option)
{
	if (option->letter)
		output_printf(out, "-%c%s", option->letter, option->name ? ", " : "");
	if (option->name)
		output_printf(out, "--%s", option->name);
	if (option->value_name)
		output_printf(out, value_is_optional(option) ? "[=%s]" : " %s", option->value_name);
}

void options_print_names(struct output *out, const struct option *table)
{
	SCOPED(free_scoped) option_vector options = { 0 };

	options_list(table, false, &options);
	vector_foreach(option, &options)
		if (option->name)
			output_printf(out, "--%s ", option->name);
	output_char(out, '\n');
}
