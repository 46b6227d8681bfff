/*
 * Which probe each process needs (runtimes/probe.h), and with what setting. The pipeline finds that
 * out; the BPF program and the thread that drains the rings use it. Any thread may call these.
 */
#pragma once

#include "capture/bpf_stacks.h"
#include "runtimes/probe.h"

struct probe_settings;

/* `bpf` may be NULL. */
struct probe_settings *probe_settings_new(const struct host *host, const struct bpf_stacks *bpf);
void probe_settings_free(struct probe_settings *settings);

/* `program` may be NULL, and is then looked up. */
void probe_settings_set(struct probe_settings *settings, s32 pid, const struct program_key *program,
			const struct probe_setting *setting);
void probe_settings_inherit(struct probe_settings *settings, s32 child, s32 parent);
/* The process runs another program. */
void probe_settings_drop(struct probe_settings *settings, s32 pid);
/* Tries again for the processes that were still in their exec when they were set. */
void probe_settings_catch_up(struct probe_settings *settings);
/* Forgets the processes that are gone, and sets the generation of facts. */
void probe_settings_sweep(struct probe_settings *settings, u32 generation);

/* False if the process needs no probe, as far as is known yet. */
bool probe_settings_get(struct probe_settings *settings, s32 pid, struct probe_setting *setting);
