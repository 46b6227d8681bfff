#include "render/diff_text.h"

#include <math.h>

static const char *const verdicts[] = { "untested", "unsure", "more", "less" };

const char *verdict_word(const struct comparison *comparison, enum verdict verdict)
{
	static const char *const of_time[] = { "untested", "unsure", "slower", "faster" };

	return (comparison->counts_time ? of_time : verdicts)[verdict];
}

static bool is_shown(const struct change *change, const struct diff_style *style)
{
	return !style->baseline_only || (change->base > 0 && change->now > 0);
}

static void print_cost(struct output *out, const struct comparison *comparison, double period)
{
	if (comparison->counts_time)
		output_printf(out, "  %10.1f ms", period / NS_PER_MS);
	else if (comparison->byte_interval)
		output_printf(out, "  %10.2f MB", period / MEGABYTE);
	else
		output_printf(out, "  %13.0f", period);
}

static void print_ratio(struct output *out, double ratio, int width)
{
	AUTO_FREE char *text =
		isinf(ratio) ? copy_text("+inf") : format_text("%+.1f%%", 100 * (ratio - 1));

	output_padded(out, text, width);
}

static void print_change(struct output *out, const struct comparison *comparison,
			 const struct change *change, const int *widths, const char *label)
{
	print_cost(out, comparison, change->base);
	print_cost(out, comparison, change->now);
	if (change->base > 0)
		print_ratio(out, change->now / change->base, 10);
	else
		output_padded(out, "new", 10);
	output_text(out, "  [");
	print_ratio(out, change->low, 8);
	output_text(out, ", ");
	print_ratio(out, change->high, 8);
	output_printf(out, "]  %-8s", verdict_word(comparison, change->verdict));
	for (size_t i = 0; change->row && i < comparison->keys.count; i++)
		output_printf(out, "  %-*s", i + 1 < comparison->keys.count ? widths[i] : 0,
			      change->row->cells[i]);
	output_printf(out, "%s\n", label);
}

static void print_method(struct output *out, const struct comparison *comparison,
			 const struct judgement *judgement)
{
	if (comparison->per_second_of)
		output_printf(
			out,
			"# Event '%s': the cost per second and agent, from %u base and %u new "
			"runs of %s\n",
			comparison->event_name, judgement->base_runs, judgement->new_runs,
			comparison->per_second_of);
	else
		output_printf(
			out,
			"# Event '%s': the cost of a run, from %u base and %u new recording%s\n",
			comparison->event_name, judgement->base_runs, judgement->new_runs,
			judgement->new_runs > 1 ? "s" : "");
	output_printf(out,
		      "# The intervals hold together with %.0f%% confidence, corrected for %zu "
		      "functions tested.\n",
		      100 * (1 - FALSE_ALARM_RATE), judgement->tested);
	if (!judgement_covers_runs(judgement) && comparison->per_second_of)
		output_text(out, "# With one run a side they cover sampling noise only.\n");
	else if (!judgement_covers_runs(judgement))
		output_text(
			out,
			"# With one run a side they cover sampling noise only. Real runs differ by "
			"more:\n# record three a side, and give them with --base and --new.\n");
	else
		output_text(out, "# They cover sampling noise and run-to-run noise.\n");
	if (judgement->tested < judgement->changes.count)
		output_printf(out, "# Not tested, with under %d samples in all: %zu more.\n",
			      LEAST_TESTED_SAMPLES, judgement->changes.count - judgement->tested);
	output_text(out, "#\n");
}

static void print_failure(struct output *out, const struct comparison *comparison,
			  const struct change *change, const struct gate *gate)
{
	if (!gate_fails_change(gate, change))
		return;
	output_text(out, change->row ? "FAIL:" : "FAIL: the total");
	for (size_t i = 0; change->row && i < comparison->keys.count; i++)
		output_printf(out, " %s", change->row->cells[i]);
	output_printf(out, " has grown by at least %.1f%%, and the limit is %g%%\n",
		      100 * (change->low - 1), gate->limit);
}

static void print_gate(struct output *out, const struct comparison *comparison,
		       const struct judgement *judgement, const struct gate *gate)
{
	struct gate_verdict verdict = gate_judge(gate, judgement);

	output_char(out, '\n');
	print_failure(out, comparison, &judgement->passed, gate);
	vector_foreach(change, &judgement->changes)
		print_failure(out, comparison, change, gate);
	if (verdict.failed_functions && judgement->passed.now <= judgement->passed.base)
		output_text(out,
			    "The total has not grown, so work may only have moved. To judge the "
			    "total alone, use --gate total.\n");
	if (gate_verdict_fails(verdict))
		return;
	if (gate->scope & GATE_FUNCTIONS)
		output_printf(out,
			      "PASS: no function with %g%% of the total has surely grown by more "
			      "than %g%%%s\n",
			      gate->least_share, gate->limit,
			      gate->scope & GATE_TOTAL ? ", nor has the total" : "");
	else
		output_printf(out, "PASS: the total has not surely grown by more than %g%%\n",
			      gate->limit);
	if (verdict.doubts && gate->scope == GATE_TOTAL)
		output_text(out, "It may have. More runs, or longer ones, would tell.\n");
	else if (verdict.doubts)
		output_printf(out, "%zu may have. More runs, or longer ones, would tell.\n",
			      verdict.doubts);
}

