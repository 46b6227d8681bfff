#include "export/timechart.h"

#include "base/text.h"
#include "export/formats.h"

#include <math.h>

#define LABEL_WIDTH 180
#define ROW_HEIGHT 18
#define HEADING_ROWS 3
#define CHARACTER_WIDTH 7.3
#define TICK_DISTANCE 100
/* Beyond the least number of tasks, one is shown if it has run for this part of the time. */
#define LEAST_SHARE 200

struct bar {
	u64 start, end;
	const char *name;
	s32 tid;
	enum thread_state state;
};

struct lane {
	s32 pid, id; /* a thread's, or a CPU's */
	const char *name; /* NULL for a CPU */
	u64 running;
	VECTOR(struct bar) bars;
};

typedef VECTOR(struct lane *) lane_vector;

struct timechart {
	const struct timechart_options *options;
	struct pair_map by_id;
	lane_vector cpus, tasks;
	u64 start, end;
};

static struct lane *lane_for(struct timechart *chart, lane_vector *lanes, s32 id)
{
	struct lane *lane = pair_map_get(&chart->by_id, KEY(lanes), (u32)id).pointer;

	if (!lane) {
		lane = NEW(struct lane);
		lane->id = id;
		vector_add(lanes, lane);
		pair_map_set_pointer(&chart->by_id, KEY(lanes), (u32)id, lane);
	}
	return lane;
}

static void add_span(void *context, const struct task_span *span)
{
	struct timechart *chart = context;
	struct lane *task = lane_for(chart, &chart->tasks, span->tid);
	struct bar bar = { span->start, span->end, span->name, span->tid, span->state };

	chart->start = MIN(chart->start, span->start);
	chart->end = MAX(chart->end, span->end);
	task->pid = span->pid;
	task->name = span->name;
	vector_add(&task->bars, bar);
	if (span->state != STATE_RUNNING)
		return;
	task->running += span->end - span->start;

	struct lane *cpu = lane_for(chart, &chart->cpus, span->cpu);
	cpu->running += span->end - span->start;
	vector_add(&cpu->bars, bar);
}

static int compare_ids(const void *left, const void *right)
{
	return COMPARE((*(struct lane *const *)left)->id, (*(struct lane *const *)right)->id);
}

static int compare_running(const void *left, const void *right)
{
	return COMPARE((*(struct lane *const *)right)->running, (*(struct lane *const *)left)->running) ?:
		       compare_ids(left, right);
}

static void free_lane(struct lane *lane)
{
	vector_free(&lane->bars);
	free(lane);
}

static bool is_shown(const struct timechart *chart, const struct lane *task, size_t before)
{
	const struct timechart_options *options = chart->options;
	int id;

	vector_foreach(word, &options->chosen)
		if (text_equal(*word, task->name) ||
		    (text_to_int(*word, &id) && (id == task->pid || id == task->id)))
			return true;
	return !options->chosen.count && options->least_tasks &&
	       (before < (size_t)options->least_tasks ||
		task->running > timechart_length(chart) / LEAST_SHARE);
}

struct error *timechart_read(struct recording *recording, const struct timechart_options *options,
			     struct timechart **result)
{
	struct timechart *chart = *result = NEW(struct timechart);
	size_t kept = 0;

	*chart = (struct timechart){ options, .start = UINT64_MAX };
	if (!sched_states_are_recorded(recording->header))
		return error_new(
			"%s lacks the scheduler's events. Record with `sear timechart record`.",
			recording->header->path);
	TRY(sched_states_play(recording, add_span, chart));
	if (!chart->end)
		return error_new("no task has a whole turn in %s. Record for longer.",
				 recording->header->path);
	vector_sort(&chart->cpus, compare_ids);
	vector_sort(&chart->tasks, compare_running);
	vector_foreach(task, &chart->tasks) {
		if (is_shown(chart, *task, kept))
			chart->tasks.items[kept++] = *task;
		else
			free_lane(*task);
	}
	chart->tasks.count = kept;
	vector_sort(&chart->tasks, compare_ids);
	return kept || !options->chosen.count ? NULL :
						error_new("no task of %s has such a name or id. "
							  "`sear sched latency` lists them.",
							  recording->header->path);
}

u64 timechart_length(const struct timechart *chart)
{
	return chart->end - chart->start;
}

static double x_of(const struct timechart *chart, u64 time)
{
	return LABEL_WIDTH + (double)(time - chart->start) * chart->options->width /
				     (double)timechart_length(chart);
}

static void print_name(struct output *out, const char *name)
{
	AUTO_FREE char *valid = text_as_utf8(name);

	output_markup(out, valid);
}

static bool is_highlighted(const struct timechart_options *options, const struct bar *bar)
{
	return bar->state == STATE_RUNNING &&
	       (options->highlighted_name ?
			!!strstr(bar->name, options->highlighted_name) :
			options->highlighted_length &&
				bar->end - bar->start >= options->highlighted_length);
}

