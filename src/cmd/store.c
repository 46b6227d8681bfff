#include "base/clock.h"
#include "base/text.h"
#include "cmd/store_input.h"
#include "store/schema.h"
#include "store/upkeep.h"

#define VALUES_SHOWN 5

struct upkeep_settings {
	struct store_settings store;
	const char *keep;
};

#define SETTINGS struct upkeep_settings

static const struct option options[] = { INCLUDE(store_name_options, store), { 0 } };
static const struct option labels_options[] = { INCLUDE(store_options, store), { 0 } };
static const struct option trim_options[] = {
	INCLUDE(store_name_options, store),
	TEXT(0, "keep", keep, "DAYS", "from now on, keep so long, as in 30d or 4w; or for ever"),
	{ 0 },
};

struct session {
	struct store_address address;
	struct store store;
};

static struct error *open_session(struct session *session, const SETTINGS *settings)
{
	TRY(store_address_parse(settings->store.name, &session->address));
	return store_open(&session->store, &session->address, STORE_EXISTING);
}

static void close_session(struct session *session)
{
	store_close(&session->store);
	store_address_free(&session->address);
}

static struct error *print_label(struct output *out, struct store *store,
				 const struct question *question, const char *name, bool in_full)
{
	SCOPED(text_vector_free) text_vector values = { 0 };

	TRY(question_values(store, question, name, &values));
	if (!values.count)
		return NULL;
	if (!in_full) {
		output_printable(out, name);
		output_text(out, ": ");
	}
	for (size_t i = 0; i < values.count && (in_full || i < VALUES_SHOWN); i++) {
		output_text(out, !i ? "" : in_full ? "\n" : ", ");
		output_printable(out, values.items[i]);
	}
	if (!in_full && values.count > VALUES_SHOWN)
		output_printf(out, " and %zu more", values.count - VALUES_SHOWN);
	output_char(out, '\n');
	return NULL;
}

static struct error *run_labels(struct invocation *invocation, void *own_settings)
{
	const SETTINGS *settings = own_settings;
	SCOPED(close_session) struct session session = { 0 };
	SCOPED(question_free) struct question question = { 0 }, asked = { 0 };
	SCOPED(text_vector_free) text_vector names = { 0 };

	if (invocation->words.count > 1)
		return error_usage("name one label, or none for all");
	TRY(store_settings_parse(&settings->store, &question));
	TRY(open_session(&session, settings));
	TRY(store_label_names(&session.store, &names));
	TRY(store_check_labels(&question, &names));
	vector_foreach(word, &invocation->words) {
		AUTO_FREE char *any = format_text("%s!=", *word);

		TRY(question_add(&asked, any, 0));
		TRY(store_check_labels(&asked, &names));
		return print_label(invocation->out, &session.store, &question,
				   vector_at(&asked.conditions, 0)->name, true);
	}
	vector_foreach(name, &names)
		TRY(print_label(invocation->out, &session.store, &question, *name, false));
	return NULL;
}

static void print_moment(struct output *out, const char *title, u64 seconds)
{
	char text[64];

	if (strftime(text, sizeof(text), "%F %T %z",
		     localtime_r(&(time_t){ (time_t)seconds }, &(struct tm){ 0 })))
		output_printf(out, "%-18s%s\n", title, text);
}

static struct error *run_stats(struct invocation *invocation, void *settings)
{
	SCOPED(close_session) struct session session = { 0 };
	struct output *out = invocation->out;
	struct store_figures all;

	TRY(open_session(&session, settings));
	TRY(store_measure(&session.store, &all));

	const struct {
		const char *title;
		u64 value;
	} lines[] = { { "hosts:", all.hosts },
		      { "intervals:", all.intervals },
		      { "samples:", all.samples },
		      { "lost samples:", all.lost },
		      { "dropped samples:", all.dropped },
		      { "rows:", all.rows },
		      { "stacks:", all.stacks },
		      { "locations:", all.locations },
		      { "bytes:", all.bytes } };
	if (all.first_time) {
		print_moment(out, "from:", all.first_time);
		print_moment(out, "to:", all.last_time);
	}
	if (session.store.kept_days)
		output_printf(out, "%-18s%llu days\n", "kept for:", session.store.kept_days);
	else
		output_printf(out, "%-18sever\n", "kept for:");
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		output_printf(out, "%-18s%llu\n", lines[i].title, lines[i].value);
	if (all.samples)
		output_printf(out, "%-18s%.1f\n",
			      "bytes a sample:", (double)all.bytes / (double)all.samples);
	return NULL;
}

static struct error *run_trim(struct invocation *invocation, void *own_settings)
{
	const char *keep = ((const SETTINGS *)own_settings)->keep;
	SCOPED(close_session) struct session session = { 0 };
	struct store *store = &session.store;
	u64 seconds = 0;

	if (keep && !text_matches_whole("(for ?)?ever", keep) &&
	    (!length_parse(keep, &seconds) || !seconds || seconds % SECONDS_PER_DAY))
		return error_usage("--keep takes whole days, as in 30d or 4w, or 'ever'; not '%s'",
				   keep);
	TRY(open_session(&session, own_settings));
	if (!keep && !store->kept_days)
		return error_new("the store keeps everything. Say for how long with --keep 30d.");
	if (keep) {
		AUTO_FREE char *days = format_text("%llu", seconds / SECONDS_PER_DAY);

		TRY(store_set(store, "kept_days", days));
		store->kept_days = seconds / SECONDS_PER_DAY;
	}
	if (!store->kept_days)
		return NULL;
	TRY(store_trim(store, true));
	notice(invocation->host.notices, "The store keeps today and %llu days before it, by UTC.",
	       store->kept_days);
	return NULL;
}

static struct error *run(UNUSED struct invocation *invocation, UNUSED void *settings)
{
	return error_usage("say what to do: labels, stats or trim");
}

static const struct command store_labels = { "store labels",
					     "list the labels, or all the values of one", "[LABEL]",
					     labels_options, .run = run_labels };
static const struct command store_stats = { "store stats",
					    "say how much it holds, and of what time", NULL,
					    options, .run = run_stats };
static const struct command store_trimming = { "store trim", "remove what is older than its limit",
					       NULL, trim_options, .run = run_trim };

const struct command store_command = {
	.name = "store",
	.summary = "look after a fleet's store",
	.arguments = "labels|stats|trim [OPTIONS]",
	.options = options,
	DEFAULTS(0),
	.run = run,
	.subcommands = (const struct command *const[]){ &store_labels, &store_stats,
							&store_trimming, NULL },
	.runs_program = true,
};
