/* The lines and the summary of `sched timehist`. */
#include "analysis/sched_turns.h"
#include "base/clock.h"
#include "base/text.h"
#include "profile/symbolizer.h"
#include "render/sched_text.h"

#define NAME_WIDTH 30

struct labelled {
	struct runner runner;
	const char *label, *name; /* the label is made of the name and the ids */
	s32 pid;
};

struct history {
	struct sched_turns turns;
	struct output *out;
	const struct sched_options *options;
	int name_width;
	bool has_heading;
	struct output stamp; /* the start of the last line, whose fraction ends at stamp_digits */
	size_t stamp_digits;
	u64 stamp_second;
	s32 stamp_cpu;
};

static const char *label_of(struct history *history, struct task *task)
{
	struct labelled *known = (struct labelled *)task;
	const char *name = schedule_name(&history->turns.schedule, task);

	if (!task->thread.tid)
		return name;
	if (name != known->name || task->pid != known->pid) {
		AUTO_FREE char *label =
			task->pid == task->thread.tid || task->pid < 0 ?
				format_text("%s[%d]", name, task->thread.tid) :
				format_text("%s[%d/%d]", name, task->thread.tid, task->pid);

		known->label =
			intern_text(&history->turns.schedule.recording->catalog->pool, label);
		known->name = name;
		known->pid = task->pid;
		history->name_width = MAX(history->name_width, (int)strlen(label));
	}
	return known->label;
}

static void print_milliseconds(struct output *out, u64 time, int width)
{
	output_decimal(out, time / NS_PER_MS, width, ' ');
	output_text(out, ".000 ");
	write_digits(out->data + out->length - 1, (u32)(time % NS_PER_MS / NS_PER_US), 3);
}

/* One of the three times in each line. Most are short, and then only the digits change. */
static inline void print_duration(struct output *out, u64 time)
{
	static const char zero[] = "     0.000 ";
	u32 microseconds = (u32)(time / NS_PER_US);

	if (time >= 10 * NS_PER_MS) {
		print_milliseconds(out, time, 6);
		return;
	}
	char *at = memcpy(output_room(out, sizeof(zero)), zero, sizeof(zero));
	write_digits(at + 6, microseconds / 1000, 1);
	write_digits(at + 10, microseconds % 1000, 3);
	out->length += sizeof(zero) - 1;
}

static void print_moment(struct history *history, const struct sample *sample)
{
	struct output *stamp = &history->stamp, *out = history->out;

	if (!stamp->length || sample->time / NS_PER_SECOND != history->stamp_second ||
	    sample->cpu != history->stamp_cpu) {
		stamp->length = 0;
		output_time(stamp, sample->time, 8, false);
		history->stamp_digits = stamp->length;
		output_text(stamp, " [");
		output_decimal(stamp, (u32)sample->cpu, 4, '0');
		output_text(stamp, "]  ");
		history->stamp_second = sample->time / NS_PER_SECOND;
		history->stamp_cpu = sample->cpu;
	}
	output_bytes(out, stamp->data, stamp->length);
	write_digits(out->data + out->length - stamp->length + history->stamp_digits,
		     (u32)(sample->time % NS_PER_SECOND / NS_PER_US), 6);
}

static void print_heading(struct history *history)
{
	const struct sched_options *options = history->options;
	int marks = options->visual ? (int)history->turns.schedule.cpu_count + 1 : 0;
	struct output *out = history->out;

	history->has_heading = true;
	output_printf(out, "%15s %6s %s", "time", "cpu", marks ? " " : "");
	for (int i = 0; i < marks; i++)
		output_printf(out, "%x%s", i % 16, i + 1 == marks ? " " : "");
	output_printf(out, " %-*s  wait time  sch delay   run time%s\n", NAME_WIDTH, "task name",
		      options->state ? "  state" : "");
	output_printf(out, "%*s %-*s  %9s  %9s  %9s%s\n", 23 + (marks ? marks + 2 : 0), "",
		      NAME_WIDTH, "[tid/pid]", "(msec)", "(msec)", "(msec)",
		      options->state ? "       " : "");
	output_text(out, "--------------- ------  ");
	output_repeat(out, '-', marks);
	output_text(out, marks ? "  " : "");
	output_repeat(out, '-', NAME_WIDTH);
	output_printf(out, "  ---------  ---------  ---------%s\n",
		      options->state ? "  -----" : "");
}

static void print_start(struct history *history, const struct sample *sample, struct task *task,
			char mark)
{
	const char *label = mark == 'i' ? "<idle>" : label_of(history, task);
	struct output *out = history->out;

	if (!history->has_heading)
		print_heading(history);
	print_moment(history, sample);
	if (history->options->visual) {
		output_repeat(out, ' ', sample->cpu + (mark == 'm'));
		output_char(out, mark);
		output_repeat(out, ' ',
			      history->turns.schedule.cpu_count - (u32)sample->cpu + 2 +
				      (mark == 'm'));
	}
	output_padded(out, label, -history->name_width);
	output_char(out, ' ');
}

/* Frame by frame, since few of them are shown. Its caller would inline the whole symbolizer. */
static __attribute__((noinline)) void print_stack(struct history *history,
						  const struct sample *sample)
{
	struct scene scene = machine_scene(history->turns.schedule.recording->machine, sample->pid,
					   sample->tid, EPOCH_NOW);
	struct chain_walk walk = sample_walk(sample, UINT32_MAX);
	u32 shown = 0;

	output_text(history->out, "  ");
	for (u64 address; shown < history->options->max_stack && chain_next(&walk, &address);) {
		const char *name =
			symbolize_one(&scene, walk.cpumode, address, 0).function ?: "[unknown]";

		/* Every switch has these. */
		if (!text_equal(name, "schedule") && !text_equal(name, "__schedule") &&
		    !text_equal(name, "preempt_schedule"))
			output_printf(history->out, "%s %s", shown++ ? " <-" : "", name);
	}
}

