#include "capture/thinning.h"
#include "unit.h"

#define STRIDE 4
#define SAMPLES 40000

TEST(every_phase_of_a_regular_beat_keeps_its_weight)
{
	const struct event event = { .attr = { .freq = 1,
					       .sample_freq = 1000,
					       .sample_type =
						       PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD } };
	const struct thinning thinning = { 2 };
	u64 weights[STRIDE] = { 0 }, sum = 0;

	for (u64 i = 0; i < SAMPLES; i++)
		weights[i % STRIDE] += thinning_weigh(
			&thinning, &(struct sample){ .event = &event, .time = i * 1000000 });
	for (size_t i = 0; i < STRIDE; i++) {
		assert_in_range(weights[i], 9000, 11000);
		sum += weights[i];
	}
	assert_int_equal(sum, SAMPLES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_phase_of_a_regular_beat_keeps_its_weight),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
