/* A summary as one screen of text, or as JSON. */
#pragma once

#include "analysis/call_times.h"
#include "analysis/next_steps.h"

#define SUMMARY_LINES 40
#define LEAST_SUMMARY_WIDTH 40

struct summary_page {
	const struct summary *summary;
	const next_step_vector *steps;
	const text_vector *notes;
	const char *remedy_for_lines; /* if some of the user's code has none */
	const struct call_times *calls; /* it has none unless some were marked */
	const struct call_contrast *contrast;
};

void summary_print(struct output *out, const struct summary_page *page, int width);
void summary_print_json(struct output *out, const struct summary_page *page);
