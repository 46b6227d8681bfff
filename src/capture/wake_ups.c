#include "capture/wake_ups.h"

#include "base/text.h"
#include "capture/stand_ins.h"
#include "perfdata/hidden_frames.h"

/* In the flags that every tracepoint's sample has: in a hard or soft interrupt, or an NMI. */
#define FLAGS_OFFSET 2
#define IN_INTERRUPT 0x58

/* Its place among USER_REGISTERS. */
#if defined(__x86_64__)
#define FIRST_ARGUMENT 5
#else
#define FIRST_ARGUMENT 0
#endif

s32 wake_up_thread(const struct selector *selector, const struct sample *sample)
{
	struct cursor raw = sample->extra.raw;

	cursor_bytes(&raw, selector->woken_offset);
	return (s32)cursor_u32(&raw);
}

bool wake_up_chain(const struct sample *sample, const struct scene *scene, bool has_exited,
		   u64_vector *chain)
{
	struct cursor raw = sample->extra.raw;
	/* An interrupt has nothing to do with what it has interrupted. */
	bool in_interrupt =
		!sample->tid || (raw.left > FLAGS_OFFSET && raw.at[FLAGS_OFFSET] & IN_INTERRUPT);
	bool has_stack = !in_interrupt && !has_exited && scene->comm;

	if (has_stack && !sample_has(sample, PERF_SAMPLE_CALLCHAIN))
		return false;
	chain->count = 0;
	for (u64 i = 0; has_stack && i < sample->chain_length; i++)
		vector_add(chain, sample->chain[i]);
	vector_add(chain, (u64)PERF_CONTEXT_KERNEL);
	/* A thread of the kernel's has no frames either. */
	if (chain->count == 1)
		vector_add(chain, stand_in_address(in_interrupt ? BY_INTERRUPT :
						   has_exited	? BY_EXIT :
								  BY_STRANGER));
	vector_add(chain, stand_in_address(WOKEN_BY));
	return true;
}

u64 futex_at_switch(const struct sample *sample, const struct scene *scene)
{
	const struct sample_registers *registers = &sample->extra.user_registers;

	for (u64 i = 1; registers->abi == PERF_SAMPLE_REGS_ABI_64 && i < sample->chain_length &&
			sample->chain[i] != USER_MARKER && sample->chain[0] != USER_MARKER;
	     i++) {
		const struct site *site =
			scene_resolve(scene, PERF_RECORD_MISC_KERNEL, sample->chain[i]);

		if (site && site->symbol && text_ends(site->symbol->name, "sys_futex"))
			return registers->values[FIRST_ARGUMENT];
	}
	return 0;
}
