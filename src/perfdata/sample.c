#include "perfdata/sample.h"

#include "perfdata/hidden_frames.h"

static size_t words_for(u64 fields)
{
	size_t count = 0;

	for (; fields; fields &= fields - 1)
		count++;
	return count;
}

size_t sample_id_size(const struct perf_event_attr *attr)
{
	return attr->sample_id_all ? words_for(attr->sample_type & ID_FIELDS) * sizeof(u64) : 0;
}

/* The word after the header at an index, which counts from the end if negative; 0 if there is none.
 */
static u64 word_at(const struct record *record, s64 index)
{
	s64 at = index < 0 ? record->size + index * 8 : (index + 1) * 8;

	return at >= 8 && at + 8 <= record->size ? *(const raw_u64 *)((const u8 *)record + at) : 0;
}

const struct event *record_event(const struct header *header, const struct record *record,
				 bool swap)
{
	if (!header->events.count)
		return NULL;
	const struct event *first = header->events.items[0];
	if (header->events.count == 1)
		return first;

	/* All events keep their id in the same place, so the first one's layout finds it. */
	u64 fields = first->attr.sample_type, id = 0;
	bool sample = record->type == PERF_RECORD_SAMPLE;

	if (!sample && !first->attr.sample_id_all)
		return first;
	if (fields & PERF_SAMPLE_IDENTIFIER)
		id = word_at(record, sample ? 0 : -1);
	else if (fields & PERF_SAMPLE_ID && sample)
		id = word_at(record, first->id_index);
	else if (fields & PERF_SAMPLE_ID)
		id = word_at(record, -1 - (s64)words_for(fields & (PERF_SAMPLE_STREAM_ID |
								   PERF_SAMPLE_CPU)));
	if (!id)
		return first;
	return header_event_by_id(header, swap ? __builtin_bswap64(id) : id) ?:
		       sample						     ? NULL :
									       first;
}

struct count_reader count_reader_over(struct cursor cursor, u64 format)
{
	struct count_reader reader = { .cursor = cursor, .format = format, .left = 1 };
	u64 first = cursor_u64(&reader.cursor);

	if (format & PERF_FORMAT_GROUP)
		reader.left = first;
	else
		reader.count.value = first;
	if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		reader.count.enabled = cursor_u64(&reader.cursor);
	if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		reader.count.running = cursor_u64(&reader.cursor);
	return reader;
}

bool count_reader_next(struct count_reader *reader)
{
	if (!reader->left)
		return false;
	reader->left--;
	if (reader->format & PERF_FORMAT_GROUP)
		reader->count.value = cursor_u64(&reader->cursor);
	if (reader->format & PERF_FORMAT_ID)
		reader->count.id = cursor_u64(&reader->cursor);
	if (reader->format & PERF_FORMAT_LOST)
		reader->count.lost = cursor_u64(&reader->cursor);
	return !reader->cursor.overrun;
}

static void parse_counts(struct cursor *cursor, u64 format, struct sample_extras *extra)
{
	struct count_reader reader = count_reader_over(*cursor, format);

	while (count_reader_next(&reader))
		;
	extra->counts = *cursor;
	*cursor = reader.cursor;
}

static void parse_branches(struct cursor *cursor, u64 options, struct sample_extras *extra)
{
	extra->branch_count = cursor_u64(cursor);
	if (options & PERF_SAMPLE_BRANCH_HW_INDEX)
		cursor_u64(cursor);
	extra->branches = cursor_array(cursor, extra->branch_count, sizeof(struct branch));
	if (options & BRANCH_COUNTERS)
		cursor_array(cursor, extra->branch_count, sizeof(u64));
}

static struct sample_registers parse_registers(struct cursor *cursor, u64 mask)
{
	u64 abi = cursor_u64(cursor);

	if (!abi)
		return (struct sample_registers){ 0 };
	return (struct sample_registers){ abi, mask,
					  cursor_array(cursor, words_for(mask), sizeof(u64)) };
}

static void parse_stack(struct cursor *cursor, struct sample_extras *extra)
{
	extra->stack_room = cursor_u64(cursor);
	extra->stack = cursor_bytes(cursor, extra->stack_room);
	extra->stack_size = extra->stack_room ? cursor_u64(cursor) : 0;
	cursor->overrun |= extra->stack_size > extra->stack_room;
}

