#include "replay/schedule.h"

#include "base/text.h"

struct sched_decoder {
	enum sched_kind kind;
	bool keeps;
	const struct tracepoint *format;
	const struct trace_field *fields[3];
};

static const struct {
	const char *name;
	enum sched_kind kind;
	const char *fields[3];
} known[] = {
	{ "sched_switch", SCHED_SWITCH, { "prev_pid", "next_pid", "prev_state" } },
	{ "sched_waking", SCHED_WAKE, { "pid" } },
	{ "sched_wakeup", SCHED_WAKE, { "pid" } },
	{ "sched_wakeup_new", SCHED_WAKE, { "pid" } },
	{ "sched_stat_runtime", SCHED_RUNTIME, { "pid", "runtime" } },
	{ "sched_migrate_task", SCHED_MIGRATE, { "pid", "orig_cpu", "dest_cpu" } },
};

static struct sched_decoder decoder_for(const struct tracepoint *format)
{
	struct sched_decoder decoder = { .format = format };

	for (size_t i = 0; format && i < ARRAY_SIZE(known); i++) {
		if (!text_equal(format->name, known[i].name))
			continue;
		decoder.kind = known[i].kind;
		for (size_t j = 0; j < ARRAY_SIZE(decoder.fields) && known[i].fields[j]; j++)
			if (!(decoder.fields[j] = tracepoint_field(format, known[i].fields[j])))
				decoder.kind = SCHED_NOTHING;
	}
	return decoder;
}

static struct sched_decoder *find_decoder(const struct schedule *schedule, const char *name)
{
	for (size_t i = 0; i < schedule->decoder_count; i++)
		if (schedule->decoders[i].kind &&
		    text_equal(schedule->decoders[i].format->name, name))
			return &schedule->decoders[i];
	return NULL;
}

static struct error *prepare(struct schedule *schedule)
{
	const struct header *header = schedule->recording->header;
	struct cursor cpus = header->features[FEATURE_NRCPUS];

	TRY(recording_read_tracepoints(schedule->recording));
	schedule->cpu_count = cursor_u32(&cpus);
	schedule->cpu_count = MIN(schedule->cpu_count, MAX_CPUS);
	schedule->decoder_count = header->events.count;
	schedule->decoders = NEW_ARRAY(struct sched_decoder, header->events.count);
	vector_foreach(event, &header->events)
		if ((*event)->attr.sample_type & PERF_SAMPLE_CPU)
			schedule->decoders[(*event)->index] = decoder_for(
				tracepoint_of(schedule->recording->tracepoints, *event));

	struct sched_decoder *switches = find_decoder(schedule, "sched_switch");
	if (!switches)
		return error_new(
			"%s has no sched:sched_switch events. Record with `sear sched record`.",
			header->path);

	switches->keeps = schedule->keeps_switches;

	/* Both tell of the same wake-up, and the first comes sooner. */
	struct sched_decoder *second = find_decoder(schedule, "sched_wakeup");
	if (second && find_decoder(schedule, "sched_waking"))
		second->kind = SCHED_NOTHING;
	return NULL;
}

struct task *schedule_task(struct schedule *schedule, s32 tid)
{
	struct task **recent = &schedule->recent[(u32)tid % RECENT_TASKS];

	if (*recent && (*recent)->tid == tid)
		return *recent;

	struct task *task = pair_map_get(&schedule->by_id, (u32)tid, 0).pointer;
	if (task)
		return *recent = task;
	task = memset(arena_allocate(&schedule->arena, schedule->task_size), 0,
		      schedule->task_size);
	*task = (struct task){ tid ? -1 : 0, tid, -1 };
	pair_map_set_pointer(&schedule->by_id, (u32)tid, 0, task);
	return vector_add(&schedule->tasks, task);
}

const char *schedule_name(struct schedule *schedule, struct task *task)
{
	const struct machine *machine = schedule->recording->machine;

	if (!task->name || task->name_epoch != machine_epoch(machine)) {
		struct scene scene = machine_scene(machine, task->pid, task->tid, EPOCH_NOW);

		scene_name_by_number(&scene, task->tid, &schedule->recording->catalog->pool);
		task->name = scene.comm;
		task->name_epoch = machine_epoch(machine);
	}
	return task->name;
}

/* The bits have changed from kernel to kernel, but the format knows their letters. */
static char state_letter(struct schedule *schedule, const struct sched_decoder *decoder,
			 struct cursor raw)
{
	u64 bits = (u64)trace_field_number(decoder->fields[2], raw);
	u64 letter = pair_map_get(&schedule->states, bits, 0).number;

	if (!letter) {
		AUTO_OUTPUT struct output text = { 0 };

		trace_field_print(&text, decoder->format, decoder->fields[2], raw);
		letter = (u8)*output_string(&text);
		letter = !bits ? 'R' : letter >= 'A' && letter <= 'z' ? letter : '?';
		pair_map_set(&schedule->states, bits, 0, letter);
	}
	return (char)letter;
}

