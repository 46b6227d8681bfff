#include "analysis/significance.h"

#include <math.h>

/* Beyond this, Student's distribution is as good as the normal one. */
#define MOST_FREEDOM 400
/* How many other functions' worth of evidence the usual noise counts for. */
#define MOST_BORROWED 2

/* The chance that Student's t lies further from zero; with no freedom given, a normal variable. */
static double tails(double t, u32 freedom)
{
	if (!freedom)
		return erfc(t / M_SQRT2);

	/* Abramowitz and Stegun, 26.7.3 and 26.7.4. */
	double angle = atan(t / sqrt(freedom)), cosine = cos(angle),
	       term = freedom % 2 ? cosine : 1, sum = 0;
	for (u32 power = freedom % 2; power + 2 <= freedom; power += 2) {
		sum += term;
		term *= cosine * cosine * (power + 1) / (power + 2);
	}
	return 1 - (freedom % 2 ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum);
}

static double critical_value(double chance, u32 freedom)
{
	double low = 1, high = 1e12;

	for (int i = 0; i < 24; i++) {
		double middle = sqrt(low * high);

		*(tails(middle, freedom) > chance ? &low : &high) = middle;
	}
	return high;
}

/* Satterthwaite's: only the part of a variance that is not sampling noise has been estimated. */
static u32 effective_freedom(double freedom, double variance, double known)
{
	double more = variance > known ? variance / (variance - known) : INFINITY;

	u32 whole = freedom * more * more > MOST_FREEDOM ? 0 : (u32)(freedom * more * more);

	/* Coarser where it matters little, as each value has to be worked out. */
	return whole - whole % (whole < 32 ? 1 : whole < 128 ? 16 : 128);
}

struct judge {
	const struct comparison *comparison;
	u32 first[3]; /* the first file of each side, and the end */
	u32 freedom;
	double *paces; /* by file: its total over the mean of its side */
	double common_margin; /* squared, and relative to a mean, for a single run */
	double usual_excess; /* the relative variance of a function beyond sampling and pace */
	double chance; /* of a false alarm, for one function */
	u32 borrowed;
	double criticals[MOST_FREEDOM + 1];
};

/* A function's runs on the two sides. */
struct summary {
	double mean[2], samples[2];
	double waited[2], waits[2],
		wait_variance[2]; /* the part of those off the CPU, and its noise */
	double period; /* of a sample on the CPU */
	double byte_interval; /* or 0 */
	/* The variance of a run as a part of the squared mean: as seen, and as sampling alone would
	 * give. */
	double seen, sampled;
};

static double runs_of(const struct judge *judge, int side)
{
	return judge->first[side + 1] - judge->first[side];
}

/* A large block counts as the samples that small ones of its size would have given. */
static double timer_samples(const struct summary *it, int side)
{
	if (it->byte_interval > 0)
		return it->mean[side] / it->byte_interval;
	return it->samples[side] - it->waits[side];
}

/* On a side without such samples, it is that of the other. */
static double timer_period(const struct summary *it, int side)
{
	return timer_samples(it, side) > 0 ?
		       (it->mean[side] - it->waited[side]) / timer_samples(it, side) :
		       it->period;
}

/* With `paced`, a run's general speed is taken out. */
static struct summary summarise(const struct judge *judge, const struct cost *costs, bool paced)
{
	struct summary it = { .byte_interval = (double)judge->comparison->byte_interval };
	double squares = 0, expected = 0, scale = 0, period = 0, samples = 0;

	for (int side = 0; side < 2; side++) {
		double runs = runs_of(judge, side);

		for (u32 file = judge->first[side]; file < judge->first[side + 1]; file++) {
			it.mean[side] += (double)costs[file].period / runs;
			it.samples[side] += (double)costs[file].samples / runs;
			it.waited[side] += (double)costs[file].waits.period / runs;
			it.waits[side] += (double)costs[file].waits.samples / runs;
			/* Several runs show how much their waits really vary. */
			it.wait_variance[side] += judge->freedom ? 0 : costs[file].waits.variance;
		}
		it.wait_variance[side] += least_wait_variance(it.waited[side]);
		for (u32 file = judge->first[side]; file < judge->first[side + 1]; file++)
			squares += pow((double)costs[file].period -
					       it.mean[side] * (paced ? judge->paces[file] : 1),
				       2);
		expected +=
			(runs - 1) * (timer_samples(&it, side) * pow(timer_period(&it, side), 2) +
				      it.wait_variance[side]);
		scale += (runs - 1) * it.mean[side] * it.mean[side];
		period += timer_samples(&it, side) * timer_period(&it, side);
		samples += timer_samples(&it, side);
	}
	it.period = samples > 0 ? period / samples : 0;
	it.seen = scale > 0 ? squares / scale : 0;
	it.sampled = scale > 0 ? expected / scale : 0;
	return it;
}

static bool is_tested(const struct judge *judge, const struct summary *it)
{
	double samples = 0;

	/* A wait counts as the samples that a timer would have taken of it. */
	for (int side = 0; side < 2; side++)
		samples += runs_of(judge, side) *
			   (timer_samples(it, side) + it->waited[side] / NS_PER_MS);
	return samples > LEAST_TESTED_SAMPLES - 0.5;
}

