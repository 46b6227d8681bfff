#include "capture/stopped_samples.h"

#include "capture/blocked_stacks.h"
#include "capture/stack_rewriter.h"

#include <errno.h>

/* This much fits in a sample, and is read where the top is not known. More goes through a mirror.
 */
#define COPY_SIZE (56 * KIB)
#define GUESSED_SIZE (256 * KIB)
#define LARGEST_READ (MOST_STACK - MIRROR_PAGE)

/* The block that the thread pointer names is at the top of a stack that libc has made. */
static u64 size_to_read(const struct sample_reader *reader,
			const struct tracee_registers *registers)
{
	u64 start = registers->sp & -MIRROR_PAGE;
	u64 size = MIN(reader->stack_start - start, registers->thread_pointer - start);

	size = size < 4 * MOST_STACK ? MIN(size, LARGEST_READ) + MIRROR_PAGE : GUESSED_SIZE;
	return (size & -MIRROR_PAGE) - registers->sp % MIRROR_PAGE;
}

/* False if there is no use in stopping the process again. */
static bool complete(struct sample_reader *reader, const struct sample *sample,
		     const struct tracee_registers *registers)
{
	struct mirror_record head = { .time = sample->time, .tid = sample->tid };
	u64 wanted = size_to_read(reader, registers);
	u8 *stack = (u8 *)output_room(&reader->copy, wanted + MIRROR_PAGE) +
		    registers->sp % MIRROR_PAGE;
	s64 size = process_read(sample->tid, registers->sp, stack, wanted);

	if (size < (s64)sizeof(u64)) {
		bool is_refused = size < 0 && errno == EPERM;

		sample_append_compact(&reader->records, sample);
		return !is_refused;
	}

	struct probed_thread thread = { sample->pid,   sample->tid,   registers->ip,
					registers->sp, registers->bp, registers->thread_pointer };
	memcpy(thread.registers, registers, sizeof(thread.registers));

	bool has_probe = probe_runner_run(reader->runner, &thread, head, &reader->records);
	if (size > (s64)COPY_SIZE) {
		mirror_send(&reader->records, head,
			    (struct stack_region){ registers->sp, (u64)size, stack });
		size = sizeof(u64);
	}
	sample_append_with_stack(&reader->records, sample, stack, (u64)size);
	return has_probe;
}

static void set_times(const struct header *live, const struct output *records, u64 time)
{
	struct block block = { (const u8 *)records->data, records->length };

	block_foreach(record, &block)
		if (record->type == RECORD_CONDENSED)
			((struct mirror_record *)record)->time = time;
		else
			((u64 *)(record + 1))[record_event(live, record, false)->time_index] = time;
}

bool stopped_samples_add(struct stopped_samples *samples, struct sample_reader *reader,
			 const struct record *record, const struct tracee_registers *registers)
{
	struct sample sample;

	if (sample_parse(samples->live, record, &sample))
		return true;
	reader->records.length = 0;

	bool is_exact = tracee_is_at(registers, sample.extra.user_registers.values,
				     sample.extra.user_registers.mask);
	bool goes_on = !is_exact || complete(reader, &sample, registers);
	if (!is_exact)
		sample_append_compact(&reader->records, &sample);

	LOCK(&samples->mutex);
	/* The thread has stood still from its sample until now, so any time since is as true. */
	u64 time = MAX(sample.time, samples->earliest);
	if (time != sample.time && !is_exact)
		return goes_on;
	if (time != sample.time)
		set_times(samples->live, &reader->records, samples->earliest++);
	if (samples->counts_waits && is_exact)
		blocked_stacks_tell_stop(sample.pid, sample.tid, time, &samples->records);
	output_bytes(&samples->records, reader->records.data, reader->records.length);
	return goes_on;
}

void stopped_samples_take(struct stopped_samples *samples, struct output *records, u64 time)
{
	LOCK(&samples->mutex);
	output_bytes(records, samples->records.data, samples->records.length);
	samples->records.length = 0;
	samples->earliest = MAX(samples->earliest, samples->last_take);
	samples->last_take = time;
}

void sample_reader_free(struct sample_reader *reader)
{
	probe_runner_free(reader->runner);
	output_free(&reader->records);
	output_free(&reader->copy);
}
