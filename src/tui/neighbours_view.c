#include "profile/neighbours.h"
#include "tui/views.h"

static const char help[] = "Enter, Right   go to this caller or callee\n"
			   "Left, Esc      come back\n"
			   "a              annotate it\n"
			   "R              raw names and stacks, or simplified again\n"
			   "Tab            show the next event\n"
			   "q              leave\n"
			   "Percentages are of all samples. A caller has those in which it\n"
			   "calls the function in the middle; a callee, those in which it\n"
			   "is called by it.";

struct line {
	const char *title; /* or else a frame */
	struct neighbour neighbour;
};

struct view {
	struct browser *browser;
	u64_vector visits; /* functions, by frame_identity() */
	struct selection selection;
	struct neighbours neighbours;
	VECTOR(struct line) lines;
	size_t middle;
	struct scroll scroll;
	u32 generation;
};

static void add_section(struct view *view, const char *title, const char *if_empty,
			const neighbour_vector *list)
{
	vector_add(&view->lines, (struct line){ list->count ? title : if_empty });
	vector_foreach(neighbour, list)
		vector_add(&view->lines, (struct line){ NULL, *neighbour });
}

static void rebuild(struct view *view, bool keep_cursor)
{
	const struct profile *profile = view->browser->profile;
	const struct frame *middle = NULL;

	if (view->generation != view->browser->generation)
		browser_select(view->browser, &view->selection);
	view->generation = view->browser->generation;
	for (size_t i = 0; !middle && i < profile->frames.count; i++)
		if (frame_identity(&profile->frames.items[i]) == *vector_last(&view->visits))
			middle = &profile->frames.items[i];
	view->lines.count = 0;
	if (!middle) {
		vector_add(&view->lines, (struct line){ "The function has no recent samples." });
		return;
	}
	neighbours_find(&view->neighbours, &view->selection, middle->function);
	add_section(view, "Callers", "No callers", &view->neighbours.callers);
	vector_add(&view->lines, (struct line){ "Function" });
	view->middle = view->lines.count;
	vector_add(&view->lines, (struct line){ NULL, { middle, view->neighbours.inclusive } });
	add_section(view, "Callees", "No callees", &view->neighbours.callees);
	if (!keep_cursor)
		view->scroll = (struct scroll){
			view->middle,
			view->middle - MIN(view->middle, (size_t)view->browser->terminal.height / 2)
		};
}

static void draw_line(struct view *view, struct pen pen, size_t index)
{
	const struct line *line = &view->lines.items[index];
	const struct frame *frame = line->neighbour.frame;
	double percent = percent_of(line->neighbour.period, view->selection.totals->period);
	enum style style = index == view->scroll.cursor ? STYLE_SELECTED :
			   line->title			? STYLE_BOLD :
							  heat_style(percent);
	AUTO_OUTPUT struct output text = { 0 };

	if (line->title) {
		output_text(&text, line->title);
	} else {
		output_printf(&text, "%c%7.2f%%  ", index == view->middle ? '>' : ' ', percent);
		if (index == view->middle)
			output_printf(
				&text, "(self %.2f%%)  ",
				percent_of(view->neighbours.own, view->selection.totals->period));
		frame_print_name(&text, frame);
		output_printf(&text, "  [%s]",
			      frame->location ? frame->location->dso->name : "unknown");
	}
	pen_put_field(&pen, style, output_string(&text), pen.right);
}

static void draw(struct view *view)
{
	struct terminal *terminal = &view->browser->terminal;

	terminal_clear(terminal);
	if (view->generation != view->browser->generation)
		rebuild(view, true);
	browser_draw_title(view->browser, "Callers and callees");
	scroll_settle(&view->scroll, view->lines.count, terminal->height - 2);
	for (int y = 0;
	     y < terminal->height - 2 && view->scroll.top + (size_t)y < view->lines.count; y++)
		draw_line(view, pen_at(terminal, y + 1), view->scroll.top + (size_t)y);
	browser_draw_hints(view->browser,
			   "? help  Enter go to function  Left back  a annotate  q leave");
}

/* A frame keeps its number, but the way back is lost, as functions change their identities. */
static void toggle_raw(struct view *view)
{
	const struct profile *profile = view->browser->profile;
	size_t middle = view->middle < view->lines.count ?
				(size_t)(view->lines.items[view->middle].neighbour.frame -
					 profile->frames.items) :
				SIZE_MAX;

	browser_toggle_raw(view->browser);
	view->visits.count = 0;
	if (middle < profile->frames.count) {
		vector_add(&view->visits, frame_identity(&profile->frames.items[middle]));
		rebuild(view, false);
	}
}

static void take_key(struct view *view, int key)
{
	const struct frame *frame = view->lines.items[view->scroll.cursor].neighbour.frame;

	if ((key == PRESS_ENTER || key == PRESS_RIGHT) &&
	    (!frame || view->scroll.cursor == view->middle)) {
		browser_say(view->browser, "Move to a caller or a callee first.");
	} else if (key == PRESS_ENTER || key == PRESS_RIGHT) {
		vector_add(&view->visits, frame_identity(frame));
		rebuild(view, false);
	} else if (key == PRESS_LEFT || key == PRESS_ESCAPE || key == 'q') {
		view->visits.count = key == 'q' ? 0 : view->visits.count - 1;
		if (view->visits.count)
			rebuild(view, false);
	} else if (key == 'R') {
		toggle_raw(view);
	} else if (key == 'a') {
		view_annotation_of(view->browser, frame);
	} else if (key == '\t' || key == PRESS_BACK_TAB) {
		browser_step_event(view->browser, key);
	} else if (key == '?' || key == 'h' || key == PRESS_HELP) {
		dialog_text(view->browser, "Keys", help);
	} else if (!scroll_by_key(&view->scroll, key, view->lines.count,
				  view->browser->terminal.height - 2)) {
		browser_reject_key(view->browser, key);
	}
}

void view_neighbours(struct browser *browser, const struct frame *frame)
{
	struct view view = { browser };

	if (!frame || !header_any(browser_header(browser), attr_has_stacks)) {
		browser_say(
			browser,
			frame ? "There are no stacks, so no callers are known. Sample with -g." :
				"There is no function here.");
		return;
	}
	vector_add(&view.visits, frame_identity(frame));
	rebuild(&view, false);
	while (view.visits.count && !browser->quitting) {
		draw(&view);
		take_key(&view, browser_key(browser));
	}
	neighbours_free(&view.neighbours);
	selection_free(&view.selection);
	vector_free(&view.visits);
	vector_free(&view.lines);
}
