#include "hwtrace/synthesis.h"

#include "perfdata/attr.h"

#include <stdio.h>

#define FIRST_ID_DISTANCE 1000000000
#define MAX_CALL_DEPTH 65536

struct traced_thread {
	u64_vector returns; /* the outermost first */
	/* The latest branches, newest first, are the `history_count` from `newest` on. */
	struct branch *history;
	size_t newest, history_count;
	u64 resumes_at; /* where it was when the trace lost sight of it */
};

struct perf_event_attr synthesis_attr(const struct perf_event_attr *traced)
{
	return (struct perf_event_attr){ .size = PERF_ATTR_SIZE_VER7,
					 .sample_period = 1,
					 .sample_type = traced->sample_type | PERF_SAMPLE_ADDR,
					 .read_format = traced->read_format,
					 .exclude_user = traced->exclude_user,
					 .exclude_kernel = traced->exclude_kernel,
					 .exclude_hv = traced->exclude_hv,
					 .exclude_host = traced->exclude_host,
					 .exclude_guest = traced->exclude_guest,
					 .sample_id_all = traced->sample_id_all };
}

const struct event *synthesis_add_event(struct reader *reader, struct perf_event_attr attr,
					u32 type, u64 config, const char *name)
{
	u64 id = FIRST_ID_DISTANCE;

	vector_foreach(event, &reader_header(reader)->events)
		vector_foreach(each, &(*event)->ids)
			id = MAX(id, *each + 1);
	attr.type = type;
	attr.config = config;
	return reader_add_event(reader, &attr, name, id);
}

void synthesis_describe(struct synthesis *synthesis, struct reader *reader,
			const struct perf_event_attr *traced, bool with_power_states)
{
	static const char *const names[PACKET_EVENT_COUNT] = { "ptwrite", "mwait", "pwre", "exstop",
							       "pwrx",	  "cbr",   "psb" };
	const struct itrace *wanted = &synthesis->wanted;
	struct perf_event_attr attr = synthesis_attr(traced);

	if (wanted->branches)
		synthesis->branches = synthesis_add_event(reader, attr, PERF_TYPE_HARDWARE,
							  PERF_COUNT_HW_BRANCH_INSTRUCTIONS, NULL);
	attr.sample_type = traced->sample_type | (wanted->chain_size ? PERF_SAMPLE_CALLCHAIN : 0) |
			   (wanted->history_size ? PERF_SAMPLE_BRANCH_STACK : 0);
	attr.sample_period = wanted->period;
	if (wanted->instructions)
		synthesis->instructions = synthesis_add_event(reader, attr, PERF_TYPE_HARDWARE,
							      PERF_COUNT_HW_INSTRUCTIONS, NULL);
	attr.sample_period = 1;
	if (wanted->transactions)
		synthesis->transactions =
			synthesis_add_event(reader, attr, PERF_TYPE_HARDWARE,
					    PERF_COUNT_HW_INSTRUCTIONS, "transactions");
	attr.sample_type |= PERF_SAMPLE_RAW;
	if (wanted->ptwrites)
		synthesis->packets[PACKET_PTWRITE] = synthesis_add_event(
			reader, attr, EVENT_TYPE_PACKET, PACKET_PTWRITE, names[PACKET_PTWRITE]);
	for (u32 i = 0; wanted->power && i < (with_power_states ? PACKET_EVENT_COUNT - 1 : 2);
	     i++) {
		u32 kind = i < 2 ? PACKET_RATIO + i : PACKET_MWAIT + i - 2;

		synthesis->packets[kind] =
			synthesis_add_event(reader, attr, EVENT_TYPE_PACKET, kind, names[kind]);
	}
}

void synthesis_free(struct synthesis *synthesis)
{
	pair_map_foreach(slot, &synthesis->threads) {
		struct traced_thread *thread = slot->value.pointer;

		vector_free(&thread->returns);
		free(thread->history);
		free(thread);
	}
	pair_map_free(&synthesis->threads);
	vector_free(&synthesis->chain);
	error_free(synthesis->error);
}

static void forget_calls(struct traced_thread *thread)
{
	thread->returns.count = 0;
	thread->history_count = 0;
}

