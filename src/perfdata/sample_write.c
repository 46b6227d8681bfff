#include "perfdata/sample_write.h"

static void write_word(struct output *out, u64 wanted, u64 value)
{
	if (wanted)
		output_u64(out, value);
}

static void write_halves(struct output *out, u64 wanted, s32 first, s32 second)
{
	if (wanted)
		output_bytes(out, (s32[]){ first, second }, sizeof(u64));
}

static void write_registers(struct output *out, u64 wanted,
			    const struct sample_registers *registers)
{
	if (!wanted)
		return;
	output_u64(out, registers->abi);
	output_bytes(out, registers->values,
		     (size_t)__builtin_popcountll(registers->mask) * sizeof(u64));
}

static void write_counts(struct output *out, u64 format, struct cursor counts)
{
	struct count_reader reader = count_reader_over(counts, format);

	while (count_reader_next(&reader))
		;
	output_bytes(out, counts.at, counts.left - reader.cursor.left);
}

/* The hardware's index and counters lie around the branches, in the record that they came from. */
static void write_branches(struct output *out, u64 options, const struct sample_extras *extra)
{
	size_t before = options & PERF_SAMPLE_BRANCH_HW_INDEX ? sizeof(u64) : 0;
	size_t each = sizeof(struct branch) + (options & BRANCH_COUNTERS ? sizeof(u64) : 0);

	output_u64(out, extra->branch_count);
	if (extra->branches)
		output_bytes(out, (const u8 *)extra->branches - before,
			     before + extra->branch_count * each);
}

static void write_extras(struct output *out, const struct perf_event_attr *attr,
			 const struct sample_extras *extra)
{
	u64 fields = attr->sample_type;

	if (fields & PERF_SAMPLE_RAW) {
		size_t size = ROUND_UP(extra->raw.left + sizeof(u32), 8) - sizeof(u32);

		output_u32(out, (u32)size);
		output_bytes(out, extra->raw.at, extra->raw.left);
		output_repeat(out, 0, (s64)(size - extra->raw.left));
	}
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		write_branches(out, attr->branch_sample_type, extra);
	write_registers(out, fields & PERF_SAMPLE_REGS_USER, &extra->user_registers);
	if (fields & PERF_SAMPLE_STACK_USER) {
		output_u64(out, extra->stack_room);
		output_bytes(out, extra->stack, extra->stack_room);
		write_word(out, extra->stack_room, extra->stack_size);
	}
	if (fields & PERF_SAMPLE_WEIGHT_TYPE)
		output_u64(out, extra->weight | (u64)extra->instruction_latency << 32 |
					(u64)extra->third_weight << 48);
	if (fields & PERF_SAMPLE_DATA_SRC)
		output_u64(out, extra->data_source);
	if (fields & PERF_SAMPLE_TRANSACTION)
		output_u64(out, extra->transaction);
	write_registers(out, fields & PERF_SAMPLE_REGS_INTR, &extra->interrupt_registers);
	if (fields & PERF_SAMPLE_PHYS_ADDR)
		output_u64(out, extra->physical_address);
	if (fields & PERF_SAMPLE_CGROUP)
		output_u64(out, extra->cgroup);
	if (fields & PERF_SAMPLE_DATA_PAGE_SIZE)
		output_u64(out, extra->data_page_size);
	if (fields & PERF_SAMPLE_CODE_PAGE_SIZE)
		output_u64(out, extra->code_page_size);
	write_word(out, fields & PERF_SAMPLE_AUX, 0);
}

bool sample_write(struct output *out, const struct perf_event_attr *attr,
		  const struct sample *sample)
{
	size_t start = record_begin(out, PERF_RECORD_SAMPLE, sample->record->misc);
	u64 fields = attr->sample_type;

	write_word(out, fields & PERF_SAMPLE_IDENTIFIER, sample->id);
	write_word(out, fields & PERF_SAMPLE_IP, sample->ip);
	write_halves(out, fields & PERF_SAMPLE_TID, sample->pid, sample->tid);
	write_word(out, fields & PERF_SAMPLE_TIME, sample->time);
	write_word(out, fields & PERF_SAMPLE_ADDR, sample->address);
	write_word(out, fields & PERF_SAMPLE_ID, sample->id);
	write_word(out, fields & PERF_SAMPLE_STREAM_ID, sample->stream_id);
	write_halves(out, fields & PERF_SAMPLE_CPU, sample->cpu, 0);
	write_word(out, fields & PERF_SAMPLE_PERIOD, sample->period);
	if (fields & PERF_SAMPLE_READ)
		write_counts(out, attr->read_format, sample->extra.counts);
	if (fields & PERF_SAMPLE_CALLCHAIN) {
		output_u64(out, sample->chain_length);
		output_bytes(out, sample->chain, sample->chain_length * sizeof(u64));
	}
	write_extras(out, attr, &sample->extra);
	if (ROUND_UP(out->length - start, 8) > RECORD_MAX_SIZE) {
		out->length = start;
		return false;
	}
	record_end(out, start);
	return true;
}
