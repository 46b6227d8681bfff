#include "profile/columns.h"

#include "base/clock.h"
#include "profile/key_parts.h"

int compare_texts(const char *a, const char *b)
{
	if (a == b)
		return 0;
	return a && b ? strcmp(a, b) : a ? -1 : 1;
}

TEXT_KEY(comm, it->context->comm, "")
TEXT_KEY(dso, it->frame->location ? it->frame->location->dso->name : NULL, "[unknown]")
TEXT_KEY(parent, it->parent, "[other]")
TEXT_KEY(line, it->frame->line, "")
TEXT_KEY(file, it->frame->file, "")
NUMBER_KEY(thread, it->context->tid)
NUMBER_KEY(process, it->context->pid)
NUMBER_KEY(cpu, it->context->cpu)
NUMBER_KEY(time, it->context->time)

KEY_TEXT(thread)
{
	output_printf(out, "%7d:%s", subject->context->tid, subject->context->last_comm);
}

KEY_TEXT(process)
{
	output_printf(out, "%7d:%s", subject->context->pid, subject->context->process_comm);
}

KEY_TEXT(cpu)
{
	output_printf(out, "%03d", subject->context->cpu);
}

KEY_TEXT(time)
{
	output_time(out, subject->context->time, 0, style->nanoseconds);
}

static u64 symbol_identity(const struct subject *subject)
{
	return subject->frame->function;
}

static int symbol_compare(const struct subject *a, const struct subject *b)
{
	return compare_texts(a->frame->name, b->frame->name) ?:
		       dso_compare(a, b)		     ?:
		       COMPARE(frame_place(a->frame), frame_place(b->frame));
}

int frames_compare(const struct frame *a, const struct frame *b)
{
	return symbol_compare(&(struct subject){ .frame = a }, &(struct subject){ .frame = b });
}

u64 frame_identity(const struct frame *frame)
{
	const char *name = frame->name ?: "",
		   *binary = frame->location ? frame->location->dso->name : "";

	return hash_pair(hash_bytes(name, strlen(name), frame_place(frame)),
			 hash_bytes(binary, strlen(binary),
				    frame->inlined + (frame->remark && frame->location ?
							      2 * frame->location->offset :
							      0))) |
	       BIT(63);
}

void frame_print_symbol(struct output *out, const struct frame *frame)
{
	static const char levels[PERF_RECORD_MISC_CPUMODE_MASK + 2] = "Hk.HguHH";

	output_bytes(out, (char[]){ '[', levels[frame->cpumode], ']', ' ' }, 4);
	if (frame->name)
		output_text(out, frame->name);
	else
		output_printf(out, "%#.16llx", frame_address(frame));
	output_text(out, frame->inlined ? INLINED_SUFFIX : "");
}

KEY_TEXT(symbol)
{
	frame_print_symbol(out, subject->frame);
}

NUMBER_KEY(parallelism, it->context->detail.parallelism)

KEY_TEXT(parallelism)
{
	output_printf(out, "%11u", subject->context->detail.parallelism);
}

const struct sort_key *const key_tables[] = { sort_keys, memory_keys,	  branch_keys,
					      type_keys, tracepoint_keys, NULL };

const struct sort_key sort_keys[] = {
	[KEY_COMM] = { "comm", "Command", KEY_FUNCTIONS(comm) },
	[KEY_DSO] = { "dso", "Shared Object", KEY_FUNCTIONS(dso), .of_frame = true },
	[KEY_SYMBOL] = { "symbol", "Symbol", KEY_FUNCTIONS(symbol), .of_frame = true,
			 .ragged = true },
	[KEY_PARENT] = { "parent", "Parent symbol", KEY_FUNCTIONS(parent), .needs = NEED_STACKS },
	/* perf's "pid" key is by thread. */
	[KEY_PID] = { "pid", "    Pid:Command", KEY_FUNCTIONS(thread), .needs = NEED_THREADS },
	[KEY_TID] = { "tid", "    Tid:Command", KEY_FUNCTIONS(thread), .needs = NEED_THREADS },
	[KEY_LINE] = { "srcline", "Source:Line", KEY_FUNCTIONS(line), .needs = NEED_LINES,
		       .of_frame = true, .ragged = true },
	{ "tgid", "   Tgid:Command", KEY_FUNCTIONS(process), .needs = NEED_THREADS },
	{ "cpu", "CPU", KEY_FUNCTIONS(cpu), .needs = NEED_CPUS },
	{ "time", "Time        ", KEY_FUNCTIONS(time), .needs = NEED_TIMES },
	{ "srcfile", "Source File", KEY_FUNCTIONS(file), .needs = NEED_LINES, .of_frame = true,
	  .ragged = true },
	{ "parallelism", "Parallelism", KEY_FUNCTIONS(parallelism), .needs = NEED_PARALLELISM },
	{ 0 },
};

const struct measure measures[] = {
	[MEASURE_CHILDREN] = { "overhead_children", "Children", offsetof(struct weight, inclusive),
			       true },
	[MEASURE_OVERHEAD] = { "overhead", "Overhead", offsetof(struct weight, period), true },
	[MEASURE_KERNEL] = { "overhead_sys", "sys", offsetof(struct weight, kernel), true },
	[MEASURE_USER] = { "overhead_us", "usr", offsetof(struct weight, user), true },
	[MEASURE_SAMPLES] = { "sample", "Samples", offsetof(struct weight, samples), false },
	[MEASURE_PERIOD] = { "period", "Period", offsetof(struct weight, period), false },
	[MEASURE_LATENCY] = { "latency", "Latency", offsetof(struct weight, latency), true,
			      .of_latency = true, .needs = NEED_PARALLELISM },
	[MEASURE_LATENCY_CHILDREN] = { "latency_children", "LatChild",
				       offsetof(struct weight, inclusive_latency), true,
				       .of_latency = true, .needs = NEED_PARALLELISM },
	{ 0 },
};
