#include "analysis/sched_samples.h"

#include "base/text.h"

#define FIELD_COUNT 3
#define OPEN_SUMS 64
#define QUICK_STATES 512

struct sched_decoder {
	enum sched_kind kind;
	bool keeps;
	u32 time_index, cpu_index;
	/* Where the numbers lie in the record, if that is fixed and they are plain; else 0. */
	u32 places[FIELD_COUNT], least_size;
	bool wide[FIELD_COUNT];
	const struct tracepoint *format;
	const struct tracepoint_field *fields[FIELD_COUNT];
};

struct sched_samples {
	const struct recording *recording;
	struct sched_decoder *decoders;
	size_t count;
	char letters[QUICK_STATES];
	size_t sums[OPEN_SUMS]; /* by task: where its last run time ends in the output, or 0 */
};

static const struct {
	const char *name;
	enum sched_kind kind;
	const char *fields[FIELD_COUNT];
} known[] = {
	{ "sched_switch", SCHED_SWITCH, { "prev_pid", "next_pid", "prev_state" } },
	{ "sched_waking", SCHED_WAKE, { "pid" } },
	{ "sched_wakeup", SCHED_WAKE, { "pid" } },
	{ "sched_wakeup_new", SCHED_WAKE, { "pid" } },
	{ "sched_stat_runtime", SCHED_RUNTIME, { "pid", "runtime" } },
	{ "sched_migrate_task", SCHED_MIGRATE, { "pid", "orig_cpu", "dest_cpu" } },
};

static void fix_places(struct sched_decoder *decoder, const struct event *event)
{
	u32 start = (u32)(sizeof(struct record) + event->leading_size + sizeof(u32)), end = 0;

	if (event->attr.sample_type & (PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN))
		return;
	for (size_t i = 0; i < FIELD_COUNT; i++) {
		const struct tracepoint_field *field = decoder->fields[i] ?: decoder->fields[0];

		if (!field || field->swap || field->offset > RECORD_MAX_SIZE ||
		    (field->size != sizeof(u64) && field->size != sizeof(u32)))
			return;
		decoder->places[i] = start + field->offset;
		decoder->wide[i] = field->size == sizeof(u64);
		end = MAX(end, decoder->places[i] + field->size);
	}
	decoder->least_size = end;
}

static struct sched_decoder decoder_for(const struct recording *recording,
					const struct event *event)
{
	const u64 needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU,
		  fields = event->attr.sample_type;
	const struct tracepoint *format =
		~fields & needed ? NULL : tracepoint_of(recording->tracepoints, event);
	/* Of the leading fields, only the period follows the CPU. */
	struct sched_decoder decoder = { .time_index = event->time_index,
					 .cpu_index = event->leading_size / (u32)sizeof(u64) - 1 -
						      !!(fields & PERF_SAMPLE_PERIOD),
					 .format = format };

	for (size_t i = 0; format && i < ARRAY_SIZE(known); i++) {
		if (!text_equal(format->name, known[i].name))
			continue;
		decoder.kind = known[i].kind;
		for (size_t j = 0; j < ARRAY_SIZE(decoder.fields) && known[i].fields[j]; j++)
			if (!(decoder.fields[j] = tracepoint_field(format, known[i].fields[j])))
				decoder.kind = SCHED_NOTHING;
	}
	if (decoder.kind)
		fix_places(&decoder, event);
	return decoder;
}

static struct sched_decoder *find_decoder(const struct sched_samples *samples, const char *name)
{
	for (size_t i = 0; i < samples->count; i++)
		if (samples->decoders[i].kind &&
		    text_equal(samples->decoders[i].format->name, name))
			return &samples->decoders[i];
	return NULL;
}

struct error *sched_samples_new(struct recording *recording, u64 unwanted, bool keeps_switches,
				struct sched_samples **made)
{
	const struct header *header = recording->header;
	struct sched_samples *samples = *made = NEW(struct sched_samples);

	TRY(recording_read_tracepoints(recording));
	samples->recording = recording;
	samples->count = header->events.count;
	samples->decoders = NEW_ARRAY(struct sched_decoder, samples->count);
	vector_foreach(event, &header->events)
		samples->decoders[(*event)->index] = decoder_for(recording, *event);

	struct sched_decoder *switches = find_decoder(samples, "sched_switch");
	if (!switches)
		return error_new(
			"%s has no sched:sched_switch events. Record with `sear sched record`.",
			header->path);
	switches->keeps = keeps_switches;
	/* Both tell of the same wake-up, and the first comes sooner. */
	struct sched_decoder *second = find_decoder(samples, "sched_wakeup");
	if (second && find_decoder(samples, "sched_waking"))
		second->kind = SCHED_NOTHING;
	for (size_t i = 0; i < samples->count; i++)
		if (unwanted & BIT(samples->decoders[i].kind))
			samples->decoders[i].kind = SCHED_NOTHING;
	return NULL;
}

void sched_samples_free(struct sched_samples **samples)
{
	if (*samples)
		free((*samples)->decoders);
	free(*samples);
}

