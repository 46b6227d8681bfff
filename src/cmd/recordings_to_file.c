#include "cmd/recordings_to_file.h"

#include "analysis/sched_states.h"
#include "base/text.h"
#include "base/workers.h"
#include "cmd/event_choice.h"
#include "cmd/result_file.h"
#include "profile/idle_threads.h"
#include "profile/trust.h"

#include <unistd.h>

struct source {
	struct profile_file file;
	struct filter filter;
	struct profile profile;
	struct selection selection; /* without a profile, if the spans were taken instead */
	struct profile readable; /* for a page that has raw stacks too: a view, and its samples */
	struct selection readable_selection;
};

struct exporting {
	const struct invocation *invocation;
	const struct export_settings *settings;
	const struct export_format *format;
	struct source *sources;
	size_t count, base_count; /* of those */
	struct shape shape;
	struct digest digest, raw;
	struct export_options options;
	text_vector notes;
};

static void select_samples(const struct exporting *exporting, struct source *source, u32 event)
{
	struct selection *selection = &source->selection;
	size_t kept = 0;

	selection_free(selection);
	selection_make(selection, &source->profile, (struct event_range){ event, 1 }, NULL);
	if (!exporting->settings->hide_unresolved)
		return;
	vector_foreach(index, &selection->tallies)
		if (!frame_is_nameless(&selection->profile->frames
						.items[selected_tally(selection, *index)->self]))
			selection->tallies.items[kept++] = *index;
	selection->tallies.count = kept;
}

static struct error *add_recording(struct exporting *exporting, struct source *source,
				   const char *path, bool is_base, bool is_alone)
{
	const struct export_settings *settings = exporting->settings;
	struct input_settings input = settings->input;
	struct profile_options options = { .max_stack = (u32)settings->max_stack,
					   .filter = &source->filter,
					   .shape = &exporting->shape };
	const struct event *event = NULL;

	input.path = path;
	input.store.event = settings->event;
	TRY(open_profile_input(exporting->invocation, &input, &source->file, &source->profile));
	TRY(result_file_check(settings->output, source->profile.header.path));
	TRY(profile_file_filter(&source->file, &source->profile, &settings->filters,
				&source->filter));
	if (exporting->format->write == export_html && is_alone && !settings->event &&
	    !settings->hide_unresolved && !shape_has_patterns(&exporting->shape) &&
	    !filter_looks_at_code(&source->filter) && !source->filter.cpus.count &&
	    sched_states_are_recorded(&source->profile.header)) {
		struct recording *recording = &source->file.recording;

		source->profile.options = options;
		TRY(digest_add_spans(&exporting->digest, recording, &source->profile, is_base));
		profile_describe(&source->profile, recording->header, &recording->counts, NULL);
		trust_add_warnings(&source->profile, recording);
		trust_list(&source->profile, false, &exporting->notes);
		return NULL;
	}
	digest_prepare(&exporting->digest, &options);
	options.merges_cores = input_merges_cores(&input, true, settings->event);
	TRY(load_profile_input(exporting->invocation, &input, &source->file, &options,
			       &source->profile));
	TRY(choose_event(&source->profile, settings->event, exporting->digest.event,
			 exporting->invocation->host.notices, &event));
	select_samples(exporting, source, event ? event->index : 0);
	exporting->digest.event = exporting->digest.event ?: event;
	trust_list(&source->profile, !is_alone, &exporting->notes);
	return NULL;
}

/* The names of the programs that took the most. Command lines are left out, as they may hold
 * secrets. */
static char *usual_title(const struct digest *digest)
{
	SCOPED(pair_map_free) struct pair_map periods = { 0 };
	const char *heaviest = "";

	vector_foreach(thread, &digest->threads) {
		const char *name = thread->process_name;

		if (text_equal(name, IDLE_COMMAND))
			continue;
		u64 period = pair_map_get(&periods, KEY(name), 0).number + thread->period + 1;

		pair_map_set(&periods, KEY(name), 0, period);
		heaviest =
			period > pair_map_get(&periods, KEY(heaviest), 0).number ? name : heaviest;
	}
	return format_text("%s%s", heaviest, periods.count > 1 ? " and others" : "");
}

static struct error *write_digest(void *context, struct output *out)
{
	struct exporting *exporting = context;

	exporting->format->write(out, &exporting->digest, &exporting->options);
	return NULL;
}

static void add_selections(struct exporting *exporting, struct digest *digest, bool of_views)
{
	const struct source *sources = exporting->sources;

	for (size_t i = 0; i < exporting->count; i++)
		common_builds_add(&digest->builds,
				  of_views ? &sources[i].readable : &sources[i].profile);
	for (size_t i = 0; i < exporting->count; i++)
		digest_add(digest,
			   of_views ? &sources[i].readable_selection : &sources[i].selection,
			   sources[i].file.catalog, i < exporting->base_count);
}

