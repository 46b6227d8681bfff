#include "count/formula.h"

#include "base/output.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>

#define MAX_DEPTH 200

struct parser {
	const char *at;
	const struct formula_scope *scope;
	text_vector names;
	const char *fault;
	int depth;
};

static double parse_choice(struct parser *parser);

static double fail(struct parser *parser, const char *fault)
{
	parser->fault = parser->fault ?: fault;
	return NAN;
}

static bool is_name_character(char character)
{
	return isalnum((u8)character) || (character && strchr("_.:@?\\", character));
}

static bool take(struct parser *parser, const char *token)
{
	const char *at = parser->at + strspn(parser->at, " \t");

	if (parser->fault || !text_starts(at, token) ||
	    (isalpha((u8)*token) && is_name_character(at[strlen(token)])))
		return false;
	parser->at = at + strlen(token);
	return true;
}

static void expect(struct parser *parser, const char *token, const char *fault)
{
	if (!take(parser, token))
		fail(parser, fault);
}

static char *take_name(struct parser *parser)
{
	struct output name = { 0 };

	for (parser->at += strspn(parser->at, " \t"); is_name_character(*parser->at);
	     parser->at++) {
		bool escaped = *parser->at == '\\' && parser->at[1];

		parser->at += escaped;
		output_char(&name, (char)(*parser->at == '@' && !escaped ? '/' : *parser->at));
	}
	if (!name.length)
		fail(parser, "a number or a name must come here");
	output_string(&name);
	return name.data;
}

static double ask(struct parser *parser, enum formula_question question, const char *name)
{
	return parser->fault ? NAN : parser->scope->ask(parser->scope->context, question, name);
}

static double parse_call(struct parser *parser, const char *function)
{
	enum formula_question question = text_equal(function, "has_event")	  ? ASK_EXISTS :
					 text_equal(function, "source_count")	  ? ASK_SOURCES :
					 text_equal(function, "strcmp_cpuid_str") ? ASK_MODEL :
										    ASK_VALUE;
	double result;

	if (question != ASK_VALUE) {
		AUTO_FREE char *name = take_name(parser);

		result = ask(parser, question, name);
	} else if (text_equal(function, "min") || text_equal(function, "max") ||
		   text_equal(function, "d_ratio")) {
		double a = parse_choice(parser);

		expect(parser, ",", "a comma must come here");
		double b = parse_choice(parser);
		result = isnan(a) || isnan(b) ? NAN :
			 *function == 'd'     ? (b != 0 ? a / b : 0) :
			 function[1] == 'i'   ? fmin(a, b) :
						fmax(a, b);
	} else {
		return fail(parser, "this function is not supported");
	}
	expect(parser, ")", "a ) must come here");
	return result;
}

static double parse_operand(struct parser *parser)
{
	double sign = 1, value;
	char *end;

	while (take(parser, "-"))
		sign = -sign;
	if (take(parser, "(")) {
		value = parse_choice(parser);
		expect(parser, ")", "a ) must come here");
		return sign * value;
	}
	value = strtod(parser->at += strspn(parser->at, " \t"), &end);
	if (!isalpha((u8)*parser->at) && end != parser->at && !is_name_character(*end)) {
		parser->at = end;
		return sign * value;
	}

	bool constant = take(parser, "#");
	AUTO_FREE char *name = take_name(parser);
	if (constant)
		return isnan(value = ask(parser, ASK_CONSTANT, name)) ?
			       fail(parser, "this constant is not known on this machine") :
			       sign * value;
	if (take(parser, "("))
		return sign * parse_call(parser, name);
	vector_add(&parser->names, copy_text(name));
	return sign * ask(parser, ASK_VALUE, name);
}

static double operate(char sign, double a, double b)
{
	if (isnan(a) || isnan(b))
		return NAN;
	switch (sign) {
	case '|':
		return a != 0 || b != 0;
	case '^':
		return (a != 0) != (b != 0);
	case '&':
		return a != 0 && b != 0;
	case '<':
		return a < b;
	case '>':
		return a > b;
	case '+':
		return a + b;
	case '-':
		return a - b;
	case '*':
		return a * b;
	default:
		return b == 0 ? NAN : sign == '/' ? a / b : fmod(a, b);
	}
}

static double parse_level(struct parser *parser, size_t level)
{
	static const char *const levels[] = { "|", "^", "&", "<>", "+-", "*/%" };

	if (level == ARRAY_SIZE(levels))
		return parse_operand(parser);

	double value = parse_level(parser, level + 1);
	for (const char *sign = levels[level]; *sign;) {
		if (take(parser, (char[]){ *sign, '\0' })) {
			value = operate(*sign, value, parse_level(parser, level + 1));
			sign = levels[level];
		} else {
			sign++;
		}
	}
	return value;
}

static void drop_names(struct parser *parser, size_t start, size_t end)
{
	for (size_t i = start; i < end; i++)
		*parser->names.items[i] = '\0';
}

static double parse_choice(struct parser *parser)
{
	size_t start = parser->names.count;

	if (parser->depth == MAX_DEPTH)
		return fail(parser, "it passes the limit of 200 levels of nesting");
	parser->depth++;

	double value = parse_level(parser, 0);
	size_t end = parser->names.count;
	if (take(parser, "if")) {
		double condition = parse_level(parser, 0);
		size_t other_start = parser->names.count;

		expect(parser, "else", "an else must come here");
		double other = parse_choice(parser);
		if (!isnan(condition))
			drop_names(parser, condition != 0 ? other_start : start,
				   condition != 0 ? parser->names.count : end);
		value = isnan(condition) ? NAN : condition != 0 ? value : other;
	}
	parser->depth--;
	return value;
}

struct error *formula_evaluate(const char *text, const struct formula_scope *scope, double *value,
			       text_vector *names)
{
	struct parser parser = { .at = text, .scope = scope };

	*value = parse_choice(&parser);
	if (parser.at[strspn(parser.at, " \t")])
		fail(&parser, "an operator must come here");
	vector_foreach(name, &parser.names)
		if (names && **name && !text_vector_has(names, *name))
			vector_add(names, copy_text(*name));
	text_vector_free(&parser.names);
	return parser.fault ? error_new("%s\n    %s\n    %*s^", parser.fault, text,
					(int)(parser.at - text), "") :
			      NULL;
}
