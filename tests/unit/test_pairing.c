#include "replay/pairing.h"
#include "unit.h"

struct counted {
	struct paired_thread paired;
	size_t *released;
};

static void count_release(void *thread)
{
	++*((struct counted *)thread)->released;
}

TEST(a_span_needs_both_ends_in_order)
{
	struct span open = { 0 };

	assert_false(span_is_whole(span_end(&open, 10)));
	assert_false(span_is_whole(span_begin(&open, 1, 20)));

	struct span first = span_begin(&open, 2, 50);
	assert_int_equal(first.kind, 1);
	assert_int_equal(span_length(first), 30);
	assert_int_equal(span_length(span_end(&open, 49)), 0);
	assert_false(span_is_whole(span_end(&open, 60)));
}

TEST(only_the_living_and_the_recently_ended_are_kept)
{
	SCOPED(pairing_free) struct pairing pairing = { sizeof(struct counted), count_release };
	const u64 step = PAIRING_GRACE / 100;
	const s32 last = 5000;
	static size_t released;

	for (s32 tid = 1; tid <= last; tid++) {
		struct counted *thread = pairing_thread(&pairing, tid);
		u64 now = (u64)tid * step;

		thread->released = &released;
		span_begin(&thread->paired.open, tid, now);
		if (tid > 2)
			pairing_exit(&pairing, &thread->paired, now);
		pairing_forget(&pairing, now);
		assert_in_range(pairing.threads.count, 1, 2 + 200);
		assert_non_null(pairing_find(&pairing, MAX(tid - 99, 1)));
	}
	((struct paired_thread *)pairing_find(&pairing, last))->exited = 0;
	pairing_forget(&pairing, (u64)last * step + 2 * PAIRING_GRACE);
	assert_int_equal(pairing.threads.count, 3);
	assert_int_equal(released, last - 3);
	assert_in_range(pairing.by_id.mask, 1, 15);
	assert_null(pairing_find(&pairing, last - 1));
	assert_int_equal(((struct paired_thread *)pairing_find(&pairing, 2))->open.start, 2 * step);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_span_needs_both_ends_in_order),
		cmocka_unit_test(only_the_living_and_the_recently_ended_are_kept),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
