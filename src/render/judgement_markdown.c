/* A judgement for a pull request: the verdict, the total, and the changes that are real. */
#include "base/quote.h"
#include "base/text.h"
#include "profile/short_names.h"
#include "render/diff_text.h"

#include <math.h>

#define MOST_ROWS 20

static void print_ratio(struct output *out, double ratio)
{
	if (isinf(ratio))
		output_text(out, "any");
	else
		output_printf(out, "%+.1f%%", 100 * (ratio - 1));
}

static void print_name(struct output *out, const struct comparison *comparison,
		       const struct compared_row *row)
{
	for (size_t i = comparison->keys.count; i--;) {
		const char *cell = row->cells[i];
		bool is_symbol = comparison->keys.items[i] == &sort_keys[KEY_SYMBOL];
		AUTO_OUTPUT struct output brief = { 0 };

		if (is_symbol)
			name_print_short(&brief, cell + strlen("[.] "), true);

		AUTO_FREE char *text =
			text_as_utf8(is_symbol ? output_string(&brief) : cell + strspn(cell, " "));
		output_markdown_code(out, *text ? text : "?");
		output_text(out, i ? " in " : "");
	}
}

/* The label stands for a change without a row. */
static void print_row(struct output *out, const struct comparison *comparison,
		      const struct change *change, const char *label, bool fails)
{
	output_printf(out, "| %s", label);
	if (change->row)
		print_name(out, comparison, change->row);
	if (comparison->counts_time)
		output_printf(out, " | %.1f ms | %.1f ms | ", change->base / NS_PER_MS,
			      change->now / NS_PER_MS);
	else if (comparison->byte_interval)
		output_printf(out, " | %.2f MB | %.2f MB | ", change->base / MEGABYTE,
			      change->now / MEGABYTE);
	else
		output_printf(out, " | %.0f | %.0f | ", change->base, change->now);
	if (change->base > 0)
		print_ratio(out, change->now / change->base);
	else
		output_text(out, change->now > 0 ? "new" : "");
	output_text(out, " | ");
	print_ratio(out, change->low);
	output_text(out, " to ");
	print_ratio(out, change->high);
	output_printf(out, " | %s%s |\n", verdict_word(comparison, change->verdict),
		      fails ? ", **over the limit**" : "");
}

static void print_heading(struct output *out, const struct comparison *comparison,
			  const struct judgement *judgement, const struct gate *gate)
{
	const struct change *total = &judgement->passed;
	struct gate_verdict verdict = gate_judge(gate, judgement);
	AUTO_FREE char *event = text_as_utf8(comparison->event_name);

	output_printf(out, "### %s",
		      !gate->scope		  ? "" :
		      gate_verdict_fails(verdict) ? "FAIL: " :
						    "PASS: ");
	output_markdown_code(out, event);
	if (total->verdict < VERDICT_MORE)
		output_text(out, " shows no sure change in total");
	else if (total->base > 0)
		output_printf(out, " is %.1f%% %s in total",
			      100 * fabs(total->now / total->base - 1),
			      total->verdict == VERDICT_MORE ? "higher" : "lower");
	else
		output_text(out, " is all new");
	output_text(out, "\n\n");
	if (!gate->scope)
		return;
	output_printf(out, "The limit is %g%% for %s.", gate->limit,
		      gate->scope == GATE_BOTH	? "the total and for each function" :
		      gate->scope == GATE_TOTAL ? "the total" :
						  "each function");
	if (verdict.total_fails)
		output_text(out, " The total is over it.");
	if (verdict.failed_functions)
		output_printf(out, " %zu function%s over it.", verdict.failed_functions,
			      verdict.failed_functions > 1 ? "s are" : " is");
	if (!gate_verdict_fails(verdict) && verdict.doubts)
		output_text(
			out,
			" Nothing is surely over it, but more runs might show that something is.");
	output_text(out, "\n\n");
}

void judgement_print_markdown(struct output *out, const struct comparison *comparison,
			      const struct judgement *judgement, const struct diff_style *style)
{
	const struct gate *gate = &style->gate;
	size_t sure = 0;

	print_heading(out, comparison, judgement, gate);
	output_text(out,
		    "| | Base | New | Change | Interval | Verdict |\n|---|--:|--:|--:|--:|---|\n");
	print_row(out, comparison, &judgement->passed,
		  judgement->is_filtered ? "**Total that passes the filters**" : "**Total**",
		  gate_fails_change(gate, &judgement->passed));
	/* What fails comes first. */
	for (int fails = 1; fails >= 0; fails--)
		vector_foreach(change, &judgement->changes)
			if (change->verdict >= VERDICT_MORE &&
			    gate_fails_change(gate, change) == fails &&
			    (!style->baseline_only || (change->base > 0 && change->now > 0)) &&
			    sure++ < MOST_ROWS)
				print_row(out, comparison, change, "", fails);
	output_char(out, '\n');
	if (sure > MOST_ROWS)
		output_printf(out, "%zu more functions have surely changed. ", sure - MOST_ROWS);
	output_printf(out,
		      "Costs are %s, from %u base and %u new. The intervals hold "
		      "together with %.0f%% confidence%s.\n",
		      comparison->per_second_of ? "per second and agent" : "those of a mean run",
		      judgement->base_runs, judgement->new_runs, 100 * (1 - FALSE_ALARM_RATE),
		      judgement_covers_runs(judgement) ?
			      "" :
			      ", but one run a side does not show how much real runs differ");
}
