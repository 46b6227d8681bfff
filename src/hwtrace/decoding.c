#include "hwtrace/decoding.h"

static s32 look_up(const struct pair_map *ids, s32 key, s32 otherwise)
{
	u64 stored = pair_map_get(ids, (u32)key, 0).number;

	return stored ? (s32)(stored - 1) : otherwise;
}

static void note_thread(struct decoding *decoding, s32 cpu, s32 pid, s32 tid)
{
	pair_map_set(&decoding->processes, (u32)tid, 0, (u32)pid + 1ULL);
	if (cpu >= 0)
		pair_map_set(&decoding->threads_by_cpu, (u32)cpu, 0, (u32)tid + 1ULL);
}

static void follow_threads(struct decoding *decoding, const struct record *record,
			   const struct sample *id)
{
	const struct thread_record *thread = (const void *)record;
	const struct task_record *task = (const void *)record;
	bool leaves = record->misc & PERF_RECORD_MISC_SWITCH_OUT;

	if (record->type == PERF_RECORD_ITRACE_START ||
	    (record->type == PERF_RECORD_SWITCH_CPU_WIDE && leaves))
		note_thread(decoding, id->cpu, thread->pid, thread->tid);
	else if (record_is_switch(record) && !leaves)
		note_thread(decoding, id->cpu, id->pid, id->tid);
	else if (record->type == PERF_RECORD_FORK)
		note_thread(decoding, -1, task->pid, task->tid);
	else if (record->type == PERF_RECORD_COMM)
		note_thread(decoding, -1, thread->pid, thread->tid);
	if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC)
		synthesis_forget_calls(&decoding->synthesis, thread->tid);
}

static void note_replaced(struct decoding *decoding, const struct record *record, u64 time)
{
	const struct thread_record *thread = (const void *)record;
	struct mmap_fields mmap = record_mmap_fields(record);
	const struct machine *machine = decoding->recording->machine;
	const struct space *before =
		machine_scene(machine, thread->pid, thread->tid, decoding->epoch).user;
	const struct space *after =
		machine_scene(machine, thread->pid, thread->tid, EPOCH_NOW).user;
	const u64 ends[] = { mmap.start, mmap.start + mmap.length - 1 };

	for (size_t i = 0; mmap.executable && i < ARRAY_SIZE(ends); i++) {
		const struct mapping *old = space_find(before, ends[i]),
				     *new = space_find(after, ends[i]);

		if (old && new && old->executable &&
		    (old->binary != new->binary ||
		     mapping_offset(old, ends[i]) != mapping_offset(new, ends[i])))
			vector_add(&decoding->replaced,
				   (struct replaced_code){ thread->pid, MAX(old->start, new->start),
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
	pair_map_free(&decoding->threads_by_cpu);
	pair_map_free(&decoding->processes);
	vector_free(&decoding->replaced);
	decoding->epoch = 0;
	decoding->whole_cpus = false;
}

s32 flow_thread(const struct trace_flow *flow)
{
	const struct aux_stream *stream = flow->stream;

	return stream->cpu < 0 ? stream->tid :
				 look_up(&flow->decoding->threads_by_cpu, stream->cpu, stream->tid);
}

s32 flow_only_thread(const struct trace_flow *flow)
{
	const struct decoding *decoding = flow->decoding;

	return flow->stream->cpu >= 0 && (decoding->whole_cpus || !decoding->timed) ?
		       -1 :
		       flow_thread(flow);
}

void flow_enter(const struct trace_flow *flow, struct lane *lane, s32 tid)
{
	const struct decoding *decoding = flow->decoding;
	s32 pid = look_up(&decoding->processes, tid, tid);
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
