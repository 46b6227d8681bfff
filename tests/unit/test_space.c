#include "replay/space.h"
#include "unit.h"

#define SIZE 200
#define STEPS 400

/* Every state, old ones too, must match a plain array that has been through the same changes. */
TEST(every_state_matches_a_model)
{
	static u64 model[STEPS][SIZE];
	const struct space *states[STEPS] = { NULL };
	SCOPED(arena_free) struct arena arena = { 0 };
	unsigned seed = 1;

	for (u64 step = 1; step < STEPS; step++) {
		u64 start = (u64)rand_r(&seed) % SIZE, length = 1 + (u64)rand_r(&seed) % 30;
		u64 end = MIN(start + length, SIZE);
		bool unmap = step % 5 == 0;

		states[step] = unmap ? space_unmap(&arena, states[step - 1], start, end) :
				       space_map(&arena, states[step - 1],
						 (struct mapping){ start, end, step * 1000, NULL });
		memcpy(model[step], model[step - 1], sizeof(model[step]));
		for (u64 at = start; at < end; at++)
			model[step][at] = unmap ? 0 : step * 1000 + at - start;
	}
	for (u64 step = 0; step < STEPS; step++) {
		for (u64 at = 0; at < SIZE; at++) {
			const struct mapping *mapping = space_find(states[step], at);

			assert_int_equal(mapping ? mapping_offset(mapping, at) : 0,
					 model[step][at]);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(every_state_matches_a_model) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
