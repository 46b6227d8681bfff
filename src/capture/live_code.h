/* What a running process can tell about its generated code. */
#pragma once

#include "unwind/unwinder.h"

struct live_code;

/* `clock` is that of the samples. */
struct live_code *live_code_new(const struct host *host, clockid_t clock);
void live_code_free(struct live_code *code);
/* The instructions at a sample's address, where no BPF program has read them at the sample. They
 * count only if they were the same before it; else the region is empty. It lasts until the next
 * call. */
struct stack_region live_code_at(struct live_code *code, const struct sample *sample, u64 address);
/* Whether the process's runtime links the frame of every function that calls another. */
bool live_code_links_frames(struct live_code *code, s32 pid, const struct space *space);
/* Call it when spaces are freed. */
void live_code_forget_spaces(struct live_code *code);
