/*
 * The BPF programs that read stacks, from the recorder's side: see bpf/messages.h. They need Linux
 * 5.15 with BTF, and CAP_BPF and CAP_PERFMON.
 */
#pragma once

#include "capture/bpf/messages.h"
#include "capture/sampler.h"

struct bpf_stacks;

bool bpf_stacks_are_permitted(void);
/* An error's message is the reason, and reads on from "BPF cannot be used: ". */
FALLIBLE struct error *bpf_stacks_load(const struct capture_options *options,
				       const struct target *target, struct bpf_stacks **stacks);
/* Puts the program on the events that the plan has chosen for it, and gives it their rings. */
FALLIBLE struct error *bpf_stacks_attach(struct bpf_stacks *stacks, const struct sampler *sampler);
/* Lets go of those rings, which must be done before they are unmapped. */
void bpf_stacks_detach(struct bpf_stacks *stacks);
void bpf_stacks_free(struct bpf_stacks *stacks);

/* The id of the event through which the program writes to a ring. */
u64 bpf_stacks_writer(const struct bpf_stacks *stacks, size_t ring);
/* How many of its messages a ring has had no room for, so far. */
u64 bpf_stacks_failures(const struct bpf_stacks *stacks, size_t ring);
/* Appends the field that the kernel would have for USER_REGISTERS. Without a layout it is empty. */
void bpf_stacks_add_registers(struct output *sample, const struct layout_message *layout);
void bpf_stacks_set_reach(const struct bpf_stacks *stacks, struct stack_zone zone, u64 reach);
void bpf_stacks_set_probe(const struct bpf_stacks *stacks, const struct program_key *program,
			  const struct probe_setting *setting);
/* See runtimes/probe_facts.h. */
void bpf_stacks_set_generation(const struct bpf_stacks *stacks, u32 generation);

/* The registers of a thread that is off the CPU, in the order of USER_REGISTERS, and its kernel
 * frames. False if the thread is gone. Only where waits are counted. */
bool bpf_stacks_read_sleeper(const struct bpf_stacks *stacks, s32 tid, struct sleeper *sleeper);
