/* The members of the kernel's structures that the programs read. libbpf finds their places in the
 * running kernel. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "capture/bpf/messages.h"

#define RELOCATED __attribute__((preserve_access_index))

#if defined(FOR_aarch64)
struct pt_regs {
	__u64 regs[31], sp, pc;
} RELOCATED;

struct thread_struct {
	struct {
		unsigned long tp_value;
	} RELOCATED uw;
} RELOCATED;

#define PROGRAM_COUNTER pc
#define FRAME_POINTER regs[29]
#define GOROUTINE regs[28]
#define THREAD_POINTER thread.uw.tp_value
#define REGISTER_WORDS 33
/* In a signal's frame, from the description of the alternate stack to the saved stack pointer. */
#define SAVED_POINTER_DISTANCE 416
#else
struct pt_regs {
	unsigned long r14, bp, ip, sp;
} RELOCATED;

struct thread_struct {
	unsigned long fsbase;
} RELOCATED;

#define PROGRAM_COUNTER ip
#define FRAME_POINTER bp
#define GOROUTINE r14
#define THREAD_POINTER thread.fsbase
#define REGISTER_WORDS 21
#define SAVED_POINTER_DISTANCE 144
#endif

struct mm_struct {
	unsigned long start_stack, start_code, end_code;
} RELOCATED;

struct task_struct {
	int pid, tgid;
	struct mm_struct *mm;
	unsigned long sas_ss_sp, sas_ss_size;
	struct thread_struct thread;
} RELOCATED;

struct bpf_iter_meta {
	struct seq_file *seq;
} RELOCATED;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} RELOCATED;

/* The kernel knows a sample's context by this name. */
struct bpf_perf_event_data {
	__u64 registers[CONTEXT_WORDS], sample_period, addr;
};