static void parse_extras(struct cursor *cursor, const struct perf_event_attr *attr,
			 struct sample_extras *extra)
{
	u64 fields = attr->sample_type;

#define WORD(field) (fields & (field) ? cursor_u64(cursor) : 0)
	if (fields & PERF_SAMPLE_RAW)
		extra->raw = cursor_part(cursor, cursor_u32(cursor));
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		parse_branches(cursor, attr->branch_sample_type, extra);
	if (fields & PERF_SAMPLE_REGS_USER)
		extra->user_registers = parse_registers(cursor, attr->sample_regs_user);
	if (fields & PERF_SAMPLE_STACK_USER)
		parse_stack(cursor, extra);
	u64 weight = WORD(PERF_SAMPLE_WEIGHT_TYPE);
	bool in_parts = fields & PERF_SAMPLE_WEIGHT_STRUCT;
	extra->weight = in_parts ? (u32)weight : weight;
	extra->instruction_latency = in_parts ? (u16)(weight >> 32) : 0;
	extra->third_weight = in_parts ? (u16)(weight >> 48) : 0;
	extra->data_source = WORD(PERF_SAMPLE_DATA_SRC);
	extra->transaction = WORD(PERF_SAMPLE_TRANSACTION);
	if (fields & PERF_SAMPLE_REGS_INTR)
		extra->interrupt_registers = parse_registers(cursor, attr->sample_regs_intr);
	extra->physical_address = WORD(PERF_SAMPLE_PHYS_ADDR);
	extra->cgroup = WORD(PERF_SAMPLE_CGROUP);
	extra->data_page_size = WORD(PERF_SAMPLE_DATA_PAGE_SIZE);
	extra->code_page_size = WORD(PERF_SAMPLE_CODE_PAGE_SIZE);
	cursor_bytes(cursor, WORD(PERF_SAMPLE_AUX));
#undef WORD
}

/* The fields from the thread to the CPU, which samples and sample ids share. The caller has checked
 * their size. */
static inline const raw_u64 *parse_shared(const raw_u64 *word, u64 fields, struct sample *sample)
{
	sample->pid = sample->tid = sample->cpu = -1;
	if (fields & PERF_SAMPLE_TID) {
		sample->pid = (s32)((const raw_u32 *)word)[0];
		sample->tid = (s32)((const raw_u32 *)word++)[1];
	}
	sample->time = fields & PERF_SAMPLE_TIME ? *word++ : 0;
	sample->address = fields & PERF_SAMPLE_ADDR ? *word++ : 0;
	if (fields & PERF_SAMPLE_ID)
		sample->id = *word++;
	sample->stream_id = fields & PERF_SAMPLE_STREAM_ID ? *word++ : 0;
	if (fields & PERF_SAMPLE_CPU)
		sample->cpu = (s32)((const raw_u32 *)word++)[0];
	return word;
}

static __attribute__((noinline)) bool parse_rest(const void *bytes, size_t size,
						 struct sample *sample)
{
	const struct perf_event_attr *attr = &sample->event->attr;
	struct cursor cursor = cursor_over(bytes, size, false);

	if (attr->sample_type & PERF_SAMPLE_READ)
		parse_counts(&cursor, attr->read_format, &sample->extra);
	sample->chain_length = attr->sample_type & PERF_SAMPLE_CALLCHAIN ? cursor_u64(&cursor) : 0;
	sample->chain = cursor_array(&cursor, sample->chain_length, sizeof(u64));
	if (sample->chain && !sample->event->shows_hidden)
		sample_move_to_shown(sample);
	if (attr->sample_type & ~(u64)(LEADING_FIELDS | PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN))
		parse_extras(&cursor, attr, &sample->extra);
	return !cursor.overrun;
}

const char *sample_parse(const struct header *header, const struct record *record,
			 struct sample *sample)
{
	static const char too_short[] = "the sample's fields do not fit in it";
	const struct event *event = header->events.count == 1 ? header->events.items[0] :
								record_event(header, record, false);
	const raw_u64 *word = (const raw_u64 *)(record + 1);
	size_t size = record->size - sizeof(*record);

	if (!event)
		return "it is a sample of an event that the file does not declare";
	if (size < event->leading_size)
		return too_short;
	u64 fields = event->attr.sample_type;

