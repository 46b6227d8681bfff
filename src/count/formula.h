/*
 * The expressions of metrics: arithmetic, < and >, & | ^, "A if CONDITION else B", the functions
 * min, max, d_ratio, has_event, source_count and strcmp_cpuid_str, constants such as #num_cpus, and
 * names. In a name a backslash keeps the next character, and @ stands for a slash. NAN means
 * unknown, and spreads.
 */
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum formula_question { ASK_VALUE, ASK_CONSTANT, ASK_EXISTS, ASK_SOURCES, ASK_MODEL };

struct formula_scope {
	double (*ask)(void *context, enum formula_question question, const char *name);
	void *context;
};

/* If `names` is set, adds those whose values matter: a branch that a known condition rules out has
 * none. */
FALLIBLE struct error *formula_evaluate(const char *text, const struct formula_scope *scope,
					double *value, text_vector *names);
