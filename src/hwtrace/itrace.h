/* Which samples to make from a trace: the letters of --itrace. */
#pragma once

#include "base/error.h"

enum period_unit { PERIOD_NANOSECONDS, PERIOD_TICKS, PERIOD_INSTRUCTIONS };

/* The letters that choose among Arm SPE's operations, in the order of their bits. */
#define OPERATION_LETTERS "fmtaM"
enum {
	OPERATIONS_L1 = 1,
	OPERATIONS_LAST_LEVEL = 1 << 1,
	OPERATIONS_TLB = 1 << 2,
	OPERATIONS_REMOTE = 1 << 3,
	OPERATIONS_MEMORY = 1 << 4,
};

struct itrace {
	bool typed; /* the user has chosen the letters */
	bool everything; /* they name no kind of sample */
	u8 operations;
	bool instructions, branches, calls, returns, transactions, ptwrites, power, errors;
	bool hides_overflows, hides_losses, timeless;
	bool newer_packets; /* o or I */
	enum period_unit unit;
	u64 period;
	bool has_period;
	u64 skipped; /* so many samples at the start are left out */
	u32 chain_size, history_size; /* 0 for none */
};

/* What each command decodes when it is not told. */
#define ITRACE_FOR_SCRIPTS "cxwpe"
#define ITRACE_FOR_REPORTS "igxwpe"
#define ITRACE_FOR_MEMORY "M"
#define ITRACE_EVERYTHING "ibxwpe"

/* Letters that name no kind of sample, or none at all, add to ITRACE_EVERYTHING. `typed` is NULL
 * for the command's usual ones. */
FALLIBLE struct error *itrace_parse(const char *typed, const char *usual, struct itrace *itrace);
