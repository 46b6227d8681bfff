/*
 * What a language's module has to do. A new language is one such module, and a row in modules.c.
 *
 * A module may help the unwinder through frames that have no tables. Then it weaves the frames of
 * its language into the native stack, as made-up addresses (binary/language_functions.h).
 *
 * It runs some milliseconds after the sample, when the process may have changed or ended. The stack
 * is the sample's. Whatever else changes has to be read at the sample by a probe (probe.h), or be
 * proven unchanged since. All of it is untrusted: every walk needs a bound.
 */
#pragma once

#include "binary/language_functions.h"
#include "runtimes/probe.h"
#include "runtimes/probe_facts.h"
#include "runtimes/weave.h"
#include "unwind/unwinder.h"

/* One runtime in one process. It lasts from `attach` to `detach`. */
struct runtime_process {
	s32 pid;
	s32 tid; /* of the current sample: the first thread may have ended */
	const void *layout; /* from `examine` */
	struct binary *binary; /* that holds the runtime */
	u64 bias; /* turns that file's addresses into the process's */
	struct language_functions *functions;
	struct probe_facts *facts;
	clockid_t clock; /* of the samples, if their event has `use_clockid` */
	bool is_in_a_hurry; /* the module sets it when it meets new code, to get samples sooner */
};

/* What is known of one sample. */
struct runtime_sample {
	const struct sample *sample;
	const struct space *space;
	struct stack_region code; /* the instructions at its address; it may be empty */
	struct cursor reading; /* from the module's probe; `at` is NULL if none has run */
	const char *without_probe; /* then why, and what to do, as one or two sentences */
};

struct runtime_module {
	const char *library; /* a pattern for the shared library; any program is examined too */
	const char
		*program; /* one for its usual program, whose probe is then set before any sample */
	bool attaches_early; /* to a running process, before its first sample is taken */

	/* For each file. Gives what is common to its processes, which free() frees, or NULL. For a
	 * version that it does not know, it also sets `refusal` to some sentences on the heap,
	 * which follow "Note: 3.0% of the samples have only native frames. ". */
	void *(*examine)(struct binary *binary, const struct image *image, char **refusal);
	void (*forget)(void *layout); /* if free() will not do; else NULL */
	/* Gives the module's state for a process, whose runtime may not have started yet. */
	void *(*attach)(struct runtime_process *process);
	void (*detach)(void *state);

	/* Each of these two may be NULL. */
	/* For frames in generated code, and others without tables. See struct frame_guide. */
	enum guidance (*step)(void *state, const struct runtime_sample *sample,
			      struct guided_step *step);
	/* Fills in `kind` and the words for the probe, or returns false while it cannot. */
	bool (*set_probe)(void *state, struct probe_setting *setting);

	void (*weave)(void *state, const struct runtime_sample *sample, const struct unwound *stack,
		      struct weave *weave);
};

/* The last is NULL. */
extern const struct runtime_module *const runtime_modules[];

/* False unless all the bytes can be read. */
bool runtime_read(const struct runtime_process *process, u64 address, void *bytes, size_t size);
/* The address that a file gives to a symbol that it exports, or 0. */
u64 runtime_symbol(const struct image *image, const char *name);
/* Calls `visit` for each exported symbol whose name starts so. */
void runtime_visit_symbols(const struct image *image, const char *prefix,
			   void (*visit)(void *context, const char *name, u64 address),
			   void *context);
/* Copies a file's initial data from one of its addresses. */
bool runtime_constant(const struct image *image, u64 address, void *bytes, size_t size);
/* UTF-8 on the heap, from `size` bytes of Latin-1, UTF-16 or UTF-32, by the `width` of a unit. What
 * is no character becomes "?". */
char *runtime_text(const void *units, size_t size, u32 width);
