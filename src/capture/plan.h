/* Turns the options into the attrs that are opened. */
#pragma once

#include "capture/options.h"

/* The registers that perf's dwarf mode asks for. */
#if defined(__x86_64__)
#define USER_REGISTERS 0xff0fffULL
#define STACK_POINTER_REGISTER BIT(7)
#elif defined(__aarch64__)
#define USER_REGISTERS 0x1ffffffffULL
#define STACK_POINTER_REGISTER BIT(31)
#else
#define USER_REGISTERS 0xffffULL
#define STACK_POINTER_REGISTER BIT(13)
#endif

/* `ring_size` is that of each CPU's buffer for samples. `has_bpf`: a program can copy stacks. */
void plan_events(const struct capture_options *options, const struct target *target,
		 size_t ring_size, bool has_bpf);

/*
 * The event that reports tasks and mappings. It has rings of its own, so that a flood of samples
 * cannot push those records out, and it wakes us for each one, so that we can open a binary while
 * its process still exists. In the file, its records belong to the first event.
 */
struct selector plan_tracker(const struct capture_options *options, const struct target *target);

/* The attr that the file gives for an event. */
struct perf_event_attr plan_stored_attr(const struct capture_options *options,
					const struct selector *selector,
					const struct selector *tracker);

enum stack_method plan_stack_method(const struct capture_options *options,
				    const struct selector *selector);
/* Whether any event takes its stacks by this method. */
bool plan_uses(const struct capture_options *options, enum stack_method method);
/* Whether any event would gain from such a program. */
bool plan_wants_bpf(const struct capture_options *options);
/* Whether any event that is unwound has only the kernel's copy. */
bool plan_needs_guards(const struct capture_options *options);
bool plan_traces(const struct capture_options *options);
