#include "base/clock.h"

#include "base/text.h"

#include <math.h>

/* The first name of each clock is the one that is shown. */
static const struct {
	const char *name;
	clockid_t clock;
} clocks[] = {
	{ "monotonic", CLOCK_MONOTONIC },
	{ "monotonic_raw", CLOCK_MONOTONIC_RAW },
	{ "realtime", CLOCK_REALTIME },
	{ "boottime", CLOCK_BOOTTIME },
	{ "tai", CLOCK_TAI },
	{ "mono", CLOCK_MONOTONIC },
	{ "raw", CLOCK_MONOTONIC_RAW },
	{ "real", CLOCK_REALTIME },
	{ "boot", CLOCK_BOOTTIME },
};

u64 clock_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return timespec_ns(now);
}

const char *clock_name(clockid_t clock)
{
	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++)
		if (clocks[i].clock == clock)
			return clocks[i].name;
	return "(not found)";
}

bool clock_parse(const char *text, clockid_t *clock)
{
	const char *name =
		strncasecmp(text, "CLOCK_", strlen("CLOCK_")) ? text : text + strlen("CLOCK_");

	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
		*clock = clocks[i].clock;
		if (!strcasecmp(clocks[i].name, name))
			return true;
	}
	return text_to_int(text, clock);
}

static void output_fraction(struct output *out, u64 time, bool nanoseconds)
{
	output_char(out, '.');
	if (nanoseconds)
		output_decimal(out, time % NS_PER_SECOND, 9, '0');
	else
		output_decimal(out, time % NS_PER_SECOND / NS_PER_US, 6, '0');
}

void output_time(struct output *out, u64 time, int seconds_width, bool nanoseconds)
{
	output_decimal(out, time / NS_PER_SECOND, seconds_width, ' ');
	output_fraction(out, time, nanoseconds);
}

void output_date(struct output *out, u64 time, bool nanoseconds)
{
	time_t seconds = (time_t)(time / NS_PER_SECOND);
	struct tm parts = { 0 };
	char date[64];

	localtime_r(&seconds, &parts);
	output_bytes(out, date, strftime(date, sizeof(date), "%F %T", &parts));
	output_fraction(out, time, nanoseconds);
}

bool duration_parse(const char *text, u64 *nanoseconds)
{
	static const struct {
		const char *name;
		u64 size;
	} units[] = { { "", 1 },
		      { "ns", 1 },
		      { "us", NS_PER_US },
		      { "ms", NS_PER_MS },
		      { "s", NS_PER_SECOND } };
	char *unit;
	double count = strtod(text, &unit);

	for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
		double total = count * (double)units[i].size;

		if (!strcasecmp(unit + strspn(unit, " "), units[i].name) && total >= 1 &&
		    total < 1e19) {
			*nanoseconds = (u64)round(total);
			return true;
		}
	}
	return false;
}
