/*
 * Samples, and the sample ids that end other records. Parsing copies no arrays: they point into the
 * record. Nothing here allocates, and any thread may call it.
 */
#pragma once

#include "perfdata/header.h"
#include "perfdata/record.h"

struct sample_registers {
	u64 abi; /* PERF_SAMPLE_REGS_ABI_*; with NONE there are no values */
	u64 mask;
	const raw_u64 *values;
};

/* The fields that few events have. */
struct sample_extras {
	struct cursor counts; /* PERF_SAMPLE_READ */
	struct cursor raw;
	const struct branch *branches;
	u64 branch_count;
	struct sample_registers user_registers, interrupt_registers;
	const u8 *stack;
	u64 stack_size; /* the bytes that the kernel could copy */
	u64 stack_room; /* the bytes that the record has for them */
	u64 weight, data_source, transaction, physical_address, cgroup;
	u64 data_page_size, code_page_size;
	u16 instruction_latency, third_weight;
	u32 moves, call_depth; /* for an event that is decoded from a trace; see trace_format.h */
};

/* Why a chain ends in CHAIN_CUT. No file holds this: only who has just unwound the stack knows. */
enum cut_cause {
	CUT_UNTOLD,
	CUT_NO_RULE,
	CUT_UNKNOWN_REGISTER,
	CUT_IMPLAUSIBLE,
	CUT_REWRITTEN,
	CUT_OTHER_STACK,
	CUT_TOO_MANY_FRAMES,
	CUT_BEYOND_COPY, /* the kernel's */
	CUT_LENT_STACK, /* the same, and another thread may have run on the stack */
	CUT_BEYOND_REACH, /* of the BPF program */
	CUT_BEYOND_GUESS, /* it had not yet been told how deep such a stack is */
	CUT_NO_ROOM, /* in the ring, for what the BPF program had read */
	CUT_NO_TIME, /* the BPF program had used up its share of the CPU */
	CUT_BY_RUNTIME, /* its module could not tell the callers for certain */
	CUT_CAUSE_COUNT
};

struct sample {
	const struct record *record;
	const struct event *event;
	u64 ip, time, address, id, stream_id, period;
	s32 pid, tid, cpu; /* -1 when absent */
	u8 cpumode;
	u8 cut_cause;
	const char *remark; /* the recorder's, if frames of a language are amiss; it lasts */
	const raw_u64 *chain;
	u64 chain_length;
	/* Valid only for the fields in the event's sample type. */
	struct sample_extras extra;
};

/* The event that a record of one of the kernel's types belongs to, or NULL. */
const struct event *record_event(const struct header *header, const struct record *record,
				 bool swap);
/* The size of the sample id at the end of the event's other records. */
size_t sample_id_size(const struct perf_event_attr *attr);

/* Returns why the sample is damaged, or NULL. */
const char *sample_parse(const struct header *header, const struct record *record,
			 struct sample *sample);
/* For any other record. Fields that it lacks are 0, or -1. */
void sample_id_parse(const struct header *header, const struct record *record,
		     struct sample *sample);
void sample_id_add(struct output *out, const struct event *event, s32 pid, s32 tid, u64 time);

/* The time that orders a record, or 0 if it has none. */
u64 record_time(const struct header *header, const struct record *record);

static inline bool sample_has(const struct sample *sample, u64 fields)
{
	return sample->event->attr.sample_type & fields;
}

/* A tracepoint's data alone, for less than sample_parse() costs. `at` is NULL if it is damaged. */
static inline struct cursor sample_raw(const struct header *header, const struct event *event,
				       const struct record *record)
{
	struct cursor rest = cursor_over(record + 1, record->size - sizeof(*record), false);
	struct sample sample;

	if (event->attr.sample_type & (PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN))
		return sample_parse(header, record, &sample) ? (struct cursor){ 0 } :
							       sample.extra.raw;
	cursor_bytes(&rest, event->leading_size);

	struct cursor raw = cursor_part(&rest, cursor_u32(&rest));
	return rest.overrun ? (struct cursor){ 0 } : raw;
}

/* One counter's value in a read-format buffer. */
struct count {
	u64 value, enabled, running, id, lost;
};

struct count_reader {
	struct cursor cursor;
	u64 format, left;
	struct count count;
};

struct count_reader count_reader_over(struct cursor cursor, u64 format);
/* Moves `count` to the next counter. */
bool count_reader_next(struct count_reader *reader);

/*
 * A sample with PERF_SAMPLE_READ stands for one sample of each counter that has moved, weighed by
 * how far. `last` holds the counters' earlier values. Calls visit() for each, or once for any
 * other.
 */
void sample_expand(const struct header *header, struct sample *sample, struct pair_map *last,
		   void (*visit)(void *context, const struct sample *sample), void *context);
