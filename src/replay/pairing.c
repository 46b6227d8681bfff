#include "replay/pairing.h"

static void *enlist(struct pairing *pairing, struct paired_thread *thread)
{
	pair_map_set_pointer(&pairing->by_id, (u32)thread->tid, 0, thread);
	return vector_add(&pairing->threads, thread);
}

static void free_thread(const struct pairing *pairing, struct paired_thread *thread)
{
	if (pairing->release)
		pairing->release(thread);
	free(thread);
}

void *pairing_add(struct pairing *pairing, s32 tid)
{
	struct paired_thread *thread = allocate(1, pairing->thread_size);

	thread->tid = tid;
	return enlist(pairing, thread);
}

void pairing_exit(struct pairing *pairing, struct paired_thread *thread, u64 time)
{
	thread->exited = time ?: 1;
	pairing->next_sweep = pairing->next_sweep ?: time + PAIRING_GRACE;
}

/* The tables are made anew, so they shrink too. That is done at most once in a grace period. */
void pairing_forget(struct pairing *pairing, u64 now)
{
	if (!pairing->next_sweep || now < pairing->next_sweep)
		return;

	struct pairing old = *pairing;

	*pairing = (struct pairing){ old.thread_size, old.release };
	vector_foreach(each, &old.threads) {
		u64 exited = (*each)->exited;

		if (exited && exited + PAIRING_GRACE <= now) {
			free_thread(pairing, *each);
			continue;
		}
		enlist(pairing, *each);
		if (exited)
			pairing->next_sweep = now + PAIRING_GRACE;
	}
	vector_free(&old.threads);
	pair_map_free(&old.by_id);
}

void pairing_free(struct pairing *pairing)
{
	vector_foreach(thread, &pairing->threads)
		free_thread(pairing, *thread);
	vector_free(&pairing->threads);
	pair_map_free(&pairing->by_id);
}
