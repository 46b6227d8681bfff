#include "capture/allocations.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/heap_samples.h"
#include "capture/preload/protocol.h"
#include "perfdata/counts.h"
#include "replay/remedies.h"

#include <stdio.h>

#define MOST_NAMED 4

enum coverage {
	COVERED,
	WITHOUT_LIBRARY,
	WITH_OWN_MALLOC,
	WITH_OWN_HEAP,
	WITHOUT_PROBES,
	COVERAGE_COUNT
};

struct heap_process {
	s32 pid;
	u32 threads;
	enum coverage coverage;
	char program[16];
	/* A place is NULL while its tag is not in use. */
	heap_block_vector blocks;
	struct pair_map places; /* by tag, from 1 */
};

struct allocations {
	u64 interval;
	const struct heap_probes *probes;
	const struct header *unwound;
	struct heap_writer writer;
	VECTOR(struct heap_process *) processes;
	struct pair_map by_pid; /* it also has those that have ended, as `nobody` */
	struct heap_process nobody;
	u64 time, count, bytes;
	u64 peak_bytes, count_at_peak;
	heap_block_vector freed_since_peak; /* of those that were live then */
	struct heap_curve curve;
	u64 untagged_bytes;
	bool has_losses;
	text_vector uncovered[COVERAGE_COUNT]; /* names of programs */
};

struct allocations *allocations_new(u64 interval, const struct heap_probes *probes,
				    const struct header *unwound, const struct header *stored,
				    struct sink next)
{
	struct allocations *allocations = NEW(struct allocations);

	*allocations = (struct allocations){ interval, probes, unwound, { stored, next } };
	return allocations;
}

static void drop_blocks(heap_block_vector *blocks)
{
	vector_foreach(block, blocks)
		free(*block);
	vector_free(blocks);
}

void allocations_free(struct allocations *allocations)
{
	if (!allocations)
		return;
	vector_foreach(process, &allocations->processes) {
		drop_blocks(&(*process)->blocks);
		pair_map_free(&(*process)->places);
		free(*process);
	}
	vector_free(&allocations->processes);
	pair_map_free(&allocations->by_pid);
	drop_blocks(&allocations->freed_since_peak);
	vector_free(&allocations->curve.bytes);
	for (size_t i = 0; i < COVERAGE_COUNT; i++)
		text_vector_free(&allocations->uncovered[i]);
	output_free(&allocations->writer.record);
	error_free(allocations->writer.error);
	free(allocations);
}

static struct heap_process *find_process(const struct allocations *allocations, s32 pid)
{
	struct heap_process *process = pair_map_get(&allocations->by_pid, (u32)pid, 0).pointer;

	return process == &allocations->nobody ? NULL : process;
}

static struct heap_process *process_for(struct allocations *allocations, s32 pid)
{
	struct heap_process *process = find_process(allocations, pid);

	if (process)
		return process;
	process = NEW(struct heap_process);
	*process = (struct heap_process){ pid, 1 };
	vector_add(&allocations->processes, process);
	pair_map_set_pointer(&allocations->by_pid, (u32)pid, 0, process);
	return process;
}

static void set_bytes(struct allocations *allocations, u64 bytes)
{
	heap_curve_add(&allocations->curve, allocations->time, allocations->bytes, bytes);
	allocations->bytes = bytes;
	if (bytes <= allocations->peak_bytes)
		return;
	allocations->peak_bytes = bytes;
	allocations->count_at_peak = allocations->count;
	drop_blocks(&allocations->freed_since_peak);
}

static void end_block(struct allocations *allocations, struct heap_block **place)
{
	if (!*place)
		return;
	set_bytes(allocations, allocations->bytes - (*place)->bytes);
	if ((*place)->number <= allocations->count_at_peak)
		vector_add(&allocations->freed_since_peak, *place);
	else
		free(*place);
	*place = NULL;
}

static void note_uncovered(struct allocations *allocations, enum coverage coverage,
			   const char *program)
{
	text_vector *names = &allocations->uncovered[coverage];

	vector_foreach(name, names)
		if (text_equal(*name, program))
			return;
	if (coverage != COVERED && names->count <= MOST_NAMED)
		vector_add(names, copy_text(program));
}

static void end_program(struct allocations *allocations, struct heap_process *process)
{
	vector_foreach(block, &process->blocks)
		end_block(allocations, block);
	vector_free(&process->blocks);
	pair_map_free(&process->places);
	note_uncovered(allocations, process->coverage, process->program);
}

static void end_process(struct allocations *allocations, struct heap_process *process)
{
	SCOPED(free_scoped) heap_block_vector live = { 0 };

	vector_foreach(block, &process->blocks)
		if (*block)
			vector_add(&live, *block);
	heap_write_late(&allocations->writer, HEAP_LIVE_BYTES, &live, allocations->time);
	end_program(allocations, process);
	pair_map_set_pointer(&allocations->by_pid, (u32)process->pid, 0, &allocations->nobody);
	vector_foreach(each, &allocations->processes)
		if (*each == process) {
			*each = allocations->processes.items[--allocations->processes.count];
			break;
		}
	free(process);
}

