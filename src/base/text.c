#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <wchar.h>

bool text_ends(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

char *text_trim(char *text)
{
	while (isspace((u8)*text))
		text++;
	for (char *end = text + strlen(text); end > text && isspace((u8)end[-1]);)
		*--end = '\0';
	return text;
}

/* The length of the control character here: C0 and DEL take one byte, C1 takes two in UTF-8. */
static int control_length(const u8 *at)
{
	if (*at < ' ' || *at == 0x7f)
		return 1;
	return at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f ? 2 : 0;
}

char *text_printable(const char *text)
{
	char *safe = reallocate(NULL, strlen(text) + 1, 4), *to = safe;

	for (const u8 *at = (const u8 *)text; *at;) {
		int length = control_length(at);

		if (!length)
			*to++ = (char)*at++;
		for (; length; length--)
			to += snprintf(to, 5, "\\x%02x", *at++);
	}
	*to = '\0';
	return safe;
}

static locale_t utf8;

static void load_utf8(void)
{
	utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

locale_t utf8_locale(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load_utf8);
	return utf8;
}

char *text_as_utf8(const char *text)
{
	char *valid = reallocate(NULL, strlen(text) + 1, 4), *to = valid;

	while (*text) {
		size_t size = 1;
		wchar_t character = 0;

		if ((u8)*text >= 0x80) {
			locale_t earlier = uselocale(utf8_locale());

			size = mbrtowc(&character, text, MB_LEN_MAX, &(mbstate_t){ 0 });
			uselocale(earlier);
		}
		/* XML has no place for the last two of the first plane. */
		if (size > MB_LEN_MAX || character > 0x10ffff || character == 0xfffe ||
		    character == 0xffff) {
			to += snprintf(to, 5, "\\x%02x", (u8)*text++);
			continue;
		}
		to = mempcpy(to, text, size);
		text += size;
	}
	*to = '\0';
	return valid;
}

void text_split(const char *text, const char *separators, text_vector *parts)
{
	AUTO_FREE char *copy = copy_text(text);

	for (char *rest = copy, *part; (part = strsep(&rest, separators));) {
		part = text_trim(part);
		if (*part)
			vector_add(parts, copy_text(part));
	}
}

bool text_matches_whole(const char *pattern, const char *text)
{
	AUTO_FREE char *whole = format_text("^(%s)$", pattern);
	regex_t regex;

	if (regcomp(&regex, whole, REG_EXTENDED | REG_NOSUB | REG_ICASE))
		return false;

	bool matches = !regexec(&regex, text, 0, NULL, 0);
	regfree(&regex);
	return matches;
}

/* Most texts lack even the pattern's first plain part, which is much quicker to see. */
static bool may_match(const char *pattern, const char *text)
{
	const char *plain = pattern + (*pattern == '*');
	size_t length = strcspn(plain, "*?[\\");

	return plain == pattern ? !strncmp(text, plain, length) :
				  !!memmem(text, strlen(text), plain, length);
}

bool text_matches_any(const char *const *patterns, const char *text)
{
	while (*patterns && (!may_match(*patterns, text) || fnmatch(*patterns, text, 0)))
		patterns++;
	return *patterns;
}

bool text_vector_has(const text_vector *texts, const char *text)
{
	vector_foreach(each, texts)
		if (text_equal(*each, text))
			return true;
	return false;
}

char *text_skip_bom(char *text)
{
	static const char bom[] = "\xef\xbb\xbf";

	return text[0] == bom[0] && text_starts(text, bom) ? text + strlen(bom) : text;
}

char *text_next_line(char **rest)
{
	char *line = *rest;

	if (!line || !*line)
		return NULL;
	char *end = strchrnul(line, '\n');
	*rest = *end ? end + 1 : end;
	*end = '\0';
	if (end > line && end[-1] == '\r')
		end[-1] = '\0';
	return text_skip_bom(line);
}

bool text_to_u64(const char *text, int base, u64 *value)
{
	char *end;

	if (!base)
		base = strncasecmp(text, "0x", 2) ? 10 : 16;
	errno = 0;
	*value = strtoull(text, &end, base);
	return isxdigit((u8)*text) && !errno && end != text && !*end;
}

bool text_to_int(const char *text, int *value)
{
	bool negative = *text == '-';
	u64 magnitude;

	if (!text_to_u64(text + negative, 10, &magnitude) || magnitude > INT_MAX)
		return false;
	*value = negative ? -(int)magnitude : (int)magnitude;
	return true;
}

bool text_to_double(const char *text, double *value)
{
	char *end;

	*value = strtod(text, &end);
	return end != text && !*end && isfinite(*value);
}

bool text_to_size(const char *text, u64 *bytes)
{
	static const char units[] = "KMGT", digits[] = "0123456789";
	AUTO_FREE char *copy = copy_text(text);
	char *number = text_trim(copy), *point = number + strspn(number, digits);
	size_t decimals = *point == '.' ? strspn(point + 1, digits) : 0;
	const char *suffix = decimals ? point + 1 + decimals : point;

	suffix += strspn(suffix, " ");

	const char *unit = *suffix ? strchr(units, toupper((u8)*suffix)) : NULL;
	u64 scale = unit ? BIT(10 * (unit - units + 1)) : 1, whole = 0, part = 0;

	if (unit)
		suffix += toupper((u8)suffix[1]) == 'I' ? 2 : 1;
	/* A fraction of a byte is more likely a unit forgotten. */
	if ((*suffix && strcasecmp(suffix, "B") != 0) || (decimals ? !unit : point == number))
		return false;
	for (size_t i = decimals; i; i--)
		part = (part + (u64)(point[i] - '0') * scale) / 10;
	*point = '\0';
	return (!*number || text_to_u64(number, 10, &whole)) &&
	       !__builtin_mul_overflow(whole, scale, bytes) &&
	       !__builtin_add_overflow(*bytes, part, bytes);
}

static int compare_ints(const void *a, const void *b)
{
	return COMPARE(*(const int *)a, *(const int *)b);
}

static void sort_unique(int_vector *numbers)
{
	size_t kept = 0;

	vector_sort(numbers, compare_ints);
	vector_foreach(number, numbers)
		if (!kept || *number != numbers->items[kept - 1])
			numbers->items[kept++] = *number;
	numbers->count = kept;
}

bool text_to_ranges(const char *text, int limit, int_vector *numbers)
{
	SCOPED(text_vector_free) text_vector parts = { 0 };

	text_split(text, ",", &parts);
	vector_foreach(part, &parts) {
		char *high_text = *part;
		const char *low_text = strsep(&high_text, "-");
		int low, high;

		if (!text_to_int(low_text, &low) || !text_to_int(high_text ?: low_text, &high) ||
		    low > high || high >= limit)
			return false;
		for (int number = low; number <= high; number++)
			vector_add(numbers, number);
		if (numbers->count > (size_t)limit)
			sort_unique(numbers);
	}
	sort_unique(numbers);
	return parts.count > 0;
}

static size_t edit_distance(const char *a, const char *b)
{
	size_t length = strlen(b);
	AUTO_FREE size_t *row = NEW_ARRAY(size_t, length + 1);

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t replace = diagonal + (tolower((u8)*a) != tolower((u8)b[j - 1]));

			diagonal = row[j];
			row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
	size_t distance = edit_distance(suggestion->word, candidate);

	if (distance <= 2 + strlen(suggestion->word) / 6 &&
	    (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}
