#include "render/call_times_text.h"

#include "base/clock.h"

#define BAR_WIDTH 40
#define SLOWEST_SHOWN 10
#define LENGTH_WIDTH 9

void length_print(struct output *out, double nanoseconds)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	size_t unit = 0;

	for (; nanoseconds >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
		nanoseconds /= 1000;
	output_printf(out, nanoseconds < 999.5 ? "%.3g%s" : "%.0f%s", nanoseconds, units[unit]);
}

static void print_column(struct output *out, u64 length)
{
	AUTO_OUTPUT struct output text = { 0 };

	length_print(&text, (double)length);
	output_padded(out, output_string(&text), LENGTH_WIDTH);
}

static void print_percentiles(struct output *out, const struct call_times *times)
{
	static const double percents[] = { 0, 50, 90, 99, 99.9, 100 };

	output_text(out, "\n     mean  fastest   median      90%      99%    99.9%  slowest\n");
	print_column(out, times->sum / times->calls.count);
	for (size_t i = 0; i < ARRAY_SIZE(percents); i++)
		print_column(out, call_times_percentile(times, percents[i]));
	output_char(out, '\n');
}

/* 1, 2, 5, 10, and so on. */
static u64 next_bound(u64 bound)
{
	u64 digit = bound;

	while (digit >= 10)
		digit /= 10;
	return !bound		      ? 1 :
	       bound > UINT64_MAX / 3 ? UINT64_MAX :
	       digit == 2	      ? bound / 2 * 5 :
					bound * 2;
}

static void print_histogram(struct output *out, const struct call_times *times)
{
	size_t all = times->calls.count;

	output_text(out, "\n     from    below     calls\n");
	for (u64 low = 0; low < UINT64_MAX && call_times_count_below(times, low) < all;
	     low = next_bound(low)) {
		size_t below = call_times_count_below(times, next_bound(low)),
		       count = below - call_times_count_below(times, low);

		if (!below)
			continue;
		print_column(out, low);
		print_column(out, next_bound(low));
		output_printf(out, " %9zu%s", count, count ? "  " : "");
		output_repeat(out, '#', (s64)((count * BAR_WIDTH + all - 1) / all));
		output_char(out, '\n');
	}
}

static void print_slowest(struct output *out, const struct call_times *times)
{
	output_text(out, "\nThe slowest, with the options that show one alone\n");
	for (size_t i = 1; i <= MIN(times->calls.count, SLOWEST_SHOWN); i++) {
		const struct marked_call *call = vector_at(&times->calls, times->calls.count - i);

		print_column(out, marked_call_length(call));
		output_printf(out, "  --tid %d --time %llu.%09llu,%llu.%09llu\n", call->tid,
			      call->start / NS_PER_SECOND, call->start % NS_PER_SECOND,
			      call->end / NS_PER_SECOND, call->end % NS_PER_SECOND);
	}
}

void call_times_print(struct output *out, const struct call_times *times)
{
	output_printf(out, "%s: %zu call%s, ", times->name, times->calls.count,
		      times->calls.count == 1 ? "" : "s");
	length_print(out, (double)times->sum);
	output_text(out, " in all\n");
	if (!times->calls.count)
		return;
	print_percentiles(out, times);
	print_histogram(out, times);
	print_slowest(out, times);
}
