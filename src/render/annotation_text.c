#include "render/annotation_text.h"

#include "base/text.h"
#include "profile/table.h"
#include "render/color.h"
#include "render/heading.h"

#define RAW_BYTES_WIDTH 24

static const char *const percent_types[] = { "local-period", "local-hits", "global-period",
					     "global-hits" };

struct error *percent_type_parse(struct annotation_style *style, const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(percent_types); i++) {
		if (strcasecmp(text, percent_types[i]) != 0)
			continue;
		style->global = i / 2;
		style->by_hits = i % 2;
		return NULL;
	}
	return error_usage("the percent type is local-period, local-hits, global-period or "
			   "global-hits, not '%s'",
			   text);
}

const char *percent_type_name(const struct annotation_style *style)
{
	static const char *const names[] = { "local period", "local hits", "global period",
					     "global hits" };

	return names[2 * style->global + style->by_hits];
}

double annotation_percent(const struct annotation *annotation, const struct annotation_style *style,
			  const struct annotation_line *line, u32 event)
{
	const struct weight *whole = &(style->global ? annotation->totals : annotation->own)[event];

	if (!line->weights)
		return 0;
	return style->by_hits ? percent_of(line->weights[event].samples, whole->samples) :
				percent_of(line->weights[event].period, whole->period);
}

double annotation_heat(const struct annotation *annotation, const struct annotation_style *style,
		       const struct annotation_line *line)
{
	double heat = 0;

	for (u32 event = 0; event < annotation->events.count; event++) {
		double percent = annotation_percent(annotation, style, line, event);

		heat = MAX(heat, percent);
	}
	return heat;
}

static bool shows_event(const struct annotation *annotation, const struct annotation_style *style,
			u32 event)
{
	return !style->skip_empty || annotation->totals[event].samples;
}

static int value_width(const struct annotation_style *style)
{
	return style->value == SHOW_PERIOD ? 11 : 7;
}

static int weights_width(const struct annotation *annotation, const struct annotation_style *style,
			 int each)
{
	int width = 0;

	for (u32 event = 0; event < annotation->events.count; event++)
		width += shows_event(annotation, style, event) ? each : 0;
	return width;
}

const char *annotation_value_title(const struct annotation_style *style)
{
	return style->value == SHOW_PERIOD  ? "Period" :
	       style->value == SHOW_SAMPLES ? "Samples" :
					      "Percent";
}

static void print_value(struct output *out, const struct annotation *annotation,
			const struct annotation_style *style, const struct annotation_line *line,
			u32 event, int width)
{
	double percent = annotation_percent(annotation, style, line, event);
	const char *color = style->color ? percent_color(percent) : NULL;

	output_text(out, color ?: "");
	if (style->value == SHOW_PERCENT)
		output_printf(out, "%*.2f", width, percent);
	else
		output_printf(out, "%*llu", width,
			      style->value == SHOW_PERIOD ? line->weights[event].period :
							    line->weights[event].samples);
	output_text(out, color ? COLOR_END : "");
}

static void print_symbol(struct output *out, const struct symbol *symbol, u64 address)
{
	output_text(out, symbol->name);
	if (address != symbol->start)
		output_printf(out, "+%#llx", address - symbol->start);
}

static void print_mnemonic(struct output *out, const struct annotation_line *line)
{
	if (*line->operands || line->instruction.has_target)
		output_printf(out, "%-6s ", line->text);
	else
		output_text(out, line->text);
}

static void print_raw_bytes(struct output *out, const struct instruction *instruction)
{
	for (u8 i = 0; i < instruction->size; i++)
		output_printf(out, "%02x ", instruction->bytes[i]);
	output_repeat(out, ' ', RAW_BYTES_WIDTH - 3 * instruction->size);
}

static void print_as_objdump(struct output *out, const struct annotation_style *style,
			     const struct annotation_line *line)
{
	const struct instruction *it = &line->instruction;
	u64 address = it->has_target ? it->target : it->data;

	if (style->raw_bytes)
		print_raw_bytes(out, it);
	print_mnemonic(out, line);
	output_text(out, line->operands);
	if (it->has_target || line->data_end || line->referred)
		output_printf(out, "%s%llx", it->has_target ? "" : "        # ", address);
	if (line->referred) {
		output_text(out, " <");
		print_symbol(out, line->referred, address);
		output_char(out, '>');
	}
}

static void print_simplified(struct output *out, const struct annotation *annotation,
			     const struct annotation_style *style,
			     const struct annotation_line *line)
{
	const struct instruction *it = &line->instruction;

	if (style->raw_bytes)
		print_raw_bytes(out, it);
	print_mnemonic(out, line);
	if (line->data_end && line->referred) {
		output_bytes(out, line->operands, line->data_start);
		print_symbol(out, line->referred, it->data);
		output_text(out, line->operands + line->data_end);
		return;
	}
	output_text(out, line->operands);
	output_text(out, line->referred && !it->has_target ? "  # " : "");
	if (line->target_line != NO_LINE)
		output_printf(out, "%llx",
			      it->target - (style->full_addresses ? 0 : annotation->symbol->start));
	else if (line->referred)
		print_symbol(out, line->referred, it->has_target ? it->target : it->data);
	else if (it->has_target)
		output_printf(out, "%#llx", it->target);
}

