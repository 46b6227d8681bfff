#include "store/upkeep.h"

#include "base/clock.h"
#include "base/memory.h"
#include "store/engine.h"
#include "store/question.h"

#include <unistd.h>

#define CHECK_US 100000
#define MOST_CHECKS 600

struct error *store_measure(struct store *store, struct store_figures *figures)
{
	const char *database = store->database;
	struct coverage all;

	TRY(question_cover(store, &(struct question){ 0 }, &all));
	*figures = (struct store_figures){ all.first, all.end,	all.intervals,
					   all.taken, all.lost, all.dropped };
	TRY(store_numbers(store, &figures->hosts, 1,
			  "SELECT count(DISTINCT value) FROM %s.labels WHERE name = '" LABEL_HOST
			  "'",
			  database));
	TRY(store_numbers(store, &figures->rows, 1, "SELECT count(*) FROM %s.samples", database));
	TRY(store_numbers(store, &figures->stacks, 1, "SELECT count(DISTINCT id) FROM %s.stacks",
			  database));
	TRY(store_numbers(store, &figures->locations, 1,
			  "SELECT count(DISTINCT id) FROM %s.locations", database));
	return store->engine->measure(store, &figures->bytes);
}

static u64 today(void)
{
	return clock_ns(CLOCK_REALTIME) / NS_PER_SECOND / SECONDS_PER_DAY;
}

static struct error *remove_old(struct store *store, enum table_number number, bool waits)
{
	const struct store_table *table = &store_tables[number];
	u64 day = today() - MIN(store->kept_days, today()), left;
	AUTO_FREE char *old = table_defines(number) ?
				      format_text("day < %llu", day) :
				      format_text("time < %llu", day * SECONDS_PER_DAY);

	for (int checks = 0; checks < MOST_CHECKS; checks++) {
		TRY(store_numbers(store, &left, 1, "SELECT count(*) FROM %s.%s WHERE %s",
				  store->database, table->name, old));
		if (left && !checks)
			TRY(store->engine->remove(store, table, old));
		if (!left || !waits)
			return NULL;
		usleep(checks ? CHECK_US : 0);
	}
	return error_new("the store %s is still removing old rows of %s. Run this again later for "
			 "the other tables.",
			 store->address->name, table->name);
}

/* What refers to a row goes before it. */
struct error *store_trim(struct store *store, bool waits)
{
	AUTO_FREE char *day = format_text("%llu", today());

	TRY(store_set(store, "trimmed_on", day));
	for (enum table_number table = TABLE_META; table--;)
		TRY(remove_old(store, table, waits));
	return NULL;
}

struct error *store_trim_if_due(struct store *store)
{
	return store->kept_days && store->trimmed_on < today() ? store_trim(store, false) : NULL;
}
