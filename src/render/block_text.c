#include "render/block_text.h"

#include "profile/table.h"
#include "render/heading.h"

#define RANGE_WIDTH 70

static char *range_of(const struct block_cycles *block)
{
	if (*block->first->file && *block->last->file)
		return format_text("[%s -> %s]", block->first->line, block->last->line);
	return format_text("[%7llx -> %7llx]", block->first->location->offset,
			   block->last->location->offset);
}

static void print_titles(struct output *out, const char *const *titles, const int *widths)
{
	for (int line = 0; line < 2; line++) {
		for (size_t i = 0; titles[i]; i++) {
			output_text(out, i ? "  " : "# ");
			if (line)
				output_repeat(out, '.', abs(widths[i]));
			else
				output_padded(out, titles[i], widths[i]);
		}
		output_char(out, '\n');
	}
	output_text(out, "#\n");
}

static void print_block(struct output *out, const struct block_cycles *block, u64 cycles, u64 means)
{
	AUTO_FREE char *range = range_of(block);
	AUTO_FREE char *sum =
		block->cycles >= 1000000 ? format_text("%.1fM", (double)block->cycles / 1e6) :
		block->cycles >= 1000	 ? format_text("%.1fK", (double)block->cycles / 1e3) :
					   format_text("%llu", block->cycles);

	output_printf(out, "  %14.2f%%  %14s  %10.2f%%  %10llu  %*s  %20s\n",
		      percent_of(block->cycles, cycles), sum,
		      percent_of(block_mean_cycles(block), means), block_mean_cycles(block),
		      RANGE_WIDTH, range, block->first->location->dso->name);
}

void block_cycles_print(struct output *out, const struct profile *profile, u32 event,
			const block_cycles_vector *blocks, double least_percent, bool quiet)
{
	u64 cycles = 0, means = 0, runs = 0;

	vector_foreach(block, blocks) {
		cycles += block->cycles;
		means += block_mean_cycles(block);
		runs += block->runs;
	}
	if (!quiet) {
		output_text(out, "# ");
		heading_print_samples(out, &profile->header, (struct event_range){ event, 1 },
				      runs);
		output_printf(out, "\n# Event count (approx.): %llu\n#\n", runs);
		print_titles(out,
			     (const char *[]){ "Sampled Cycles%", "Sampled Cycles", "Avg Cycles%",
					       "Avg Cycles", "[Program Block Range]",
					       "Shared Object", NULL },
			     (const int[]){ 15, 14, 11, 10, RANGE_WIDTH, 20 });
	}
	vector_foreach(block, blocks)
		if (percent_of(block->cycles, cycles) >= least_percent)
			print_block(out, block, cycles, means);
}

struct block_change {
	const struct block_cycles *block;
	double share; /* of its function, among the baseline's samples */
	s64 cycles;
};

static int compare_changes(const void *left, const void *right)
{
	const struct block_change *a = left, *b = right;

	return COMPARE(b->share, a->share) ?:
	       strcmp(a->block->first->location->symbol->name, b->block->first->location->symbol->name) ?:
	       COMPARE(llabs(b->cycles), llabs(a->cycles)) ?: COMPARE(a->block, b->block);
}

/* By symbol; and the total, at 0. */
static void sum_periods(const struct profile *profile, u32 event, struct pair_map *periods)
{
	vector_foreach(tally, &profile->tallies) {
		const struct location *at = profile->frames.items[tally->self].location;
		u64 keys[] = { 0, at && at->symbol ? KEY(at->symbol) : 1 };

		for (size_t i = 0;
		     tally->period && tally->context->event == event && i < ARRAY_SIZE(keys); i++)
			pair_map_set(periods, keys[i], 0,
				     pair_map_get(periods, keys[i], 0).number + tally->period);
	}
}

void block_cycles_print_changes(struct output *out, const struct profile *base, u32 event,
				const block_cycles_vector *before, const block_cycles_vector *after,
				bool quiet)
{
	SCOPED(hash_index_free) struct hash_index later = { 0 };
	SCOPED(pair_map_free) struct pair_map periods = { 0 };
	AUTO_VECTOR(struct block_change) changes = { 0 };

	sum_periods(base, event, &periods);
	vector_foreach(block, after)
		hash_index_add(&later, block_cycles_hash(block), block);
	vector_foreach(block, before) {
		struct hash_probe probe = hash_probe(&later, block_cycles_hash(block));
		u64 period = pair_map_get(&periods, KEY(block->first->location->symbol), 0).number;
		const struct block_cycles *other;

		while ((other = hash_next(&probe)) && !block_cycles_match(block, other))
			;
		if (other)
			vector_add(&changes,
				   (struct block_change){
					   block,
					   percent_of(period, pair_map_get(&periods, 0, 0).number),
					   (s64)(block_mean_cycles(other) -
						 block_mean_cycles(block)) });
	}
	vector_sort(&changes, compare_changes);
	if (!quiet) {
		output_printf(out, "# Event '%s'\n#\n", base->header.events.items[event]->name);
		print_titles(out,
			     (const char *[]){ "Baseline", "[Program Block Range] Cycles Diff",
					       "Shared Object", "Symbol", NULL },
			     (const int[]){ 8, RANGE_WIDTH, -20, -6 });
	}
	vector_foreach(change, &changes) {
		const struct location *at = change->block->first->location;
		AUTO_FREE char *range = range_of(change->block);

		output_printf(out, "  %7.2f%%  %*s %4lld  %-20s  [%c] %s\n", change->share,
			      RANGE_WIDTH - 5, range, change->cycles, at->dso->name,
			      change->block->first->cpumode == PERF_RECORD_MISC_KERNEL ? 'k' : '.',
			      at->symbol->name);
	}
}
