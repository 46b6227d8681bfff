/* The layout of a type with its samples, and how many samples have a type at all. */
#pragma once

#include "analysis/type_profile.h"
#include "render/annotation_text.h"
#include "render/heading.h"

/* "Annotate type: 'struct node' in /bin/program (12 samples)" */
void type_print_name(struct output *out, const struct type_layout *layout,
		     const struct hot_type *type, const struct selection *selection);
void type_print_titles(struct output *out, const struct selection *selection,
		       const struct annotation_style *style);
/* A folded member is shown as if it had none of its own. */
void type_print_line(struct output *out, const struct type_layout *layout,
		     const struct layout_line *line, bool folded, const struct selection *selection,
		     const struct annotation_style *style);
double type_line_percent(const struct type_layout *layout, const struct layout_line *line,
			 u32 event, const struct selection *selection,
			 const struct annotation_style *style);

void type_print(struct output *out, const struct hot_type *type, const struct selection *selection,
		const struct annotation_style *style);
void type_print_statistics(struct output *out, const struct selection *selection);
