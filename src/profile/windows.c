/* The stretches of time between the samples of --switch-on and those of --switch-off. */
#include "base/text.h"
#include "profile/filter.h"
#include "replay/feed.h"

struct window_finder {
	struct filter *filter;
	const struct event *on, *off;
	bool is_open;
};

static struct error *find_event(const struct header *header, const char *name,
				const struct event **event)
{
	vector_foreach(each, &header->events)
		if (name && !*event && text_equal((*each)->name, name))
			*event = *each;
	return !name || *event ?
		       NULL :
		       error_new("%s has no event %s. `sear evlist` lists those that it has.",
				 header->path, name);
}

static struct error *visit(void *context, const struct sample *sample,
			   UNUSED const struct scene *scene)
{
	struct window_finder *finder = context;

	if (sample->event != (finder->is_open ? finder->off : finder->on))
		return NULL;
	if (finder->is_open)
		vector_at(&finder->filter->windows, finder->filter->windows.count - 1)->end =
			sample->time;
	else
		vector_add(&finder->filter->windows, (struct time_range){ sample->time, ~0ULL });
	finder->is_open = !finder->is_open;
	return NULL;
}

struct error *filter_find_windows(struct filter *filter, const struct filter_options *options,
				  struct recording *recording)
{
	struct window_finder finder = { filter, .is_open = !options->switch_on };

	TRY(find_event(recording->header, options->switch_on, &finder.on));
	TRY(find_event(recording->header, options->switch_off, &finder.off));
	if (!header_is_timed(recording->header) ||
	    !(header_sample_type(recording->header) & PERF_SAMPLE_TIME))
		return error_new("the samples in %s have no times to switch at. Record with -T.",
				 recording->header->path);
	filter->has_windows = true;
	if (!options->shows_switches) {
		filter->hidden[0] = finder.on;
		filter->hidden[1] = finder.off;
	}
	if (finder.is_open)
		vector_add(&filter->windows, (struct time_range){ 0, ~0ULL });
	return recording_feed(recording, true, (struct sink){ visit, NULL, &finder });
}

bool filter_passes_window(const struct filter *filter, const struct sample *sample)
{
	size_t at = vector_partition_point(&filter->windows, window, window->end < sample->time);

	return at < filter->windows.count && filter->windows.items[at].start <= sample->time &&
	       sample->event != filter->hidden[0] && sample->event != filter->hidden[1];
}
