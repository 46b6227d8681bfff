#include "render/type_text.h"

#include "profile/table.h"

#define INDENT 4

static bool shows_event(const struct selection *selection, const struct annotation_style *style,
			u32 event)
{
	return !style->skip_empty || selection->totals[event].samples;
}

void type_print_name(struct output *out, const struct type_layout *layout,
		     const struct hot_type *type, const struct selection *selection)
{
	output_printf(out, "Annotate type: '%s' in %s (%llu samples)", type->type->name,
		      type->binary->label,
		      weights_sum(layout->lines.items->weights, selection->events.count).samples);
}

void type_print_titles(struct output *out, const struct selection *selection,
		       const struct annotation_style *style)
{
	for (u32 event = 0; event < selection->events.count; event++)
		if (shows_event(selection, style, event))
			output_printf(out, "%*s", style->value ? 12 : 8,
				      annotation_value_title(style));
	output_printf(out, " %10s %10s  field", "offset", "size");
}

double type_line_percent(const struct type_layout *layout, const struct layout_line *line,
			 u32 event, const struct selection *selection,
			 const struct annotation_style *style)
{
	const struct weight *whole =
		&(style->global ? selection->totals : layout->lines.items->weights)[event];

	if (!line->weights)
		return 0;
	return style->by_hits ? percent_of(line->weights[event].samples, whole->samples) :
				percent_of(line->weights[event].period, whole->period);
}

static void print_member(struct output *out, const struct layout_line *line, bool folded)
{
	const struct member *member = &line->member;

	output_printf(out, "%s%s%s", member->type->name, *member->name ? " " : "", member->name);
	if (member->bits)
		output_printf(out, ":%u", member->bits);
	output_text(out, line->kind == LAYOUT_OPEN && !folded ? " {" : ";");
}

void type_print_line(struct output *out, const struct type_layout *layout,
		     const struct layout_line *line, bool folded, const struct selection *selection,
		     const struct annotation_style *style)
{
	int width = style->value ? 12 : 8;

	for (u32 event = 0; event < selection->events.count; event++) {
		if (!shows_event(selection, style, event))
			continue;
		if (!line->weights)
			output_repeat(out, ' ', width);
		else if (style->value)
			output_printf(out, "%*llu", width,
				      style->value == SHOW_PERIOD ? line->weights[event].period :
								    line->weights[event].samples);
		else
			output_printf(out, "%*.2f", width,
				      type_line_percent(layout, line, event, selection, style));
	}
	if (line->weights)
		output_printf(out, " %#10llx %#10llx  ", line->member.offset, line->member.size);
	output_repeat(out, ' ', (line->weights ? 0 : 24) + (s64)line->depth * INDENT);
	if (line->weights)
		print_member(out, line, folded);
	else if (line->kind == LAYOUT_HOLE)
		output_printf(out, "/* hole of %llu byte%s at %#llx */", line->member.size,
			      line->member.size > 1 ? "s" : "", line->member.offset);
	else if (line->kind == LAYOUT_BOUNDARY)
		output_printf(out, "/* --- cache line %llu starts at %#llx --- */",
			      line->member.offset / CACHE_LINE, line->member.offset);
	else
		output_text(out, "};");
}

void type_print(struct output *out, const struct hot_type *type, const struct selection *selection,
		const struct annotation_style *style)
{
	SCOPED(type_layout_free) struct type_layout layout;

	type_layout_make(&layout, selection, type);
	type_print_name(out, &layout, type, selection);
	output_text(out, type->estimated ? ":\n" ESTIMATE_NOTE "\n" : ":\n");
	for (u32 event = 0, column = 0;
	     selection->events.count > 1 && event < selection->events.count; event++)
		if (shows_event(selection, style, event))
			output_printf(out, " event[%u] = %s\n", column++,
				      selection->profile->header.events
					      .items[selection->events.first + event]
					      ->name);
	output_repeat(out, '=', 76);
	output_char(out, '\n');
	type_print_titles(out, selection, style);
	output_char(out, '\n');
	vector_foreach(line, &layout.lines) {
		type_print_line(out, &layout, line, false, selection, style);
		output_char(out, '\n');
	}
	output_char(out, '\n');
}

void type_print_statistics(struct output *out, const struct selection *selection)
{
	static const char *const meanings[ACCESS_OUTCOMES] = {
		"resolved to a type",
		"a place on the stack that is no variable, such as a spilled register",
		"the type in the address register is not known",
		"through a pointer to void, or to a type without a definition",
		"beyond the type's end: the pointer has been cast",
		"a constant, a jump table or other data without a variable",
		"thread-local data",
		"a push, a pop, a call or a return",
		"not on a memory instruction",
		"no debug information: build with -g, or install the debug symbols",
		"the code could not be read; `sear annotate` says why",
		"not x86-64 code",
	};
	u64 counts[ACCESS_OUTCOMES] = { 0 }, total = 0, on_memory = 0;

	vector_foreach(index, &selection->tallies) {
		const struct tally *tally = selected_tally(selection, *index);
		enum access_outcome outcome =
			selection->profile->frames.items[tally->self].access->outcome;

		counts[outcome] += tally->samples;
		total += tally->samples;
		on_memory += outcome < ACCESS_STACK_OPERATION ? tally->samples : 0;
	}
	output_printf(out,
		      "Annotate data type stats:\ntotal %llu, on memory instructions %llu: ok %llu "
		      "(%.1f%%), bad %llu (%.1f%%)\n",
		      total, on_memory, *counts, percent_of(*counts, on_memory),
		      on_memory - *counts, percent_of(on_memory - *counts, on_memory));
	for (size_t i = 0; i < ACCESS_OUTCOMES; i++) {
		if (!i || i == ACCESS_STACK_OPERATION)
			output_text(out, i ? "The other samples:\n" : "On memory instructions:\n");
		if (counts[i])
			output_printf(out, "%10llu : %s\n", counts[i], meanings[i]);
	}
	output_char(out, '\n');
}