static void print_next(struct history *history, const struct sched_event *event)
{
	const struct tracepoint *format =
		event->sample->event ? tracepoint_of(history->turns.schedule.recording->tracepoints,
						     event->sample->event) :
				       NULL;
	const struct tracepoint_field *name = format ? tracepoint_field(format, "next_comm") : NULL;
	AUTO_OUTPUT struct output text = { 0 };

	output_text(&text, " next: ");
	if (name)
		tracepoint_field_print(&text, format, name, event->sample->extra.raw);
	output_printf(&text, "[%d]", event->next->thread.tid);
	output_padded(history->out, output_string(&text), -history->name_width - 1);
}

static __attribute__((flatten)) void print_turn(void *context, const struct sched_event *event,
						const struct turn *turn)
{
	struct history *history = context;
	const struct sched_options *options = history->options;
	struct output *out = history->out;

	print_start(history, event->sample, event->task, event->task->thread.tid ? 's' : 'i');
	print_duration(out, turn->time_off);
	print_duration(out, turn->delay);
	print_duration(out, turn->length);
	if (options->state)
		output_printf(out, " %5c ", event->task->thread.tid ? event->state : 'I');
	if (options->next)
		print_next(history, event);
	else if (options->wakeups)
		output_repeat(out, ' ', history->name_width + 2);
	if (event->task->thread.tid && event->sample->chain_length && options->max_stack)
		print_stack(history, event->sample);
	output_char(out, '\n');
}

static void print_wake_or_move(void *context, const struct sched_event *event)
{
	struct history *history = context;
	struct task *actor = schedule_task(&history->turns.schedule, event->sample->tid);
	bool moves = event->kind == SCHED_MIGRATE;

	if (!(moves ? history->options->migrations : history->options->wakeups))
		return;
	print_start(history, event->sample, actor, moves ? 'm' : ' ');
	output_printf(history->out, "%34s%s: %s", "", moves ? "migrated" : "awakened",
		      label_of(history, event->task));
	if (moves)
		output_printf(history->out, " cpu %lld => %lld", event->from_cpu, event->to_cpu);
	output_char(history->out, '\n');
}

static void print_runner(struct history *history, struct runner *runner)
{
	const char *label = label_of(history, &runner->task);
	struct output *out = history->out;

	output_printf(out, "%*s   %5d  %9llu ", history->name_width, label, runner->task.parent,
		      runner->runs.count);
	print_milliseconds(out, runner->runs.sum, 8);
	print_milliseconds(out, runner->runs.least, 6);
	print_milliseconds(out, (u64)spread_mean(&runner->runs), 7);
	print_milliseconds(out, runner->runs.most, 7);
	output_printf(out, "  %5.2f   %5llu\n", spread_error(&runner->runs), runner->migrations);
}

static void print_summary(struct history *history)
{
	const struct sched_turns *turns = &history->turns;
	u64 span = span_length(turns->covered);
	struct output *out = history->out;

	output_printf(out,
		      "\nRuntime summary\n%*s  parent   sched-in     run-time    min-run     "
		      "avg-run     max-run  stddev  migrations\n",
		      history->name_width, "comm");
	output_printf(
		out,
		"%*s            (count)       (msec)     (msec)      (msec)      (msec)       %%\n",
		history->name_width, "");
	output_repeat(out, '-', 117);
	output_char(out, '\n');
	vector_foreach(task, &turns->schedule.tasks.threads)
		if (((struct runner *)*task)->runs.count)
			print_runner(history, (struct runner *)*task);
	output_text(out, "\nIdle stats:\n");
	vector_foreach(cpu, &turns->cpus) {
		int number = (int)(cpu - turns->cpus.items);

		if (!filter_passes_cpu(history->options->filter, number))
			continue;
		output_printf(out, "    CPU %2d %s", number,
			      cpu->turn.start ? "idle for " : "has no switches\n");
		if (!cpu->turn.start)
			continue;
		print_milliseconds(out, cpu->idle.runs.sum, 6);
		output_printf(out, " msec  (%6.2f%%)\n",
			      100.0 * (double)cpu->idle.runs.sum / (double)MAX(span, 1));
	}
	output_printf(out, "\n%32s: %llu\n%32s: %llu\n%32s: ", "Total number of unique tasks",
		      turns->task_count, "Total number of context switches", turns->switches,
		      "Total run time (msec)");
	print_milliseconds(out, turns->runtime, 2);
	output_printf(out, "\n%32s: ", "Total scheduling time (msec)");
	print_milliseconds(out, span, 2);
	output_printf(out, " (x %u)\n", history->turns.schedule.cpu_count);
}

struct error *sched_print_history(struct output *out, struct recording *recording,
				  const struct sched_options *options)
{
	bool has_lines = !options->only_summary,
	     has_stacks = options->max_stack && header_any(recording->header, attr_has_stacks);
	struct history history = { { { recording, sizeof(struct labelled),
				       .keeps_switches = options->next || has_stacks },
				     options->filter,
				     has_lines ? print_turn : NULL,
				     has_lines && (options->wakeups || options->migrations) ?
					     print_wake_or_move :
					     NULL,
				     &history },
				   out,
				   options,
				   NAME_WIDTH };
	struct error *error = sched_turns_play(&history.turns);

	if (!error && (options->summary || options->only_summary))
		print_summary(&history);
	sched_turns_free(&history.turns);
	output_free(&history.stamp);
	return error;
}
