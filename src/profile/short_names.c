#include "profile/short_names.h"

#include "base/text.h"
#include "base/text_width.h"

#include <ctype.h>

/* A list that is no longer than this tells more than it costs: vector<int>. */
#define LONGEST_KEPT_LIST 12
#define LONGEST_OWN_LIST 32

static size_t length_before(const char *name, const char *const *suffixes)
{
	size_t length = strlen(name);

	for (; strchr(name, '.') && *suffixes; suffixes++) {
		const char *found = strstr(name, *suffixes);
		const char *after = found ? found + strlen(*suffixes) : NULL;

		/* Go's main.coldStart is no part of main. */
		if (found && found > name &&
		    (after[-1] == '.' ? isdigit((u8)*after) : !*after || *after == '.'))
			length = MIN(length, (size_t)(found - name));
	}
	return length;
}

size_t function_origin_length(const char *name)
{
	return length_before(name,
			     (const char *const[]){ ".isra.", ".constprop.", ".part.", ".cold",
						    ".localalias", ".specialized.", NULL });
}

size_t function_stem_length(const char *name)
{
	size_t unique = length_before(
		name, (const char *const[]){ ".lto_priv.", ".llvm.", ".__uniq.", NULL });

	return MIN(unique, function_origin_length(name));
}

/* glibc has a version of its hottest functions for each kind of CPU: __memmove_avx_unaligned. */
static size_t length_before_variant(const char *name)
{
	static const char *const variants[] = { "_sse*",    "_ssse3*", "_avx*",	   "_evex*",
						"_erms",    "_fma",    "_fma4",	   "_ia32",
						"_generic", "_asimd",  "_simd",	   "_sve*",
						"_a64fx",   "_falkor", "_kunpeng", "_thunderx*",
						"_emag",    "_mops",   "_nosimd",  "_oryon1",
						"_zva64",   NULL };

	for (const char *at = name + 1; *name && *at; at++)
		if (*at == '_' && text_matches_any(variants, at))
			return (size_t)(at - name);
	return 0;
}

void name_print_public(struct output *out, const char *name, bool in_libc)
{
	const char *version = strchr(name, '@');
	bool is_version = version && version > name && isupper((u8)version[strspn(version, "@")]);
	AUTO_FREE char *bare =
		copy_text_part(name, is_version ? (size_t)(version - name) : strlen(name));
	const char *rest = bare + (text_starts(bare, "__GI_") ? strlen("__GI_") : 0);
	size_t before_variant =
		in_libc && text_starts(rest, "__") ? length_before_variant(rest + 2) : 0;

	if (before_variant) {
		size_t skipped = text_starts(rest, "__ieee754_") ? strlen("ieee754_") : 0;

		output_bytes(out, rest + 2 + skipped,
			     before_variant - MIN(skipped, before_variant));
	} else if (in_libc && text_equal(rest, "cfree")) {
		output_text(out, "free");
	} else if (in_libc && text_starts(rest, "__libc_") && !text_starts(rest, "__libc_start") &&
		   rest > bare) {
		output_text(out, rest + strlen("__libc_"));
	} else {
		output_text(out, rest);
	}
}

static bool is_name_character(char character)
{
	return isalnum((u8)character) || character == '_';
}

/* The length of "operator<<" or the like at this place, or 0. */
static size_t operator_length(const char *name, const char *at)
{
	static const char *const signs[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=",
					     ">=",  "->",  "()",  "[]",	 "<",  ">" };
	size_t word = strlen("operator");

	if (!text_starts(at, "operator") || (at > name && is_name_character(at[-1])))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (text_starts(at + word, signs[i]))
			return word + strlen(signs[i]);
	return 0;
}

