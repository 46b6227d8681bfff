#include "cmd/summary.h"

#include "base/quote.h"
#include "base/text.h"
#include "cmd/event_choice.h"
#include "profile/trust.h"
#include "render/summary_text.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define USUAL_WIDTH 80

#define SETTINGS struct summary_settings

static const struct option options[] = {
	INCLUDE(input_options, input),
	INCLUDE(store_options, input.store),
	FLAG(0, "json", json, "print the same as JSON, with longer lists"),
	TEXT('e', "event", event, "NAME", "of several events, this one (the first)"),
	INCLUDE(filter_option_table, filters),
	TEXT('d', "dsos", filters.dsos, "LIST", "only these binaries"),
	INCLUDE(shape_option_table, shape),
	INCLUDE(moved_source_options, sources),
	INCLUDE(hybrid_options, input),
	INCLUDE(name_options, input),
	INCLUDE(itrace_options, input),
	{ 0 },
};

struct summary_job {
	const struct summary_settings *settings;
	struct profile_file file;
	struct filter filter;
	struct shape shape;
	struct profile profile;
	struct source_files sources;
	struct selection selection;
	text_vector notes;
	struct call_times calls;
	struct call_contrast contrast;
};

static int screen_width(void)
{
	struct winsize size = { 0 };
	int columns;

	if (!ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_col)
		return size.ws_col;
	return text_to_int(getenv("COLUMNS") ?: "", &columns) && columns > 0 ? columns :
									       USUAL_WIDTH;
}

static struct error *load(struct summary_job *job, const struct invocation *invocation)
{
	const struct summary_settings *settings = job->settings;
	struct profile_options wanted = { .merges_cores = input_merges_cores(&settings->input, true,
									     settings->event),
					  .relative = true,
					  .filter = &job->filter,
					  .shape = &job->shape };
	const struct event *event = NULL;

	TRY(source_files_parse(&settings->sources, &job->sources));
	TRY(shape_settings_parse(&settings->shape, true, &job->shape));
	job->sources.symfs = settings->input.symfs;
	summary_prepare(&wanted);
	TRY(open_profile_input(invocation, &settings->input, &job->file, &job->profile));
	TRY(profile_file_filter(&job->file, &job->profile, &settings->filters, &job->filter));
	TRY(load_profile_input(invocation, &settings->input, &job->file, &wanted, &job->profile));
	trust_list(&job->profile, false, &job->notes);
	TRY(choose_event(&job->profile, settings->event, NULL,
			 &(struct notices){ .diverted = &job->notes }, &event));
	selection_make(&job->selection, &job->profile, (struct event_range){ event->index, 1 },
		       NULL);
	return job->selection.tallies.count ?
		       NULL :
		       error_new(
			       "no sample passes the filters. `sear report` shows what there is.");
}

static void job_free(struct summary_job *job)
{
	call_times_free(&job->calls);
	call_contrast_free(&job->contrast);
	text_vector_free(&job->notes);
	selection_free(&job->selection);
	source_files_free(&job->sources);
	profile_free(&job->profile);
	shape_free(&job->shape);
	filter_free(&job->filter);
	profile_file_close(&job->file);
}

/* False if that side has no samples. */
static bool add_side(struct summary_job *job, struct invocation invocation, int side)
{
	SCOPED(text_vector_free) text_vector repeated = { 0 };
	AUTO_FREE char *limit = format_text("%lluns", job->contrast.limit);
	struct summary_settings settings = *job->settings;
	SCOPED(job_free) struct summary_job own = { &settings };
	struct notices unheard = { .diverted = &repeated };

	invocation.host.notices = &unheard;
	settings.filters.slower_than = side == SLOW_CALLS ? limit : NULL;
	settings.filters.faster_than = side == SLOW_CALLS ? NULL : limit;

	struct error *error = load(&own, &invocation);
	if (!error)
		call_contrast_add(&job->contrast, side, &own.selection);
	error_free(error);
	return !error;
}

