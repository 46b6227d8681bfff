#include "hwtrace/etm_path.h"

#define WORD_SIZE 4
#define FIRST_LONG_THUMB 0xe800
#define SVC_MASK 0xffe0001f
#define SVC 0xd4000001

enum { EXCEPTION_CALL = 2, EXCEPTION_SYSTEM_ERROR = 4, EXCEPTION_IRQ = 14, EXCEPTION_FIQ };

void etm_path_enter(struct etm_path *path, s32 tid)
{
	flow_enter(path->flow, &path->lane, tid);
	path->comm = path->lane.scene.comm;
	path->astray = false;
}

static bool was_replaced(const struct etm_path *path, u64 address)
{
	return decoding_was_replaced(path->flow->decoding, path->lane.sample.pid, address,
				     path->since);
}

static struct cursor code_at(const struct etm_path *path, u64 address, struct binary **binary)
{
	return fetch_bytes(&path->flow->decoding->fetcher, &path->lane.scene,
			   cpumode_of_address(address), address, binary);
}

/* A segment has only one time, so it cannot tell code that was replaced meanwhile from the new. */
u32 etm_path_read(const struct etm_path *path, u64 address, void *bytes, u32 size)
{
	struct binary *binary;
	struct cursor code = code_at(path, address, &binary);

	if (!code.left || was_replaced(path, address))
		return 0;
	/* OpenCSD asks for more to keep it, and would not notice that the process has changed. */
	size = (u32)MIN(MIN(size, WORD_SIZE), code.left);
	memcpy(bytes, code.at, size);
	return size;
}

static u32 word_at(const struct etm_path *path, u64 address)
{
	u32 word = 0;

	etm_path_read(path, address, &word, sizeof(word));
	return word;
}

static void take_branch(struct etm_path *path, u64 to, u32 more_moves)
{
	u32 moves = path->branch.moves;

	if (to && moves == (MOVE_BRANCH | MOVE_RETURN | MOVE_INTERRUPT)) {
		/* It starts a signal's handler, or another program. */
		if (!lane_awaits(&path->lane, to))
			lane_forget_calls(&path->lane);
		if ((word_at(path, to - WORD_SIZE) & SVC_MASK) == SVC)
			moves ^= MOVE_INTERRUPT | MOVE_SYSTEM;
	}
	lane_branch(&path->lane, path->branch.from, to, moves | more_moves, path->branch.size);
	path->branch.moves = 0;
}

void etm_path_end(struct etm_path *path, enum trace_fault fault)
{
	bool misses_branch = path->branch.moves && !path->branch.is_exception;

	if (path->branch.moves)
		take_branch(path, 0, MOVE_TRACE_END);
	else if (path->following)
		lane_branch(&path->lane, path->following, 0, MOVE_BRANCH | MOVE_TRACE_END, 0);
	if (fault && !(fault == FAULT_OVERFLOW && path->overflowed))
		lane_fault(&path->lane, fault, path->following, NULL);
	path->overflowed |= fault == FAULT_OVERFLOW;
	if (fault)
		synthesis_forget_all_calls(path->lane.synthesis);
	else if (misses_branch)
		lane_forget_calls(&path->lane);
	path->following = 0;
}

static void come_to(struct etm_path *path, u64 address)
{
	if (path->branch.moves) {
		take_branch(path, address, 0);
	} else if (address != path->following) {
		etm_path_end(path, 0);
		/* Code that cannot be read may call back, and its callers still wait. */
		if (!path->astray && !lane_awaits(&path->lane, address))
			lane_forget_calls(&path->lane);
		lane_branch(&path->lane, 0, address, MOVE_BRANCH | MOVE_TRACE_BEGIN, 0);
	}
	path->following = address;
}

static u32 moves_of(const ocsd_generic_trace_elem *range)
{
	u32 moves = MOVE_BRANCH | (range->last_instr_cond ? MOVE_CONDITIONAL : 0);

	if (range->last_i_type != OCSD_INSTR_BR && range->last_i_type != OCSD_INSTR_BR_INDIRECT)
		return 0;
	if (range->last_i_subtype == OCSD_S_INSTR_NONE)
		return moves;
	if (range->last_i_subtype == OCSD_S_INSTR_BR_LINK)
		return MOVE_BRANCH | MOVE_CALL;
	return MOVE_BRANCH | MOVE_RETURN |
	       (range->last_i_subtype == OCSD_S_INSTR_V8_ERET ? MOVE_INTERRUPT : 0);
}

