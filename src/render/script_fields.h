/* The fields of a line of `script`: their names, and which ones an event gets. */
#pragma once

#include "profile/filter.h"
#include "replay/chain.h"

/* In the order in which they are printed. */
enum field {
	FIELD_COMM,
	FIELD_PID,
	FIELD_TID,
	FIELD_CPU,
	FIELD_MISC,
	FIELD_TOD,
	FIELD_TIME,
	FIELD_PERIOD,
	FIELD_EVENT,
	FIELD_FLAGS,
	FIELD_CALLINDENT,
	FIELD_TRACE,
	FIELD_SYNTH,
	FIELD_ADDR,
	FIELD_DATA_SRC,
	FIELD_WEIGHT,
	FIELD_INS_LAT,
	FIELD_IP,
	FIELD_SYM,
	FIELD_SYMOFF,
	FIELD_DSO,
	FIELD_SRCLINE,
	FIELD_TARGET, /* of a traced branch. It has no name: `addr` asks for it. */
	FIELD_IREGS,
	FIELD_UREGS,
	FIELD_BRSTACK,
	FIELD_BRSTACKSYM,
	FIELD_BRSTACKOFF,
	FIELD_INSNLEN,
	FIELD_INSN,
	FIELD_DISASM,
	FIELD_PHYS_ADDR,
	FIELD_DATA_PAGE_SIZE,
	FIELD_CODE_PAGE_SIZE,
	FIELD_COUNT
};

/* Those up to the time also start the lines of other records. */
#define LINE_START_FIELDS (BIT(FIELD_TIME + 1) - 1)

#define INSTRUCTION_FIELDS (BIT(FIELD_INSNLEN) | BIT(FIELD_INSN) | BIT(FIELD_DISASM))

/* What -F has asked for, by the type of event. */
struct field_choice {
	struct {
		bool replaced;
		u64 added, removed;
	} types[PERF_TYPE_MAX + 1];
};

struct script_options {
	struct field_choice fields;
	u32 max_stack;
	enum inlining inlining;
	int binary_width; /* to which its name is padded */
	const text_vector *last_frames; /* stacks end at these functions; or NULL */
	bool narrow, by_event;
	bool full_paths;
	u64 shown_records; /* a bit for each of the kernel's record types */
	bool show_rounds, hide_stacks, nanoseconds, relative_time, delta_time, kernel_paths;
};

/* Takes one argument of -F, such as "comm,ip", "+pid,-period" or "sw:ip,sym". */
FALLIBLE struct error *field_choice_parse(struct field_choice *choice, const char *text);
/* The fields that are wanted for an event, and those of them that its samples can give. */
u64 fields_chosen(const struct script_options *options, const struct perf_event_attr *attr);
u64 fields_for_event(const struct script_options *options, const struct event *event);
/* Refuses a field that was asked for by name and that no sample has. */
FALLIBLE struct error *fields_check(const struct script_options *options,
				    const struct header *header);