/* The bits have changed from kernel to kernel, but the format knows their letters. */
static char find_letter(struct sched_samples *samples, const struct event *event,
			const struct record *record, u64 bits)
{
	const struct sched_decoder *decoder = &samples->decoders[event->index];
	AUTO_OUTPUT struct output text = { 0 };

	tracepoint_field_print(&text, decoder->format, decoder->fields[2],
			       sample_raw(samples->recording->header, event, record));
	char first = *output_string(&text);
	char letter = (char)(!bits ? 'R' : first >= 'A' && first <= 'z' ? first : '?');
	if (bits < QUICK_STATES)
		samples->letters[bits] = letter;
	return letter;
}

/* Most events are run times, and their order does not matter. */
static inline bool add_to_sum(struct sched_samples *samples, struct output *out, s32 tid, u32 cpu,
			      u64 runtime)
{
	size_t *end = &samples->sums[(u32)tid % OPEN_SUMS];
	struct sched_sample *sum = *end ? (struct sched_sample *)(out->data + *end) - 1 : NULL;

	if (sum && sum->first == tid && sum->cpu == cpu) {
		sum->second = (s64)((u64)sum->second + runtime);
		return true;
	}
	*end = out->length + sizeof(*sum);
	return false;
}

static bool read_slowly(const struct sched_samples *samples, const struct event *event,
			const struct record *record, u64 numbers[FIELD_COUNT])
{
	struct cursor raw = sample_raw(samples->recording->header, event, record);

	for (size_t i = 0; i < FIELD_COUNT; i++)
		numbers[i] = (u64)tracepoint_field_number(samples->decoders[event->index].fields[i],
							  raw);
	return raw.at;
}

static inline u64 read_quickly(const struct sched_decoder *decoder, const struct record *record,
			       size_t field)
{
	const u8 *at = (const u8 *)record + decoder->places[field];

	return decoder->wide[field] ? *(const raw_u64 *)at : *(const raw_u32 *)at;
}

/* False if the sample is malformed. */
static inline __attribute__((always_inline)) bool condense_sample(struct sched_samples *samples,
								  const struct event *event,
								  const struct record *record,
								  struct output *out)
{
	const struct sched_decoder *decoder = &samples->decoders[event->index];
	const raw_u64 *words = (const raw_u64 *)(record + 1);
	u64 first, second, third, numbers[FIELD_COUNT];

	if (decoder->least_size && record->size >= decoder->least_size) {
		first = read_quickly(decoder, record, 0);
		second = read_quickly(decoder, record, 1);
		third = read_quickly(decoder, record, 2);
	} else if (read_slowly(samples, event, record, numbers)) {
		first = numbers[0];
		second = numbers[1];
		third = numbers[2];
	} else {
		return false;
	}
	u32 cpu = *(const raw_u32 *)&words[decoder->cpu_index];
	if (cpu >= MAX_CPUS)
		return false;
	if (decoder->kind == SCHED_RUNTIME && add_to_sum(samples, out, (s32)first, cpu, second))
		return true;

	const raw_u32 *thread = (const raw_u32 *)&words[decoder->time_index - 1];
	bool keeps =
		decoder->keeps && record->size + sizeof(struct sched_sample) <= RECORD_MAX_SIZE;
	struct sched_sample *made = (void *)output_room(out, sizeof(*made));
	made->header = (struct record){ .type = RECORD_CONDENSED,
					.size = (u16)(sizeof(*made) + (keeps ? record->size : 0)) };
	made->time = words[decoder->time_index];
	made->second = (s64)(decoder->kind == SCHED_MIGRATE ? second << 32 | (u32)third : second);
	made->pid = (s32)thread[0];
	made->tid = (s32)thread[1];
	made->first = (s32)first;
	made->cpu = (u16)cpu;
	made->kind = (u8)decoder->kind;
	made->state = 0;
	if (decoder->kind == SCHED_SWITCH)
		made->state = (char)(third < QUICK_STATES && samples->letters[third] ?
					     samples->letters[third] :
					     find_letter(samples, event, record, third));
	out->length += sizeof(*made);
	if (keeps)
		output_bytes(out, record, record->size);
	return true;
}

struct error *sched_samples_condense(void *context, const struct block *block, struct output *out)
{
	struct sched_samples *samples = context;
	const struct header *header = samples->recording->header;
	const struct event *first = *vector_at(&header->events, 0);
	const u64 fields = samples->count > 1 ? first->attr.sample_type : 0;
	const u32 id_index = fields & PERF_SAMPLE_IDENTIFIER ? 0 : first->id_index;
	const size_t id_end = fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID) ?
				      sizeof(struct record) + (id_index + 1) * sizeof(u64) :
				      SIZE_MAX;

	memset(samples->sums, 0, sizeof(samples->sums));
	for (const u8 *at = block->data, *end = at + block->size; at < end;) {
		const struct record *record = (const void *)at;

		at += record->size;
		if (record->type != PERF_RECORD_SAMPLE) {
			output_bytes(out, record, record->size);
			continue;
		}
		const struct event *event =
			(record->size < id_end ? NULL : header_event_by_id(header, record_word(record, id_index))) ?:
				record_event(header, record, false);
		if (event &&
		    (event->index >= samples->count || !samples->decoders[event->index].kind))
			continue;
		if (!event || !condense_sample(samples, event, record, out))
			return reader_damaged(samples->recording->reader,
					      block_offset(block, record),
					      "a sample of the scheduler is malformed");
	}
	return NULL;
}