static void print_bar(struct output *out, const struct timechart *chart, const struct bar *bar,
		      size_t y, bool named)
{
	double x = x_of(chart, bar->start), width = x_of(chart, bar->end) - x;

	output_printf(
		out, "<rect class=\"%s\" x=\"%.2f\" y=\"%zu\" width=\"%.2f\" height=\"%d\"><title>",
		is_highlighted(chart->options, bar) ? "highlighted" : state_names[bar->state], x, y,
		width, ROW_HEIGHT - 2);
	print_name(out, bar->name);
	output_printf(out, " (%d): %s for %.3f ms</title></rect>\n", bar->tid,
		      state_names[bar->state], (double)(bar->end - bar->start) / NS_PER_MS);
	if (!named || width < CHARACTER_WIDTH * (double)(strlen(bar->name) + 1))
		return;
	output_printf(out, "<text x=\"%.2f\" y=\"%zu\">", x + 2, y + ROW_HEIGHT - 6);
	print_name(out, bar->name);
	output_text(out, "</text>\n");
}

/* Short bars share their pixel: each state gets the part of its height that it has of its time. */
static void print_pixel(struct output *out, double x, size_t y, double *widths)
{
	double top = (double)y;

	for (enum thread_state state = 0; state < STATE_COUNT; state++) {
		double height = MIN(widths[state], 1) * (ROW_HEIGHT - 2);

		if (height > 0)
			output_printf(out,
				      "<rect class=\"%s\" x=\"%.0f\" y=\"%.2f\" width=\"1\" "
				      "height=\"%.2f\"/>\n",
				      state_names[state], x, top, MAX(height, 1));
		top += height;
		widths[state] = 0;
	}
}

static void print_lane(struct output *out, const struct timechart *chart, const struct lane *lane,
		       size_t row)
{
	size_t y = (HEADING_ROWS + row) * ROW_HEIGHT;
	double pixel = 0, widths[STATE_COUNT] = { 0 };

	output_printf(out, "<g><text x=\"4\" y=\"%zu\">", y + ROW_HEIGHT - 6);
	print_name(out, lane->name ?: "CPU");
	output_printf(out, lane->name ? " (%d)" : " %d", lane->id);
	output_printf(out, "<title>ran for %.3f ms</title></text>\n",
		      (double)lane->running / NS_PER_MS);
	vector_foreach(bar, &lane->bars) {
		double x = x_of(chart, bar->start), width = x_of(chart, bar->end) - x;

		if (width >= 1 || is_highlighted(chart->options, bar)) {
			print_bar(out, chart, bar, y, !lane->name);
			continue;
		}
		if (floor(x) > pixel)
			print_pixel(out, pixel, y, widths);
		pixel = floor(x);
		widths[bar->state] += width;
	}
	print_pixel(out, pixel, y, widths);
	output_text(out, "</g>\n");
}

static void print_heading(struct output *out, const struct timechart *chart, size_t height)
{
	static const char *const meanings[STATE_COUNT] = { "running", "blocked",
							   "waiting for a CPU" };
	u64 step = 1;

	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		output_printf(out,
			      "<rect class=\"%s\" x=\"%d\" y=\"4\" width=\"12\" "
			      "height=\"12\"/><text x=\"%d\" y=\"14\">%s</text>\n",
			      state_names[state], LABEL_WIDTH + TICK_DISTANCE * state,
			      LABEL_WIDTH + TICK_DISTANCE * state + 16, meanings[state]);
	for (int i = 0; step < timechart_length(chart) &&
			x_of(chart, chart->start + step) < LABEL_WIDTH + TICK_DISTANCE;
	     i++)
		step = i % 3 == 1 ? step / 2 * 5 : step * 2;
	for (u64 time = 0; time < timechart_length(chart); time += step)
		output_printf(out,
			      "<path d=\"M%.2f %dV%zu\"/><text x=\"%.2f\" y=\"%d\">%g ms</text>\n",
			      x_of(chart, chart->start + time), 2 * ROW_HEIGHT, height,
			      x_of(chart, chart->start + time) + 2, HEADING_ROWS * ROW_HEIGHT - 6,
			      (double)time / NS_PER_MS);
}

void timechart_print(struct output *out, struct timechart *chart)
{
	size_t row = 0,
	       height = (HEADING_ROWS + chart->cpus.count + 1 + chart->tasks.count) * ROW_HEIGHT;

	output_printf(out,
		      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<svg "
		      "xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\">\n",
		      LABEL_WIDTH + chart->options->width + TICK_DISTANCE / 2, height);
	output_text(out,
		    "<style>text{font:12px monospace}path{stroke:#ddd}.highlighted{fill:#f66}");
	for (enum thread_state state = 0; state < STATE_COUNT; state++)
		output_printf(out, ".%s{fill:%s}", state_names[state], state_colours[state]);
	output_text(out, "</style>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
	print_heading(out, chart, height);
	vector_foreach(cpu, &chart->cpus)
		print_lane(out, chart, *cpu, row++);
	vector_foreach(task, &chart->tasks)
		print_lane(out, chart, *task, ++row);
	output_text(out, "</svg>\n");
}

void timechart_free(struct timechart **chart)
{
	if (!*chart)
		return;
	vector_free_all(&(*chart)->cpus, free_lane);
	vector_free_all(&(*chart)->tasks, free_lane);
	pair_map_free(&(*chart)->by_id);
	free(*chart);
}
