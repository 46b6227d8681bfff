#include "replay/schedule.h"

#include "base/text.h"

struct sched_decoder {
	enum sched_kind kind;
	bool keeps;
	u32 time_index, cpu_index;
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
		schedule->decoders[(*event)->index] = decoder_for(schedule->recording, *event);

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
	for (size_t i = 0; i < schedule->decoder_count; i++)
		if (schedule->unwanted & BIT(schedule->decoders[i].kind))
			schedule->decoders[i].kind = SCHED_NOTHING;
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

#define OPEN_SUMS 64

/* The condensing of one block. */
struct condenser {
	struct schedule *schedule;
	struct output *out;
	size_t sums[OPEN_SUMS]; /* by task: where its last run time ends in the output, or 0 */
};

/* Most events are run times, and their order does not matter. */
static bool add_to_sum(struct condenser *condenser, s32 tid, u32 cpu, u64 runtime)
{
	size_t *end = &condenser->sums[(u32)tid % OPEN_SUMS];
	struct condensed *sum = *end ? (struct condensed *)(condenser->out->data + *end) - 1 : NULL;

	if (sum && sum->first == tid && sum->cpu == cpu) {
		sum->second = (s64)((u64)sum->second + runtime);
		return true;
	}
	*end = condenser->out->length + sizeof(*sum);
	return false;
}

static u32 cpu_of(const struct sched_decoder *decoder, const struct record *record)
{
	return *(const raw_u32 *)((const raw_u64 *)(record + 1) + decoder->cpu_index);
}

static void condense_sample(struct condenser *condenser, const struct sched_decoder *decoder,
			    const struct record *record, struct cursor raw)
{
	const raw_u64 *words = (const raw_u64 *)(record + 1);
	const raw_u32 *thread = (const raw_u32 *)&words[decoder->time_index - 1];
	u32 cpu = cpu_of(decoder, record);
	s32 first = (s32)trace_field_number(decoder->fields[0], raw);
	u64 second = (u64)trace_field_number(decoder->fields[1], raw);
	size_t kept = decoder->keeps && record->size + sizeof(struct condensed) <= RECORD_MAX_SIZE ?
			      record->size :
			      0;
	struct output *out = condenser->out;

	if (decoder->kind == SCHED_RUNTIME && add_to_sum(condenser, first, cpu, second))
		return;
	if (decoder->kind == SCHED_MIGRATE)
		second = second << 32 | (u32)trace_field_number(decoder->fields[2], raw);

	struct condensed *made = (void *)output_room(out, sizeof(*made));
	made->header =
		(struct record){ .type = RECORD_CONDENSED, .size = (u16)(sizeof(*made) + kept) };
	made->time = words[decoder->time_index];
	made->second = (s64)second;
	made->pid = (s32)thread[0];
	made->tid = (s32)thread[1];
	made->first = first;
	made->cpu = (u16)cpu;
	made->kind = (u8)decoder->kind;
	made->state = (char)(decoder->kind == SCHED_SWITCH ?
				     state_letter(condenser->schedule, decoder, raw) :
				     0);
	out->length += sizeof(*made);
	output_bytes(out, record, kept);
}

static __attribute__((flatten)) struct error *condense(void *context, const struct block *block,
						       struct output *out)
{
	struct condenser condenser = { context, out };
	const struct recording *recording = condenser.schedule->recording;
	const struct sched_decoder *decoders = condenser.schedule->decoders;
	const size_t count = condenser.schedule->decoder_count;

	block_foreach(record, block) {
		if (record->type != PERF_RECORD_SAMPLE) {
			output_bytes(out, record, record->size);
			continue;
		}

		const struct event *event = record_event(recording->header, record, false);
		if (event && (event->index >= count || !decoders[event->index].kind))
			continue;

		struct cursor raw =
			event ? sample_raw(recording->header, event, record) : (struct cursor){ 0 };
		if (!event || !raw.at || cpu_of(&decoders[event->index], record) >= MAX_CPUS)
			return reader_damaged(recording->reader, block_offset(block, record),
					      "a sample of the scheduler is malformed");
		condense_sample(&condenser, &decoders[event->index], record, raw);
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
