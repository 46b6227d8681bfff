/*
 * What a recording says about itself: its events and its feature sections. The reader fills one in,
 * and the writer takes one. A zero-filled header is empty, and it owns all that it points to.
 */
#pragma once

#include "base/intern.h"
#include "base/vector.h"
#include "perfdata/attr.h"

#include <time.h>

#define MAX_EVENTS 16384
#define QUICK_IDS 256

struct event {
	struct perf_event_attr attr;
	u32 index;
	u32 time_index, id_index; /* the words of a sample that hold these, if it has them */
	u32 leading_size; /* of a sample's fields up to the period */
	const char *name;
	u64_vector ids;
	/* A group's events are neighbours. An event outside any group leads one of a single member.
	 */
	u32 leader, members;
	const char *group_name;
	const char *unit;
	double scale;
	bool uncounted; /* its file does not say how many samples its weights rest on */
	bool decoded; /* its samples come from a trace, and are in no record */
	bool shows_hidden; /* see hidden_frames.h */
};

#define WALL_EVENT_NAME "wall-clock"
#define OFF_CPU_EVENT_NAME "offcpu-time"

/* Its samples are of all of a thread's time, in any state. */
static inline bool event_is_wall(const struct event *event)
{
	return !strncmp(event->name, WALL_EVENT_NAME, strlen(WALL_EVENT_NAME));
}

static inline bool event_is_off_cpu(const struct event *event)
{
	return !strcmp(event->name, OFF_CPU_EVENT_NAME);
}

/* The type of an event from another tool's file, which only its name and its unit describe. */
#define EVENT_TYPE_FOREIGN UINT32_MAX
#define TIME_UNIT "nanoseconds"

static inline bool event_counts_time(const struct event *event)
{
	return attr_is_clock(&event->attr) || event_is_off_cpu(event) ||
	       (event->attr.type == EVENT_TYPE_FOREIGN && !strcmp(event->unit, TIME_UNIT));
}

/* Those of `record --alloc`. Their attr's period is the mean interval in bytes. */
enum heap_event {
	HEAP_ALLOC_BYTES,
	HEAP_ALLOC_COUNT,
	HEAP_LIVE_BYTES,
	HEAP_PEAK_BYTES,
	HEAP_EVENTS
};

extern const char *const heap_event_names[HEAP_EVENTS];

/* HEAP_EVENTS for any other event. */
enum heap_event event_of_heap(const struct event *event);

static inline bool event_is_of_heap(const struct event *event)
{
	return event_of_heap(event) != HEAP_EVENTS;
}

static inline bool event_counts_bytes(const struct event *event)
{
	return event->attr.type == EVENT_TYPE_FOREIGN ?
		       !strcmp(event->unit, "bytes") :
		       event_is_of_heap(event) && event_of_heap(event) != HEAP_ALLOC_COUNT;
}

/* As JSON and pprof have it. */
static inline const char *event_unit_name(const struct event *event)
{
	return event_counts_time(event)				    ? TIME_UNIT :
	       event_is_of_heap(event) && event_counts_bytes(event) ? "bytes" :
								      "count";
}

struct listed_binary {
	const char *path;
	struct build_id id;
	u8 cpumode;
};

/* The path points into the record. `misc` is its field of that name, in our byte order. */
struct listed_binary listed_binary_from(const struct build_id_record *record, u16 misc);

struct header {
	const char *path;
	bool pipe, swap;
	bool shows_hidden; /* for the events that are still to come */
	time_t modified;
	struct file_section data;

	VECTOR(struct event *) events;
	struct pair_map events_by_id;
	/* The kernel counts ids up, so their low bits nearly always tell them apart. */
	struct {
		u64 id;
		struct event *event;
	} quick_ids[QUICK_IDS];
	VECTOR(struct listed_binary) binaries;
	/* Each section as it is stored; `at` is NULL for those that are absent. */
	struct cursor features[FEATURE_COUNT];
	struct intern_pool pool;
};

void header_free(struct header *header);
/* Overwrites `copy`, which then shares nothing with the other. */
void header_copy(struct header *copy, const struct header *header);

/* With no name the event gets the one that its attr implies. */
struct event *header_add_event(struct header *header, const struct perf_event_attr *attr,
			       const char *name);
/* Has the frames shown that its chains hide. */
void header_show_hidden(struct header *header);
void header_add_id(struct header *header, struct event *event, u64 id);

static inline struct event *header_event_by_id(const struct header *header, u64 id)
{
	return header->quick_ids[id % QUICK_IDS].id == id ?
		       header->quick_ids[id % QUICK_IDS].event :
		       pair_map_get(&header->events_by_id, id, 0).pointer;
}

/* Keeps a copy of a section and takes in what it says. False if it is malformed. */
bool header_set_feature(struct header *header, enum feature feature, const void *bytes,
			size_t size);
/* Takes in a record that describes the recording; ignores others. Returns a fault, or NULL. */
const char *header_apply(struct header *header, const struct record *record);

static inline bool header_has(const struct header *header, enum feature feature)
{
	return header->features[feature].at;
}

/* Otherwise it is a pipe, or a file that lacks its end, and records tell what the features would.
 */
static inline bool header_is_final(const struct header *header)
{
	return !header->pipe && header_has(header, FEATURE_EVENT_DESC);
}

/* A feature that is one string, or NULL. */
const char *header_text(const struct header *header, enum feature feature);
/* A sample's time in nanoseconds since 1970. False if the recording does not tie its clock to that.
 */
bool header_date_of(const struct header *header, u64 time, u64 *date);
/* Whether the test holds for the attr of any event. */
bool header_any(const struct header *header, bool (*test)(const struct perf_event_attr *));
bool header_is_wall(const struct header *header);
/* The sample fields that at least one event has. */
u64 header_sample_type(const struct header *header);
/* Whether all records carry a time that orders them. */
bool header_is_timed(const struct header *header);

/* Whether its times are on the clock that jitdump files use. */
bool header_times_dumps(const struct header *header);
