/* The calls that `record --span` has marked. */
#pragma once

#include "perfdata/header.h"
#include "perfdata/record.h"

struct marked_call {
	u64 start, end;
	s32 pid, tid;
};

typedef VECTOR(struct marked_call) marked_call_vector;

struct marked_calls {
	char *name; /* printable; NULL if the recording has no such marks */
	marked_call_vector list; /* in the order of their ends */
};

static inline u64 marked_call_length(const struct marked_call *call)
{
	return call->end - call->start;
}

/* Any event will do. */
void record_add_marked_calls(struct output *records, const struct event *event, const char *name,
			     const marked_call_vector *calls);
/* Takes in a record, if it is one of those. */
void marked_calls_read(struct marked_calls *calls, const struct record *record);
void marked_calls_copy(struct marked_calls *copy, const struct marked_calls *calls);
void marked_calls_free(struct marked_calls *calls);
