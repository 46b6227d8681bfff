#include "hwtrace/decoding.h"

static struct trace_flow *flow_of(const struct decoding *decoding, s32 cpu)
{
	return pair_map_get(&decoding->flows_by_cpu, (u32)cpu, 0).pointer;
}

static void note_thread(struct decoding *decoding, s32 cpu, s32 pid, s32 tid)
{
	struct trace_flow *flow = flow_of(decoding, cpu);

	pair_map_set(&decoding->processes, (u32)tid, 0, (u32)pid + 1ULL);
	if (!flow)
		return;
	if (flow->is_blind)
		synthesis_forget_calls(&decoding->synthesis, tid);
	flow->threads_since_run += !flow->threads_since_run || tid != flow->tid;
	flow->tid = tid;
	flow->is_occupied = true;
}

static void note_exec(struct decoding *decoding, const struct thread_record *thread, u64 time)
{
	struct scene before = machine_scene(decoding->recording->machine, thread->pid, thread->tid,
					    decoding->epoch);

	synthesis_forget_calls(&decoding->synthesis, thread->tid);
	if (before.user)
		vector_add(&decoding->left_programs,
			   (struct left_program){ thread->tid, space_program(before.user), time,
						  before.comm });
}

static void follow_threads(struct decoding *decoding, const struct record *record,
			   const struct sample *id)
{
	const struct thread_record *thread = (const void *)record;
	const struct task_record *task = (const void *)record;
	struct trace_flow *flow = flow_of(decoding, id->cpu);
	bool leaves = record->misc & PERF_RECORD_MISC_SWITCH_OUT;

	if (record->type == PERF_RECORD_ITRACE_START ||
	    (record->type == PERF_RECORD_SWITCH_CPU_WIDE && leaves))
		note_thread(decoding, id->cpu, thread->pid, thread->tid);
	else if (record_is_switch(record) && !leaves)
		note_thread(decoding, id->cpu, id->pid, id->tid);
	else if (flow && (record_is_switch(record) || record->type == PERF_RECORD_EXIT))
		flow->is_occupied = false;
	else if (record->type == PERF_RECORD_FORK)
		note_thread(decoding, -1, task->pid, task->tid);
	else if (record->type == PERF_RECORD_COMM)
		note_thread(decoding, -1, thread->pid, thread->tid);
	if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		note_exec(decoding, thread, id->time);
}

static void note_replaced(struct decoding *decoding, const struct record *record, u64 time)
{
	const struct thread_record *thread = (const void *)record;
	const struct machine *machine = decoding->recording->machine;
	const struct space *before =
		machine_scene(machine, thread->pid, thread->tid, decoding->epoch).user;
	const struct mapping *new =
		space_find(machine_scene(machine, thread->pid, thread->tid, EPOCH_NOW).user,
			   record_mmap_fields(record).start);

	for (const struct mapping *old = new ? space_next(before, new->start) : NULL;
	     old && old->start < new->end; old = space_next(before, old->end)) {
		u64 start = MAX(old->start, new->start);

		if (old->executable && (old->binary != new->binary ||
					mapping_offset(old, start) != mapping_offset(new, start)))
			vector_add(&decoding->replaced,
				   (struct replaced_code){ thread->pid, start,
							   MIN(old->end, new->end), time });
	}
}

void decoding_follow(struct decoding *decoding, const struct record *record,
		     const struct sample *id)
{
	if (record->type != PERF_RECORD_SAMPLE)
		follow_threads(decoding, record, id);
	if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
		note_replaced(decoding, record, id->time);
	decoding->whole_cpus |= record->type == PERF_RECORD_SWITCH_CPU_WIDE;
	decoding->epoch = machine_epoch(decoding->recording->machine);
}

void decoding_restart(struct decoding *decoding)
{
	struct synthesis *synthesis = &decoding->synthesis;

	synthesis_free(synthesis);
	synthesis->error = NULL;
	synthesis->made = synthesis->faults = 0;
	fetcher_free(&decoding->fetcher);
	decoding->fetcher =
		(struct fetcher){ .recorded_machine = decoding->fetcher.recorded_machine };
	pair_map_free(&decoding->flows_by_cpu);
	pair_map_free(&decoding->processes);
	vector_free(&decoding->replaced);
	vector_free(&decoding->left_programs);
	decoding->epoch = 0;
	decoding->whole_cpus = false;
}

s32 flow_only_thread(const struct trace_flow *flow)
{
	const struct decoding *decoding = flow->decoding;
	bool is_mixed = decoding->whole_cpus || !decoding->timed || flow->threads_since_run > 1;

	return flow->stream->cpu >= 0 && is_mixed ? -1 : flow->tid;
}

void flow_enter(const struct trace_flow *flow, struct lane *lane, s32 tid)
{
	const struct decoding *decoding = flow->decoding;
	u64 stored = pair_map_get(&decoding->processes, (u32)tid, 0).number;
	s32 pid = stored ? (s32)(stored - 1) : tid;
	struct scene scene = machine_scene(decoding->recording->machine, pid, tid, decoding->epoch);

	scene_name_by_number(&scene, tid, &decoding->recording->catalog->pool);
	lane_enter(lane, pid, tid, &scene);
}

bool decoding_was_replaced(const struct decoding *decoding, s32 pid, u64 address, u64 since)
{
	for (size_t i = decoding->replaced.count; i--;) {
		const struct replaced_code *code = &decoding->replaced.items[i];

		if (code->time < since)
			break;
		if (code->pid == pid && address >= code->start && address < code->end)
			return true;
	}
	return false;
}

const char *decoding_former_name(const struct decoding *decoding, const struct lane *lane,
				 u64 address, u64 since)
{
	for (size_t i = decoding->left_programs.count; i--;) {
		const struct left_program *left = &decoding->left_programs.items[i];

		if (left->time < since)
			break;
		if (left->tid != lane->sample.tid)
			continue;

		const struct mapping *mapping = space_find(lane->scene.user, address);
		if (mapping && mapping->program == left->program)
			return left->comm;
	}
	return NULL;
}
