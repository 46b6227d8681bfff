/*
 * A probe reads a runtime's changing state while the sampled thread stands still. The same source
 * is built into the BPF program, and into the recorder for threads that sleep or are stopped.
 *
 * It leaves a reading, which goes with the sample. It may also tell facts: larger things that do
 * not change, each sent once under a key that follows from its contents.
 *
 * Whoever includes probes.h first defines the pointer type `probe_context`, and these:
 *
 *   PROBE_FUNCTION   marks a function that BPF verifies once, however often it is called. It takes
 *                    numbers, the context, and a probe that it must check for NULL; it gives an int
 *   bool probe_read(context, to, size, address)   a word that cannot be read becomes 0
 *   __u64 probe_recall(context, key)     0 if nothing is remembered. Anything may be forgotten
 *   void probe_remember(context, key, value)
 *   bool probe_knows(context, probe, key)       whether that fact has been told
 *   bool probe_tell(context, probe, key, size)  sends so many bytes of probe->fact
 */
#pragma once

#include <linux/types.h>

#define PROBE_SETTING_WORDS 24
#define PROBE_STATE_WORDS 64
#define PROBE_REGISTERS 15
/* A power of two, which lets BPF bound an offset with a mask. */
#define PROBE_MESSAGE_SIZE 32768U
/* So much may be written from an offset within a message. */
#define PROBE_SLACK 16384U

enum probe_kind { PROBE_NONE, PROBE_PYTHON, PROBE_V8 };

/* What the recorder has found out about a process. */
struct probe_setting {
	__u32 kind, generation; /* see probe_facts.h */
	__u64 stamp; /* a hash of the kind and the words */
	__u64 words[PROBE_SETTING_WORDS];
};

struct probe_message {
	__u64 head; /* the sender's */
	__u64 key; /* of a fact; a reading has its setting's stamp */
	__u64 size;
	__u8 bytes[PROBE_MESSAGE_SIZE + PROBE_SLACK];
};

struct probe {
	struct probe_setting setting;
	/* The last two are 0 where they are not known. */
	__u64 program_counter, stack_pointer, frame_pointer, thread_pointer;
	__u64 registers[PROBE_REGISTERS]; /* the first of the kernel's pt_regs; or zeros */
	__u32 process, thread; /* only to tell them apart: they may be another namespace's */
	__u64 state[PROBE_STATE_WORDS]; /* the probe's own */
	struct probe_message reading, fact;
};

static inline __u64 probe_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}
