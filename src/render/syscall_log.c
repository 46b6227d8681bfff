#include "render/syscall_log.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/symbolizer.h"
#include "render/syscall_arguments.h"

#include <stdio.h>

#define RESULT_COLUMN 70
#define STACK_INDENT 39

struct syscall_log {
	struct output *out;
	const struct syscall_log_options *options;
	struct syscall_spans spans;
	struct syscall_sums sums;
	struct {
		bool is_read;
		struct syscall_signature signature;
	} calls[MAX_SYSCALLS];
	char unnamed[32];
};

/* It lasts until the next call. */
static const char *name_of(struct syscall_log *log, s64 number)
{
	bool is_32_bit = number >= FIRST_32_BIT_SYSCALL && number < (s64)MAX_SYSCALLS;

	if (syscall_name(number))
		return syscall_name(number);
	snprintf(log->unnamed, sizeof(log->unnamed), "syscall%s_%lld", is_32_bit ? "32" : "",
		 is_32_bit ? number - FIRST_32_BIT_SYSCALL : number);
	return log->unnamed;
}

static const struct syscall_signature *signature_of(struct syscall_log *log, s64 number)
{
	static const struct syscall_signature unknown;

	if (!syscall_name(number) || !log->options->tracefs)
		return &unknown;
	if (!log->calls[number].is_read)
		log->calls[number].signature = syscall_signature_of(log->options->tracefs, number);
	log->calls[number].is_read = true;
	return &log->calls[number].signature;
}

static u32 find_descriptors(void *log, s64 number)
{
	const struct syscall_signature *signature = signature_of(log, number);
	u32 bits = 0;

	for (u32 i = 0; i < signature->count; i++)
		bits |= (u32)syscall_argument_is_descriptor(&signature->arguments[i]) << i;
	return bits;
}

static void print_call(void *context, const struct system_call *call)
{
	struct syscall_log *log = context;
	const struct span span = call->span;
	const char *name = name_of(log, span.kind);
	u64 origin = log->options->whole_times ? 0 : log->spans.origin;
	AUTO_OUTPUT struct output text = { 0 };
	struct output *out = log->out;

	if (span.start)
		output_printf(out, "%10.3f (", (double)(s64)(span.start - origin) / NS_PER_MS);
	else
		output_printf(out, "%10s (", "?");
	if (span_is_whole(span))
		output_printf(out, "%6.3f ms", (double)span_length(span) / NS_PER_MS);
	else
		output_repeat(out, ' ', 9);
	output_printf(&text, "%s%s(", span.start ? "" : " ... [continued]: ", name);
	if (span.start)
		syscall_print_arguments(&text, name, signature_of(log, span.kind), call);
	output_text(&text, ") ");
	output_printf(out, "): %s/%d %-*s= ", call->comm, call->tid, RESULT_COLUMN,
		      output_string(&text));
	if (span.end)
		syscall_print_result(out, name, call->result);
	output_text(out, span.end ? "\n" : "?\n");
	output_text(out, call->stack ?: "");
}

static char *describe_stack(const struct sample *sample, const struct scene *scene)
{
	SCOPED(free_scoped) frame_vector frames = { 0 };
	AUTO_OUTPUT struct output text = { 0 };

	symbolize_chain(sample, scene, UINT32_MAX,
			inlines_wanted(INLINE_UNWOUND, &sample->event->attr), &frames);
	vector_foreach(frame, &frames) {
		output_repeat(&text, ' ', STACK_INDENT);
		if (frame->function)
			output_text(&text, frame->function);
		else
			output_printf(&text, "[%#llx]",
				      frame->site ? frame->site->address : frame->address);
		if (frame->inlined)
			output_text(&text, INLINED_SUFFIX);
		else if (frame->site)
			output_printf(&text, " (%s)", frame->site->binary->label);
		output_char(&text, '\n');
	}
	return copy_text(output_string(&text));
}

struct error *syscall_log_new(struct output *out, const struct syscall_log_options *options,
			      const struct header *header, const struct tracepoints *formats,
			      struct syscall_log **made)
{
	struct syscall_log *log = *made = NEW(struct syscall_log);

	log->out = out;
	log->options = options;
	log->spans = (struct syscall_spans){
		&options->choice,
		options->only_summary ? NULL : print_call,
		log,
		options->summary || options->only_summary ? &log->sums : NULL,
		options->stacks ? describe_stack : NULL,
		options->only_summary || options->misses_threads ? NULL : find_descriptors
	};
	return syscall_spans_open(&log->spans, header, formats);
}

void syscall_log_look_at(struct syscall_log *log, const struct host *host,
			 const struct target *target)
{
	log->spans.files.procfs = host->procfs;
	vector_foreach(thread, &target->threads)
		if (thread->pid == thread->tid && !target->attached)
			open_files_look(&log->spans.files, thread->pid);
}

void syscall_log_free(struct syscall_log **log)
{
	if (!*log)
		return;
	syscall_spans_free(&(*log)->spans);
	syscall_sums_free(&(*log)->sums);
	free(*log);
}

static struct error *take_sample(void *context, const struct sample *sample,
				 const struct scene *scene)
{
	syscall_spans_take_sample(&((struct syscall_log *)context)->spans, sample, scene);
	return NULL;
}

static struct error *take_record(void *context, const struct record *record, UNUSED u64 offset)
{
	struct syscall_log *log = context;

	syscall_spans_take_record(&log->spans, record);
	if (record->type != RECORD_FINISHED_ROUND)
		return NULL;
	output_flush(log->out);
	return log->out->failure ? output_finish(log->out) : NULL;
}

struct sink syscall_log_sink(struct syscall_log *log)
{
	return (struct sink){ take_sample, take_record, log };
}

static void print_sums(struct syscall_log *log, const struct caller_sums *thread)
{
	output_printf(log->out, " %s (%d), %llu events, %.1f%%\n\n", thread->comm, thread->tid,
		      thread->events,
		      100.0 * (double)thread->events / (double)MAX(log->sums.events, 1));
	output_text(log->out, "   syscall            calls  errors  total       min       avg      "
			      " max       stddev\n"
			      "                                     (msec)    (msec)    (msec)    "
			      "(msec)        (%)\n"
			      "   --------------- --------  ------ -------- --------- --------- "
			      "---------     ------\n");
	vector_foreach(sums, &thread->calls) {
		const struct spread *it = &sums->durations;

		output_printf(log->out, "   %-15s %8llu %6llu %9.3f %9.3f %9.3f %9.3f %9.2f%%\n",
			      name_of(log, sums->number), it->count, sums->errors,
			      (double)it->sum / NS_PER_MS, (double)it->least / NS_PER_MS,
			      spread_mean(it) / NS_PER_MS, (double)it->most / NS_PER_MS,
			      spread_error(it));
	}
	output_text(log->out, "\n\n");
}

void syscall_log_finish(struct syscall_log *log)
{
	syscall_spans_finish(&log->spans);
	if (log->spans.sums) {
		output_text(log->out, "\n Summary of events:\n\n");
		syscall_sums_sort(&log->sums);
		vector_foreach(thread, &log->sums.threads)
			print_sums(log, *thread);
	}
	output_flush(log->out);
}

void syscall_log_warn_of_losses(const struct syscall_log *log, struct notices *notices)
{
	u64 lost = MAX(log->spans.lost_records, log->spans.lost_samples);

	if (lost)
		notice(notices,
		       "Warning: %llu entries and exits were lost, so calls are missing and some "
		       "durations are wrong. Use a larger -m, or choose calls with -e.",
		       lost);
}
