/* The `record` command, for the others that record. */
#pragma once

#include "cmd/record_output.h"
#include "cmd/sampling.h"

struct record_settings {
	struct sampling_settings sampling;
	struct output_settings output;
	const char *alloc, *clock, *branches, *snapshots, *control, *initial, *user_registers,
		*interrupt_registers;
	const char *switching_event;
	bool kcore, any_branches, group, without_self, dry_run, running_time;
	bool raw, transaction, cgroups;
	bool data, cpu, identifier, weight, physical, data_page_size, code_page_size;
};

extern const struct option record_options[];

FALLIBLE struct error *record_run(struct invocation *invocation, void *settings);
/* For a command that needs every sample of some tracepoints, on the whole system. */
FALLIBLE struct error *record_system_tracepoints(struct invocation *invocation,
						 struct record_settings *settings,
						 const char *events);
/* For --wall and --off-cpu, after sampling_parse(). */
FALLIBLE struct error *record_add_switch_event(const struct capture_options *capture);
/* As record_run(). See recorder_run() for `written`. */
FALLIBLE struct error *record_to_file(struct invocation *invocation,
				      struct record_settings *settings, char **written);