static void take_range(struct etm_path *path, const ocsd_generic_trace_elem *range)
{
	u64 last = range->en_addr - range->last_instr_sz;
	u32 moves = moves_of(range);

	come_to(path, range->st_addr);
	path->astray = false;
	path->has_begun = true;
	if (cpumode_of_address(last) == PERF_RECORD_MISC_USER)
		path->lane.scene.comm =
			decoding_former_name(path->flow->decoding, &path->lane, last, path->since) ?:
				path->comm;
	for (u64 at = range->st_addr;
	     path->lane.synthesis->instructions && at <= last && at >= range->st_addr;) {
		lane_instruction(&path->lane, at, at == last ? moves : 0);
		at += range->isa == ocsd_isa_thumb2 && (u16)word_at(path, at) < FIRST_LONG_THUMB ?
			      WORD_SIZE / 2 :
			      WORD_SIZE;
	}
	path->following = range->en_addr;
	path->branch = (__typeof__(path->branch)){ last, range->last_instr_exec ? moves : 0,
						   range->last_instr_sz };
}

/* The element has the address to which the exception returns. A system call is just before it. */
static void take_exception(struct etm_path *path, const ocsd_generic_trace_elem *exception)
{
	u32 number = exception->exception_number;
	u64 resumption = exception->excep_ret_addr ? exception->en_addr : path->following;
	u32 moves = MOVE_BRANCH | MOVE_CALL;
	u8 size = 0;

	if (path->astray || !resumption)
		return;
	come_to(path, resumption);
	if (number == EXCEPTION_CALL)
		size = exception->isa == ocsd_isa_thumb2 ? WORD_SIZE / 2 : WORD_SIZE;
	moves |= number == EXCEPTION_CALL ? MOVE_SYSTEM : MOVE_INTERRUPT;
	if (number == EXCEPTION_IRQ || number == EXCEPTION_FIQ || number == EXCEPTION_SYSTEM_ERROR)
		moves |= MOVE_ASYNCHRONOUS;
	path->branch = (__typeof__(path->branch)){ resumption - size, moves, size, true };
}

/* The trace comes back to a missing binary again and again, which is said once for each stay. */
static void miss_code(struct etm_path *path, u64 address)
{
	struct binary *binary;

	code_at(path, address, &binary);
	if (path->branch.moves)
		take_branch(path, address, 0);
	if (!path->astray || path->unreadable != binary)
		lane_fault(&path->lane, FAULT_CODE, address,
			   was_replaced(path, address) ? "code that was replaced" :
			   binary		       ? binary->name :
							 NULL);
	path->unreadable = binary;
	path->astray = true;
	path->following = 0;
}

static void take_context(struct etm_path *path, const ocsd_pe_context *context)
{
	u64 config = path->unit->registers[ETM_CONFIG];
	s32 tid = path->lane.sample.tid;

	/* A thread's own ring needs no such help. */
	if (path->flow->stream->cpu < 0)
		return;
	if (config & ETM_THREADS_FROM_EL1 && context->ctxt_id_valid)
		tid = (s32)context->context_id;
	if ((config & ETM_THREADS_FROM_EL2) == ETM_THREADS_FROM_EL2 && context->vmid_valid)
		tid = (s32)context->vmid;
	if (tid == path->lane.sample.tid)
		return;
	etm_path_end(path, 0);
	etm_path_enter(path, tid);
}

void etm_path_take(struct etm_path *path, const ocsd_generic_trace_elem *element)
{
	switch (element->elem_type) {
	case OCSD_GEN_TRC_ELEM_INSTR_RANGE:
		take_range(path, element);
		break;
	case OCSD_GEN_TRC_ELEM_EXCEPTION:
		take_exception(path, element);
		break;
	case OCSD_GEN_TRC_ELEM_ADDR_NACC:
		miss_code(path, element->st_addr);
		break;
	case OCSD_GEN_TRC_ELEM_PE_CONTEXT:
		take_context(path, &element->context);
		break;
	case OCSD_GEN_TRC_ELEM_TRACE_ON:
		etm_path_end(path,
			     element->trace_on_reason == TRACE_ON_OVERFLOW ? FAULT_OVERFLOW : 0);
		path->overflowed = false;
		break;
	case OCSD_GEN_TRC_ELEM_NO_SYNC:
	case OCSD_GEN_TRC_ELEM_EO_TRACE:
		etm_path_end(path, element->unsync_eot_info == UNSYNC_BAD_PACKET ? FAULT_PACKET :
				   element->unsync_eot_info == UNSYNC_OVERFLOW	 ? FAULT_OVERFLOW :
										   0);
		/* A sink marks the place at which it has written over its oldest bytes. */
		if (element->elem_type == OCSD_GEN_TRC_ELEM_NO_SYNC && path->has_begun)
			synthesis_forget_all_calls(path->lane.synthesis);
		break;
	case OCSD_GEN_TRC_ELEM_I_RANGE_NOPATH:
	case OCSD_GEN_TRC_ELEM_ADDR_UNKNOWN:
		etm_path_end(path, FAULT_LOSS);
		break;
	default:
		break;
	}
}
