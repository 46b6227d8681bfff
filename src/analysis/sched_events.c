#include "analysis/sched_events.h"

#include "base/text.h"

struct task *schedule_task(struct schedule *schedule, s32 tid)
{
	struct task *task = pairing_find(&schedule->tasks, tid);

	if (!task) {
		task = pairing_add(&schedule->tasks, tid);
		task->pid = tid ? -1 : 0;
		task->parent = -1;
	}
	return task;
}

const char *schedule_name(struct schedule *schedule, struct task *task)
{
	const struct machine *machine = schedule->recording->machine;

	if (!task->name || task->name_epoch != machine_epoch(machine)) {
		struct scene scene = machine_scene(machine, task->pid, task->thread.tid, EPOCH_NOW);

		scene_name_by_number(&scene, task->thread.tid, &schedule->recording->catalog->pool);
		task->name = scene.comm;
		task->name_epoch = machine_epoch(machine);
	}
	return task->name;
}

static void take_event(struct schedule *schedule, const struct sched_sample *it)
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

static __attribute__((flatten)) struct error *visit(void *context, const struct record *record,
						    UNUSED u64 offset)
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
	struct cursor cpus = schedule->recording->header->features[FEATURE_NRCPUS];
	SCOPED(sched_samples_free) struct sched_samples *samples = NULL;

	schedule->tasks.thread_size = schedule->task_size;
	schedule->cpu_count = cursor_u32(&cpus);
	schedule->cpu_count = MIN(schedule->cpu_count, MAX_CPUS);
	TRY(sched_samples_new(schedule->recording, schedule->unwanted, schedule->keeps_switches,
			      &samples));
	return recording_play_condensed(schedule->recording, sched_samples_condense, samples, visit,
					schedule);
}

void schedule_free(struct schedule *schedule)
{
	pairing_free(&schedule->tasks);
}
