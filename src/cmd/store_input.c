#include "cmd/store_input.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/quote.h"
#include "base/text.h"
#include "store/answer.h"
#include "store/schema.h"

#define SETTINGS struct store_settings

const struct option store_name_options[] = {
	TEXT(0, "store", name, "PATH|URL", "a fleet's store: an SQLite file, or ClickHouse"),
	{ 0 },
};

const struct option store_options[] = {
	{ OPTION_TABLE, .table = store_name_options },
	OPTION(LIST, 0, "where", where, "LABEL=VALUE", "of a store, only this; also with !="),
	TEXT(0, "since", since, "TIME", "of a store, only from 2h ago, say, or '2024-05-17 14:00'"),
	TEXT(0, "until", until, "TIME", "and only up to this time"),
	{ 0 },
};

/* A command may open a store many times, and the environment has its account only at first. */
static const char *take_secret(const char *variable, char **kept)
{
	const char *value = getenv(variable);

	if (value && *value && !*kept)
		*kept = copy_text(value);
	unsetenv(variable);
	return *kept;
}

static struct error *read_account(const char *path, struct store_address *address)
{
	AUTO_FREE char *text = file_read(path, NULL);
	char *rest = text, *line;

	if (!text)
		return error_system("cannot read %s, given in SEAR_STORE_CREDENTIALS", path);
	while ((line = text_next_line(&rest)) && !line[strspn(line, " \t")])
		;
	if (!line || !strchr(line, ':'))
		return error_new(
			"%s, given in SEAR_STORE_CREDENTIALS, must have a line USER:PASSWORD",
			path);
	address->user = copy_text(text_trim(strsep(&line, ":")));
	address->password = copy_text(line);
	return NULL;
}

struct error *store_address_parse(const char *name, struct store_address *address)
{
	static char *kept_user, *kept_password;
	const char *user = take_secret("SEAR_STORE_USER", &kept_user),
		   *password = take_secret("SEAR_STORE_PASSWORD", &kept_password),
		   *file = getenv("SEAR_STORE_CREDENTIALS"), *authorities = getenv("SEAR_STORE_CA");

	*address = (struct store_address){ name, .authorities = authorities && *authorities ?
									authorities :
									NULL };
	if (!name || !*name)
		return error_usage("name the store with --store, as a path or a URL");
	if (file && *file && !user && !password)
		return read_account(file, address);
	address->user = user ? copy_text(user) : NULL;
	address->password = password ? copy_text(password) : NULL;
	return NULL;
}

void store_address_free(struct store_address *address)
{
	free(address->user);
	free(address->password);
}

struct error *store_settings_parse(const struct store_settings *settings, struct question *question)
{
	u64 now = clock_ns(CLOCK_REALTIME) / NS_PER_SECOND;
	AUTO_FREE char *since = format_text("since=%s", settings->since ?: ""),
		       *until = format_text("until=%s", settings->until ?: "");

	if (settings->since)
		TRY(question_add(question, since, now));
	if (settings->until)
		TRY(question_add(question, until, now));
	vector_foreach(text, &settings->where)
		TRY(question_add(question, *text, now));
	return NULL;
}

struct error *store_check_labels(const struct question *question, const text_vector *names)
{
	vector_foreach(condition, &question->conditions) {
		struct suggestion suggestion = { condition->name };

		if (text_vector_has(names, condition->name) ||
		    text_matches_whole("cgroup|unit|container|pod|" LABEL_STATE, condition->name))
			continue;
		vector_foreach(name, names)
			suggestion_offer(&suggestion, *name);
		if (suggestion.best)
			return error_new("the store has no label %s. Did you mean %s?",
					 condition->name, suggestion.best);
		return error_new("the store has no label %s. `sear store labels` lists its labels.",
				 condition->name);
	}
	return NULL;
}

static void print_option(struct output *out, const char *name, const char *value)
{
	if (!value)
		return;
	output_printf(out, " --%s ", name);
	output_shell_word(out, value);
}

void store_settings_print(struct output *out, const struct store_settings *settings)
{
	print_option(out, "store", settings->name);
	print_option(out, "since", settings->since);
	print_option(out, "until", settings->until);
	vector_foreach(text, &settings->where)
		print_option(out, "where", *text);
}

struct store_source {
	struct store_address address;
	struct store store;
	struct question question;
	text_vector measures;
	struct answer_plan plan;
	bool may_be_empty;
};

static void free_source(void *context)
{
	struct store_source *source = context;

	store_close(&source->store);
	store_address_free(&source->address);
	question_free(&source->question);
	text_vector_free(&source->measures);
	free(source);
}

