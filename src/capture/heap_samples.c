#include "capture/heap_samples.h"

#include "binary/language_functions.h"
#include "capture/state_records.h"
#include "perfdata/sample_write.h"
#include "replay/chain.h"

static bool is_within(const struct mapping *mapping, u64 address)
{
	return mapping && address >= mapping->start && address < mapping->end;
}

static u64 first_address(const u64 *chain, u64 depth)
{
	for (u64 i = 0; i < depth; i++)
		if (chain[i] != USER_MARKER)
			return chain[i];
	return CHAIN_CUT;
}

struct heap_block *heap_block_from(const struct sample *sample, const struct scene *scene,
				   bool has_returned)
{
	struct heap_block *block =
		allocate(sizeof(*block) + (sample->chain_length + 3) * sizeof(u64), 1);
	u64 own_ip = record_word(sample->record, 1);
	const struct mapping *library = has_returned ? NULL : space_find(scene->user, own_ip);

	*block = (struct heap_block){ .pid = sample->pid,
				      .tid = sample->tid,
				      .cpu = sample->cpu,
				      .scene = *scene,
				      .cut_cause = sample->cut_cause,
				      .remark = sample->remark };
	for (u64 i = 0; i < sample->chain_length; i++) {
		/* A hidden run that has become the start of the chain needs no further marker. */
		bool is_spare = block->depth == 1 && i > 1 && sample->chain[i] == USER_MARKER;

		if (!is_spare && !is_within(library, sample->chain[i]))
			block->chain[block->depth++] = sample->chain[i];
	}
	if (has_returned && block->depth > 1 && block->chain[1] == own_ip)
		block->chain[1]--;
	block->ip = first_address(block->chain, block->depth);
	if (block->ip == CHAIN_CUT) {
		block->depth = 3;
		block->chain[0] = USER_MARKER;
		block->chain[1] = block->ip = own_ip;
		block->chain[2] = CHAIN_CUT;
	}
	return block;
}

void heap_block_keep(struct heap_block *block, struct survivors *survivors)
{
	survivors_keep_scene(survivors, &block->scene);
	for (u64 i = 0; i < block->depth; i++)
		language_frame_keep(block->chain[i], survivors->kept);
}

void heap_write(struct heap_writer *writer, enum heap_event kind, const struct heap_block *block,
		u64 time, u64 period)
{
	const struct event *event = writer->stored->events.items[kind];
	struct sample sample = { .record = &(struct record){ .misc = PERF_RECORD_MISC_USER },
				 .event = event,
				 .ip = block->ip,
				 .time = time,
				 .id = event->ids.items[0],
				 .period = period,
				 .pid = block->pid,
				 .tid = block->tid,
				 .cpu = block->cpu,
				 .cpumode = PERF_RECORD_MISC_USER,
				 .cut_cause = block->cut_cause,
				 .remark = block->remark,
				 .chain = block->chain,
				 .chain_length = block->depth };

	writer->record.length = 0;
	if (!period || writer->error || !sample_write(&writer->record, &event->attr, &sample))
		return;
	sample.record = (const void *)writer->record.data;
	sample_move_to_shown(&sample);
	writer->error = sink_sample(&writer->next, &sample, &block->scene);
}

/* What a reader has been told last, of the process whose blocks are being written. */
struct told {
	s32 pid;
	struct arena arena;
	const struct space *space;
	struct pair_map names;
};

static void tell_name(struct told *told, const struct initial_records *initial, s32 tid,
		      const char *name)
{
	if (!name || pair_map_get(&told->names, (u32)told->pid, (u32)tid).constant == name)
		return;
	pair_map_set_pointer(&told->names, (u32)told->pid, (u32)tid, name);
	initial_records_name(initial, told->pid, tid, name);
}

static void tell_mapping(struct told *told, const struct initial_records *initial,
			 const struct space *space, u64 address)
{
	const struct mapping *mapping = space_find(space, address),
			     *known = space_find(told->space, address);

	/* Generated code has its names by process, wherever it lies. */
	if (!mapping || binary_is_generated(mapping->binary) ||
	    (known && known->binary == mapping->binary &&
	     mapping_offset(known, address) == mapping_offset(mapping, address)))
		return;
	told->space = space_map(&told->arena, told->space, *mapping);
	state_records_mapping(initial, told->pid, mapping);
}

static void tell_scene(struct heap_writer *writer, struct told *told,
		       const struct heap_block *block, u64 time)
{
	AUTO_OUTPUT struct output records = { 0 };
	struct initial_records initial = { .event = writer->stored->events.items[0],
					   .records = &records,
					   .time = time };
	struct chain_walk walk = chain_walk(block->chain, block->depth, UINT32_MAX, true);

	told->space = told->pid == block->pid ? told->space : NULL;
	told->pid = block->pid;
	tell_name(told, &initial, block->pid, block->scene.process_comm);
	tell_name(told, &initial, block->tid, block->scene.comm);
	for (u64 address; chain_next(&walk, &address);)
		tell_mapping(told, &initial, block->scene.user, address);
	writer->error = writer->error ?: sink_records(&writer->next, &records);
}

static int compare_blocks(const void *left, const void *right)
{
	const struct heap_block *a = *(struct heap_block *const *)left,
				*b = *(struct heap_block *const *)right;

	return COMPARE(a->pid, b->pid) ?: COMPARE(a->number, b->number);
}

void heap_write_late(struct heap_writer *writer, enum heap_event event, heap_block_vector *blocks,
		     u64 time)
{
	struct told told = { 0 };

	vector_sort(blocks, compare_blocks);
	vector_foreach(block, blocks) {
		tell_scene(writer, &told, *block, time);
		heap_write(writer, event, *block, time, (*block)->bytes);
	}
	arena_free(&told.arena);
	pair_map_free(&told.names);
}
