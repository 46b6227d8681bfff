/* How the kernel can fetch a variable at a probe, in the words of uprobe_events. */
#pragma once

#include "types/probe_point.h"

struct probe_variable {
	const char *name, *type;
	bool is_parameter, is_single; /* the second if it is no struct or array */
};

typedef VECTOR(struct probe_variable) probe_variable_vector;

/* Adds those of the point's function that can be fetched there. */
void probe_variables_list(const struct probe_finder *finder, const struct probe_point *point,
			  probe_variable_vector *variables);
/* Appends the words for "name" or "name->member.part[2]", such as "+8(%di):s32". `type` may be
 * NULL. */
FALLIBLE struct error *probe_fetch(const struct probe_finder *finder,
				   const struct probe_point *point, bool in_kernel,
				   const char *expression, const char *type, struct output *out);
/* The same for an argument of a USDT probe, such as "-4@8(%rdi)". False if the kernel cannot. */
bool probe_fetch_operand(const char *operand, struct output *out);