void synthesis_forget_calls(struct synthesis *synthesis, s32 tid)
{
	struct traced_thread *thread = pair_map_get(&synthesis->threads, (u32)tid, 0).pointer;

	if (thread)
		forget_calls(thread);
}

void synthesis_forget_all_calls(struct synthesis *synthesis)
{
	pair_map_foreach(slot, &synthesis->threads)
		forget_calls(slot->value.pointer);
}

void lane_enter(struct lane *lane, s32 pid, s32 tid, const struct scene *scene)
{
	/* Each CPU has an idle task, and all have the id 0. */
	u64 twin = tid > 0 ? 0 : (u32)lane->sample.cpu + 1ULL;

	lane->sample.pid = pid;
	lane->sample.tid = tid;
	lane->scene = *scene;
	lane->thread = pair_map_get(&lane->synthesis->threads, (u32)tid, twin).pointer;
	if (!lane->thread)
		pair_map_set_pointer(&lane->synthesis->threads, (u32)tid, twin,
				     lane->thread = NEW(struct traced_thread));
}

void lane_set_time(struct lane *lane, u64 ticks, u64 nanoseconds)
{
	if (!lane->ticks)
		lane->last_slice = ticks & lane->synthesis->tick_mask;
	lane->ticks = ticks;
	lane->since_tick = 0;
	lane->sample.time = nanoseconds;
}

static void make_chain(struct lane *lane, u64 address)
{
	const u64_vector *returns = &lane->thread->returns;
	u64_vector *chain = &lane->synthesis->chain;
	u8 level = 0;

	chain->count = 0;
	for (size_t depth = 0; depth < lane->synthesis->wanted.chain_size; depth++) {
		if (cpumode_of_address(address) != level)
			vector_add(chain, address >> 63 ? (u64)PERF_CONTEXT_KERNEL :
							  (u64)PERF_CONTEXT_USER);
		level = cpumode_of_address(address);
		vector_add(chain, address);
		if (depth == returns->count)
			break;
		address = *vector_at(returns, returns->count - 1 - depth);
	}
	lane->sample.chain = chain->items;
	lane->sample.chain_length = chain->count;
}

void lane_sample(struct lane *lane, const struct event *event, u64 address, u64 period, u32 moves)
{
	struct synthesis *synthesis = lane->synthesis;
	const struct traced_thread *thread = lane->thread;
	struct sample *sample = &lane->sample;

	if (synthesis->made++ < synthesis->wanted.skipped || synthesis->error)
		return;
	sample->record = &lane->header;
	sample->event = event;
	sample->id = sample->stream_id = *vector_at(&event->ids, 0);
	sample->ip = address;
	sample->period = period;
	sample->cpumode = cpumode_of_address(address ?: sample->address);
	lane->header = (struct record){ PERF_RECORD_SAMPLE, sample->cpumode };
	sample->chain_length = 0;
	if (sample_has(sample, PERF_SAMPLE_CALLCHAIN))
		make_chain(lane, address);
	sample->extra.branches = thread->history ? thread->history + thread->newest : NULL;
	sample->extra.branch_count = thread->history_count;
	sample->extra.moves = moves | (moves && lane->in_transaction ? MOVE_IN_TRANSACTION : 0);
	sample->extra.call_depth = (u32)thread->returns.count + !!(moves & MOVE_RETURN);
	synthesis->error = synthesis->sink.sample(synthesis->sink.context, sample, &lane->scene);
}

void lane_sample_instruction(struct lane *lane, u64 address, u32 moves)
{
	lane_sample(lane, lane->synthesis->instructions, address, lane->since_sample, moves);
	lane->since_sample = 0;
}

static void remember_branch(struct lane *lane, u64 from, u64 to, u32 moves)
{
	struct traced_thread *thread = lane->thread;
	size_t size = lane->synthesis->wanted.history_size;

	thread->history = thread->history ?: NEW_ARRAY(struct branch, 2 * size);
	if (!thread->newest) {
		memcpy(thread->history + size, thread->history, size * sizeof(struct branch));
		thread->newest = size;
	}
	thread->history[--thread->newest] =
		(struct branch){ from, to,
				 (lane->in_transaction ? BRANCH_IN_TRANSACTION : 0) |
					 (moves & MOVE_ABORT ? BRANCH_ABORT : 0) };
	thread->history_count = MIN(thread->history_count + 1, size);
}