static void compare_calls(struct summary_job *job, const struct invocation *invocation)
{
	const struct filter *filter = &job->filter;
	const struct event *event = job->profile.header.events.items[job->selection.events.first];
	struct filter all_lengths = *filter;

	all_lengths.has_calls = false;
	call_times_make(&job->calls, &job->profile.counts.calls, &all_lengths);
	if (!job->calls.calls.count)
		return;
	call_contrast_begin(&job->contrast, &job->calls,
			    filter->slower_than ? filter->slower_than :
			    job->settings->filters.faster_than ?
						  filter->faster_than :
						  call_times_slow_limit(&job->calls));
	/* A pipe cannot be read again. */
	if (job->contrast.counts[USUAL_CALLS] && job->contrast.counts[SLOW_CALLS] &&
	    event_counts_time(event) && !job->profile.header.pipe && !filter->comms.count &&
	    add_side(job, *invocation, SLOW_CALLS))
		add_side(job, *invocation, USUAL_CALLS);
	call_contrast_finish(&job->contrast);
}

static const char *remedy_for(const struct summary_job *job, const struct dso *dso)
{
	const struct binary *binary = dso ? catalog_find(job->file.catalog, dso->serial) : NULL;

	if (dso && dso->kind == BINARY_SOURCE)
		return "Its runtime has not kept the lines of those instructions";
	if (binary && text_equal(binary->path, PROBE_PAGE_PATH))
		return "That time is the cost of uprobes";
	return !binary		      ? "The profile has none for it" :
	       binary_is_lost(binary) ? "Its file cannot be read" :
					remedy_for_lines(binary);
}

static void print(struct summary_job *job, struct output *out)
{
	const char *path = job->profile.header.path;
	SCOPED(summary_free) struct summary summary;
	SCOPED(next_steps_free) next_step_vector steps = { 0 };
	AUTO_OUTPUT struct output input = { 0 };

	store_settings_print(&input, &job->settings->input.store);
	if (input.length && job->settings->event) {
		AUTO_FREE char *condition =
			format_text("event=%s", job->profile.header.events.items[0]->name);

		output_text(&input, " --where ");
		output_shell_word(&input, condition);
	}
	if (!input.length && !text_equal(path, "perf.data")) {
		output_text(&input, " -i ");
		output_shell_word(&input, job->settings->input.path ?: "-");
	}
	summary_make(&summary, &job->selection, &job->sources);
	next_steps_find(&summary,
			&(struct step_words){ output_string(&input), job->settings->workload,
					      job->contrast.parts.count && !job->filter.has_calls ?
						      job->contrast.limit :
						      0 },
			&steps);

	struct summary_page page = { &summary,	  &steps,
				     &job->notes, remedy_for(job, summary.lineless_in),
				     &job->calls, &job->contrast };
	if (job->settings->json)
		summary_print_json(out, &page);
	else
		summary_print(out, &page, screen_width());
}

struct error *summary_run(struct invocation *invocation, void *settings)
{
	SCOPED(job_free) struct summary_job job = { settings };
	struct error *error = load(&job, invocation);

	if (error) {
		trust_tell(invocation->host.notices, &job.profile.warnings);
		return error;
	}
	compare_calls(&job, invocation);
	print(&job, invocation->out);
	return NULL;
}

static struct error *run(struct invocation *invocation, void *own_settings)
{
	struct summary_settings *settings = own_settings;

	if (invocation->words.count + !!settings->input.path > 1)
		return error_usage("a summary is of one recording. Compare two with `sear diff`.");
	settings->input.path = settings->input.path ?: invocation->words.items[0];
	settings->input.store.event = settings->event;
	invocation->only_reads = true;
	return summary_run(invocation, settings);
}

const struct command summary_command = {
	.name = "summary",
	.summary = "say on one screen where a recording's time went, and what to do next",
	.arguments = "[RECORDING]",
	.options = options,
	DEFAULTS(0),
	.run = run,
};
