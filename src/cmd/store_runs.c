#include "cmd/store_runs.h"

#include "base/text.h"
#include "store/schema.h"

/* Each takes queries of its own, and more would add little. */
#define MOST_RUNS 10
#define ENOUGH_HOSTS 3

struct side {
	const char *name;
	struct question question;
	struct coverage coverage;
	text_vector hosts;
};

static struct question *add_run(struct store_runs *runs, const struct side *side)
{
	vector_add(&runs->all,
		   (struct store_run){ .title = format_text("the %s side", side->name) });
	question_copy(&vector_last(&runs->all)->question, &side->question);
	return &vector_last(&runs->all)->question;
}

static void cut_by_host(struct store_runs *runs, const struct side *side)
{
	for (size_t run = 0; run < MIN(side->hosts.count, MOST_RUNS); run++) {
		struct condition *hosts = question_restrict(add_run(runs, side), LABEL_HOST);

		for (size_t i = run; i < side->hosts.count; i += MOST_RUNS)
			vector_add(&hosts->values, copy_text(side->hosts.items[i]));
	}
}

/* A stretch in which little was watched goes with its neighbour. */
static struct error *cut_by_time(struct store_runs *runs, struct store *store,
				 const struct side *side)
{
	const struct coverage *all = &side->coverage;
	u64 seconds = all->last + 1 - all->first, count = MIN(all->intervals, MOST_RUNS);
	struct question part = side->question;
	struct question *last = NULL;

	part.since = MAX(all->first, part.since);
	for (u64 i = 1; i <= count; i++) {
		struct coverage own = { 0 };

		part.until = all->first + seconds * i / count;
		if (part.until > part.since)
			TRY(question_cover(store, &part, &own));
		if (own.milliseconds * count * 2 < all->milliseconds && (last || i < count))
			continue;
		last = add_run(runs, side);
		last->since = part.since;
		part.since = last->until = part.until;
	}
	if (last)
		last->until = all->last + 1;
	return NULL;
}

static struct error *look_at(struct store *store, const struct store_runs *runs, const char *event,
			     struct side *side)
{
	AUTO_FREE char *title = format_text("the %s side", side->name);

	TRY(store_check_labels(&side->question, &runs->labels));
	TRY(store_choose_event(store, &side->question, event, title, runs->notices));
	TRY(question_cover(store, &side->question, &side->coverage));
	if (!side->coverage.intervals)
		return error_new("the store has nothing for the %s side. `sear store labels` shows "
				 "its labels, and `sear store stats` its times.",
				 side->name);
	return question_values(store, &side->question, LABEL_HOST, &side->hosts);
}

static struct error *plan(struct store_runs *runs, const struct store_settings *common,
			  const struct side_settings *settings, bool cuts, struct side *sides)
{
	SCOPED(store_address_free) struct store_address address = { 0 };
	SCOPED(store_close) struct store store = { 0 };

	TRY(store_address_parse(common->name, &address));
	TRY(store_open(&store, &address, STORE_EXISTING));
	TRY(store_label_names(&store, &runs->labels));
	for (int i = 0; i < 2; i++) {
		TRY(store_settings_parse(common, &sides[i].question));
		TRY(store_settings_parse(&(struct store_settings){ .where = settings->where[i] },
					 &sides[i].question));
		TRY(look_at(&store, runs,
			    i ? store_chosen_event(&sides[0].question) : common->event, &sides[i]));
	}

	size_t hosts = MIN(sides[0].hosts.count, sides[1].hosts.count);
	bool by_host =
		settings->runs ? !strcasecmp(settings->runs, "hosts") : hosts >= ENOUGH_HOSTS;
	if (by_host && !hosts)
		return error_new("one side has no label " LABEL_HOST ". Use --runs intervals.");
	runs->kind = by_host ? "hosts" : "intervals";
	for (int i = 0; i < 2; i++) {
		runs->base_count = (u32)runs->all.count;
		if (!cuts)
			add_run(runs, &sides[i]);
		else if (by_host)
			cut_by_host(runs, &sides[i]);
		else
			TRY(cut_by_time(runs, &store, &sides[i]));
	}
	return NULL;
}

struct error *store_runs_plan(struct store_runs *runs, const struct store_settings *store,
			      const struct side_settings *settings, bool cuts)
{
	struct side sides[2] = { { "base" }, { "new" } };

	if (!settings->where[0].count || !settings->where[1].count)
		return error_usage(
			"say which samples of the store are which, with --base-where and "
			"--new-where");
	if (settings->runs && (!cuts || !text_matches_whole("hosts|intervals", settings->runs)))
		return error_usage("--runs takes hosts or intervals, and goes with --stats");

	struct error *error = plan(runs, store, settings, cuts, sides);
	for (int i = 0; i < 2; i++) {
		question_free(&sides[i].question);
		text_vector_free(&sides[i].hosts);
	}
	return error;
}

void store_runs_free(struct store_runs *runs)
{
	vector_foreach(run, &runs->all) {
		question_free(&run->question);
		free(run->title);
	}
	vector_free(&runs->all);
	text_vector_free(&runs->labels);
}