/* Up or down by chance, so that sums stay right. */
static u64 round_fairly(double value, u64 seed)
{
	return (u64)(value + (double)(hash_pair(seed, 0) >> 11) * 0x1p-53);
}

static void take_allocation(struct allocations *allocations, const struct sample *sample,
			    const struct scene *scene, u64 tag, u64 size)
{
	struct heap_process *process = process_for(allocations, sample->pid);
	double calls = size + 1 >= LEAST_CERTAIN_COUNT(allocations->interval) ?
			       1 :
			       (double)allocations->interval / ((double)size + 1);
	u64 place = pair_map_get(&process->places, tag, 0).number;

	/* No tag is used again before it is freed. But an emulator may trap twice for one write. */
	if (place && *vector_at(&process->blocks, place - 1) && !allocations->has_losses)
		return;

	struct heap_block *block = heap_block_from(sample, scene, allocations->probes);
	block->tag = tag;
	block->bytes = round_fairly(calls * (double)size, sample->time);
	block->number = ++allocations->count;
	heap_write(&allocations->writer, HEAP_ALLOC_BYTES, block, sample->time, block->bytes);
	heap_write(&allocations->writer, HEAP_ALLOC_COUNT, block, sample->time,
		   round_fairly(calls, sample->time));
	if (!process->blocks.count && runtime_in(scene->user))
		note_uncovered(allocations, WITH_OWN_HEAP, process->program);
	if (!tag) {
		allocations->untagged_bytes += block->bytes;
		free(block);
		return;
	}
	if (!place) {
		vector_add(&process->blocks, NULL);
		pair_map_set(&process->places, tag, 0, place = process->blocks.count);
	}
	end_block(allocations, vector_at(&process->blocks, place - 1));
	process->blocks.items[place - 1] = block;
	set_bytes(allocations, allocations->bytes + block->bytes);
}

static struct error *take_sample(void *context, const struct sample *sample,
				 const struct scene *scene)
{
	struct allocations *allocations = context;
	const raw_u64 *report = allocations->probes ? (const void *)sample->extra.raw.at :
						      sample->extra.user_registers.values;
	struct heap_process *process = find_process(allocations, sample->pid);

	if (!allocations->probes && !sample->extra.user_registers.abi)
		return NULL;
	allocations->time = MAX(allocations->time, sample->time);
	if (report[0] == HEAP_ALLOCATED) {
		take_allocation(allocations, sample, scene, report[1], report[2]);
	} else if (report[0] == HEAP_STARTED && process) {
		process->coverage = report[1] ? COVERED : WITH_OWN_MALLOC;
	} else if (report[0] == HEAP_FREED && process) {
		/* It may be one that the parent had at the fork, and which counts there. */
		u64 place = pair_map_get(&process->places, report[1], 0).number;

		if (place)
			end_block(allocations, vector_at(&process->blocks, place - 1));
	}
	return error_take(&allocations->writer.error);
}

static void take_task(struct allocations *allocations, const struct task_record *task)
{
	struct heap_process *process = find_process(allocations, task->pid);
	const struct heap_process *parent = find_process(allocations, task->parent_pid);

	if (task->header.type == PERF_RECORD_EXIT) {
		/* The probes go with the first thread. */
		if (process && (allocations->probes ? task->pid == task->tid : !--process->threads))
			end_process(allocations, process);
	} else if (task->pid == task->parent_pid) {
		process_for(allocations, task->pid)->threads++;
	} else {
		/* The record of its exit was lost. */
		if (process)
			end_process(allocations, process);
		process = process_for(allocations, task->pid);
		process->coverage = allocations->probes && task->time ? WITHOUT_PROBES : COVERED;
		if (parent)
			memcpy(process->program, parent->program, sizeof(process->program));
	}
}

static void take_name(struct allocations *allocations, const struct comm_record *comm)
{
	struct heap_process *process = process_for(allocations, comm->pid);
	AUTO_FREE char *name = text_printable(comm->comm);

	if (comm->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
		/* A child that only goes on to another program is known by that. */
		if (process->coverage == WITHOUT_PROBES)
			process->coverage = COVERED;
		end_program(allocations, process);
		set_bytes(allocations, allocations->bytes);
		process->threads = 1;
		process->coverage = allocations->probes ? WITHOUT_PROBES : WITHOUT_LIBRARY;
	} else if (*process->program || comm->pid != comm->tid) {
		return;
	}
	snprintf(process->program, sizeof(process->program), "%s", name);
}

static struct error *take_record(void *context, const struct record *record, u64 offset)
{
	struct allocations *allocations = context;