static void add_readable_or_raw(void *context, size_t is_raw)
{
	struct exporting *exporting = context;

	for (size_t i = 0; is_raw && i < exporting->count; i++) {
		struct source *source = &exporting->sources[i];
		struct shape raw = exporting->shape;

		raw.readable = 0;
		raw.knows_both_names = filter_looks_at_code(&source->filter);
		profile_shape(&source->profile, &raw);
		select_samples(exporting, source, source->readable_selection.events.first);
	}
	add_selections(exporting, is_raw ? &exporting->raw : &exporting->digest, !is_raw);
}

/* A page has a key that shows the raw stacks. */
static void add_readable_and_raw(struct exporting *exporting)
{
	exporting->raw = exporting->digest;
	for (size_t i = 0; i < exporting->count; i++) {
		struct source *source = &exporting->sources[i];

		profile_split_off_shape(&source->profile, &source->readable);
		source->readable_selection = source->selection;
		source->readable_selection.profile = &source->readable;
		source->selection = (struct selection){ 0 };
	}
	workers_run(2, add_readable_or_raw, exporting);
}

static struct error *export_all(struct exporting *exporting, const word_list *paths)
{
	const struct export_settings *settings = exporting->settings;
	SCOPED(source_files_free) struct source_files files = { .symfs = settings->input.symfs };
	struct browser styles = { 0 };

	TRY(export_format_find(settings->format, settings->output, &exporting->format));
	TRY(shape_settings_parse(&settings->shape, exporting->format->is_for_people,
				 &exporting->shape));
	TRY(annotation_settings_parse(exporting->invocation, &settings->annotation, &files,
				      &styles));
	if (exporting->format->binary && text_equal(settings->output, "-") && isatty(STDOUT_FILENO))
		return error_usage(
			"that would write binary data to the terminal. Name a file with -o.");
	if (settings->max_stack < 0)
		return error_usage("--max-stack cannot be negative");
	if (settings->by_samples && exporting->format->write != export_folded)
		return error_usage("-n is for folded stacks");
	exporting->digest = (struct digest){
		.by_address = exporting->format->by_address,
		.by_state = exporting->format->by_state,
		.timed = exporting->format->timed,
		.has_no_tree = exporting->format->has_no_tree,
		.compares = exporting->base_count,
		.inlining = exporting->format->by_address && !settings->inlines ?
				    INLINE_ALWAYS :
				    inlining_of(&(struct source_settings){ settings->inlines })
	};
	for (size_t i = 0; i < paths->count; i++)
		TRY(add_recording(exporting, &exporting->sources[i], paths->items[i],
				  i < exporting->base_count, paths->count == 1));
	if (exporting->sources->selection.profile) {
		if (exporting->format->write == export_html && exporting->shape.readable)
			add_readable_and_raw(exporting);
		else
			add_selections(exporting, &exporting->digest, false);
	}
	if (!exporting->digest.samples.count)
		return error_new("no sample passes the filters, so there is nothing to write. "
				 "`sear report` shows what there is.");

	AUTO_FREE char *title =
		settings->title ? copy_text(settings->title) : usual_title(&exporting->digest);
	exporting->options = (struct export_options){
		digest_text(&exporting->digest, title), settings->by_samples, &exporting->notes,
		settings->annotation.source == CHOICE_NO ? NULL : &styles.annotating,
		exporting->raw.samples.count ? &exporting->raw : NULL
	};
	TRY(result_file_write(settings->output, write_digest, exporting));
	for (size_t i = 0; !settings->quiet && i < exporting->notes.count; i++)
		notice(exporting->invocation->host.notices, "%s", exporting->notes.items[i]);
	return NULL;
}

struct error *export_recordings(const struct invocation *invocation,
				const struct export_settings *settings, const word_list *paths,
				size_t base_count)
{
	AUTO_FREE struct source *sources = NEW_ARRAY(struct source, paths->count);
	struct exporting exporting = { invocation, settings, .sources = sources, paths->count,
				       base_count };
	struct error *error = export_all(&exporting, paths);

	digest_free(&exporting.digest);
	digest_free(&exporting.raw);
	shape_free(&exporting.shape);
	text_vector_free(&exporting.notes);
	for (struct source *source = sources; source < sources + paths->count; source++) {
		selection_free(&source->selection);
		selection_free(&source->readable_selection);
		shaped_view_free(&source->readable);
		profile_free(&source->profile);
		filter_free(&source->filter);
		profile_file_close(&source->file);
	}
	return error;
}
