/* Whether a judgement fails a limit on growth. */
#pragma once

#include "analysis/significance.h"

enum gate_scope { GATE_TOTAL = 1, GATE_FUNCTIONS = 2, GATE_BOTH = 3 };

/* A zero-filled one judges nothing. */
struct gate {
	enum gate_scope scope;
	double limit; /* in percent */
	double least_share; /* of a function that matters */
};

extern const char *const gate_scope_names[GATE_BOTH + 1];

FALLIBLE struct error *gate_scope_parse(const char *text, enum gate_scope *scope);

/* Whether it matters, and has surely grown by more than the limit. A change without a row is the
 * total. */
bool gate_fails_change(const struct gate *gate, const struct change *change);

struct gate_verdict {
	bool total_fails;
	size_t failed_functions;
	size_t doubts; /* what matters and seems to be over the limit, but not surely */
};

struct gate_verdict gate_judge(const struct gate *gate, const struct judgement *judgement);

static inline bool gate_verdict_fails(struct gate_verdict verdict)
{
	return verdict.total_fails || verdict.failed_functions;
}
