#include "replay/schedule.h"

#include "base/text.h"

struct sched_decoder {
	enum sched_kind kind;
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
	schedule->decoders =
		ARENA_ARRAY(&schedule->arena, struct sched_decoder, header->events.count);
	vector_foreach(event, &header->events)
		if ((*event)->attr.sample_type & PERF_SAMPLE_CPU)
			schedule->decoders[(*event)->index] = decoder_for(
				tracepoint_of(schedule->recording->tracepoints, *event));
	if (!find_decoder(schedule, "sched_switch"))
		return error_new(
			"%s has no sched:sched_switch events. Record with `sear sched record`.",
			header->path);

	/* Both tell of the same wake-up, and the first comes sooner. */
	struct sched_decoder *second = find_decoder(schedule, "sched_wakeup");
	if (second && find_decoder(schedule, "sched_waking"))
		second->kind = SCHED_NOTHING;
	return NULL;
}

struct task *schedule_task(struct schedule *schedule, s32 tid)
{
	struct task *task = pair_map_get(&schedule->by_id, (u32)tid, 0).pointer;

	if (task)
		return task;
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

static void take_sample(struct schedule *schedule, const struct sample *sample)
{
	const struct sched_decoder *decoder = &schedule->decoders[sample->event->index];
	struct cursor raw = sample->extra.raw;
	s64 second = trace_field_number(decoder->fields[1], raw);
	struct sched_event event = { decoder->kind, sample,
				     schedule_task(schedule, (s32)trace_field_number(
								     decoder->fields[0], raw)),
				     .runtime = second, .from_cpu = second };

	if (event.task->tid == sample->tid)
		event.task->pid = sample->pid;
	if (decoder->kind == SCHED_SWITCH) {
		event.next = schedule_task(schedule, (s32)second);
		event.state = state_letter(schedule, decoder, raw);
	}
	event.to_cpu = trace_field_number(decoder->fields[2], raw);
	schedule->cpu_count = MAX(schedule->cpu_count, (u32)sample->cpu + 1);
	schedule->visit(schedule->context, &event);
}

static struct error *visit(void *context, const struct record *record, u64 offset)
{
	struct schedule *schedule = context;
	const struct task_record *fork = (const void *)record;
	const struct thread_record *named = (const void *)record;
	struct sample sample;

	if (record->type == PERF_RECORD_SAMPLE) {
		const char *fault = sample_parse(schedule->recording->header, record, &sample);

		if (!fault && (sample.event->index >= schedule->decoder_count ||
			       !schedule->decoders[sample.event->index].kind))
			return NULL;
		if (fault || (u32)sample.cpu >= MAX_CPUS)
			return reader_damaged(schedule->recording->reader, offset,
					      fault ?: "a sample has an impossible CPU");
		take_sample(schedule, &sample);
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
	return recording_play(schedule->recording, true, visit, schedule);
}

void schedule_free(struct schedule *schedule)
{
	vector_free(&schedule->tasks);
	pair_map_free(&schedule->by_id);
	pair_map_free(&schedule->states);
	arena_free(&schedule->arena);
}
