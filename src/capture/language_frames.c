#include "capture/language_frames.h"

#include "base/clock.h"
#include "runtimes/runtimes.h"

#define MOST_FACTS (32 * MIB)
/* Samples without a reading go on coming for a while after a probe has been set. */
#define SETTING_PAUSE (50 * NS_PER_MS)
#define REMEMBERED_SETTINGS 64
#define HURRIED_ROUNDS 16

struct language_frames {
	const struct header *live;
	struct probe_settings *settings;
	struct probe_facts facts;
	struct runtimes *runtimes;
	struct output reading; /* the last such record */
	struct runtime_sample sample;
	struct {
		u64 key, time;
	} set[REMEMBERED_SETTINGS];
	u32 hurried_rounds;
};

struct language_frames *language_frames_new(const struct capture_options *options,
					    const struct header *live, struct catalog *catalog,
					    struct probe_settings *settings)
{
	struct language_frames *frames = NEW(struct language_frames);

	frames->live = live;
	frames->settings = settings;
	frames->runtimes = runtimes_new(catalog, &frames->facts, options->clock);
	return frames;
}

void language_frames_free(struct language_frames *frames)
{
	if (!frames)
		return;
	runtimes_free(frames->runtimes);
	probe_facts_free(&frames->facts);
	output_free(&frames->reading);
	free(frames);
}

static bool is_exec(const struct record *record)
{
	return record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC;
}

static bool forks_process(const struct record *record)
{
	const struct task_record *task = (const void *)record;

	return record->type == PERF_RECORD_FORK && task->pid == task->tid;
}

struct timed_record {
	u64 time;
	const struct record *record;
};

static int compare_records(const void *left, const void *right)
{
	const struct timed_record *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->record, b->record);
}

bool language_frames_expect(const struct block *tasks)
{
	block_foreach(record, tasks) {
		if (record->type != PERF_RECORD_MMAP2)
			continue;

		struct mmap_fields mmap = record_mmap_fields(record);
		if (runtimes_expect(&mmap))
			return true;
	}
	return false;
}

void language_frames_look_ahead(struct language_frames *frames, const struct block *tasks)
{
	AUTO_VECTOR(struct timed_record) changes = { 0 };
	struct probe_setting setting;

	block_foreach(record, tasks)
		if (record->type == PERF_RECORD_MMAP2 || is_exec(record) || forks_process(record))
			vector_add(&changes, (struct timed_record){
						     record_time(frames->live, record), record });
	vector_sort(&changes, compare_records);
	vector_foreach(change, &changes) {
		const struct task_record *task = (const void *)change->record;

		if (is_exec(change->record)) {
			probe_settings_drop(frames->settings, task->pid);
		} else if (forks_process(change->record)) {
			probe_settings_inherit(frames->settings, task->pid, task->parent_pid);
		} else {
			struct mmap_fields mmap = record_mmap_fields(change->record);

			if (runtimes_foresee(frames->runtimes, &mmap, &setting))
				probe_settings_set(frames->settings, mmap.pid, NULL, &setting);
		}
	}
	probe_settings_catch_up(frames->settings);
}

static void take_message(struct language_frames *frames, const struct mirror_record *record)
{
	const struct message *head = (const void *)(record + 1);
	const struct probe_message *message = (const void *)head;

	if (head->kind == MESSAGE_FACT) {
		probe_facts_add(&frames->facts, message->key, message->bytes,
				MIN(message->size, PROBE_MESSAGE_SIZE));
	} else if (head->kind == MESSAGE_READING) {
		frames->reading.length = 0;
		output_bytes(&frames->reading, record, record->header.size);
	}
}

void language_frames_follow(struct language_frames *frames, const struct record *record)
{
	if (record->type == RECORD_CONDENSED)
		take_message(frames, (const void *)record);
	else if (is_exec(record) ||
		 (forks_process(record) && !(record->misc & PERF_RECORD_MISC_FORK_EXEC)))
		runtimes_drop(frames->runtimes, ((const struct task_record *)record)->pid);
	else if (record->type == RECORD_FINISHED_ROUND)
		frames->hurried_rounds = runtimes_take_hurry(frames->runtimes) ?
						 HURRIED_ROUNDS :
						 frames->hurried_rounds - !!frames->hurried_rounds;
}

void language_frames_forget(struct language_frames *frames, const struct machine *machine,
			    const struct pair_map *kept)
{
	runtimes_forget(frames->runtimes, machine, kept);
	if (frames->facts.size > MOST_FACTS)
		probe_facts_age(&frames->facts);
	probe_settings_sweep(frames->settings, frames->facts.generation);
}

bool language_frames_are_in_a_hurry(const struct language_frames *frames)
{
	return frames->hurried_rounds;
}

static struct cursor reading_for(const struct language_frames *frames, const struct sample *sample,
				 const struct probe_setting *setting)
{
	const struct mirror_record *record = (const void *)frames->reading.data;

	if (!frames->reading.length || record->time != sample->time || record->tid != sample->tid)
		return (struct cursor){ 0 };

	const struct probe_message *message = (const void *)(record + 1);
	return message->key == setting->stamp ?
		       cursor_over(message->bytes, MIN(message->size, PROBE_MESSAGE_SIZE), false) :
		       (struct cursor){ 0 };
}

static void set_probe(struct language_frames *frames, const struct sample *sample,
		      const struct probe_setting *setting, const struct layout_message *layout)
{
	u64 key = hash_pair((u32)sample->pid, setting->stamp);
	__auto_type last = &frames->set[key % REMEMBERED_SETTINGS];

	if (last->key == key && sample->time - last->time < SETTING_PAUSE)
		return;
	last->key = key;
	last->time = sample->time;
	probe_settings_set(frames->settings, sample->pid,
			   layout && layout->program.end_code ? &layout->program : NULL, setting);
}

static const char *explain_no_reading(const struct layout_message *layout)
{
	if (layout && layout->probing == PROBING_REFUSED)
		return "This kernel refuses the BPF program that reads them (-vv shows why). Try a "
		       "newer one.";
	if (layout && layout->probing == PROBING_NO_TIME)
		return "Reading them at this rate would take over half of the CPU's time. Record "
		       "with a lower -F.";
	if (!layout || layout->probing == PROBING_NO_ROOM)
		return "They found no room in the buffer. Record with a larger -m or a lower -F.";
	return "They were taken in the few milliseconds before sear had found the interpreter in a "
	       "new process. "
	       "That matters less in a longer run.";
}

struct frame_guide language_frames_begin(struct language_frames *frames,
					 const struct sample *sample, const struct space *space,
					 struct stack_region code,
					 const struct layout_message *layout,
					 const char *without_bpf)
{
	struct runtime_sample *known = &frames->sample;

	*known = (struct runtime_sample){ sample, space, code };

	struct frame_guide guide = runtimes_begin(frames->runtimes, known);
	if (!guide.step)
		return guide;

	const struct probe_setting *setting = runtimes_probe(frames->runtimes);
	if (setting)
		known->reading = reading_for(frames, sample, setting);
	if (setting && !known->reading.at)
		set_probe(frames, sample, setting, layout);
	if (!known->reading.at)
		known->without_probe = without_bpf ?: explain_no_reading(layout);
	return guide;
}

const char *language_frames_weave(struct language_frames *frames, struct unwound *stack)
{
	return runtimes_weave(frames->runtimes, stack);
}
