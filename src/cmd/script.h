/* The `script` command, for `sched script` too. */
#pragma once

#include "cmd/input.h"
#include "render/script.h"

struct script_settings {
	struct input_settings input;
	struct source_settings sources;
	struct filter_options filters;
	struct script_options script;
	word_list fields, filter_arguments;
	const char *library;
	bool lists_libraries;
	const char *instructions, *script_name, *language, *graph_functions, *last_frames;
	int max_stack;
	bool calls, calls_and_returns, json, list, unsorted_dump, check_order;
	bool dump, header, header_only, full_header;
	bool tasks, mappings, switches, namespaces, cgroups, losses, bpf, text_pokes;
};

extern const struct option script_option_table[];

FALLIBLE struct error *script_run(struct invocation *invocation, void *settings);
