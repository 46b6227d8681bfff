#include "render/syscall_log.h"

#include "analysis/spread.h"
#include "base/clock.h"
#include "base/text.h"
#include "render/syscall_arguments.h"

#define RESULT_COLUMN 70

enum { EVENT_ENTER, EVENT_EXIT };

struct call_sums {
	s64 number;
	u64 errors;
	struct spread durations;
};

struct caller {
	s32 tid;
	const char *name, *path;
	u64 events;
	s64 number; /* of the call that it is in */
	u64 entered; /* or 0 */
	u64 values[MAX_SYSCALL_ARGUMENTS];
	VECTOR(struct call_sums) sums;
};

struct syscall_log {
	struct output *out;
	const struct syscall_log_options *options;
	const struct tracepoints *formats;
	const char *tracefs;
	struct pair_map by_id, places;
	VECTOR(struct caller *) threads;
	struct intern_pool pool;
	u64 origin, events, lost_records, lost_samples;
	struct {
		const char *name;
		struct syscall_signature signature;
	} calls[MAX_SYSCALLS + 1];
};

struct syscall_log *syscall_log_new(struct output *out, const struct syscall_log_options *options,
				    const struct tracepoints *formats, const char *tracefs)
{
	struct syscall_log *log = NEW(struct syscall_log);

	log->out = out;
	log->options = options;
	log->formats = formats;
	log->tracefs = tracefs;
	return log;
}

static void free_caller(struct caller *thread)
{
	vector_free(&thread->sums);
	free((void *)thread->path);
	free(thread);
}

void syscall_log_free(struct syscall_log *log)
{
	vector_free_all(&log->threads, free_caller);
	pair_map_free(&log->by_id);
	pair_map_free(&log->places);
	intern_pool_free(&log->pool);
	free(log);
}

static size_t call_for(struct syscall_log *log, s64 number)
{
	size_t index = (size_t)MIN((u64)number, MAX_SYSCALLS);

	if (!log->calls[index].name || index == MAX_SYSCALLS) {
		AUTO_FREE char *unnamed = format_text("syscall_%lld", number);

		log->calls[index].name = intern_text(&log->pool, syscall_name(number) ?: unnamed);
		log->calls[index].signature =
			syscall_signature(log->tracefs, log->calls[index].name);
	}
	return index;
}

/* `end` is 0 for a call that has not returned. */
static void print_call(struct syscall_log *log, const struct caller *thread, u64 end, s64 result)
{
	__auto_type call = &log->calls[call_for(log, thread->number)];
	u64 origin = log->options->whole_times ? 0 : log->origin;
	AUTO_OUTPUT struct output text = { 0 };
	struct output *out = log->out;

	if (log->options->only_summary ||
	    (log->options->only_failures && !syscall_failed(result)) ||
	    (end && thread->entered ? end - thread->entered : 0) < log->options->least_duration)
		return;
	if (thread->entered)
		output_printf(out, "%10.3f (", (double)(thread->entered - origin) / NS_PER_MS);
	else
		output_printf(out, "%10s (", "?");
	if (thread->entered && end)
		output_printf(out, "%6.3f ms", (double)(end - thread->entered) / NS_PER_MS);
	else
		output_repeat(out, ' ', 9);
	output_printf(&text, "%s%s(", thread->entered ? "" : " ... [continued]: ", call->name);
	if (thread->entered)
		syscall_print_arguments(&text, call->name, &call->signature, thread->values,
					thread->path);
	output_text(&text, ") ");
	output_printf(out, "): %s/%d %-*s= ", thread->name, thread->tid, RESULT_COLUMN,
		      output_string(&text));
	if (end)
		syscall_print_result(out, call->name, result);
	output_text(out, end ? "\n" : "?\n");
}

static void leave(struct syscall_log *log, struct caller *thread, u64 end, s64 result)
{
	print_call(log, thread, end, result);
	if (end && thread->entered) {
		u64 place = pair_map_get(&log->places, KEY(thread), (u64)thread->number).number;

		if (!place) {
			vector_add(&thread->sums, (struct call_sums){ thread->number });
			pair_map_set(&log->places, KEY(thread), (u64)thread->number,
				     place = thread->sums.count);
		}
		spread_add(&vector_at(&thread->sums, place - 1)->durations, end - thread->entered);
		vector_at(&thread->sums, place - 1)->errors += syscall_failed(result);
	}
	thread->entered = 0;
	free((void *)thread->path);
	thread->path = NULL;
}

static struct caller *caller_for(struct syscall_log *log, s32 tid, const char *name)
{
	struct caller *thread = pair_map_get(&log->by_id, (u32)tid, 0).pointer;

	if (!thread) {
		thread = NEW(struct caller);
		thread->tid = tid;
		pair_map_set_pointer(&log->by_id, (u32)tid, 0, vector_add(&log->threads, thread));
	}
	thread->name = name ?: "?";
	return thread;
}

