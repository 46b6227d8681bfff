/* Which samples to make from a trace: the letters of --itrace. */
#pragma once

#include "base/error.h"

enum period_unit { PERIOD_NANOSECONDS, PERIOD_TICKS, PERIOD_INSTRUCTIONS };

struct itrace {
	bool instructions, branches, calls, returns, transactions, ptwrites, power, errors;
	bool hides_overflows, hides_losses, timeless;
	bool newer_packets; /* o or I */
	enum period_unit unit;
	u64 period;
	u64 skipped; /* so many samples at the start are left out */
	u32 chain_size, history_size; /* 0 for none */
};

/* What each command decodes when it is not told. */
#define ITRACE_FOR_SCRIPTS "cxwpe"
#define ITRACE_FOR_REPORTS "igxwpe"
#define ITRACE_EVERYTHING "ibxwpe"

/* Letters that name no kind of sample, or none at all, add to ITRACE_EVERYTHING. */
FALLIBLE struct error *itrace_parse(const char *text, struct itrace *itrace);