void judgement_print(struct output *out, const struct comparison *comparison,
		     const struct judgement *judgement, const struct diff_style *style)
{
	AUTO_FREE int *widths = NEW_ARRAY(int, comparison->keys.count);

	for (size_t i = 0; i < comparison->keys.count; i++) {
		widths[i] = (int)strlen(comparison->keys.items[i]->header);
		for (size_t k = 0; k < judgement->tested; k++)
			widths[i] = MAX(widths[i],
					(int)strlen(judgement->changes.items[k].row->cells[i]));
	}
	if (!style->quiet) {
		print_method(out, comparison, judgement);
		output_printf(out, "#%14s%15s%10s  %-20s  %-8s", "Base", "New", "Change",
			      "Interval", "Verdict");
		for (size_t i = 0; i < comparison->keys.count; i++)
			output_printf(out, "  %-*s", i + 1 < comparison->keys.count ? widths[i] : 0,
				      comparison->keys.items[i]->header);
		output_text(out, "\n#\n");
	}
	print_change(out, comparison, &judgement->total, widths, "  [total]");
	if (judgement->is_filtered)
		print_change(out, comparison, &judgement->passed, widths,
			     "  [total that passes the filters]");
	for (size_t i = 0; i < judgement->tested; i++)
		if (is_shown(&judgement->changes.items[i], style))
			print_change(out, comparison, &judgement->changes.items[i], widths, "");
	if (style->gate.scope)
		print_gate(out, comparison, judgement, &style->gate);
}

static void print_json_percent(struct json *json, const char *name, double ratio, bool known)
{
	if (known && isfinite(ratio))
		json_number(json, name, "%.4f", 100 * (ratio - 1));
	else
		json_text(json, name, NULL);
}

static void print_json_change(struct json *json, const char *name,
			      const struct comparison *comparison, const struct change *change,
			      const struct gate *gate)
{
	json_begin_object(json, name);
	for (size_t i = 0; change->row && i < comparison->keys.count; i++) {
		const struct sort_key *key = comparison->keys.items[i];
		const char *cell = change->row->cells[i];

		json_text(json, key->name,
			  cell + (key == &sort_keys[KEY_SYMBOL] ? strlen("[.] ") :
								  strspn(cell, " ")));
	}
	json_number(json, "base", "%.1f", change->base);
	json_number(json, "new", "%.1f", change->now);
	json_number(json, "base_samples", "%.1f", change->base_samples);
	json_number(json, "new_samples", "%.1f", change->now_samples);
	print_json_percent(json, "change_percent",
			   change->base > 0 ? change->now / change->base : 0, change->base > 0);
	print_json_percent(json, "low_percent", change->low, change->verdict);
	print_json_percent(json, "high_percent", change->high, change->verdict);
	json_text(json, "verdict", verdict_word(comparison, change->verdict));
	if (gate->scope)
		json_bool(json, "fails", gate_fails_change(gate, change));
	json_end_object(json);
}

void judgement_print_json(struct json *json, const struct comparison *comparison,
			  const struct judgement *judgement, const struct diff_style *style)
{
	json_begin_object(json, NULL);
	json_text(json, "event", comparison->event_name);
	json_text(json, "unit",
		  comparison->counts_time   ? "nanoseconds" :
		  comparison->byte_interval ? "bytes" :
					      "count");
	if (comparison->per_second_of)
		json_text(json, "per_second_of", comparison->per_second_of);
	json_unsigned(json, "base_runs", judgement->base_runs);
	json_unsigned(json, "new_runs", judgement->new_runs);
	json_text(json, "noise",
		  judgement_covers_runs(judgement) ? "sampling and run-to-run" : "sampling only");
	json_number(json, "confidence", "%g", 1 - FALSE_ALARM_RATE);
	json_unsigned(json, "tested", judgement->tested);
	json_gap(json, "\n ");
	print_json_change(json, "total", comparison, &judgement->total,
			  judgement->is_filtered ? &(struct gate){ 0 } : &style->gate);
	if (judgement->is_filtered)
		print_json_change(json, "filtered_total", comparison, &judgement->passed,
				  &style->gate);
	json_gap(json, "\n ");
	json_begin_array(json, "functions");
	vector_foreach(change, &judgement->changes) {
		if (!is_shown(change, style))
			continue;
		json_gap(json, "\n  ");
		print_json_change(json, NULL, comparison, change, &style->gate);
	}
	json_end_array(json);
	json_end_object(json);
}
