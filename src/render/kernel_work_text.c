#include "render/kernel_work_text.h"

#include "base/clock.h"
#include "base/text.h"

#define RULE_WIDTH 128
#define NAME_WIDTH 29

struct order {
	text_vector keys;
	bool of_delays;
};

static const struct work_figures *figures_of(const struct work_row *row, bool of_delays)
{
	return of_delays ? &row->delays : &row->runs;
}

static double value_of(const struct work_row *row, const struct order *order, const char *key)
{
	const struct spread *lengths = &figures_of(row, order->of_delays)->lengths;

	return !strcasecmp(key, "max")	 ? (double)lengths->most :
	       !strcasecmp(key, "count") ? (double)lengths->count :
	       order->of_delays		 ? spread_mean(lengths) :
					   (double)lengths->sum;
}

static int compare_rows(const void *left, const void *right, void *context)
{
	const struct work_row *a = *(struct work_row *const *)left,
			      *b = *(struct work_row *const *)right;
	const struct order *order = context;

	vector_foreach(key, &order->keys)
		if (value_of(a, order, *key) != value_of(b, order, *key))
			return COMPARE(value_of(b, order, *key), value_of(a, order, *key));
	return COMPARE(a->cpu, b->cpu) ?: strcmp(a->name, b->name);
}

static struct error *sort_rows(struct kernel_work *work, const char *typed, bool of_delays)
{
	const char *first = of_delays ? "avg" : "runtime";
	AUTO_FREE char *keys = format_text("%s,%s,max,count", typed ?: "", first);
	struct order order = { .of_delays = of_delays };
	struct error *error = NULL;

	text_split(keys, ", ", &order.keys);
	vector_foreach(key, &order.keys)
		if (!error && strcasecmp(*key, first) != 0 && strcasecmp(*key, "max") != 0 &&
		    strcasecmp(*key, "count") != 0)
			error = error_usage("the keys are %s, max and count, not '%s'", first,
					    *key);
	if (work->rows.count)
		qsort_r((void *)work->rows.items, work->rows.count, sizeof(struct work_row *),
			compare_rows, &order);
	text_vector_free(&order.keys);
	return error;
}

static void print_rule(struct output *out)
{
	output_char(out, ' ');
	output_repeat(out, '-', RULE_WIDTH);
	output_char(out, '\n');
}

static void print_rows(struct output *out, const struct kernel_work *work, bool of_delays)
{
	output_printf(out, "\n  %-30s | Cpu  | %s\n", "Kwork Name",
		      of_delays ? "Avg delay     | Count     | Max delay     | Max delay start     "
				  "| Max delay end       |" :
				  "Total Runtime | Count     | Max runtime   | Max runtime start   "
				  "| Max runtime end     |");
	print_rule(out);
	vector_foreach(row, &work->rows) {
		const struct work_figures *it = figures_of(*row, of_delays);

		if (!it->lengths.count)
			continue;
		output_printf(out, "  %-30.*s | %04d | %10.3f ms | %9llu | %10.3f ms | ",
			      NAME_WIDTH, (*row)->name, (*row)->cpu,
			      (of_delays ? spread_mean(&it->lengths) : (double)it->lengths.sum) /
				      NS_PER_MS,
			      it->lengths.count, (double)it->lengths.most / NS_PER_MS);
		output_time(out, it->longest.start, 10, false);
		output_text(out, " s | ");
		output_time(out, it->longest.end, 10, false);
		output_text(out, " s |\n");
	}
	print_rule(out);
}

static void print_unpaired(struct output *out, const struct kernel_work *work, bool of_delays)
{
	u64 raised = of_delays ? work->unpaired[WORK_RAISED] : 0;
	u64 all = raised + work->unpaired[WORK_BEGUN] + work->unpaired[WORK_ENDED];

	if (all)
		output_printf(out,
			      "  INFO: %.3f%% skipped events (%llu including %llu raise, %llu "
			      "entry, %llu exit)\n",
			      100.0 * (double)all / (double)MAX(work->events, all), all, raised,
			      work->unpaired[WORK_BEGUN], work->unpaired[WORK_ENDED]);
	output_char(out, '\n');
}

struct error *work_print_runs(struct output *out, struct kernel_work *work, const char *keys,
			      bool with_summary)
{
	u64 count = 0, length = 0, span = span_length(work->covered);

	TRY(sort_rows(work, keys, false));
	print_rows(out, work, false);
	vector_foreach(row, &work->rows) {
		count += (*row)->runs.lengths.count;
		length += (*row)->runs.lengths.sum;
	}
	if (with_summary) {
		output_printf(out,
			      "  Total count            : %9llu\n  Total runtime   (msec) : %9.3f "
			      "(%.3f%% load average)\n  Total time span (msec) : %9.3f\n",
			      count, (double)length / NS_PER_MS,
			      span ? 100.0 * (double)length / (double)span : 0,
			      (double)span / NS_PER_MS);
		print_rule(out);
	}
	print_unpaired(out, work, false);
	return NULL;
}

struct error *work_print_delays(struct output *out, struct kernel_work *work, const char *keys)
{
	TRY(sort_rows(work, keys, true));
	print_rows(out, work, true);
	print_unpaired(out, work, true);
	return NULL;
}

void work_print_history_heading(struct output *out)
{
	output_text(out, " Runtime start      Runtime end        Cpu     Kwork name                "
			 "      Runtime     Delaytime \n"
			 "                                               (TYPE)NAME:NUM            "
			 "      (msec)      (msec)    \n"
			 " -----------------  -----------------  ------  "
			 "------------------------------  ----------  ----------\n");
}

void work_print_run(void *out, const struct work_run *run)
{
	output_char(out, ' ');
	output_time(out, run->run.start, 10, false);
	output_text(out, "  ");
	output_time(out, run->run.end, 10, false);
	output_printf(out, "  [%04d]  %-30.*s  %10.3f ", run->row->cpu, NAME_WIDTH, run->row->name,
		      (double)span_length(run->run) / NS_PER_MS);
	if (run->delay)
		output_printf(out, " %10.3f ", (double)run->delay / NS_PER_MS);
	else
		output_repeat(out, ' ', 12);
	output_printf(out, "%s%s\n", run->stack ? " " : "", run->stack ?: "");
}
