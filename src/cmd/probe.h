/* The parts of the `probe` command: making probes from what was typed, and showing where they can
 * go. */
#pragma once

#include "binary/catalog.h"
#include "cmd/view.h"
#include "kernel/probes.h"
#include "types/probe_fetch.h"

struct probe_settings {
	struct annotation_settings source;
	const char *binary, *vmlinux, *list, *functions, *lines;
	word_list added, defined, deleted, variables;
	int verbosity;
	bool dry_run, force, quiet;
};

struct prober {
	const struct probe_settings *settings;
	const struct invocation *invocation;
	char *tracefs;
	struct catalog *catalog;
	struct probe_finder finder; /* for the kernel it has no binary, until one is needed */
	probe_event_vector probes; /* those that there were, and then the new ones */
};

FALLIBLE struct error *prober_open_binary(struct prober *prober, const char *name,
					  struct binary **binary);
/* Gives the finder the kernel's ELF file, unless it has a binary. */
FALLIBLE struct error *prober_need_binary(struct prober *prober);
/* Cuts the text up. */
FALLIBLE struct error *probe_place_parse(char *text, struct probe_place *place);
/* Adds the probes of "[NAME=]PLACE [ARGUMENT]...". */
FALLIBLE struct error *prober_define(struct prober *prober, const char *text);

FALLIBLE struct error *prober_list_functions(struct prober *prober, const char *pattern);
FALLIBLE struct error *prober_list_lines(struct prober *prober, const char *text);
FALLIBLE struct error *prober_list_variables(struct prober *prober, const char *text);