static void print_location(struct output *out, const struct annotation_style *style,
			   const struct annotation_line *line)
{
	output_printf(out, "%s:%u", style->full_paths ? line->file : text_basename(line->file),
		      line->number);
}

#define CYCLES_TITLE "  IPC  Cycle "

static void print_cycles(struct output *out, const struct annotation *annotation,
			 const struct annotation_line *line)
{
	if (!annotation->blocks.count)
		return;
	if (line->kind == LINE_INSTRUCTION && line->within.count)
		output_printf(out, "%5.2f ",
			      (double)line->within.instructions / (double)line->within.cycles);
	else
		output_repeat(out, ' ', 6);
	if (line->ending.count)
		output_printf(out, "%6llu ", line->ending.cycles / line->ending.count);
	else
		output_repeat(out, ' ', 7);
}

static void print_average(struct output *out, const struct annotation *annotation)
{
	if (annotation->blocks.count)
		output_printf(out, CYCLES_TITLE "(Average IPC: %.2f, IPC Coverage: %.1f%%)",
			      (double)annotation->blocks.instructions /
				      (double)annotation->blocks.cycles,
			      percent_of(annotation->covered, annotation->instructions.count));
}

void annotation_print_weights(struct output *out, const struct annotation *annotation,
			      const struct annotation_style *style,
			      const struct annotation_line *line)
{
	bool blank = true;

	for (u32 event = 0; line->weights && event < annotation->events.count; event++)
		blank &= !line->weights[event].samples;
	if (blank) {
		output_repeat(out, ' ', weights_width(annotation, style, value_width(style)));
		return;
	}
	for (u32 event = 0; event < annotation->events.count; event++) {
		if (!shows_event(annotation, style, event))
			continue;
		print_value(out, annotation, style, line, event, value_width(style) - 1);
		output_char(out, ' ');
	}
}

void annotation_print_titles(struct output *out, const struct annotation *annotation,
			     const struct annotation_style *style, const char *rule)
{
	output_padded(out, annotation_value_title(style),
		      -weights_width(annotation, style, value_width(style)));
	output_text(out, rule);
	print_average(out, annotation);
}

void annotation_print_name(struct output *out, const struct annotation *annotation)
{
	output_printf(out, "%s() ", annotation->symbol->name);
	output_printable(out, annotation->code.origin);
}

static int hex_digits(u64 value)
{
	return (67 - __builtin_clzll(value | 1)) / 4;
}

void annotation_print_margin(struct output *out, const struct annotation *annotation,
			     const struct annotation_style *style,
			     const struct annotation_line *line)
{
	u64 base = style->full_addresses || style->as_objdump ? 0 : annotation->symbol->start;
	int width =
		hex_digits(annotation->symbol->start + annotation->code.bytes.length - 1 - base);
	bool labelled =
		line->jumps_here || style->as_objdump || style->offset_level >= OFFSETS_OF_ALL ||
		(style->offset_level == OFFSETS_OF_CALLS && line->instruction.flow == FLOW_CALL);

	if (annotation_is_of_source(annotation))
		return;
	print_cycles(out, annotation, line);
	if (style->jump_counts && line->jumps_here)
		output_printf(out, "%3u ", MIN(line->jumps_here, 999));
	else if (style->jump_counts)
		output_repeat(out, ' ', 4);
	if (line->kind == LINE_INSTRUCTION && labelled)
		output_printf(out, "%*llx:", width, line->instruction.address - base);
	else
		output_repeat(out, ' ', width + 1);
}

static const char *arrow_of(const struct annotation_line *line)
{
	const struct instruction *it = &line->instruction;

	if (line->target_line != NO_LINE)
		return it->target > it->address ? "↓" : "↑";
	return it->flow == FLOW_RETURN ? "←" : it->flow ? "→" : " ";
}

void annotation_print_body(struct output *out, const struct annotation *annotation,
			   const struct annotation_style *style, const struct annotation_line *line)
{
	if (line->kind == LINE_FUNCTION) {
		output_printf(out, " %s():", line->text);
		return;
	}
	if (line->kind == LINE_SOURCE || annotation_is_of_source(annotation)) {
		if (style->line_numbers || line->kind != LINE_SOURCE)
			output_printf(out, " %-4u", line->number);
		output_printf(out, " %s", line->text);
		return;
	}
	output_printf(out, " %s ", arrow_of(line));
	if (style->as_objdump)
		print_as_objdump(out, style, line);
	else
		print_simplified(out, annotation, style, line);
	if (style->locations && line->file) {
		output_text(out, " // ");
		print_location(out, style, line);
	}
}

