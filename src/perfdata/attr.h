/* perf_event_attr: the names of the generic events, decoding, and a listing of the fields. */
#pragma once

#include "base/cursor.h"
#include "base/output.h"
#include "perfdata/format.h"

struct generic_event {
	u32 type;
	u64 config;
	const char *name, *alias, *description;
};

/* Ends with an entry that has no name. */
extern const struct generic_event generic_events[];

/* The three parts of a cache event's name. Each row lists spellings, the usual one first. */
#define CACHE_SPELLINGS 6
extern const char *const cache_names[PERF_COUNT_HW_CACHE_MAX][CACHE_SPELLINGS];
extern const char *const cache_operation_names[PERF_COUNT_HW_CACHE_OP_MAX][CACHE_SPELLINGS];
extern const char *const cache_result_names[PERF_COUNT_HW_CACHE_RESULT_MAX][CACHE_SPELLINGS];
bool cache_has_operation(u32 cache, u32 operation);

/* The name that the attr implies, on the heap; with modifiers, as in "cycles:u", if asked. */
char *attr_name(const struct perf_event_attr *attr, bool modifiers);

/* Reads an attr of any size and byte order. Fields beyond those that we know are dropped. */
void attr_decode(struct cursor *cursor, size_t size, struct perf_event_attr *attr);

/* Writes each field that is set, through a format with two %s: its name and its value. */
void attr_print(struct output *out, const struct perf_event_attr *attr, const char *format);

/* The same on standard error and between two rules, as -vv shows it. */
void attr_show(struct notices *notices, const struct perf_event_attr *attr);

/* The recorder unwound the stacks: it asked for a stack copy, and the samples hold none. */
static inline bool attr_is_unwound(const struct perf_event_attr *attr)
{
	return attr->sample_stack_user && !(attr->sample_type & PERF_SAMPLE_STACK_USER) &&
	       attr->sample_type & PERF_SAMPLE_CALLCHAIN;
}

/* The samples hold registers and a stack copy for us to unwind. */
static inline bool attr_has_stack_copy(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_STACK_USER &&
	       attr->sample_type & PERF_SAMPLE_REGS_USER;
}

/* The flag defer_callchain, which is newer than our headers. */
bool attr_defers_chains(const struct perf_event_attr *attr);

#define ARM64_LINK_REGISTER BIT(30)

/* On arm64, the samples hold the register in which a leaf keeps its return address. */
static inline bool attr_has_link_register(const struct perf_event_attr *attr)
{
	return attr->sample_regs_user & ARM64_LINK_REGISTER &&
	       attr->sample_type & PERF_SAMPLE_REGS_USER &&
	       attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_user;
}

/* The branch stack is that of the calls which have not returned. */
static inline bool attr_has_call_branches(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

/* It is the history of the latest branches. */
static inline bool attr_has_branches(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK && !attr_has_call_branches(attr);
}

static inline bool attr_needs_unwinding(const struct perf_event_attr *attr)
{
	return attr_has_stack_copy(attr) || attr_has_call_branches(attr);
}

/* The chain is made or completed by unwind_if_needed(). */
static inline bool attr_needs_unwinder(const struct perf_event_attr *attr)
{
	return attr_needs_unwinding(attr) || attr_has_link_register(attr);
}

static inline bool attr_has_stacks(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_CALLCHAIN || attr_needs_unwinding(attr);
}

static inline bool attr_is(const struct perf_event_attr *attr, u32 type, u64 config)
{
	return attr->type == type && attr->config == config;
}

static inline bool attr_is_dummy(const struct perf_event_attr *attr)
{
	return attr_is(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
}

/* It counts nanoseconds. */
static inline bool attr_is_clock(const struct perf_event_attr *attr)
{
	return attr_is(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK) ||
	       attr_is(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
}

/* A sample comes some time after the instruction that caused it. */
static inline bool attr_has_skid(const struct perf_event_attr *attr)
{
	return attr_is_clock(attr) ||
	       (!attr->precise_ip && attr->type != PERF_TYPE_SOFTWARE &&
		attr->type != PERF_TYPE_TRACEPOINT &&
		!(attr->sample_type & PERF_SAMPLE_DATA_SRC && attr->type >= PERF_TYPE_MAX));
}
