#include "perfdata/header.h"

#include "perfdata/record.h"

const char *const heap_event_names[HEAP_EVENTS] = { "alloc-bytes", "alloc-count", "live-bytes",
						    "peak-bytes" };

enum heap_event event_of_heap(const struct event *event)
{
	enum heap_event kind = 0;

	if (!attr_is(&event->attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_BPF_OUTPUT))
		return HEAP_EVENTS;
	while (kind < HEAP_EVENTS && strcmp(event->name, heap_event_names[kind]) != 0)
		kind++;
	return kind;
}

void header_free(struct header *header)
{
	vector_foreach(event, &header->events)
		vector_free(&(*event)->ids);
	vector_free(&header->events);
	vector_free(&header->binaries);
	pair_map_free(&header->events_by_id);
	intern_pool_free(&header->pool);
}

struct event *header_add_event(struct header *header, const struct perf_event_attr *attr,
			       const char *name)
{
	struct event *event = ARENA_NEW(&header->pool.arena, struct event);
	AUTO_FREE char *implied = attr_name(attr, true);

	event->attr = *attr;
	event->index = event->leader = (u32)header->events.count;
	event->leading_size =
		(u32)__builtin_popcountll(attr->sample_type & LEADING_FIELDS) * sizeof(u64);
	event->time_index = (u32)__builtin_popcountll(
		attr->sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID));
	event->id_index = (u32)__builtin_popcountll(attr->sample_type & (PERF_SAMPLE_READ - 1));
	event->members = 1;
	event->name = intern_printable(&header->pool, name ?: implied);
	event->unit = "";
	event->scale = 1;
	event->shows_hidden = header->shows_hidden;
	vector_add(&header->events, event);
	return event;
}

static const char *own_text(struct header *header, const char *text)
{
	return text ? intern_text(&header->pool, text) : NULL;
}

void header_copy(struct header *copy, const struct header *header)
{
	*copy = (struct header){
		NULL,	     header->pipe, header->swap, header->shows_hidden, header->modified,
		header->data
	};
	copy->path = own_text(copy, header->path);
	vector_foreach(each, &header->events) {
		struct event *event = arena_copy(&copy->pool.arena, *each, sizeof(**each));

		event->name = own_text(copy, event->name);
		event->group_name = own_text(copy, event->group_name);
		event->unit = own_text(copy, event->unit);
		event->ids = (u64_vector){ 0 };
		vector_add(&copy->events, event);
		vector_foreach(id, &(*each)->ids)
			header_add_id(copy, event, *id);
	}
	vector_foreach(binary, &header->binaries)
		vector_add(&copy->binaries, (struct listed_binary){ own_text(copy, binary->path),
								    binary->id, binary->cpumode });
	for (size_t i = 0; i < FEATURE_COUNT; i++) {
		struct cursor *section = &copy->features[i];

		*section = header->features[i];
		if (section->at)
			section->at = intern_bytes(&copy->pool, section->at, section->left);
	}
}

void header_show_hidden(struct header *header)
{
	header->shows_hidden = true;
	vector_foreach(event, &header->events)
		(*event)->shows_hidden = true;
}

void header_add_id(struct header *header, struct event *event, u64 id)
{
	vector_add(&event->ids, id);
	header->quick_ids[id % QUICK_IDS].id = id;
	header->quick_ids[id % QUICK_IDS].event = event;
	pair_map_set_pointer(&header->events_by_id, id, 0, event);
}

struct listed_binary listed_binary_from(const struct build_id_record *record, u16 misc)
{
	return (struct listed_binary){
		.path = record->path,
		.id = build_id_from(record->build_id,
				    misc & MISC_BUILD_ID_SIZE ? record->size : BUILD_ID_MAX),
		.cpumode = misc & PERF_RECORD_MISC_CPUMODE_MASK,
	};
}

static void list_binary(struct header *header, const struct build_id_record *record, u16 misc)
{
	struct listed_binary binary = listed_binary_from(record, misc);

	binary.path = intern_text(&header->pool, binary.path);
	vector_add(&header->binaries, binary);
}

static void read_build_ids(struct header *header, struct cursor *cursor)
{
	while (cursor->left) {
		const struct build_id_record *record = (const void *)cursor->at;

		cursor_u32(cursor);
		u16 misc = cursor_u16(cursor), size = cursor_u16(cursor);
		cursor_bytes(cursor, sizeof(*record) - sizeof(record->header));
		cursor->overrun |= size <= sizeof(*record);
		cursor_text_field(cursor, (u64)size - sizeof(*record));
		if (!cursor->overrun)
			list_binary(header, record, misc);
	}
}

static void read_event_names(struct header *header, struct cursor *cursor)
{
	u32 count = cursor_u32(cursor), attr_size = cursor_u32(cursor);

	for (u32 i = 0; i < count && !cursor->overrun; i++) {
		cursor_bytes(cursor, attr_size);
		u32 id_count = cursor_u32(cursor);
		const char *name = cursor_sized_text(cursor);
		struct cursor ids = cursor_part(cursor, (u64)id_count * sizeof(u64));
		struct event *event =
			id_count ? header_event_by_id(header, cursor_u64(&ids)) : NULL;

		if (!event && i < header->events.count)
			event = header->events.items[i];
		if (event && *name)
			event->name = intern_printable(&header->pool, name);
	}
}