/* The sample itself may follow. */
struct condensed {
	struct record header;
	u64 time;
	s64 second;
	s32 pid, tid, first;
	u16 cpu;
	u8 kind;
	char state;
} __attribute__((packed));

static void condense_sample(struct schedule *schedule, const struct sched_decoder *decoder,
			    const struct sample *sample, struct output *out)
{
	/* Field by field, as a copy in one piece would wait for the stores that have just made it.
	 */
	struct cursor raw =
		cursor_over(sample->extra.raw.at, sample->extra.raw.left, sample->extra.raw.swap);
	bool is_switch = decoder->kind == SCHED_SWITCH;
	size_t kept = decoder->keeps && sample->record->size + sizeof(struct condensed) <=
						RECORD_MAX_SIZE ?
			      sample->record->size :
			      0;
	u64 second = (u64)trace_field_number(decoder->fields[1], raw);

	if (decoder->kind == SCHED_MIGRATE)
		second = second << 32 | (u32)trace_field_number(decoder->fields[2], raw);
	*(struct condensed *)output_room(out, sizeof(struct condensed)) =
		(struct condensed){ { .type = RECORD_CONDENSED,
				      .size = (u16)(sizeof(struct condensed) + kept) },
				    sample->time,
				    (s64)second,
				    sample->pid,
				    sample->tid,
				    (s32)trace_field_number(decoder->fields[0], raw),
				    (u16)sample->cpu,
				    (u8)decoder->kind,
				    (char)(is_switch ? state_letter(schedule, decoder, raw) : 0) };
	out->length += sizeof(struct condensed);
	output_bytes(out, sample->record, kept);
}

static __attribute__((flatten)) struct error *condense(void *context, const struct block *block,
						       struct output *out)
{
	struct schedule *schedule = context;
	const struct recording *recording = schedule->recording;
	const struct sched_decoder *decoders = schedule->decoders;
	const size_t count = schedule->decoder_count;
	struct sample sample;

	block_foreach(record, block) {
		if (record->type != PERF_RECORD_SAMPLE) {
			output_bytes(out, record, record->size);
			continue;
		}

		const char *fault = sample_parse(recording->header, record, &sample);
		if (!fault && (sample.event->index >= count || !decoders[sample.event->index].kind))
			continue;
		if (fault || (u32)sample.cpu >= MAX_CPUS)
			return reader_damaged(recording->reader, block_offset(block, record),
					      fault ?: "a sample has an impossible CPU");
		condense_sample(schedule, &decoders[sample.event->index], &sample, out);
	}
	return NULL;
}

static void take_event(struct schedule *schedule, const struct condensed *it)
{
	struct sample *sample = &schedule->sample, whole;
	struct sched_event event = { it->kind,
				     sample,
				     schedule_task(schedule, it->first),
				     it->kind == SCHED_SWITCH ?
					     schedule_task(schedule, (s32)it->second) :
					     NULL,
				     it->state,
				     it->second,
				     it->second >> 32,
				     (s32)it->second };

	sample->record = &it->header;
	sample->time = it->time;
	sample->pid = it->pid;
	sample->tid = it->tid;
	sample->cpu = it->cpu;
	if (it->header.size > sizeof(*it) &&
	    !sample_parse(schedule->recording->header, (const struct record *)(it + 1), &whole))
		event.sample = &whole;
	if (it->first == it->tid)
		event.task->pid = it->pid;
	if (it->cpu >= schedule->cpu_count)
		schedule->cpu_count = it->cpu + 1U;
	schedule->visit(schedule->context, &event);
}

static struct error *visit(void *context, const struct record *record, UNUSED u64 offset)
{
	struct schedule *schedule = context;
	const struct task_record *fork = (const void *)record;
	const struct thread_record *named = (const void *)record;

	if (record->type == RECORD_CONDENSED) {
		take_event(schedule, (const void *)record);
	} else if (record->type == PERF_RECORD_FORK) {
		schedule_task(schedule, fork->tid)->pid = fork->pid;
		schedule_task(schedule, fork->tid)->parent = fork->parent_tid;
	} else if (record->type == PERF_RECORD_COMM) {
		schedule_task(schedule, named->tid)->pid = named->pid;
		schedule_task(schedule, named->tid)->renamed = true;
	}
	return NULL;
}

struct error *schedule_play(struct schedule *schedule)
{
	TRY(prepare(schedule));
	return recording_play_condensed(schedule->recording, condense, visit, schedule);
}

void schedule_free(struct schedule *schedule)
{
	vector_free(&schedule->tasks);
	free(schedule->decoders);
	pair_map_free(&schedule->by_id);
	pair_map_free(&schedule->states);
	arena_free(&schedule->arena);
}