void annotation_print_summary(struct output *out, const struct annotation *annotation,
			      const struct header *header)
{
	const struct perf_event_attr *attr = &header->events.items[annotation->events.first]->attr;
	struct weight sum = weights_sum(annotation->own, annotation->events.count);

	heading_print_samples(out, header, annotation->events, sum.samples);
	if (attr->freq)
		output_printf(out, ", %llu Hz", attr->sample_freq);
	output_printf(out, ", Event count (approx.): %llu", sum.period);
}

void annotation_print_short(struct output *out, const struct annotation *annotation,
			    const struct annotation_style *style)
{
	annotation_print_titles(out, annotation, style, " ");
	output_char(out, '\n');
	vector_foreach(line, &annotation->lines) {
		if (style->hide_source && line->kind != LINE_INSTRUCTION)
			continue;
		annotation_print_weights(out, annotation, style, line);
		output_char(out, ' ');
		annotation_print_margin(out, annotation, style, line);
		annotation_print_body(out, annotation, style, line);
		output_char(out, '\n');
	}
}

struct line_sum {
	const struct annotation_line *line;
	double percent;
};

static int compare_sums(const void *left, const void *right)
{
	const struct line_sum *a = left, *b = right;

	return COMPARE(b->percent, a->percent) ?: COMPARE(a->line, b->line);
}

static void print_hot_lines(struct output *out, const struct annotation *annotation,
			    const struct annotation_style *style)
{
	SCOPED(pair_map_free) struct pair_map places = { 0 };
	AUTO_VECTOR(struct line_sum) sums = { 0 };

	vector_foreach(line, &annotation->lines) {
		if (!line->weights || !line->file)
			continue;
		u64 place = pair_map_get(&places, KEY(line->file), line->number).number;
		if (!place) {
			vector_add(&sums, (struct line_sum){ line });
			pair_map_set(&places, KEY(line->file), line->number, place = sums.count);
		}
		vector_at(&sums, place - 1)->percent +=
			annotation_percent(annotation, style, line, 0);
	}
	vector_sort(&sums, compare_sums);
	output_text(out, "\nSorted summary for file ");
	output_printable(out, annotation->code.origin);
	output_text(out, "\n----------------------------------------------\n\n");
	for (size_t i = 0; i < sums.count && sums.items[i].percent > WARM_PERCENT; i++) {
		output_printf(out, " %7.2f ", sums.items[i].percent);
		print_location(out, style, sums.items[i].line);
		output_char(out, '\n');
	}
}

static void print_listed(struct output *out, const struct annotation *annotation,
			 const struct annotation_style *style, const struct annotation_line *line)
{
	for (u32 event = 0; event < annotation->events.count; event++) {
		if (!shows_event(annotation, style, event))
			continue;
		output_char(out, ' ');
		print_value(out, annotation, style, line, event, value_width(style));
	}
	output_text(out, " :");
	if (annotation_is_of_source(annotation)) {
		output_printf(out, " %-4u %s\n", line->number, line->text);
		return;
	}
	print_cycles(out, annotation, line);
	output_printf(out, "   %llx: ", line->instruction.address);
	output_repeat(out, ' ', 6 - hex_digits(line->instruction.address));
	print_as_objdump(out, style, line);
	if (style->locations && line->file &&
	    annotation_heat(annotation, style, line) > WARM_PERCENT) {
		output_text(out, " // ");
		print_location(out, style, line);
	}
	output_char(out, '\n');
}

void annotation_print_listing(struct output *out, const struct annotation *annotation,
			      const struct annotation_style *style, const struct header *header)
{
	int width = weights_width(annotation, style, value_width(style) + 1);
	AUTO_OUTPUT struct output title = { 0 };

	if (style->locations)
		print_hot_lines(out, annotation, style);
	output_printf(&title, " %-*s|\tSource code%s of ", width, annotation_value_title(style),
		      annotation_is_of_source(annotation) ? "" : " & Disassembly");
	output_printable(&title, style->full_paths ? annotation->code.origin :
						     text_basename(annotation->code.origin));
	output_text(&title, " for ");
	heading_print_events(&title, header, annotation->events);
	output_printf(&title, " (%llu samples, percent: %s)", annotation->own->samples,
		      percent_type_name(style));
	output_printf(out, "%s\n", output_string(&title));
	output_repeat(out, '-', (s64)title.length + width);
	output_printf(out, "\n%*s :", width, "");
	print_average(out, annotation);
	output_printf(out, "\n%*s :      ", width, "");
	if (!annotation_is_of_source(annotation))
		output_printf(out, "%016llx ", annotation->symbol->start);
	output_printf(out, "<%s>:\n", annotation->symbol->name);
	vector_foreach(line, &annotation->lines) {
		if (line->kind == LINE_INSTRUCTION)
			print_listed(out, annotation, style, line);
		else if (!style->hide_source && line->kind == LINE_SOURCE)
			output_printf(out, "%*s : %-4u %s\n", width, "", line->number, line->text);
		else if (!style->hide_source)
			output_printf(out, "%*s :      %s():\n", width, "", line->text);
	}
}