static void follow_calls(struct traced_thread *thread, u64 following, u64 to, u32 moves)
{
	u64_vector *returns = &thread->returns;
	/* Going on from an interrupt is no return, not even to a place that a caller waits at. */
	bool resumes = moves & MOVE_TRACE_BEGIN && to == thread->resumes_at;

	thread->resumes_at = moves & MOVE_TRACE_END && !to ? following : 0;
	/* A call of the next instruction only asks for its address. */
	if (moves & MOVE_CALL && to && to != following) {
		if (returns->count == MAX_CALL_DEPTH)
			vector_drop_front(returns, MAX_CALL_DEPTH / 2);
		vector_add(returns, following);
	} else if (moves & (MOVE_RETURN | MOVE_TRACE_BEGIN) && !resumes) {
		for (size_t depth = returns->count; depth--;) {
			if (returns->items[depth] == to) {
				returns->count = depth;
				break;
			}
		}
	}
}

void lane_branch(struct lane *lane, u64 from, u64 to, u32 moves, u8 size)
{
	const struct itrace *wanted = &lane->synthesis->wanted;
	u32 chosen = (wanted->calls ? MOVE_CALL | MOVE_ASYNCHRONOUS | MOVE_TRACE_END : 0) |
		     (wanted->returns ? MOVE_RETURN | MOVE_TRACE_BEGIN : 0);

	lane->in_gap &= !to;
	follow_calls(lane->thread, from + size, to, moves);
	if (wanted->history_size)
		remember_branch(lane, from, to, moves);
	if (!lane->synthesis->branches || (chosen && !(moves & chosen)))
		return;
	lane->sample.address = to;
	lane_sample(lane, lane->synthesis->branches, from, 1, moves);
	lane->sample.address = 0;
}

void lane_transaction(struct lane *lane, u64 address, bool aborted)
{
	if (lane->synthesis->transactions)
		lane_sample(lane, lane->synthesis->transactions, address, 1,
			    aborted ? MOVE_BRANCH | MOVE_ABORT :
				      lane->in_transaction * MOVE_IN_TRANSACTION);
}

void lane_packet(struct lane *lane, enum packet_event kind, u64 address, struct packet_data data)
{
	if (!lane->synthesis->packets[kind])
		return;
	lane->sample.extra.raw =
		cursor_over(&data, kind == PACKET_STOP ? sizeof(u32) : sizeof(data), false);
	lane_sample(lane, lane->synthesis->packets[kind], address, 1, 0);
	lane->sample.extra.raw = (struct cursor){ 0 };
}

bool lane_awaits(const struct lane *lane, u64 address)
{
	for (size_t depth = lane->thread->returns.count; depth--;)
		if (lane->thread->returns.items[depth] == address)
			return true;
	return address == lane->thread->resumes_at;
}

void lane_forget_calls(struct lane *lane)
{
	forget_calls(lane->thread);
	lane->in_gap = true;
}

void lane_fault(struct lane *lane, enum trace_fault fault, u64 address, const char *detail)
{
	static const char *const messages[] = {
		[FAULT_PACKET] = "Bad packet",
		[FAULT_CODE] = "Failed to get instruction",
		[FAULT_MISMATCH] = "Trace doesn't match instruction",
		[FAULT_OVERFLOW] = "Overflow packet",
		[FAULT_LOSS] = "Lost trace data",
		[FAULT_LOOP] = "Never-ending loop",
	};
	struct synthesis *synthesis = lane->synthesis;
	const struct sample *now = &lane->sample;
	struct trace_error_record error = { { RECORD_AUXTRACE_ERROR, 0, sizeof(error) },
					    1,
					    fault,
					    now->cpu,
					    now->pid,
					    now->tid,
					    1,
					    address,
					    now->time };

	if ((fault == FAULT_OVERFLOW && synthesis->wanted.hides_overflows) ||
	    (fault == FAULT_LOSS && synthesis->wanted.hides_losses))
		return;
	synthesis->faults++;
	snprintf(error.message, sizeof(error.message), "%s%s%s", messages[fault],
		 detail ? " in " : "", detail ?: "");
	if (synthesis->wanted.errors && !synthesis->error)
		synthesis->error = sink_record(&synthesis->sink, &error.header, 0);
}
