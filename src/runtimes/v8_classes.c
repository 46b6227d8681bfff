#include "runtimes/v8_classes.h"

#include "runtimes/runtime.h"

#define DEEPEST 4096
#define LONGEST_NAME 512

/* Any other kind of token is its first character. */
enum { WORD = 'a', LITERAL = '"', STEP = '0' /* ++ or -- */, SUBSTITUTION = '$' };

struct token {
	u32 kind, start, end;
	bool is_property; /* it follows a dot */
	bool ends_condition; /* it is the parenthesis after `if (`, for one */
};

/* An open bracket. */
struct level {
	u32 kind;
	bool is_condition, is_class;
	u32 owner; /* one more than the place of the class's name, or 0 if it has none */
	bool awaits_body; /* of a class within it */
	struct token coming_name;
};

struct scan {
	const u8 *text;
	u32 length, width, at;
	struct token last, before_last;
	VECTOR(struct level) levels;
	struct v8_classes *classes;
};

/* 0 beyond the end. */
static inline u32 character(const struct scan *scan, u32 at)
{
	return at >= scan->length ? 0 :
	       scan->width == 1	  ? scan->text[at] :
				    scan->text[2 * (size_t)at] | (u32)scan->text[2 * (size_t)at + 1]
								       << 8;
}

static bool ends_line(u32 c)
{
	return c == '\n' || c == '\r' || c == 0x2028 || c == 0x2029;
}

static bool is_space(u32 c)
{
	return c <= ' ' ||
	       (c >= 0xa0 && (c == 0xa0 || c == 0x1680 || c - 0x2000 <= 0xa || ends_line(c) ||
			      c == 0x202f || c == 0x205f || c == 0x3000 || c == 0xfeff));
}

static bool is_of_word(u32 c)
{
	return (c | 0x20) - 'a' < 26 || c - '0' < 10 || c == '_' || c == '$' || c == '#' ||
	       c == '\\' || (c >= 0x80 && !is_space(c));
}

static bool is_keyword(const struct scan *scan, struct token token, const char *word)
{
	u32 at = token.start;

	if (token.kind != WORD || token.is_property)
		return false;
	while (at < token.end && character(scan, at) == (u8)*word)
		at++, word++;
	return at == token.end && !*word;
}

/* The last of the words is NULL. */
static bool is_among(const struct scan *scan, struct token token, const char *const *words)
{
	while (*words && !is_keyword(scan, token, *words))
		words++;
	return *words;
}

/* Whether a slash would start a regular expression, and not divide. */
static bool awaits_value(const struct scan *scan)
{
	static const char *const operators[] = { "return", "typeof", "instanceof", "in",
						 "of",	   "new",    "delete",	   "void",
						 "throw",  "case",   "do",	   "else",
						 "yield",  "await",  "default",	   NULL };
	u32 kind = scan->last.kind;

	return kind == WORD ? is_among(scan, scan->last, operators) :
	       kind == ')'  ? scan->last.ends_condition :
			      kind != LITERAL && kind != STEP && kind != ']';
}

/* Passes the rest of a string or a regular expression. */
static bool pass_quoted(struct scan *scan, u32 quote)
{
	for (bool in_set = false; scan->at < scan->length;) {
		u32 c = character(scan, scan->at++);

		if (c == '\\')
			scan->at += 1U + (character(scan, scan->at) == '\r' &&
					  character(scan, scan->at + 1) == '\n');
		else if (c == quote && !in_set)
			return true;
		else if (c == '\n')
			return false;
		else if (quote == '/' && (c == '[' || c == ']'))
			in_set = c == '[';
	}
	return false;
}

/* Passes a template's text, up to its end or to a substitution. */
static bool pass_template(struct scan *scan, struct token *token)
{
	while (scan->at < scan->length) {
		u32 c = character(scan, scan->at++);

		if (c == '`') {
			token->kind = LITERAL;
			return true;
		}
		if (c == '$' && character(scan, scan->at) == '{') {
			scan->at++;
			token->kind = SUBSTITUTION;
			vector_add(&scan->levels, (struct level){ SUBSTITUTION });
			return true;
		}
		scan->at += (u32)(c == '\\');
	}
	return false;
}

/* False if a comment does not end. */
static bool pass_blanks(struct scan *scan)
{
	for (; scan->at < scan->length; scan->at++) {
		u32 c = character(scan, scan->at);

		if (is_space(c))
			continue;

		u32 next = character(scan, scan->at + 1);
		if ((c == '/' && next == '/') || (!scan->at && c == '#' && next == '!')) {
			while (scan->at < scan->length && !ends_line(character(scan, scan->at)))
				scan->at++;
		} else if (c == '/' && next == '*') {
			for (scan->at += 3; character(scan, scan->at) != '/' ||
					    character(scan, scan->at - 1) != '*';
			     scan->at++)
				if (scan->at >= scan->length)
					return false;
		} else {
			break;
		}
	}
	return true;
}

