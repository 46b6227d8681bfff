#include "analysis/gate.h"

const char *const gate_scope_names[GATE_BOTH + 1] = { NULL, "total", "functions", "both" };

struct error *gate_scope_parse(const char *text, enum gate_scope *scope)
{
	for (*scope = GATE_TOTAL; *scope <= GATE_BOTH; ++*scope)
		if (!strcasecmp(text, gate_scope_names[*scope]))
			return NULL;
	return error_usage("--gate is total, functions or both, not '%s'", text);
}

static bool matters(const struct gate *gate, const struct change *change)
{
	return change->row ? gate->scope & GATE_FUNCTIONS && change->share >= gate->least_share :
			     gate->scope & GATE_TOTAL;
}

bool gate_fails_change(const struct gate *gate, const struct change *change)
{
	return matters(gate, change) && change->verdict == VERDICT_MORE &&
	       change->low > 1 + gate->limit / 100;
}

static bool is_in_doubt(const struct gate *gate, const struct change *change)
{
	return matters(gate, change) && !gate_fails_change(gate, change) &&
	       change->now > change->base * (1 + gate->limit / 100);
}

struct gate_verdict gate_judge(const struct gate *gate, const struct judgement *judgement)
{
	struct gate_verdict verdict = { gate_fails_change(gate, &judgement->passed), 0,
					is_in_doubt(gate, &judgement->passed) };

	vector_foreach(change, &judgement->changes) {
		verdict.failed_functions += gate_fails_change(gate, change);
		verdict.doubts += is_in_doubt(gate, change);
	}
	return verdict;
}
