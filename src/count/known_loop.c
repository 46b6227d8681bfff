#include "count/known_loop.h"

#include "count/open_counters.h"

#include <math.h>

#define TURNS 5000000UL
#define INSTRUCTIONS_IN_TURN 2
#define TOLERANCE 0.01

/* False where there is no such loop for the architecture. */
static bool run_loop(void)
{
	unsigned long left = TURNS;

#if defined(__x86_64__) || defined(__i386__)
	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(left) : : "cc");
#elif defined(__aarch64__)
	__asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(left) : : "cc");
#endif
	return !left;
}

struct error *known_loop_check(struct event_sources *sources, bool *counts)
{
	SCOPED(selectors_free) selector_vector selectors = { 0 };
	SCOPED(counters_close) struct open_counters counters = { 0 };
	SCOPED(free_scoped) reading_vector readings = { 0 };
	double counted = 0, enabled = 0, running = 0, expected = TURNS * INSTRUCTIONS_IN_TURN;

	*counts = false;
	TRY(events_parse(sources, "instructions:u", &selectors));
	TRY(counters_open(&counters, &(struct open_counters_options){ .host = &sources->host },
			  &own_thread, &selectors));
	counters_enable(&counters, true);
	bool has_run = run_loop();
	counters_enable(&counters, false);
	counters_read(&counters, NULL, &readings);
	/* A hybrid CPU has a counter for each kind of core. */
	vector_foreach(reading, &readings) {
		counted += (double)reading->value;
		running += (double)reading->running;
		enabled = fmax(enabled, (double)reading->enabled);
	}
	if (!has_run)
		return error_new("sear has no loop of known length for this architecture.");
	if (enabled == 0)
		return error_new("This machine does not count instructions.");
	vector_foreach(selector, &selectors)
		if (selector->unsupported && running < enabled * (1 - TOLERANCE))
			return error_new("The loop ran on a kind of core that does not count %s.",
					 selector->name);
	if (running < enabled * (1 - TOLERANCE))
		return error_new(
			"Other programs are using the counters. Try again when they have ended.");
	*counts = true;
	if (fabs(counted - expected) <= expected * TOLERANCE)
		return NULL;
	return error_new(
		"A loop of %.0f instructions was counted as %.0f, so hardware events cannot be "
		"trusted here. Use -e cpu-clock.",
		expected, counted);
}
