/*
 * What the programs in the kernel and the recorder say to each other.
 *
 * Most of a deep stack is the same from one sample to the next, so both sides keep a mirror for
 * each CPU: a circle of slots that hold a page each. At a sample, the program compares every page
 * of the stack with its slot. It sends the parts that differ, and a layout that says which slots
 * make up the stack. The messages go into the sample's own ring, just before it. Most samples need
 * only one, since the last parts follow the layout in its message.
 */
#pragma once

#include "runtimes/probe.h"

/* The unit of copying, whatever the size of the machine's pages. */
#define MIRROR_PAGE 4096ULL
#define MIRROR_PART 256U
#define MIRROR_SLOTS 512U
#define PAGE_PARTS (MIRROR_PAGE / MIRROR_PART)
#define PART_WORDS (MIRROR_PART / sizeof(__u64))
#define MOST_STACK (MIRROR_SLOTS * MIRROR_PAGE)

/* So many bytes of instructions tell whether generated code has linked its frame. */
#define CODE_AHEAD 256U

/* In a ring this is the upper half of a record's first word, which no address or id has. */
#define MESSAGE_MARK 0x5ea25ea2U

/* The last two are a struct probe_message, up to its size in whole words. */
enum message_kind { MESSAGE_PART, MESSAGE_LAYOUT, MESSAGE_FACT, MESSAGE_READING };

struct message {
	__u32 mark;
	__u16 kind;
	__u16 place; /* in the circle: the number of a part, or the slot of a layout's first page */
};

/* More of them may follow. */
struct part_message {
	struct message head;
	__u64 words[PART_WORDS];
};

struct page_run {
	__u64 start; /* need not be the start of a page */
	__u64 pages;
};

/* What ended the copy. */
enum stack_bound {
	BOUND_KNOWN, /* the top of the stack */
	BOUND_THREAD, /* the thread's control block; a fiber's stack ends sooner */
	BOUND_GUESS,
	BOUND_TIME, /* copying has taken its share of the CPU */
	BOUND_ROOM, /* the ring is full */
	BOUND_NO_PROGRAM, /* exit or exec has done away with the process's memory */
};

/* Names a running program in any namespace. A forked child has its parent's, and so its probe. */
struct program_key {
	__u64 start_stack, start_code, end_code;
};

/* What the recorder keeps up to date for the probes. */
enum probe_number {
	NUMBER_ANY_SET, /* until then, no sample need look for its program's probe */
	NUMBER_GENERATION, /* see runtimes/probe_facts.h */
	PROBE_NUMBERS
};

enum probing { PROBING_NOT_SET, PROBING_DONE, PROBING_NO_TIME, PROBING_NO_ROOM, PROBING_REFUSED };

/* The kernel's pt_regs, as far as a sample has it. */
#if defined(FOR_aarch64) || defined(__aarch64__)
#define CONTEXT_WORDS 34
#else
#define CONTEXT_WORDS 21
#endif

/* The second run is the stack that a signal has interrupted, and takes the slots after the first.
 */
struct layout_message {
	struct message head;
	struct page_run runs[2];
	__u32 process; /* as the kernel numbers it, outside any namespace */
	__u16 bound, probing;
	struct program_key program;
	__u64 missing[MIRROR_SLOTS / 64]; /* a bit for each slot whose page could not be read */
	__u32 pages_done; /* of both runs: the others are not in their slots */
	__u32 code_size;
	__u64 code_start;
	__u64 registers[CONTEXT_WORDS];
	__u8 code[CODE_AHEAD];
};

/* Readies a message of a probe, and gives the number of its bytes to send. */
static inline __u32 probe_message_seal(struct probe_message *message, enum message_kind kind)
{
	struct message head = { MESSAGE_MARK, (__u16)kind, 0 };
	__u64 size = message->size;

	__builtin_memcpy(&message->head, &head, sizeof(head));
	return (__u32)(__builtin_offsetof(struct probe_message, bytes) +
		       ((size < PROBE_MESSAGE_SIZE ? size + 7 : PROBE_MESSAGE_SIZE) & -8ULL));
}

/* The recorder says how far to copy where the top is not known, for each zone of addresses. */
struct stack_zone {
	__u64 process, number;
};

#define LEAST_REACH (64 * 1024ULL)
#define ZONE_OF(address) ((address) / MOST_STACK)

/* To begin a reading takes as long as to copy several pages. */
#define PAGES_AT_ONCE 16

/* A message of more would never fit in a small ring. */
#define MOST_WAITING_PARTS PAGE_PARTS

/* What the program keeps for each CPU. */
struct copier_state {
	__u64 busy_until;
	__u32 doubtful_until; /* the pages before this are read one by one, since one is missing */
	__u32 waiting_count;
	struct layout_message layout;
	struct part_message waiting[MOST_WAITING_PARTS]; /* to be sent */
	/* The verifier cannot see that the last page is never reached. */
	__u8 reading[(PAGES_AT_ONCE + 1) * MIRROR_PAGE] __attribute__((aligned(64)));
};

#define SLEEPER_FRAMES 48
#define SLEEPER_REGISTERS 33

/* A thread that is off the CPU. Its registers are in the order of the kernel's pt_regs. */
struct sleeper {
	__u32 tid;
	__u32 frame_count;
	__u64 registers[SLEEPER_REGISTERS], thread_pointer;
	__u64 frames[SLEEPER_FRAMES];
};
