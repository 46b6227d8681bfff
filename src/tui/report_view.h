/* The report browser: report_view.c takes the keys, report_screen.c draws, and report_zoom.c
 * narrows. */
#pragma once

#include "tui/outline.h"
#include "tui/views.h"

enum zoom_kind {
	ZOOM_THREAD,
	ZOOM_DSO,
	ZOOM_PROCESS,
	ZOOM_SYMBOL,
	ZOOM_CPU,
	ZOOM_STATE,
	ZOOM_SEARCH
};

struct report_view {
	struct browser *browser;
	u32 generation;
	struct query query;
	struct table table;
	shown_column_vector columns;
	struct outline outline;
	int cursor_y, shift;
	bool hide_titles;

	VECTOR(enum zoom_kind) zooms; /* in the order in which they were made */
	char *sort, *sought;
};

void report_view_draw(struct report_view *view);
int report_view_height(const struct report_view *view);
/* A line in full, as P writes it. */
void report_view_print(struct report_view *view, struct output *out, struct place place);

/* What the cursor is on. Each may be NULL. */
static inline struct row *cursor_row(const struct report_view *view)
{
	return view->outline.blocks.count ?
		       view->outline.blocks.items[view->outline.cursor.block].row :
		       NULL;
}

/* NULL also for a row that may stand for more than one value of the key. */
const struct frame *cursor_frame(const struct report_view *view, int key);

bool is_zoomed(const struct report_view *view, enum zoom_kind kind);
/* These toggle. */
void zoom_thread(struct report_view *view);
void zoom_dso(struct report_view *view, const char *name);
/* Undoes the latest. False if there is none. */
bool zoom_out(struct report_view *view);
void zoom_by_search(struct report_view *view);
void zoom_by_filter(struct report_view *view);
