#include "cmd/block_reports.h"

#include "cmd/event_choice.h"
#include "profile/trust.h"
#include "render/block_text.h"

struct block_source {
	struct profile_file file;
	struct filter filter;
	struct profile profile;
	const struct event *event;
	block_cycles_vector blocks;
};

static void close_source(struct block_source *source)
{
	vector_free(&source->blocks);
	profile_free(&source->profile);
	filter_free(&source->filter);
	profile_file_close(&source->file);
}

static struct error *load(const struct invocation *invocation,
			  const struct block_question *question, const char *path,
			  const struct event *like, struct block_source *source)
{
	struct input_settings input = question->input;
	struct profile *profile = &source->profile;

	input.path = path;
	TRY(open_profile_input(invocation, &input, &source->file, profile));
	TRY(profile_file_filter(&source->file, profile, question->filters, &source->filter));
	TRY(load_profile_input(invocation, &input, &source->file,
			       &(struct profile_options){ .needs = NEEDS_FOR_BLOCK_CYCLES,
							  .filter = &source->filter },
			       profile));
	TRY(choose_event(profile, question->event, like, invocation->host.notices, &source->event));
	trust_tell(invocation->host.notices, &profile->warnings);
	source->event = source->event ?: *vector_at(&profile->header.events, 0);
	return block_cycles_find(profile, source->event->index, &source->blocks);
}

struct error *block_report(const struct invocation *invocation,
			   const struct block_question *question)
{
	SCOPED(close_source) struct block_source source = { 0 };

	TRY(load(invocation, question, question->input.path, NULL, &source));
	block_cycles_print(invocation->out, &source.profile, source.event->index, &source.blocks,
			   question->least_percent, question->quiet);
	return NULL;
}

struct error *block_diff(const struct invocation *invocation, const struct block_question *question,
			 const word_list *paths)
{
	SCOPED(close_source) struct block_source before = { 0 }, after = { 0 };

	if (paths->count != 2)
		return error_usage("-c cycles compares two recordings");
	TRY(load(invocation, question, paths->items[0], NULL, &before));
	TRY(load(invocation, question, paths->items[1], before.event, &after));
	block_cycles_print_changes(invocation->out, &before.profile, before.event->index,
				   &before.blocks, &after.blocks, question->quiet);
	return NULL;
}
