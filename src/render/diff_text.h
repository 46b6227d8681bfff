/* A comparison as perf's table, and its judgement as text, Markdown or JSON. */
#pragma once

#include "analysis/gate.h"
#include "render/json.h"

struct diff_style {
	struct diff_formula formula;
	const char *const *paths; /* by file */
	const struct filter *filter;
	const char *separator;
	bool baseline_only, periods, formulas, quiet, verbose;

	struct gate gate;
};

void diff_print(struct output *out, const struct comparison *comparison,
		const struct diff_style *style, bool first_event);
void judgement_print(struct output *out, const struct comparison *comparison,
		     const struct judgement *judgement, const struct diff_style *style);
void judgement_print_markdown(struct output *out, const struct comparison *comparison,
			      const struct judgement *judgement, const struct diff_style *style);
/* "slower", "more" and so on. */
const char *verdict_word(const struct comparison *comparison, enum verdict verdict);
/* One member of the array "events". */
void judgement_print_json(struct json *json, const struct comparison *comparison,
			  const struct judgement *judgement, const struct diff_style *style);