static void measure_noise(struct judge *judge, size_t *tested)
{
	const struct comparison *comparison = judge->comparison;
	struct summary total = summarise(judge, comparison->totals, false);
	double excess = 0, weight = 0;

	for (u32 file = 0; file < comparison->file_count; file++)
		judge->paces[file] = (double)comparison->totals[file].period /
				     MAX(total.mean[file >= judge->first[1]], 1);
	vector_foreach(row, &comparison->rows) {
		struct summary it = summarise(judge, (*row)->costs, true);

		if (!is_tested(judge, &it))
			continue;
		++*tested;
		if (it.waits[0] + it.waits[1] > 0)
			continue;
		/* Functions with few samples say little about it, and the heaviest must not say
		 * all. */
		double trust = it.sampled > 0 ? pow(1 / (it.sampled + 0.001), 2) : 0;
		excess += trust * (it.seen - it.sampled);
		weight += trust;
	}
	judge->usual_excess = weight > 0 ? MAX(excess / weight, 0) : 0;
	judge->borrowed = (u32)MIN(MAX(*tested, 1) - 1, MOST_BORROWED);
	judge->chance = FALSE_ALARM_RATE / 2 / (double)MAX(*tested, 1);
	/* The other half is for the pace, which is one draw for all functions. With single runs it
	 * is a reserve. */
	if (judge->freedom && total.seen > total.sampled)
		judge->common_margin =
			pow(critical_value(FALSE_ALARM_RATE / 2, judge->freedom), 2) *
			(total.seen - total.sampled);
}

/* Fieller's interval: the ratios r for which now - r * base is within its margin. The margins are
 * squared. */
static void bound_ratio(struct change *change, double base_margin, double now_margin)
{
	double a = change->base * change->base - base_margin, b = change->base * change->now,
	       c = change->now * change->now - now_margin;
	double root = sqrt(MAX(b * b - a * c, 0));

	change->low = c > 0 && b + root > 0 ? c / (b + root) : 0;
	change->high = a > 0 ? (b + root) / a : INFINITY;
	change->verdict = change->low > 1  ? VERDICT_MORE :
			  change->high < 1 ? VERDICT_LESS :
					     VERDICT_UNSURE;
}

/* Waits that come by chance on one side might have come on the other too. */
static double wait_variance(const struct summary *it, int side)
{
	return it->waits[side] > 0 ? it->wait_variance[side] : it->wait_variance[!side];
}

static struct change judge_costs(struct judge *judge, const struct cost *costs,
				 const struct change *total)
{
	struct summary it = summarise(judge, costs, true);
	struct change change = { NULL,		it.mean[0], it.mean[1], it.samples[0],
				 it.samples[1], 0,	    INFINITY,	100 };
	double excess = total ? MAX(it.seen - it.sampled, judge->usual_excess) : 0, margins[2];
	/* What other functions do on the CPU says nothing of a wait. */
	u32 borrowed = it.waits[0] + it.waits[1] > 0 ? 0 : judge->borrowed;
	u32 freedom = judge->freedom ? effective_freedom(judge->freedom * (1 + borrowed),
							 it.sampled + excess, it.sampled) :
				       0;
	double *critical = &judge->criticals[freedom];

	if (total)
		change.share = 100 * fmax(change.base / MAX(total->base, 1),
					  change.now / MAX(total->now, 1));
	if (!is_tested(judge, &it))
		return change;
	*critical = *critical > 0 ? *critical : critical_value(judge->chance, freedom);
	for (int side = 0; side < 2; side++) {
		double runs = runs_of(judge, side), squared_mean = it.mean[side] * it.mean[side];
		double period = timer_period(&it, side);
		/* Counts vary as Poisson's do. One more sample allows for a side that has few, or
		 * none. */
		double variance = (timer_samples(&it, side) + 1 / runs) * period * period +
				  wait_variance(&it, side) + excess * squared_mean;

		margins[side] =
			(*critical * *critical * variance + judge->common_margin * squared_mean) /
			runs;
	}
	bound_ratio(&change, margins[0], margins[1]);
	return change;
}

static int compare_changes(const void *left, const void *right)
{
	const struct change *a = left, *b = right;

	return COMPARE(MIN(b->verdict, VERDICT_MORE), MIN(a->verdict, VERDICT_MORE)) ?:
		       COMPARE(fabs(b->now - b->base), fabs(a->now - a->base))	     ?:
		       COMPARE(a->row->order, b->row->order);
}

void judgement_make(struct judgement *judgement, const struct comparison *comparison, u32 base_runs)
{
	AUTO_FREE double *paces = NEW_ARRAY(double, comparison->file_count);
	struct judge judge = { comparison,
			       { 0, base_runs, comparison->file_count },
			       comparison->file_count - 2,
			       paces };

	*judgement = (struct judgement){ base_runs, comparison->file_count - base_runs };
	measure_noise(&judge, &judgement->tested);
	judgement->total = judge_costs(&judge, comparison->totals, NULL);
	judgement->passed = judgement->total;
	for (u32 file = 0; file < comparison->file_count; file++)
		judgement->is_filtered |=
			comparison->passed[file].period != comparison->totals[file].period;
	if (judgement->is_filtered)
		judgement->passed = judge_costs(&judge, comparison->passed, &judgement->total);
	vector_foreach(row, &comparison->rows) {
		struct change change = judge_costs(&judge, (*row)->costs, &judgement->total);

		change.row = *row;
		vector_add(&judgement->changes, change);
	}
	vector_sort(&judgement->changes, compare_changes);
}

void judgement_free(struct judgement *judgement)
{
	vector_free(&judgement->changes);
}