static struct error *nothing_there(const char *name)
{
	return error_new(
		"%s has no samples for that. `sear store labels` shows its labels, and `sear "
		"store stats` its times.",
		name);
}

/* The very name is best, and then that name with any modifiers. */
static const char *event_like(const text_vector *events, const char *name)
{
	vector_foreach(event, events)
		if (text_starts(*event, name) && strchr(":", (*event)[strlen(name)]))
			return *event;
	return NULL;
}

struct error *store_choose_event(struct store *store, struct question *question, const char *wanted,
				 const char *title, struct notices *notices)
{
	SCOPED(text_vector_free) text_vector events = { 0 };

	TRY(question_values(store, question, LABEL_EVENT, &events));
	if (!events.count)
		return nothing_there(title);

	const char *chosen = event_like(&events, wanted ?: "cpu-clock");
	if (!chosen && wanted)
		return error_new("%s has no event %s there. `sear store labels event` lists them.",
				 title, wanted);
	chosen = chosen ?: *events.items;
	vector_foreach(event, &events)
		if (*event != chosen && (!wanted || event_like(&(text_vector){ event, 1 }, wanted)))
			notice(notices,
			       "Note: this is of the event %s. For the samples of %s, add --where "
			       "event=%s.",
			       chosen, *event, *event);

	struct condition *condition = question_restrict(question, LABEL_EVENT);
	vector_add(&condition->values, copy_text(chosen));
	return NULL;
}

struct error *store_input_open(const struct invocation *invocation,
			       const struct store_settings *settings, struct profile_file *file,
			       struct profile *profile)
{
	struct store_source *source = file->store = NEW(struct store_source);

	file->free_store = free_source;
	source->may_be_empty = settings->may_be_empty;
	source->plan = (struct answer_plan){ settings->title ?: settings->name, &source->question };
	TRY(store_address_parse(settings->name, &source->address));
	if (settings->question)
		question_copy(&source->question, settings->question);
	else
		TRY(store_settings_parse(settings, &source->question));
	TRY(store_open(&source->store, &source->address, STORE_EXISTING));
	TRY(store_label_names(&source->store, &profile->label_names));
	TRY(store_check_labels(&source->question, &profile->label_names));
	TRY(store_choose_event(&source->store, &source->question, settings->event,
			       source->plan.name, invocation->host.notices));
	TRY(question_values(&source->store, &source->question, LABEL_MEASURE, &source->measures));
	source->plan.event = store_chosen_event(&source->question);
	source->plan.measure = source->measures.count ? *source->measures.items : "count";
	TRY(question_cover(&source->store, &source->question, &source->plan.coverage));
	TRY(answer_describe(&source->plan, &file->pprof));
	profile_describe(profile, pprof_file_header(file->pprof), NULL, NULL);
	return NULL;
}

struct error *store_input_fetch(struct profile_file *file, const struct profile_options *options,
				struct profile *profile)
{
	struct store_source *source = file->store;
	const struct coverage *coverage = &source->plan.coverage;
	const text_vector *labels = options->labels ?: &(text_vector){ 0 };

	pprof_file_close(file->pprof);
	file->pprof = NULL;
	TRY(answer_fetch(&source->store, &source->plan, labels, &file->pprof));
	if (pprof_file_is_empty(file->pprof) && coverage->dropped)
		return error_new(
			"%s has no samples for that: agents dropped %llu in or around this "
			"time, since their spools were full. Raise --spool-size.",
			source->plan.name, coverage->dropped);
	if (pprof_file_is_empty(file->pprof) && coverage->unsampled && !source->may_be_empty)
		return error_new(
			"%s has no samples for that, but there was CPU time. " SHORT_TASKS_ADVICE,
			source->plan.name);
	if (pprof_file_is_empty(file->pprof) && !source->may_be_empty)
		return nothing_there(source->plan.name);
	(*vector_at(&profile->header.events, 0))->attr.sample_period =
		(*vector_at(&pprof_file_header(file->pprof)->events, 0))->attr.sample_period;
	profile->counts.lost_samples = coverage->lost + coverage->dropped;
	/* The others have been summed over. */
	text_vector_free(&profile->label_names);
	text_split(LABEL_PROCESS " " LABEL_THREAD, " ", &profile->label_names);
	vector_foreach(label, labels)
		vector_add(&profile->label_names, copy_text(*label));
	return NULL;
}

u64 store_input_milliseconds(const struct profile_file *file)
{
	return ((const struct store_source *)file->store)->plan.coverage.milliseconds;
}
