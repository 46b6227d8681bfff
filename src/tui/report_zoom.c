#include "tui/report_view.h"

#include "base/text.h"

const struct frame *cursor_frame(const struct report_view *view, int key)
{
	const struct row *row = cursor_row(view);
	const struct twig *twig = row ? outline_twig(&view->outline, view->outline.cursor) : NULL;

	if (twig && twig->frame)
		return twig->frame;
	vector_foreach(column, &view->query.columns)
		if (row && column->key &&
		    (!view->query.options.hierarchy || column->level <= row->level) &&
		    (column->key == &sort_keys[key] ||
		     (column->key->of_frame && column->key != &sort_keys[KEY_DSO])))
			return row->subject.frame;
	return NULL;
}

bool is_zoomed(const struct report_view *view, enum zoom_kind kind)
{
	vector_foreach(each, &view->zooms)
		if (*each == kind)
			return true;
	return false;
}

static void undo(struct report_view *view, enum zoom_kind kind)
{
	struct filter *zoom = &view->browser->zoom;
	size_t kept = 0;

	vector_foreach(each, &view->zooms)
		if (*each != kind)
			view->zooms.items[kept++] = *each;
	view->zooms.count = kept;
	if (kind == ZOOM_THREAD) {
		text_vector_free(&zoom->comms);
		vector_free(&zoom->tids);
	} else if (kind == ZOOM_DSO || kind == ZOOM_SYMBOL) {
		text_vector_free(kind == ZOOM_DSO ? &zoom->dsos : &zoom->symbols);
	} else if (kind == ZOOM_SEARCH) {
		view->browser->style.symbol_part = NULL;
	} else {
		(kind == ZOOM_CPU   ? &zoom->cpus :
		 kind == ZOOM_STATE ? &zoom->states :
				      &zoom->pids)
			->count = 0;
	}
	view->browser->generation++;
}

static void begin(struct report_view *view, enum zoom_kind kind)
{
	undo(view, kind);
	vector_add(&view->zooms, kind);
}

bool zoom_out(struct report_view *view)
{
	if (!view->zooms.count)
		return false;
	undo(view, *vector_last(&view->zooms));
	return true;
}

/* The thread with most of the row's samples. `shared` says whether there are others. */
static const struct context *main_thread(struct report_view *view, struct row *row, bool *shared)
{
	SCOPED(pair_map_free) struct pair_map periods = { 0 };
	const struct context *best = row->subject.context;

	table_list_row(&view->table, row);
	for (u32 i = 0; i < row->passage_count; i++) {
		const struct tally *tally =
			&view->table.profile->tallies.items[row->passages[i].tally];
		u64 period = pair_map_get(&periods, (u32)tally->context->tid, 0).number +
			     tally->period + 1;

		pair_map_set(&periods, (u32)tally->context->tid, 0, period);
		if (period > pair_map_get(&periods, (u32)best->tid, 0).number)
			best = tally->context;
	}
	*shared = periods.count > 1 || row->children.count;
	return best;
}

void zoom_thread(struct report_view *view)
{
	struct row *row = cursor_row(view);
	bool shared;

	if (is_zoomed(view, ZOOM_THREAD) || !row) {
		undo(view, ZOOM_THREAD);
		return;
	}
	const struct context *context = main_thread(view, row, &shared);
	bool by_thread = query_has_key(&view->query, &sort_keys[KEY_PID]) ||
			 query_has_key(&view->query, &sort_keys[KEY_TID]);

	begin(view, ZOOM_THREAD);
	if (shared && !by_thread && query_has_key(&view->query, &sort_keys[KEY_COMM]))
		vector_add(&view->browser->zoom.comms, copy_text(context->comm));
	else
		vector_add(&view->browser->zoom.tids, context->tid);
}

void zoom_dso(struct report_view *view, const char *name)
{
	if (is_zoomed(view, ZOOM_DSO)) {
		undo(view, ZOOM_DSO);
	} else if (name) {
		begin(view, ZOOM_DSO);
		vector_add(&view->browser->zoom.dsos, copy_text(name));
	} else {
		browser_say(view->browser, "There is no single object here to zoom into.");
	}
}

void zoom_by_search(struct report_view *view)
{
	char *typed = dialog_prompt(view->browser, "Show functions whose name contains: ",
				    view->browser->style.symbol_part);

	if (!typed)
		return;
	undo(view, ZOOM_SEARCH);
	free(view->sought);
	view->sought = typed;
	if (*typed) {
		vector_add(&view->zooms, ZOOM_SEARCH);
		view->browser->style.symbol_part = typed;
	}
}

void zoom_by_filter(struct report_view *view)
{
	static const struct {
		const char *label;
		size_t offset;
		enum zoom_kind kind;
	} filters[] = {
		{ "Commands", offsetof(struct filter_options, comms), ZOOM_THREAD },
		{ "Thread ids", offsetof(struct filter_options, tids), ZOOM_THREAD },
		{ "Process ids", offsetof(struct filter_options, pids), ZOOM_PROCESS },
		{ "Objects", offsetof(struct filter_options, dsos), ZOOM_DSO },
		{ "Functions", offsetof(struct filter_options, symbols), ZOOM_SYMBOL },
		{ "CPUs", offsetof(struct filter_options, cpus), ZOOM_CPU },
		{ "States: running, blocked, waiting", offsetof(struct filter_options, states),
		  ZOOM_STATE },
	};
	struct browser *browser = view->browser;
	SCOPED(text_vector_free) text_vector items = { 0 };
	struct filter_options options = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(filters); i++)
		vector_add(&items, copy_text(filters[i].label));

	int choice = dialog_menu(browser, "Show only these", &items);
	AUTO_FREE char *typed =
		choice == DIALOG_CANCELLED ?
			NULL :
			dialog_prompt(browser, "A list with commas, or nothing for all: ", NULL);
	if (!typed)
		return;
	begin(view, filters[choice].kind);
	*(const char **)((char *)&options + filters[choice].offset) = typed;
	if (!*typed || !dialog_check(browser, filter_parse_for(&browser->zoom, &options,
							       browser_header(browser), NULL)))
		undo(view, filters[choice].kind);
}