/* Notes a class's head. One without a name goes by what it is assigned to. */
static void take_word(struct scan *scan, struct token word)
{
	struct level *level = vector_last(&scan->levels);
	bool is_assigned = scan->last.kind == '=' && scan->before_last.kind == WORD;

	if (is_keyword(scan, word, "class") && (!level->is_class || is_assigned)) {
		level->awaits_body = true;
		level->coming_name = is_assigned ? scan->before_last : (struct token){ 0 };
	} else if (level->awaits_body && is_keyword(scan, word, "function")) {
		level->awaits_body = false;
	} else if (level->awaits_body && is_keyword(scan, scan->last, "class") &&
		   !is_keyword(scan, word, "extends")) {
		level->coming_name = word;
	}
}

static void open_brace(struct scan *scan, struct level *inner)
{
	struct level *outer = vector_last(&scan->levels);
	u32 start = outer->coming_name.start, length = outer->coming_name.end - start;

	if (!outer->awaits_body || is_keyword(scan, scan->last, "extends"))
		return;
	outer->awaits_body = false;
	inner->is_class = true;
	if (!length || length > LONGEST_NAME)
		return;
	vector_add(&scan->classes->names, runtime_text(scan->text + (size_t)start * scan->width,
						       (size_t)length * scan->width, scan->width));
	inner->owner = (u32)scan->classes->names.count;
}

/* The parameters of `name(`, or of an arrow function in `name = (`. */
static void open_parenthesis(struct scan *scan, struct level *inner, u32 start)
{
	static const char *const conditions[] = { "if", "while", "for", "with", NULL };
	static const char *const not_methods[] = { "constructor", "function", NULL };
	u32 owner = vector_last(&scan->levels)->owner;
	struct token name = scan->last.kind == '=' ? scan->before_last : scan->last;

	inner->is_condition = is_among(scan, scan->last, conditions);
	if (owner && name.kind == WORD && !is_among(scan, name, not_methods) &&
	    !is_keyword(scan, scan->before_last, "function"))
		vector_add(&scan->classes->methods, (struct v8_method){ start, owner - 1 });
}

static bool open_bracket(struct scan *scan, struct token token)
{
	struct level inner = { token.kind };

	if (token.kind == '{')
		open_brace(scan, &inner);
	else if (token.kind == '(')
		open_parenthesis(scan, &inner, token.start);
	vector_add(&scan->levels, inner);
	return true;
}

static bool close_bracket(struct scan *scan, struct token *token)
{
	struct level level = scan->levels.items[--scan->levels.count];

	token->ends_condition = level.is_condition;
	if (token->kind == '}' && level.kind == SUBSTITUTION)
		return pass_template(scan, token);
	return level.kind == (token->kind == ')' ? '(' : token->kind == ']' ? '[' : '{');
}

/* The token's first character has been passed. */
static bool take_token(struct scan *scan, struct token *token)
{
	u32 c = token->kind;

	if (is_of_word(c)) {
		while (is_of_word(character(scan, scan->at)))
			scan->at++;
		*token = (struct token){ WORD, token->start, scan->at, scan->last.kind == '.' };
		take_word(scan, *token);
		return true;
	}
	/* Here `class` was the name of a property. */
	if (c != '{' && is_keyword(scan, scan->last, "class"))
		vector_last(&scan->levels)->awaits_body = false;
	if (c == '(' || c == '[' || c == '{')
		return open_bracket(scan, *token);
	if (c == ')' || c == ']' || c == '}')
		return close_bracket(scan, token);
	if (c == '`')
		return pass_template(scan, token);
	if (c == '"' || c == '\'' || (c == '/' && awaits_value(scan))) {
		token->kind = LITERAL;
		return pass_quoted(scan, c);
	}
	if ((c == '+' || c == '-') && character(scan, scan->at) == c) {
		token->kind = STEP;
		scan->at++;
	}
	return true;
}

static bool scan_all(struct scan *scan)
{
	vector_add(&scan->levels, (struct level){ 0 });
	while (pass_blanks(scan) && scan->levels.count <= DEEPEST) {
		if (scan->at >= scan->length)
			return scan->levels.count == 1;

		struct token token = { character(scan, scan->at), scan->at };
		scan->at++;
		if (!take_token(scan, &token))
			return false;
		scan->before_last = scan->last;
		scan->last = token;
	}
	return false;
}

void v8_classes_read(struct v8_classes *classes, const u8 *text, u32 length, u32 width)
{
	struct scan scan = { text, length, width, .classes = classes };

	if (!scan_all(&scan))
		classes->methods.count = 0;
	vector_free(&scan.levels);
}

const char *v8_class_at(const struct v8_classes *classes, s64 start)
{
	size_t at = vector_partition_point(&classes->methods, method, method->start < start);

	return at < classes->methods.count && classes->methods.items[at].start == start ?
		       classes->names.items[classes->methods.items[at].owner] :
		       NULL;
}

void v8_classes_free(struct v8_classes *classes)
{
	vector_free(&classes->methods);
	text_vector_free(&classes->names);
}