	allocations->time = MAX(allocations->time, record_time(allocations->unwound, record));
	allocations->has_losses |= record->type == PERF_RECORD_LOST ||
				   record->type == PERF_RECORD_LOST_SAMPLES ||
				   record->type == PERF_RECORD_THROTTLE;
	if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) {
		take_task(allocations, (const void *)record);
	} else if (record->type == PERF_RECORD_COMM) {
		take_name(allocations, (const void *)record);
	}
	TRY(error_take(&allocations->writer.error));
	return sink_record(&allocations->writer.next, record, offset);
}

/* The probes never use a tag again. The first place stays, as the sign of a first sample. */
static void drop_empty_places(struct heap_process *process)
{
	size_t count = !!process->blocks.count;

	pair_map_free(&process->places);
	for (size_t i = 0; i < process->blocks.count; i++) {
		struct heap_block *block = process->blocks.items[i];

		if (block && i)
			process->blocks.items[count++] = block;
		if (block)
			pair_map_set(&process->places, block->tag, 0, count);
	}
	process->blocks.count = count;
}

static void keep_scenes(void *context, struct survivors *survivors)
{
	struct allocations *allocations = context;

	pair_map_free(&allocations->by_pid);
	vector_foreach(process, &allocations->processes) {
		pair_map_set_pointer(&allocations->by_pid, (u32)(*process)->pid, 0, *process);
		if (allocations->probes)
			drop_empty_places(*process);
		vector_foreach(block, &(*process)->blocks)
			if (*block)
				heap_block_keep(*block, survivors);
	}
	vector_foreach(block, &allocations->freed_since_peak)
		heap_block_keep(*block, survivors);
	sink_keep(&allocations->writer.next, survivors);
}

struct sink allocations_sink(struct allocations *allocations)
{
	return (struct sink){ take_sample, take_record, allocations, keep_scenes };
}

static void add_notes(const struct allocations *allocations, struct output *records)
{
	static const char *const texts[COVERAGE_COUNT] = {
		[WITHOUT_LIBRARY] =
			"did not load sear's library, so its allocations are missing. That "
			"needs a 64-bit program that is linked dynamically, is not "
			"set-user-ID, and is started with LD_PRELOAD as it was.",
		[WITH_OWN_MALLOC] = "has a malloc of its own, so its allocations are missing. Link "
				    "its allocator dynamically, or use that of the C library.",
		[WITH_OWN_HEAP] =
			"has a runtime that keeps objects in a heap of its own, and only what "
			"it takes from malloc is here. Python takes all from malloc with "
			"PYTHONMALLOC=malloc.",
		[WITHOUT_PROBES] = "was started after sear had attached, so its allocations are "
				   "missing. Attach to it too, or let sear start the command.",
	};
	const struct event *event = allocations->writer.stored->events.items[0];

	for (size_t i = 0; i < COVERAGE_COUNT; i++) {
		const text_vector *names = &allocations->uncovered[i];
		AUTO_OUTPUT struct output note = { 0 };

		output_text(&note, names->count > 1 ? "Note: each of " : "Note: ");
		for (size_t at = 0; at < names->count; at++)
			output_printf(&note, "%s%s",
				      !at		    ? "" :
				      at + 1 < names->count ? ", " :
							      " and ",
				      at < MOST_NAMED ? names->items[at] : "more");
		output_printf(&note, " %s", texts[i] ?: "");
		if (names->count)
			record_add_note(records, event, output_string(&note));
	}
	if (allocations->probes && heap_probes_unseen_new(allocations->probes)) {
		AUTO_FREE char *note = format_text(
			"Note: %s has a `new` of its own, whose "
			"allocations are missing with -p. Let sear start the command to see them.",
			heap_probes_unseen_new(allocations->probes));

		record_add_note(records, event, note);
	}
	if (allocations->has_losses)
		record_add_note(
			records, event,
			"Warning: some calls of free may be among the lost samples, so "
			"live-bytes and peak-bytes may show leaks that are none. Record with a "
			"larger --alloc=SIZE, or a larger -m.");
	if (allocations->untagged_bytes)
		record_add_note(
			records, event,
			"Warning: too many sampled blocks were live at once, so live-bytes and "
			"peak-bytes lack some. Record with a larger --alloc=SIZE.");
}

struct error *allocations_finish(struct allocations *allocations)
{
	AUTO_OUTPUT struct output records = { 0 };

	heap_curve_add(&allocations->curve, allocations->time, allocations->bytes,
		       allocations->bytes);
	record_add_heap_curve(&records, allocations->writer.stored->events.items[0],
			      &allocations->curve);
	/* So that a reader has applied all other records when it is told of the past. */
	allocations->time++;
	while (allocations->processes.count)
		end_process(allocations, *vector_last(&allocations->processes));
	/* By now all blocks have ended. */
	heap_write_late(&allocations->writer, HEAP_PEAK_BYTES, &allocations->freed_since_peak,
			allocations->time);
	add_notes(allocations, &records);
	TRY(error_take(&allocations->writer.error));
	return sink_records(&allocations->writer.next, &records);
}
