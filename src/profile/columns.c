#include "profile/columns.h"

#include "base/clock.h"

/* A key whose identity is one expression of the subject `it`, and sorts by that. */
#define NUMBER_KEY(key, expression)                                                \
	static u64 key##_identity(const struct subject *it)                        \
	{                                                                          \
		return (u64)(expression);                                          \
	}                                                                          \
	static int key##_compare(const struct subject *a, const struct subject *b) \
	{                                                                          \
		return COMPARE((s64)key##_identity(a), (s64)key##_identity(b));    \
	}

/* The same for an interned string. Subjects without one come last, and show `otherwise`. */
#define TEXT_KEY(key, expression, otherwise)                                       \
	static const char *key##_of(const struct subject *it)                      \
	{                                                                          \
		return expression;                                                 \
	}                                                                          \
	static u64 key##_identity(const struct subject *subject)                   \
	{                                                                          \
		return KEY(key##_of(subject));                                     \
	}                                                                          \
	static int key##_compare(const struct subject *a, const struct subject *b) \
	{                                                                          \
		return compare_texts(key##_of(a), key##_of(b));                    \
	}                                                                          \
	KEY_TEXT(key)                                                              \
	{                                                                          \
		output_text(out, key##_of(subject) ?: (otherwise));                \
	}

#define KEY_TEXT(key)                                                             \
	static void key##_text(struct output *out, const struct subject *subject, \
			       UNUSED const struct key_style *style)

#define KEY_FUNCTIONS(key) key##_identity, key##_compare, key##_text

static int compare_texts(const char *a, const char *b)
{
	if (a == b)
		return 0;
	return a && b ? strcmp(a, b) : a ? -1 : 1;
}

TEXT_KEY(comm, it->context->scene.comm, "")
TEXT_KEY(dso, it->frame->site ? it->frame->site->binary->name : NULL, "[unknown]")
TEXT_KEY(parent, it->parent, "[other]")
TEXT_KEY(line, it->frame->line, "")
TEXT_KEY(file, it->frame->file, "")
NUMBER_KEY(thread, it->context->tid)
NUMBER_KEY(process, it->context->pid)
NUMBER_KEY(cpu, it->context->cpu)
NUMBER_KEY(time, it->context->time)

KEY_TEXT(thread)
{
	output_printf(out, "%7d:%s", subject->context->tid, subject->context->scene.last_comm);
}

KEY_TEXT(process)
{
	output_printf(out, "%7d:%s", subject->context->pid, subject->context->scene.process_comm);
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
		   *binary = frame->site ? frame->site->binary->name : "";

	return hash_pair(hash_bytes(name, strlen(name), frame_place(frame)),
			 hash_bytes(binary, strlen(binary), frame->inlined)) |
	       BIT(63);
}

KEY_TEXT(symbol)
{
	static const char levels[PERF_RECORD_MISC_CPUMODE_MASK + 2] = "Hk.HguHH";
	const struct frame *frame = subject->frame;

	output_bytes(out, (char[]){ '[', levels[frame->cpumode], ']', ' ' }, 4);
	if (frame->name)
		output_text(out, frame->name);
	else
		output_printf(out, "%#.16llx", frame_address(frame));
	output_text(out, frame->inlined ? INLINED_SUFFIX : "");
}

const struct sort_key sort_keys[] = {
	[KEY_COMM] = { "comm", "Command", KEY_FUNCTIONS(comm) },
	[KEY_DSO] = { "dso", "Shared Object", KEY_FUNCTIONS(dso), .of_frame = true },
	[KEY_SYMBOL] = { "symbol", "Symbol", KEY_FUNCTIONS(symbol), .of_frame = true,
			 .ragged = true },
	[KEY_PARENT] = { "parent", "Parent symbol", KEY_FUNCTIONS(parent), .needs = NEED_STACKS },
	/* perf's "pid" key is by thread. */
	[KEY_PID] = { "pid", "    Pid:Command", KEY_FUNCTIONS(thread), .needs = NEED_THREADS },
	[KEY_TID] = { "tid", "    Tid:Command", KEY_FUNCTIONS(thread), .needs = NEED_THREADS },
	{ "tgid", "   Tgid:Command", KEY_FUNCTIONS(process), .needs = NEED_THREADS },
	{ "cpu", "CPU", KEY_FUNCTIONS(cpu), .needs = NEED_CPUS },
	{ "time", "Time        ", KEY_FUNCTIONS(time), .needs = NEED_TIMES },
	{ "srcline", "Source:Line", KEY_FUNCTIONS(line), .needs = NEED_LINES, .of_frame = true,
	  .ragged = true },
	{ "srcfile", "Source File", KEY_FUNCTIONS(file), .needs = NEED_LINES, .of_frame = true,
	  .ragged = true },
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
	{ 0 },
};
