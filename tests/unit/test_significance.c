/* A seeded simulation of runs with known costs. It prints the rates that docs/comparing.md gives.
 */
#include "analysis/significance.h"
#include "unit.h"

#include <math.h>

#define TRIALS 1000
#define PERIOD 250000
#define WATCHED_SAMPLES 2000

struct world {
	u32 functions, runs; /* on each side */
	double pace_noise, own_noise; /* relative deviations of a run, and of a function in it */
	double rise; /* of the first function */
};

static double normal(unsigned short *seed)
{
	double radius = sqrt(-2 * log(1 - erand48(seed)));

	return radius * cos(2 * M_PI * erand48(seed));
}

static u64 poisson(unsigned short *seed, double mean)
{
	u64 count = 0;

	if (mean > 40)
		return (u64)llround(mean + sqrt(mean) * normal(seed));
	double left = exp(mean);

	while ((left *= erand48(seed)) > 1)
		count++;
	return count;
}

static void run_once(struct comparison *comparison, const struct world *world, u32 file,
		     unsigned short *seed)
{
	double pace = exp(world->pace_noise * normal(seed));

	comparison->totals[file] = (struct cost){ 0 };
	for (u32 i = 0; i < world->functions; i++) {
		double mean = i ? 5000.0 / i :
				  WATCHED_SAMPLES * (file < world->runs ? 1 : 1 + world->rise);
		u64 samples = poisson(seed, mean * pace * exp(world->own_noise * normal(seed)));

		comparison->rows.items[i]->costs[file] = (struct cost){ samples * PERIOD, samples };
		comparison->totals[file].period += samples * PERIOD;
		comparison->totals[file].samples += samples;
	}
}

/* How often any function gets a verdict, or with a rise, how often that one is found. */
static double verdict_rate(struct world world)
{
	SCOPED(comparison_free) struct comparison comparison = { .file_count = 2 * world.runs };
	unsigned short seed[3] = { 1, 2, 3 };
	int count = 0;

	comparison.totals = ARENA_ARRAY(&comparison.pool.arena, struct cost, comparison.file_count);
	comparison.passed = comparison.totals;
	for (u32 i = 0; i < world.functions; i++)
		vector_add(&comparison.rows,
			   arena_allocate(&comparison.pool.arena,
					  sizeof(struct compared_row) +
						  comparison.file_count * sizeof(struct cost)));
	for (int trial = 0; trial < TRIALS; trial++) {
		SCOPED(judgement_free) struct judgement judgement;
		bool found = false;

		for (u32 file = 0; file < comparison.file_count; file++)
			run_once(&comparison, &world, file, seed);
		judgement_make(&judgement, &comparison, world.runs);
		vector_foreach(change, &judgement.changes)
			found |= world.rise > 0 ? change->row == comparison.rows.items[0] &&
							  change->verdict == VERDICT_MORE :
						  change->verdict >= VERDICT_MORE;
		count += found;
	}
	print_message(
		"%3u functions, %u runs a side, noise %.0f%% and %.0f%%, rise %.0f%%: %.1f%%\n",
		world.functions, world.runs, 100 * world.pace_noise, 100 * world.own_noise,
		100 * world.rise, 100.0 * count / TRIALS);
	return (double)count / TRIALS;
}

static const struct world worlds[] = {
	{ 1, 1 },
	{ 200, 1 },
	{ 200, 3 },
	{ 3, 3, 0.02, 0.01 },
	{ 200, 3, 0.02, 0.01 },
	{ 200, 8, 0.05, 0.03 },
};

TEST(equal_profiles_seldom_differ)
{
	const struct world rough[] = { { 200, 2, 0.05, 0.03 },
				       { 200, 3, 0.1, 0.1 },
				       { 3, 3, 0, 0.1 } };

	for (size_t i = 0; i < ARRAY_SIZE(worlds); i++)
		assert_true(verdict_rate(worlds[i]) <= 0.05);
	for (size_t i = 0; i < ARRAY_SIZE(rough); i++)
		assert_true(verdict_rate(rough[i]) <= 0.05);
}

TEST(a_fifth_more_is_found)
{
	for (size_t i = 0; i < ARRAY_SIZE(worlds); i++) {
		struct world risen = worlds[i];

		risen.rise = 0.2;
		assert_true(verdict_rate(risen) >= 0.95);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(equal_profiles_seldom_differ),
		cmocka_unit_test(a_fifth_more_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