static void read_groups(struct header *header, struct cursor *cursor)
{
	u64 free_from = 0;

	for (u32 count = cursor_u32(cursor); count && !cursor->overrun; count--) {
		const char *name = cursor_sized_text(cursor);
		u32 leader = cursor_u32(cursor), members = cursor_u32(cursor);

		cursor->overrun |= !members || leader < free_from ||
				   (u64)leader + members > header->events.count;
		if (cursor->overrun)
			return;
		free_from = leader + members;
		header->events.items[leader]->members = members;
		if (strcmp(name, "{anon_group}") != 0)
			header->events.items[leader]->group_name =
				intern_printable(&header->pool, name);
		for (u32 i = 0; i < members; i++)
			header->events.items[leader + i]->leader = leader;
	}
}

bool header_set_feature(struct header *header, enum feature feature, const void *bytes, size_t size)
{
	struct cursor cursor =
		cursor_over(arena_copy(&header->pool.arena, bytes, size), size, header->swap);
	bool again = header_has(header, feature);

	header->features[feature] = cursor;
	if (feature == FEATURE_BUILD_ID)
		read_build_ids(header, &cursor);
	else if (feature == FEATURE_EVENT_DESC)
		read_event_names(header, &cursor);
	else if (feature == FEATURE_GROUP_DESC && !again)
		read_groups(header, &cursor);
	return !cursor.overrun;
}

static const char *apply_attr(struct header *header, struct cursor cursor)
{
	struct cursor start = cursor;
	struct perf_event_attr attr;

	cursor_u32(&start);
	attr_decode(&cursor, cursor_u32(&start) ?: PERF_ATTR_SIZE_VER0, &attr);
	if (cursor.overrun)
		return "its attr is larger than the record";
	if (header->events.count == MAX_EVENTS)
		return "it passes the limit of 16384 events";
	struct event *event = header_add_event(header, &attr, NULL);
	while (cursor.left >= sizeof(u64))
		header_add_id(header, event, cursor_u64(&cursor));
	return NULL;
}

static const char *apply_update(struct header *header, const struct update_record *record)
{
	struct cursor data =
		cursor_over(record->data, record->header.size - sizeof(*record), header->swap);
	struct event *event = header_event_by_id(header, record->id);

	if (!event)
		return NULL;
	if (record->type == UPDATE_NAME) {
		event->name = intern_printable(&header->pool, cursor_text_field(&data, data.left));
	} else if (record->type == UPDATE_UNIT) {
		event->unit = intern_printable(&header->pool, cursor_text_field(&data, data.left));
	} else if (record->type == UPDATE_SCALE) {
		u64 bits = cursor_u64(&data);

		memcpy(&event->scale, &bits, sizeof(bits));
	}
	return data.overrun ? "its value has no end" : NULL;
}

static const char *apply_feature(struct header *header, const struct record *record)
{
	const size_t skip = sizeof(*record) + sizeof(u64);
	u64 feature = record_word(record, 0);

	if (!feature || feature >= FEATURE_COUNT ||
	    header_set_feature(header, (enum feature)feature, (const u8 *)record + skip,
			       record->size - skip))
		return NULL;
	return "its feature section is malformed";
}

const char *header_apply(struct header *header, const struct record *record)
{
	const struct build_id_record *build_id = (const void *)record;

	/* Units and scales have no feature section. */
	if (header_is_final(header) &&
	    (record->type != RECORD_EVENT_UPDATE || record_word(record, 0) == UPDATE_NAME))
		return NULL;
	switch (record->type) {
	case RECORD_ATTR:
		return apply_attr(header, cursor_over(record + 1, record->size - sizeof(*record),
						      header->swap));
	case RECORD_FEATURE:
		return apply_feature(header, record);
	case RECORD_EVENT_UPDATE:
		return apply_update(header, (const void *)record);
	case RECORD_BUILD_ID:
		if (!header_has(header, FEATURE_BUILD_ID))
			list_binary(header, build_id, record->misc);
		return NULL;
	default:
		return NULL;
	}
}

const char *header_text(const struct header *header, enum feature feature)
{
	struct cursor cursor = header->features[feature];
	const char *text = cursor_sized_text(&cursor);

	return cursor.overrun ? NULL : text;
}

bool header_date_of(const struct header *header, u64 time, u64 *date)
{
	struct cursor clock = header->features[FEATURE_CLOCK_DATA];

	cursor_u64(&clock);

	u64 date_then = cursor_u64(&clock), time_then = cursor_u64(&clock);
	*date = date_then + time - time_then;
	return !clock.overrun;
}

bool header_any(const struct header *header, bool (*test)(const struct perf_event_attr *))
{
	vector_foreach(event, &header->events)
		if (test(&(*event)->attr))
			return true;
	return false;
}

u64 header_sample_type(const struct header *header)
{
	u64 fields = 0;

	vector_foreach(event, &header->events)
		fields |= (*event)->attr.sample_type;
	return fields;
}

bool header_is_timed(const struct header *header)
{
	return header->events.count && header->events.items[0]->attr.sample_id_all;
}

bool header_is_wall(const struct header *header)
{
	return header->events.count && event_is_wall(header->events.items[0]);
}

bool header_times_dumps(const struct header *header)
{
	return header->events.count && header->events.items[0]->attr.use_clockid &&
	       header->events.items[0]->attr.clockid == CLOCK_MONOTONIC;
}
