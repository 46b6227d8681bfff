#include "hwtrace/itrace.h"

#include "base/text.h"

#include <ctype.h>

#define USUAL_PERIOD (100 * NS_PER_US)
#define USUAL_CHAIN_SIZE 16
#define USUAL_HISTORY_SIZE 64
#define LARGEST_SIZE 1024

static bool take(const char **text, const char *word)
{
	if (!text_starts(*text, word))
		return false;
	*text += strlen(word);
	return true;
}

static bool take_number(const char **text, u64 *number)
{
	*text += strspn(*text, " ,");
	if (!isdigit((u8) * *text))
		return false;
	*number = strtoull(*text, (char **)text, 10);
	return true;
}

static void take_period(const char **text, struct itrace *itrace)
{
	itrace->instructions = true;
	if (!take_number(text, &itrace->period))
		return;
	itrace->has_period = true;
	*text += strspn(*text, " ,");
	if (take(text, "ms"))
		itrace->period *= NS_PER_MS;
	else if (take(text, "us"))
		itrace->period *= NS_PER_US;
	else if (take(text, "t"))
		itrace->unit = PERIOD_TICKS;
	else if (!take(text, "ns") && take(text, "i"))
		itrace->unit = PERIOD_INSTRUCTIONS;
	if (!itrace->period) {
		itrace->unit = PERIOD_INSTRUCTIONS;
		itrace->period = 1;
	}
}

static struct error *take_size(const char **text, u64 size, u32 *result)
{
	take_number(text, &size);
	*result = (u32)size;
	return size && size <= LARGEST_SIZE ?
		       NULL :
		       error_usage("in --itrace, g and l take a size from 1 to %d", LARGEST_SIZE);
}

static void take_error_flags(const char **text, struct itrace *itrace)
{
	for (itrace->errors = true;;) {
		if (take(text, "-o"))
			itrace->hides_overflows = true;
		else if (take(text, "-l"))
			itrace->hides_losses = true;
		else if (!take(text, "+o") && !take(text, "+l"))
			return;
	}
}

static struct error *take_letter(const char **text, struct itrace *itrace)
{
	static const char plain[] = "bcrxwpZoI";
	bool *const flags[] = { &itrace->branches,     &itrace->calls,
				&itrace->returns,      &itrace->transactions,
				&itrace->ptwrites,     &itrace->power,
				&itrace->timeless,     &itrace->newer_packets,
				&itrace->newer_packets };
	static const char operations[] = OPERATION_LETTERS;
	char letter = *(*text)++;

	if (strchr(plain, letter))
		*flags[strchr(plain, letter) - plain] = true;
	else if (strchr(operations, letter))
		itrace->operations |= (u8)BIT(strchr(operations, letter) - operations);
	else if (letter == 'i')
		take_period(text, itrace);
	else if (letter == 'e')
		take_error_flags(text, itrace);
	else if (letter == 'g')
		return take_size(text, USUAL_CHAIN_SIZE, &itrace->chain_size);
	else if (letter == 'l')
		return take_size(text, USUAL_HISTORY_SIZE, &itrace->history_size);
	else if (!strchr(" ,", letter) && (letter != 's' || !take_number(text, &itrace->skipped)))
		return error_usage(
			"--itrace does not support '%c'. It takes i[PERIOD], b, c, r, x, "
			"w, p, e, f, m, t, a, M, g[SIZE], l[SIZE], sCOUNT and Z.",
			letter);
	return NULL;
}

struct error *itrace_parse(const char *typed, const char *usual, struct itrace *itrace)
{
	const char *text = typed ?: usual;

	*itrace = (struct itrace){ .typed = typed, .period = USUAL_PERIOD };
	while (*text)
		TRY(take_letter(&text, itrace));
	itrace->branches |= itrace->calls || itrace->returns;
	itrace->everything =
		!(itrace->instructions || itrace->branches || itrace->transactions ||
		  itrace->ptwrites || itrace->power || itrace->errors || itrace->operations);
	if (itrace->everything)
		itrace->instructions = itrace->branches = itrace->transactions = itrace->ptwrites =
			itrace->power = itrace->errors = true;
	return NULL;
}
