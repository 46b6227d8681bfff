/*
 * The formats of a recording's tracepoints, and their samples' fields. libtraceevent parses the
 * formats and evaluates their print statements; it is loaded when a recording first needs it.
 */
#pragma once

#include "perfdata/sample.h"

struct tracepoints;

struct tracepoint_field {
	const char *name;
	u32 offset, size;
	bool is_signed, is_text, is_array;
	bool is_dynamic, is_relative; /* it holds the place and the size of its contents */
	bool swap;
	u32 item_size; /* in an array: 1, 2, 4 or 8 */
};

struct tracepoint {
	const char *system, *name;
	VECTOR(struct tracepoint_field) fields; /* without those that all tracepoints have */
	struct tracepoints *set;
	struct tep_event *format;
	bool prints_common; /* its text depends on the fields that all have */
};

/* The header must outlive the set. */
FALLIBLE struct error *tracepoints_read(const struct header *header, struct tracepoints **set);
void tracepoints_free(struct tracepoints *set);
/* Gives %ps its names. `find` returns NULL, or a name and the address at which it starts. */
void tracepoints_name_functions(struct tracepoints *set,
				const char *(*find)(void *context, u64 *address), void *context);

/* Of the recording's machine. */
u32 tracepoints_page_size(const struct tracepoints *set);

/* From now on they are printed field by field, and not by their print statements. */
void tracepoints_show_raw(struct tracepoints *set);

/* NULL for other events, and for one whose format the recording lacks. */
const struct tracepoint *tracepoint_of(const struct tracepoints *set, const struct event *event);
const struct tracepoint_field *tracepoint_field(const struct tracepoint *tracepoint,
						const char *name);

/* Whether it is SYSTEM:NAME. It may be NULL. */
static inline bool tracepoint_is(const struct tracepoint *tracepoint, const char *system,
				 const char *name)
{
	return tracepoint && !strcmp(tracepoint->name, name) && !strcmp(tracepoint->system, system);
}

/* What the kernel's own trace would show, with control characters made visible. */
void tracepoint_print(struct output *out, const struct tracepoint *tracepoint, struct cursor raw);
/* One field, by the name that the print statement gives its value if it gives one. */
void tracepoint_field_print(struct output *out, const struct tracepoint *tracepoint,
			    const struct tracepoint_field *field, struct cursor raw);
/* The same, from what tracepoint_print() has given. */
void tracepoint_field_pick(struct output *out, const char *printed,
			   const struct tracepoint_field *field, struct cursor raw);
/* A field's bytes; of a text, those before its NUL. Empty if they are not in the sample. */
struct cursor tracepoint_field_bytes(const struct tracepoint_field *field, struct cursor raw);

/* 0 for a field that is NULL, or not in the sample. */
static inline s64 tracepoint_field_number(const struct tracepoint_field *field, struct cursor raw)
{
	if (!field || !cursor_bytes(&raw, field->offset))
		return 0;
	raw.swap = field->swap;
	switch (field->size) {
	case 8:
		return (s64)cursor_u64(&raw);
	case 4:
		return field->is_signed ? (s32)cursor_u32(&raw) : (s64)cursor_u32(&raw);
	case 2:
		return field->is_signed ? (int16_t)cursor_u16(&raw) : (s64)cursor_u16(&raw);
	default:
		return !raw.left ? 0 : *raw.at - (field->is_signed && *raw.at >> 7 ? 256 : 0);
	}
}

static inline u64 tracepoint_number(const struct tracepoint *tracepoint, const char *field,
				    struct cursor raw)
{
	return (u64)tracepoint_field_number(tracepoint_field(tracepoint, field), raw);
}

/* Of an array, from its bytes. */
static inline s64 tracepoint_field_item(const struct tracepoint_field *field, struct cursor bytes,
					size_t index)
{
	return tracepoint_field_number(
		&(struct tracepoint_field){ .offset = (u32)index * field->item_size,
					    .size = field->item_size,
					    .is_signed = field->is_signed,
					    .swap = field->swap },
		bytes);
}

/* A name that a print statement gives to a field's value, or with a separator to some of its bits.
 */
struct value_name {
	const char *field, *separator, *name;
	u64 value;
};

void tracepoint_value_names(const struct tracepoint *tracepoint,
			    void (*visit)(void *context, const struct value_name *name),
			    void *context);

static inline bool attr_is_tracepoint(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_TRACEPOINT && attr->sample_type & PERF_SAMPLE_RAW;
}