static void take_path(struct caller *thread, const struct tracepoint *format, struct cursor raw)
{
	const struct tracepoint_field *field = tracepoint_field(format, "__filename_val");
	AUTO_OUTPUT struct output text = { 0 };

	if (!field || thread->path)
		return;
	tracepoint_field_print(&text, format, field, raw);
	thread->path = copy_text(output_string(&text));
}

static void follow_call(struct syscall_log *log, const struct sample *sample, struct caller *thread,
			const struct tracepoint *format)
{
	struct cursor raw = sample->extra.raw;
	s64 number = tracepoint_field_number(tracepoint_field(format, "id"), raw);
	const struct tracepoint_field *values = tracepoint_field(format, "args");

	log->origin = log->origin ?: sample->time;
	if (sample->event->index > EVENT_EXIT) {
		take_path(thread, format, raw);
		return;
	}
	log->events++;
	thread->events++;
	/* rt_sigreturn leaves without a number. Any other that is not left has lost its exit. */
	number = number < 0 && thread->entered && !values ? thread->number : number;
	if (thread->entered && (values || number != thread->number))
		leave(log, thread, 0, 0);
	thread->number = number;
	if (!values) {
		leave(log, thread, sample->time,
		      tracepoint_field_number(tracepoint_field(format, "ret"), raw));
		return;
	}
	thread->entered = sample->time;
	raw = tracepoint_field_bytes(values, raw);
	for (size_t i = 0; i < MAX_SYSCALL_ARGUMENTS; i++)
		thread->values[i] = cursor_u64(&raw);
}

static struct error *take_sample(void *context, const struct sample *sample,
				 const struct scene *scene)
{
	struct syscall_log *log = context;
	const struct tracepoint *format = tracepoint_of(log->formats, sample->event);

	if (format)
		follow_call(log, sample, caller_for(log, sample->tid, scene->comm), format);
	return NULL;
}

static struct error *take_record(void *context, const struct record *record, UNUSED u64 offset)
{
	struct syscall_log *log = context;
	struct caller *ended =
		record->type == PERF_RECORD_EXIT ?
			pair_map_get(&log->by_id, (u32)((const struct task_record *)record)->tid, 0)
				.pointer :
			NULL;

	if (ended && ended->entered)
		leave(log, ended, 0, 0);
	log->lost_records += record->type == PERF_RECORD_LOST ? record_word(record, 1) : 0;
	log->lost_samples += record->type == PERF_RECORD_LOST_SAMPLES ? record_word(record, 0) : 0;
	if (record->type != RECORD_FINISHED_ROUND)
		return NULL;
	output_flush(log->out);
	return log->out->failure ? output_finish(log->out) : NULL;
}

struct sink syscall_log_sink(struct syscall_log *log)
{
	return (struct sink){ take_sample, take_record, log };
}

static int compare_sums(const void *left, const void *right)
{
	const struct call_sums *a = left, *b = right;

	return COMPARE(b->durations.sum, a->durations.sum) ?: COMPARE(a->number, b->number);
}

static int compare_callers(const void *left, const void *right)
{
	const struct caller *a = *(struct caller *const *)left, *b = *(struct caller *const *)right;

	return COMPARE(a->events, b->events) ?: COMPARE(a->tid, b->tid);
}

static void print_sums(struct syscall_log *log, struct caller *thread)
{
	output_printf(log->out, " %s (%d), %llu events, %.1f%%\n\n", thread->name, thread->tid,
		      thread->events, 100.0 * (double)thread->events / (double)MAX(log->events, 1));
	output_text(log->out, "   syscall            calls  errors  total       min       avg      "
			      " max       stddev\n"
			      "                                     (msec)    (msec)    (msec)    "
			      "(msec)        (%)\n"
			      "   --------------- --------  ------ -------- --------- --------- "
			      "---------     ------\n");
	vector_sort(&thread->sums, compare_sums);
	vector_foreach(sums, &thread->sums) {
		const struct spread *it = &sums->durations;

		output_printf(log->out, "   %-15s %8llu %6llu %9.3f %9.3f %9.3f %9.3f %9.2f%%\n",
			      log->calls[call_for(log, sums->number)].name, it->count, sums->errors,
			      (double)it->sum / NS_PER_MS, (double)it->least / NS_PER_MS,
			      spread_mean(it) / NS_PER_MS, (double)it->most / NS_PER_MS,
			      spread_error(it));
	}
	output_text(log->out, "\n\n");
}

void syscall_log_finish(struct syscall_log *log, struct notices *notices)
{
	vector_foreach(thread, &log->threads)
		if ((*thread)->entered)
			leave(log, *thread, 0, 0);
	if (log->options->summary || log->options->only_summary) {
		output_text(log->out, "\n Summary of events:\n\n");
		vector_sort(&log->threads, compare_callers);
		vector_foreach(thread, &log->threads)
			print_sums(log, *thread);
	}
	output_flush(log->out);
	if (log->lost_records || log->lost_samples)
		notice(notices,
		       "Warning: %llu entries and exits were lost, so calls are missing and some "
		       "durations are wrong. Use a larger -m, or choose calls with -e.",
		       MAX(log->lost_records, log->lost_samples));
}