/* The bracket that closes the one at `open`, or NULL. */
static const char *closing_bracket(const char *name, const char *open)
{
	int angles = 0, others = 0;

	for (const char *at = open; *at; at++) {
		size_t skipped = *at == 'o' ? operator_length(name, at) : text_starts(at, "->") * 2;

		if (skipped) {
			at += skipped - 1;
			continue;
		}
		/* Between parentheses, an angle may be a comparison. */
		others += !!strchr("([{", *at) - !!strchr(")]}", *at);
		angles += others ? 0 : (*at == '<') - (*at == '>');
		if (!angles && !others)
			return at;
	}
	return NULL;
}

static size_t noise_length(const char *at)
{
	static const char *const noise[] = { "(anonymous namespace)::", "__cxx11::", "__1::",
					     "__ndk1::" };

	for (size_t i = 0; i < ARRAY_SIZE(noise); i++)
		if (text_starts(at, noise[i]))
			return strlen(noise[i]);
	if (text_starts(at, "[abi:") && strchr(at, ']'))
		return strcspn(at, "]") + 1;
	return text_equal(at, ".abi0") ? strlen(at) : 0;
}

/* Whether a list of arguments or parameters starts here. Other brackets hold a name: Rust's
 * <T as Trait> and <impl T>, or Go's (*T). */
static bool opens_list(const char *name, const char *at, const char *after_operator)
{
	if (at == name || !strchr("<([", *at))
		return false;
	return is_name_character(at[-1]) || at == after_operator ||
	       (at[-1] == ' ' && at - 1 == after_operator) ||
	       (at[-1] == ':' && *at == '<' && !text_starts(at, "<impl "));
}

void name_print_short(struct output *out, const char *name, bool is_own)
{
	const char *after_operator = NULL, *type_end = name;
	size_t start = out->length;
	bool is_balanced = true;

	for (const char *at = name; *at;) {
		size_t noise = noise_length(at), sign = operator_length(name, at);
		bool is_list = opens_list(name, at, after_operator),
		     opens = is_balanced && (is_list || *at == '<');
		const char *close = opens && !noise ? closing_bracket(name, at) : NULL;

		is_balanced &= !opens || noise || close;
		type_end = close && !is_list ? MAX(type_end, close) : type_end;
		if (noise) {
			at += noise;
		} else if (close && is_list &&
			   close - at - 1 > (is_own ? LONGEST_OWN_LIST : LONGEST_KEPT_LIST)) {
			output_printf(out, "%c" ELLIPSIS "%c", *at, *close);
			at = close + 1;
		} else if (at < type_end && text_starts(at, "::") && is_name_character(at[-1]) &&
			   is_name_character(at[2])) {
			/* Inside those brackets, a type does without its modules. */
			while (out->length > start && is_name_character(out->data[out->length - 1]))
				out->length--;
			at += strlen("::");
		} else {
			output_bytes(out, at, sign ?: 1);
			at += sign ?: 1;
			after_operator = sign ? at : after_operator;
		}
	}
}

/* What follows the first namespace, class or package; or NULL. */
static const char *after_qualifier(const char *name, const char *at)
{
	for (; *at && !operator_length(name, at); at++) {
		if (text_starts(at, "::") && at[2] != '{' &&
		    (at[2] != '<' || text_starts(at + 2, "<impl ")))
			return at + 2;
		if (strchr("./", *at) && at > name && (isalpha((u8)at[1]) || strchr("_(", at[1])))
			return at[1] ? at + 1 : NULL;
		if (strchr("<([{", *at) && !(at = closing_bracket(name, at)))
			break;
	}
	return NULL;
}

void name_print_fitted(struct output *out, const char *name, int columns)
{
	const int sign = strlen(ELLIPSIS);
	const char *rest = name;

	for (const char *next; rest[text_fit(rest, columns - (rest > name) * sign)] &&
			       (next = after_qualifier(name, rest));)
		rest = next;
	if (rest > name && !rest[text_fit(rest, columns - sign)])
		output_text(out, ELLIPSIS);

	bool is_cut = rest[text_fit(rest, columns)] && columns > 2 * sign;
	output_bytes(out, rest, text_fit(rest, columns - is_cut * sign));
	output_text(out, is_cut ? ELLIPSIS : "");
}
