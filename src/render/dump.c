/* The raw dump of -D. */
#include "render/record_text.h"

#include "render/hwtrace_text.h"

#define BYTES_PER_LINE 16

struct dumper {
	struct output *out;
	struct recording *recording;
	u32 trace_type;
	struct aux_index aux; /* only for CoreSight */
};

static void print_bytes(struct output *out, const u8 *bytes, size_t size)
{
	output_printf(out, ".\n. ... raw event: size %zu bytes\n", size);
	for (size_t line = 0; line < size; line += BYTES_PER_LINE) {
		size_t count = MIN(size - line, BYTES_PER_LINE);

		output_printf(out, ".  %04zx: ", line);
		for (size_t i = 0; i < count; i++) {
			output_char(out, ' ');
			output_hex(out, bytes[line + i], 2, '0');
		}
		output_repeat(out, ' ', 2 + 3 * (s64)(BYTES_PER_LINE - count));
		for (const u8 *byte = bytes + line; byte < bytes + line + count; byte++)
			output_char(out, (char)(*byte >= ' ' && *byte <= '~' ? *byte : '.'));
		output_repeat(out, ' ', (s64)(BYTES_PER_LINE - count));
		output_char(out, '\n');
	}
	output_char(out, '\n');
}

static void print_registers(const struct dumper *dumper, const char *kind,
			    const struct sample_registers *registers)
{
	const raw_u64 *value = registers->values;

	if (!value)
		return;
	output_printf(dumper->out, "... %s regs: mask 0x%llx ABI %s\n", kind, registers->mask,
		      registers->abi == PERF_SAMPLE_REGS_ABI_32 ? "32-bit" : "64-bit");
	for (u32 bit = 0; bit < 64; bit++)
		if (registers->mask & BIT(bit))
			output_printf(
				dumper->out, ".... %-5s 0x%016llx\n",
				register_name(header_text(dumper->recording->header, FEATURE_ARCH),
					      bit),
				*value++);
}

static void print_branches(struct output *out, const struct sample_extras *extra)
{
	output_printf(out, "... branch stack: nr:%llu\n", extra->branch_count);
	for (u64 i = 0; i < extra->branch_count; i++) {
		const struct branch *branch = &extra->branches[i];

		output_printf(out, "..... %2llu: %016llx -> %016llx %u cycles %c%c%c%c 0 \n", i,
			      branch->from, branch->to, BRANCH_CYCLES(branch->flags),
			      branch->flags & BRANCH_MISPREDICTED ? 'M' : ' ',
			      branch->flags & BRANCH_PREDICTED ? 'P' : ' ',
			      branch->flags & BRANCH_ABORT ? 'A' : ' ',
			      branch->flags & BRANCH_IN_TRANSACTION ? 'T' : ' ');
	}
}