	sample->record = record;
	sample->event = event;
	sample->cpumode = record_cpumode(record);
	sample->cut_cause = CUT_UNTOLD;
	sample->remark = NULL;
	sample->id = fields & PERF_SAMPLE_IDENTIFIER ? *word++ : 0;
	sample->ip = fields & PERF_SAMPLE_IP ? *word++ : 0;
	word = parse_shared(word, fields, sample);
	sample->period = fields & PERF_SAMPLE_PERIOD ? *word++ : event->attr.sample_period;
	sample->chain = word;
	sample->chain_length = 0;
	return !(fields & ~(u64)LEADING_FIELDS) ||
			       parse_rest(word, size - event->leading_size, sample) ?
		       NULL :
		       too_short;
}

void sample_id_parse(const struct header *header, const struct record *record,
		     struct sample *sample)
{
	const struct event *event =
		record->type < RECORD_FIRST_TOOL_TYPE ? record_event(header, record, false) : NULL;
	size_t size = event ? sample_id_size(&event->attr) : 0;

	*sample = (struct sample){ .record = record,
				   .event = event,
				   .cpumode = record_cpumode(record),
				   .pid = -1,
				   .tid = -1,
				   .cpu = -1 };
	if (!size || size > record->size - sizeof(*record))
		return;
	const raw_u64 *last =
		parse_shared((const raw_u64 *)((const u8 *)record + record->size - size),
			     event->attr.sample_type & ID_FIELDS, sample);
	if (event->attr.sample_type & PERF_SAMPLE_IDENTIFIER)
		sample->id = *last;
}

void sample_id_add(struct output *out, const struct event *event, s32 pid, s32 tid, u64 time)
{
	u64 fields = event->attr.sample_id_all ? event->attr.sample_type : 0;
	u64 id = event->ids.count ? event->ids.items[0] : 0;

	if (fields & PERF_SAMPLE_TID) {
		output_u32(out, (u32)pid);
		output_u32(out, (u32)tid);
	}
	if (fields & PERF_SAMPLE_TIME)
		output_u64(out, time);
	if (fields & PERF_SAMPLE_ID)
		output_u64(out, id);
	if (fields & PERF_SAMPLE_STREAM_ID)
		output_u64(out, id);
	if (fields & PERF_SAMPLE_CPU)
		output_u64(out, 0);
	if (fields & PERF_SAMPLE_IDENTIFIER)
		output_u64(out, id);
}

u64 record_time(const struct header *header, const struct record *record)
{
	if (record->type == RECORD_CONDENSED)
		return record_word(record, 0);

	const struct event *event =
		record->type < RECORD_FIRST_TOOL_TYPE ? record_event(header, record, false) : NULL;

	if (!event || !header_is_timed(header) || !(event->attr.sample_type & PERF_SAMPLE_TIME))
		return 0;
	u64 fields = event->attr.sample_type;
	u64 time = word_at(record,
			   record->type == PERF_RECORD_SAMPLE ?
				   event->time_index :
				   -(s64)words_for(fields & ID_FIELDS & ~(u64)PERF_SAMPLE_TID));

	return time == ~0ULL ? 0 : time;
}

void sample_expand(const struct header *header, struct sample *sample, struct pair_map *last,
		   void (*visit)(void *context, const struct sample *sample), void *context)
{
	const struct perf_event_attr *attr = &sample->event->attr;

	if (!(attr->sample_type & PERF_SAMPLE_READ)) {
		visit(context, sample);
		return;
	}
	struct count_reader reader = count_reader_over(sample->extra.counts, attr->read_format);
	/* An inherited counter has a value for each thread. */
	u64 thread = attr->inherit ? (u32)sample->tid : 0;

	while (count_reader_next(&reader)) {
		const struct event *event = header_event_by_id(header, reader.count.id);

		sample->id = reader.count.id;
		sample->period = reader.count.value - pair_map_get(last, sample->id, thread).number;
		/* The sample was parsed by the leader's layout, so it cannot pose as one with more
		 * fields. */
		if (!event || !sample->period || !reader.count.value ||
		    event->attr.sample_type & ~attr->sample_type & ~(u64)LEADING_FIELDS)
			continue;
		pair_map_set(last, sample->id, thread, reader.count.value);
		sample->event = event;
		visit(context, sample);
	}
}
