#include "analysis/syscall_sums.h"

#include "base/text.h"

static struct caller_sums *thread_for(struct syscall_sums *sums, s32 tid, const char *comm)
{
	struct caller_sums *thread = pair_map_get(&sums->by_id, (u32)tid, 0).pointer;

	if (!thread) {
		thread = NEW(struct caller_sums);
		thread->tid = tid;
		pair_map_set_pointer(&sums->by_id, (u32)tid, 0, vector_add(&sums->threads, thread));
	}
	if (!thread->comm || !text_equal(thread->comm, comm)) {
		free(thread->comm);
		thread->comm = copy_text(comm);
	}
	return thread;
}

void syscall_sums_count_event(struct syscall_sums *sums, s32 tid, const char *comm)
{
	thread_for(sums, tid, comm)->events++;
	sums->events++;
}

void syscall_sums_add(struct syscall_sums *sums, const struct system_call *call)
{
	struct caller_sums *thread = thread_for(sums, call->tid, call->comm);
	u64 place = pair_map_get(&sums->places, KEY(thread), (u64)call->span.kind).number;

	if (!place) {
		vector_add(&thread->calls, (struct call_sums){ call->span.kind });
		place = thread->calls.count;
		pair_map_set(&sums->places, KEY(thread), (u64)call->span.kind, place);
	}
	spread_add(&vector_at(&thread->calls, place - 1)->durations, span_length(call->span));
	vector_at(&thread->calls, place - 1)->errors += syscall_failed(call->result);
}

static int compare_sums(const void *left, const void *right)
{
	const struct call_sums *a = left, *b = right;

	return COMPARE(b->durations.sum, a->durations.sum) ?: COMPARE(a->number, b->number);
}

static int compare_callers(const void *left, const void *right)
{
	const struct caller_sums *a = *(struct caller_sums *const *)left,
				 *b = *(struct caller_sums *const *)right;

	return COMPARE(a->events, b->events) ?: COMPARE(a->tid, b->tid);
}

void syscall_sums_sort(struct syscall_sums *sums)
{
	vector_sort(&sums->threads, compare_callers);
	vector_foreach(thread, &sums->threads)
		vector_sort(&(*thread)->calls, compare_sums);
}

static void free_thread(struct caller_sums *thread)
{
	vector_free(&thread->calls);
	free(thread->comm);
	free(thread);
}

void syscall_sums_free(struct syscall_sums *sums)
{
	vector_free_all(&sums->threads, free_thread);
	pair_map_free(&sums->by_id);
	pair_map_free(&sums->places);
}