static void print_counts(struct output *out, const struct sample *sample)
{
	struct count_reader reader =
		count_reader_over(sample->extra.counts, sample->event->attr.read_format);

	output_text(out, "... sample_read:\n");
	if (reader.format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		output_printf(out, "...... time enabled %016llx\n", reader.count.enabled);
	if (reader.format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		output_printf(out, "...... time running %016llx\n", reader.count.running);
	if (reader.format & PERF_FORMAT_GROUP)
		output_printf(out, ".... group nr %llu\n", reader.left);
	while (count_reader_next(&reader)) {
		output_printf(out, "..... id %016llx, value %016llx", reader.count.id,
			      reader.count.value);
		if (reader.format & PERF_FORMAT_LOST)
			output_printf(out, ", lost %llu", reader.count.lost);
		output_char(out, '\n');
	}
}

static void print_extras(const struct dumper *dumper, const struct sample *sample)
{
	const struct sample_extras *extra = &sample->extra;
	struct output *out = dumper->out;

	if (sample_has(sample, PERF_SAMPLE_BRANCH_STACK))
		print_branches(out, extra);
	if (sample_has(sample, PERF_SAMPLE_REGS_USER))
		print_registers(dumper, "user", &extra->user_registers);
	if (sample_has(sample, PERF_SAMPLE_REGS_INTR))
		print_registers(dumper, "intr", &extra->interrupt_registers);
	if (sample_has(sample, PERF_SAMPLE_STACK_USER) && extra->stack)
		output_printf(out, "... ustack: size %llu, offset 0x%zx\n", extra->stack_size,
			      (size_t)(extra->stack - (const u8 *)sample->record) - sizeof(u64));
	if (sample_has(sample, PERF_SAMPLE_WEIGHT_STRUCT))
		output_printf(out, "... weight: %llu,0x%x,0x%x\n", extra->weight,
			      extra->instruction_latency, extra->third_weight);
	else if (sample_has(sample, PERF_SAMPLE_WEIGHT))
		output_printf(out, "... weight: %llu\n", extra->weight);
	if (sample_has(sample, PERF_SAMPLE_DATA_SRC))
		output_printf(out, " . data_src: 0x%llx\n", extra->data_source);
	if (sample_has(sample, PERF_SAMPLE_PHYS_ADDR))
		output_printf(out, " .. phys_addr: 0x%llx\n", extra->physical_address);
	if (sample_has(sample, PERF_SAMPLE_TRANSACTION))
		output_printf(out, "... transaction: %llx\n", extra->transaction);
	if (sample_has(sample, PERF_SAMPLE_READ))
		print_counts(out, sample);
}

static void print_sample(const struct dumper *dumper, const struct sample *sample,
			 const struct scene *scene)
{
	const struct mapping *mapping = space_find(scene_space(scene, sample->cpumode), sample->ip);
	const struct binary *binary = mapping ? mapping->binary :
				      sample->cpumode == PERF_RECORD_MISC_KERNEL ?
						scene->kernel_image :
						NULL;
	struct output *out = dumper->out;

	output_printf(out, "PERF_RECORD_SAMPLE(IP, 0x%x): %d/%d: %#llx period: %llu addr: %#llx\n",
		      sample->record->misc, sample->pid, sample->tid, sample->ip, sample->period,
		      sample->address);
	if (sample_has(sample, PERF_SAMPLE_CALLCHAIN))
		output_printf(out, "... FP chain: nr:%llu\n", sample->chain_length);
	for (u64 i = 0; i < sample->chain_length; i++)
		output_printf(out, "..... %2llu: %016llx\n", i, sample->chain[i]);
	print_extras(dumper, sample);
	output_printf(out, " ... thread: %s:%d\n", scene->comm, sample->tid);
	output_text(out, " ...... dso: ");
	output_printable(out, binary ? binary->path : "<not found>");
	output_char(out, '\n');
}

static void print_id_index(struct output *out, const struct record *record)
{
	struct cursor body = cursor_over(record + 1, record->size - sizeof(*record), false);
	u64 count = cursor_u64(&body);

	output_printf(out, "PERF_RECORD_ID_INDEX nr: %llu\n", count);
	for (const raw_u64 *entry; count-- && (entry = cursor_array(&body, 4, sizeof(u64)));)
		output_printf(out, " ... id: %llu  idx: %llu  cpu: %lld  tid: %lld\n", entry[0],
			      entry[1], (s64)entry[2], (s64)entry[3]);
}

static struct error *dump_packets(struct dumper *dumper, const struct trace_record *piece,
				  u64 offset)
{
	AUTO_OUTPUT struct output bytes = { 0 };

	TRY(reader_read_at(dumper->recording->reader, offset + piece->header.size,
			   MIN(piece->size, MAX_TRACE_PIECE), &bytes));

	struct cursor trace = cursor_over(bytes.data, bytes.length, false);
	if (dumper->trace_type == TRACE_INTEL_PT)
		return pt_dump(dumper->out, trace);
	if (dumper->trace_type == TRACE_CORESIGHT)
		return etm_dump(dumper->out, &dumper->aux, piece, trace);
	if (dumper->trace_type == TRACE_ARM_SPE)
		spe_dump(dumper->out, trace);
	return NULL;
}

static struct error *dump_trace(struct dumper *dumper, const struct record *record, u64 offset)
{
	const struct trace_record *piece = (const void *)record;
	struct reader *reader = dumper->recording->reader;

	if (record->type == RECORD_AUXTRACE_INFO) {
		dumper->trace_type = *(const raw_u32 *)(record + 1);
		trace_facts_dump(dumper->out, record);
		return dumper->trace_type == TRACE_CORESIGHT && !dumper->aux.facts ?
			       aux_index_read(&dumper->aux, reader) :
			       NULL;
	}
	output_printf(dumper->out,
		      "PERF_RECORD_AUXTRACE size: %#llx  offset: %#llx  ref: %#llx  idx: %u  tid: "
		      "%d  cpu: %d\n",
		      piece->size, piece->offset, piece->reference, piece->ring, piece->tid,
		      piece->cpu);
	return reader_is_seekable(reader) ? dump_packets(dumper, piece, offset) : NULL;
}

static struct error *dump_record(void *context, const struct record *record, u64 offset)
{
	struct dumper *dumper = context;
	const struct header *header = dumper->recording->header;
	u64 fields = header_sample_type(header);
	struct output *out = dumper->out;
	struct sample sample;
	const char *fault = NULL;

	output_printf(out, "\n%#llx@", offset);
	output_printable(out, header->pipe ? "pipe" : header->path);
	output_printf(out, " [%#x]: event: %u\n", record->size, record->type);
	print_bytes(out, (const u8 *)record, record->size);
	if (record->type != PERF_RECORD_SAMPLE)
		sample_id_parse(header, record, &sample);
	else if ((fault = sample_parse(header, record, &sample)))
		return reader_damaged(dumper->recording->reader, offset, fault);

	if (fields & PERF_SAMPLE_CPU)
		output_printf(out, "%d ", record->type < RECORD_FIRST_TOOL_TYPE ? sample.cpu : 0);
	if (fields & PERF_SAMPLE_TIME)
		output_printf(out, "%llu ", sample.time);
	output_printf(out, "%#llx [%#x]: ", offset, record->size);

	struct scene scene =
		machine_scene(dumper->recording->machine, sample.pid, sample.tid, EPOCH_NOW);
	scene_name_by_number(&scene, sample.tid, &dumper->recording->catalog->pool);
	if (record->type == PERF_RECORD_SAMPLE)
		print_sample(dumper, &sample, &scene);
	else if (record->type == RECORD_AUXTRACE || record->type == RECORD_AUXTRACE_INFO)
		return dump_trace(dumper, record, offset);
	else if (record->type == RECORD_ID_INDEX)
		print_id_index(out, record);
	else if (record->type == PERF_RECORD_LOST)
		output_printf(out, "PERF_RECORD_LOST: id:%llu: lost:%llu\n", record_word(record, 0),
			      record_word(record, 1));
	else if (record->type == PERF_RECORD_LOST_SAMPLES)
		output_printf(out, "PERF_RECORD_LOST_SAMPLES: id:%llu: lost samples :%llu\n",
			      sample.id, record_word(record, 0));
	else
		record_print(out, record, &scene);
	return NULL;
}

struct error *dump_print(struct output *out, struct recording *recording, bool in_time_order)
{
	struct dumper dumper = { out, recording };
	struct error *error = recording_play(recording, in_time_order, dump_record, &dumper);

	aux_index_free(&dumper.aux);
	return error;
}
