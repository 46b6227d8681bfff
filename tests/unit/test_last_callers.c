#include "unit.h"
#include "unwind/last_callers.h"

#define BASE 0x7000
#define FRAMES 4
#define MOST 16

/* Each frame has two words: its caller's frame pointer, and then its return address. */
struct thread {
	u64 words[2 * FRAMES];
	struct last_callers last;
	u64 found[MOST];
	size_t steps; /* that the last sample took */
};

static const struct space *const space = (const void *)BASE;

static struct thread thread_new(void)
{
	return (struct thread){ { 10, 11, 20, 21, 30, 31, 40, 41 } };
}

/* Gives the number of frames. */
static size_t sample(struct thread *thread, const struct space *in, size_t copied, size_t most)
{
	struct stack_region region = { BASE, copied * 16, (const u8 *)thread->words };
	u64_vector found = { thread->found, 0, MOST };

	last_callers_begin(&thread->last, in);
	for (thread->steps = 0; thread->steps < MIN(copied, most);) {
		const u64 *words = &thread->words[2 * thread->steps++];
		struct reached_frame frame = {
			BASE + 16 * thread->steps, words[1], words[0], words[1] - 1, 8, 16
		};

		found.items[found.count++] = frame.address;
		if (last_callers_meet(&thread->last, &frame, &region, &found, most))
			return found.count;
	}
	if (found.count == FRAMES)
		last_callers_keep_run(&thread->last, false);
	return found.count;
}

static void assert_whole_after(struct thread *thread, const struct space *in, size_t steps)
{
	memset(thread->found, 0, sizeof(thread->found));
	assert_int_equal(sample(thread, in, FRAMES, MOST), FRAMES);
	assert_int_equal(thread->steps, steps);
	for (size_t i = 0; i < FRAMES; i++)
		assert_int_equal(thread->found[i], thread->words[2 * i + 1] - 1);
}

TEST(steps_are_taken_up_to_the_last_word_that_has_changed)
{
	for (size_t word = 0; word < 2UL * FRAMES; word++) {
		struct thread thread = thread_new();

		assert_whole_after(&thread, space, FRAMES);
		assert_whole_after(&thread, space, 1);
		thread.words[word] += 100;
		assert_whole_after(&thread, space, MIN(word / 2 + 2, FRAMES));
		assert_whole_after(&thread, space, 1);
		last_callers_free(&thread.last);
	}
}

TEST(another_space_has_other_rules)
{
	struct thread thread = thread_new();

	assert_whole_after(&thread, space, FRAMES);
	assert_whole_after(&thread, NULL, FRAMES);
	last_callers_free(&thread.last);
}

TEST(frames_past_the_copy_or_the_limit_are_not_added)
{
	struct thread thread = thread_new();

	assert_whole_after(&thread, space, FRAMES);
	assert_int_equal(sample(&thread, space, FRAMES - 1, MOST), FRAMES - 1);
	assert_int_equal(sample(&thread, space, FRAMES, FRAMES - 1), FRAMES - 1);
	assert_whole_after(&thread, space, 1);
	last_callers_free(&thread.last);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(steps_are_taken_up_to_the_last_word_that_has_changed),
		cmocka_unit_test(another_space_has_other_rules),
		cmocka_unit_test(frames_past_the_copy_or_the_limit_are_not_added),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
