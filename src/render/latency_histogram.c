#include "render/latency_histogram.h"

#include <ctype.h>

#define BAR_WIDTH 46

/* As in " 1) + 10.291 us   |  vfs_read();". */
void latency_histogram_add(struct latency_histogram *histogram, const char *line)
{
	const char *unit = strstr(line, " us "), *number = unit, *bar = strchr(line, '|');
	char *fraction;

	if (!unit || !bar || bar < unit)
		return;
	while (number > line && (isdigit((u8)number[-1]) || number[-1] == '.'))
		number--;

	u64 length = strtoull(number, &fraction, 10);
	for (int digit = 0; histogram->in_nanoseconds && digit < 3; digit++) {
		fraction += *fraction == '.';
		length = 10 * length + (isdigit((u8)*fraction) ? (u64)(*fraction++ - '0') : 0);
	}
	histogram->counts[length ? MIN(64 - __builtin_clzll(length), LATENCY_BUCKETS - 1) : 0]++;
}

void latency_histogram_print(struct output *out, const struct latency_histogram *histogram)
{
	static const char *const all_units[] = { "ns", "us", "ms", " s" };
	const char *const *units = all_units + !histogram->in_nanoseconds;
	u64 total = 0;

	for (size_t i = 0; i < LATENCY_BUCKETS; i++)
		total += histogram->counts[i];
	output_printf(out, "# %14s | %10s | %-*s |\n", "  DURATION    ", "COUNT", BAR_WIDTH,
		      "GRAPH");
	for (int i = 0; i < LATENCY_BUCKETS; i++) {
		int power = MAX(i - 1, 0), start = i ? 1 << power % 10 : 0;
		s64 bar = (s64)(histogram->counts[i] * BAR_WIDTH / MAX(total, 1));
		AUTO_FREE char *end = i + 1 < LATENCY_BUCKETS ?
					      format_text("%d", MAX(2 * start, 1)) :
					      copy_text("...");

		output_printf(out, "  %4d - %-4s %s | %10llu | ", start, end, units[power / 10],
			      histogram->counts[i]);
		output_repeat(out, '#', bar);
		output_repeat(out, ' ', BAR_WIDTH - bar);
		output_text(out, " |\n");
	}
}
