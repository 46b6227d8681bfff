#include "base/text.h"
#include "replay/remedies.h"
#include "tui/views.h"

#include <ctype.h>

#define HEADING_ROWS 3
#define SIDE_STEP 20
#define LONGEST_STEM 200

static const char help[] = "Enter, Right   follow a jump or a call\n"
			   "Left, Esc      come back\n"
			   "q              leave the annotation\n"
			   "H              go to the hottest instruction\n"
			   "Tab, Shift-Tab go to the next or the last hot spot\n"
			   "/  ?  n        search forward, backward, and again\n"
			   "<  >           scroll sideways\n"
			   "s  k  l        toggle source, its line numbers, file and line\n"
			   "j  J           toggle jump arrows, the number of jumps to a line\n"
			   "o  f           toggle objdump's form, whole addresses\n"
			   "O              label jump targets, calls too, or every line\n"
			   "t              show percent, period or samples\n"
			   "p  b           percent of the function or of all; by period or hits\n"
			   "P              write SYMBOL.annotation\n"
			   "r              run a script\n"
			   "N              show the notes\n"
			   "A branch marked (fused) runs as one with the instruction before it,\n"
			   "so the two share their samples. A sample often lands one instruction\n"
			   "after the one that took the time.";

/* A place to come back to. */
struct visit {
	struct annotation *annotation;
	bool owns; /* else an earlier visit does */
	u32 line;
	int y;
};

struct view {
	struct browser *browser;
	struct annotation_style *style;
	VECTOR(struct visit) visits;
	struct annotation *annotation;
	struct selection selection;
	u32 generation;
	u32_vector shown; /* lines */
	struct scroll scroll;
	int shift;
	char *sought;
	bool backwards;
};

static int list_height(const struct view *view)
{
	return MAX(view->browser->terminal.height - HEADING_ROWS - 1 -
			   !!view->annotation->notes.count,
		   1);
}

static u32 current_index(const struct view *view)
{
	return view->shown.items[view->scroll.cursor];
}

static size_t place_of(const struct view *view, u32 line)
{
	return MIN(vector_partition_point(&view->shown, each, *each < line), view->shown.count - 1);
}

/* Puts the cursor on a line, so far down the window. */
static void show_line(struct view *view, u32 line, int y)
{
	const struct annotation *annotation = view->annotation;

	view->shown.count = 0;
	for (u32 i = 0; i < annotation->lines.count; i++)
		if (!view->style->hide_source ||
		    annotation->lines.items[i].kind == LINE_INSTRUCTION)
			vector_add(&view->shown, i);
	view->scroll.cursor = place_of(view, line);
	view->scroll.top = view->scroll.cursor - MIN(view->scroll.cursor, (size_t)y);
}

static int cursor_y(const struct view *view)
{
	return (int)(view->scroll.cursor - view->scroll.top);
}

static void weigh(struct view *view)
{
	if (view->generation != view->browser->generation)
		browser_select(view->browser, &view->selection);
	view->generation = view->browser->generation;
	annotation_weigh(view->annotation, &view->selection, &view->selection.tallies);
}

static bool is_hotter(const struct view *view, u32 a, u32 b)
{
	const struct annotation *annotation = view->annotation;
	int order = COMPARE(annotation_heat(annotation, view->style, &annotation->lines.items[a]),
			    annotation_heat(annotation, view->style, &annotation->lines.items[b]));

	return order ? order > 0 : a < b;
}

/* In order of heat, the spot after a line (or before it), going round. After NO_LINE comes the
 * hottest. */
static u32 next_hot_spot(const struct view *view, u32 from, bool before)
{
	const struct annotation *annotation = view->annotation;
	u32 next = NO_LINE, first = NO_LINE;

	vector_foreach(line, &annotation->instructions) {
		if (!(annotation_heat(annotation, view->style, &annotation->lines.items[*line]) >
		      0))
			continue;
		if (first == NO_LINE || is_hotter(view, *line, first) != before)
			first = *line;
		if (from != NO_LINE && *line != from && is_hotter(view, from, *line) != before &&
		    (next == NO_LINE || is_hotter(view, *line, next) != before))
			next = *line;
	}
	return next != NO_LINE ? next : first;
}

static void go_to_hot_spot(struct view *view, u32 from, bool before)
{
	u32 line = next_hot_spot(view, from, before);

	if (line == NO_LINE)
		browser_say(view->browser, "This function has no samples of its own.");
	else
		show_line(view, line, list_height(view) / 2);
}

static void remember_place(struct view *view)
{
	if (!view->visits.count)
		return;
	vector_last(&view->visits)->line = current_index(view);
	vector_last(&view->visits)->y = cursor_y(view);
}

/* An address in the middle of the function is gone to; otherwise its hottest instruction. */
static void enter(struct view *view, struct binary *binary, const struct symbol *symbol,
		  u64 address)
{
	struct browser *browser = view->browser;
	struct annotation *annotation = NEW(struct annotation);

	if (!dialog_check(browser, annotation_make(annotation, browser_header(browser), binary,
						   symbol, &browser->annotating))) {
		annotation_free(annotation);
		free(annotation);
		return;
	}
	remember_place(view);
	vector_add(&view->visits, (struct visit){ view->annotation = annotation, true });
	weigh(view);

	u32 line = address == symbol->start ? next_hot_spot(view, NO_LINE, false) :
					      annotation_line_at(annotation, address);
	show_line(view, line == NO_LINE ? 0 : line, list_height(view) / 2);
}

static void go_back(struct view *view)
{
	struct visit left = view->visits.items[--view->visits.count];

	if (left.owns) {
		annotation_free(left.annotation);
		free(left.annotation);
	}
	if (!view->visits.count)
		return;
	view->annotation = vector_last(&view->visits)->annotation;
	weigh(view);
	show_line(view, vector_last(&view->visits)->line, vector_last(&view->visits)->y);
}

static void follow(struct view *view)
{
	const struct annotation_line *line = &view->annotation->lines.items[current_index(view)];
	const struct instruction *it = &line->instruction;

	if (line->target_line != NO_LINE) {
		size_t place = place_of(view, line->target_line);
		bool in_sight = place - view->scroll.top < (size_t)list_height(view);

		remember_place(view);
		vector_add(&view->visits, (struct visit){ view->annotation });
		show_line(view, line->target_line,
			  in_sight ? (int)(place - view->scroll.top) : list_height(view) / 2);
	} else if (it->has_target && line->referred) {
		enter(view, view->annotation->binary, line->referred, it->target);
	} else if (it->flow == FLOW_RETURN) {
		while (!vector_last(&view->visits)->owns)
			go_back(view);
		go_back(view);
	} else {
		browser_say(view->browser,
			    !it->flow	   ? "Only a jump or a call can be followed." :
			    it->has_target ? "No symbol is known at that address." :
					     "Where this leads is known only when it runs.");
	}
}

static void search(struct view *view, int key)
{
	AUTO_OUTPUT struct output text = { 0 };
	size_t count = view->shown.count, place = view->scroll.cursor;

	if (key != 'n' || !view->sought) {
		char *typed = dialog_prompt(
			view->browser,
			key == '?' ? "Search backward (h is help): " : "Search: ", view->sought);

		if (!typed)
			return;
		free(view->sought);
		view->sought = typed;
		view->backwards = key == '?';
	}
	for (size_t tries = 0; tries < count; tries++) {
		place = (place + (view->backwards ? count - 1 : 1)) % count;
		text.length = 0;
		annotation_print_body(&text, view->annotation, view->style,
				      &view->annotation->lines.items[view->shown.items[place]]);
		if (strcasestr(output_string(&text), view->sought)) {
			show_line(view, view->shown.items[place], list_height(view) / 2);
			return;
		}
	}
	browser_say(view->browser, "'%s' is not in this function.", view->sought);
}

/* Nothing in it can lead to another directory, hide the file, or look like an option. */
static char *file_name_for(const char *symbol)
{
	AUTO_FREE char *stem = copy_text_part(symbol, strnlen(symbol, LONGEST_STEM));
	bool changed = symbol[strlen(stem)];

	for (char *at = stem; *at; at++) {
		if (isascii(*at) &&
		    (isalnum(*at) || *at == '_' || (at > stem && strchr(".:@+-", *at))))
			continue;
		*at = '_';
		changed = true;
	}
	return changed ? format_text("%s.%08x.annotation", stem,
				     (u32)hash_bytes(symbol, strlen(symbol), 0)) :
			 format_text("%s.annotation", stem);
}

static void save(const struct view *view)
{
	AUTO_FREE char *name = file_name_for(view->annotation->symbol->name);
	AUTO_OUTPUT struct output text = { 0 };

	annotation_print_name(&text, view->annotation);
	output_text(&text, "\nEvent: ");
	heading_print_events(&text, browser_header(view->browser), view->annotation->events);
	output_text(&text, "\n\n");
	annotation_print_short(&text, view->annotation, view->style);
	browser_save(view->browser, name, &text);
}

/* The part of the cursor's jump arrow that lies on a line, or NULL. */
static const char *arrow_part(const struct view *view, u32 index)
{
	u32 from = current_index(view), partner = from;
	const struct annotation_line *lines = view->annotation->lines.items;
	u32 to = lines[from].target_line;

	if (to == NO_LINE || view->browser->hide_arrows)
		return NULL;
	if (lines[from].fused)
		partner = annotation_line_at(view->annotation, lines[from].instruction.address - 1);

	u32 first = MIN(partner, to), last = MAX(from, to);
	if (index < first || index > last)
		return NULL;
	if (index == to)
		return first == last  ? "──→" :
		       index == first ? "┌─→" :
		       index == last  ? "└─→" :
					"├─→";
	if (index == from || index == partner)
		return index == first ? "┌──" : index == last ? "└──" : "├──";
	return "│";
}

static void draw_line(struct view *view, struct pen pen, u32 index)
{
	const struct annotation_line *line = &view->annotation->lines.items[index];
	bool selected = index == current_index(view);
	enum style heat = heat_style(annotation_heat(view->annotation, view->style, line));
	enum style body = line->kind == LINE_FUNCTION ? STYLE_BOLD :
			  line->kind == LINE_SOURCE   ? STYLE_ACCENT :
							heat;
	AUTO_OUTPUT struct output text = { 0 };

	annotation_print_weights(&text, view->annotation, view->style, line);
	pen_put(&pen, selected ? STYLE_SELECTED : heat, output_string(&text));
	pen_put(&pen, selected ? STYLE_SELECTED : STYLE_FAINT, "│");
	text.length = 0;
	annotation_print_margin(&text, view->annotation, view->style, line);
	pen_put(&pen, selected ? STYLE_SELECTED : STYLE_FAINT, output_string(&text));

	struct pen arrow = pen;
	pen.left = pen.x;
	pen.x -= view->shift;
	text.length = 0;
	annotation_print_body(&text, view->annotation, view->style, line);
	pen_put(&pen, selected ? STYLE_SELECTED : body, output_string(&text));
	pen_put(&pen, selected ? STYLE_SELECTED : STYLE_FAINT, line->fused ? "  (fused)" : "");
	pen_pad(&pen, selected ? STYLE_SELECTED : STYLE_PLAIN, pen.right);
	pen_put(&arrow, selected ? STYLE_SELECTED : STYLE_BOLD, arrow_part(view, index) ?: "");
}

static void draw_heading(struct view *view)
{
	struct terminal *terminal = &view->browser->terminal;
	AUTO_OUTPUT struct output text = { 0 };
	AUTO_FREE char *state =
		format_text(" [Percent: %s] [source: %s]", percent_type_name(view->style),
			    view->style->hide_source ? "Off" : "On");
	struct pen pen = pen_at(terminal, 1);

	annotation_print_summary(&text, view->annotation, browser_header(view->browser));
	browser_describe_zoom(view->browser, &text);
	browser_draw_bar(view->browser, 0, output_string(&text));
	text.length = 0;
	output_printf(&text, "%s  %s", view->annotation->symbol->name,
		      view->annotation->code.origin);
	pen_put_field(&pen, STYLE_BAR, output_string(&text),
		      MAX(MIN(terminal_measure(terminal, output_string(&text)),
			      pen.right - (int)strlen(state)),
			  0));
	pen_put(&pen, STYLE_BAR, state);
	pen_pad(&pen, STYLE_BAR, pen.right);
	text.length = 0;
	annotation_print_titles(&text, view->annotation, view->style, "│");
	pen = pen_at(terminal, 2);
	pen_put(&pen, STYLE_BOLD, output_string(&text));
}

static void draw(struct view *view)
{
	struct terminal *terminal = &view->browser->terminal;

	terminal_clear(terminal);
	if (view->generation != view->browser->generation)
		weigh(view);
	scroll_settle(&view->scroll, view->shown.count, list_height(view));
	draw_heading(view);
	for (int y = 0; y < list_height(view) && view->scroll.top + (size_t)y < view->shown.count;
	     y++)
		draw_line(view, pen_at(terminal, HEADING_ROWS + y),
			  view->shown.items[view->scroll.top + (size_t)y]);
	browser_draw_notes(view->browser, 'N', &view->annotation->notes);
	browser_draw_hints(
		view->browser,
		"h help  Tab next hot spot  Enter follow  Left back  s source  / search  q leave");
}

static bool change_style(struct view *view, int key)
{
	struct annotation_style *style = view->style;
	const struct {
		char key;
		bool *flag;
	} toggles[] = {
		{ 's', &style->hide_source },
		{ 'k', &style->line_numbers },
		{ 'l', &style->locations },
		{ 'J', &style->jump_counts },
		{ 'o', &style->as_objdump },
		{ 'f', &style->full_addresses },
		{ 'p', &style->global },
		{ 'b', &style->by_hits },
		{ 'j', &view->browser->hide_arrows },
	};

	if (key == 't')
		style->value = (style->value + 1) % (SHOW_SAMPLES + 1);
	else if (key == 'O')
		style->offset_level = style->offset_level % OFFSETS_OF_ALL + 1;
	else if (key == '<' || key == '>')
		view->shift = MAX(view->shift + (key == '<' ? -SIDE_STEP : SIDE_STEP), 0);
	for (size_t i = 0; i < ARRAY_SIZE(toggles); i++) {
		if (toggles[i].key != key)
			continue;
		*toggles[i].flag ^= true;
		show_line(view, current_index(view), cursor_y(view));
		return true;
	}
	return key == 't' || key == 'O' || key == '<' || key == '>';
}

static void take_key(struct view *view, int key)
{
	if (key == PRESS_ENTER || key == PRESS_RIGHT)
		follow(view);
	else if (key == PRESS_LEFT || key == PRESS_ESCAPE)
		go_back(view);
	else if (key == 'H' || key == '\t' || key == PRESS_BACK_TAB)
		go_to_hot_spot(view, key == 'H' ? NO_LINE : current_index(view),
			       key == PRESS_BACK_TAB);
	else if (key == '/' || key == '?' || key == 'n')
		search(view, key);
	else if (key == 'h' || key == PRESS_HELP)
		dialog_text(view->browser, "Keys", help);
	else if (key == 'N')
		dialog_notes(view->browser, &view->annotation->notes);
	else if (key == 'P')
		save(view);
	else if (key == 'r')
		view_scripts(view->browser, view->annotation->symbol->name);
	else if (!scroll_by_key(&view->scroll, key, view->shown.count, list_height(view)) &&
		 !change_style(view, key))
		browser_reject_key(view->browser, key);
}

static bool view_annotation(struct browser *browser, struct binary *binary,
			    const struct symbol *symbol)
{
	struct view view = { browser, &browser->annotation_style };
	int key = 0;

	enter(&view, binary, symbol, symbol->start);
	while (view.visits.count && key != 'q' && !browser->quitting) {
		draw(&view);
		if ((key = browser_key(browser)) != 'q')
			take_key(&view, key);
	}
	for (view.generation = 0; view.visits.count;)
		go_back(&view);
	vector_free(&view.visits);
	vector_free(&view.shown);
	selection_free(&view.selection);
	free(view.sought);
	return key == 'q';
}

static void explain_missing_symbol(struct browser *browser, const struct dso *dso)
{
	const struct binary *binary = catalog_find(browser->catalog, dso->serial);
	AUTO_FREE char *remedy = remedy_for_names(binary, dso->runtime);

	dialog_check(browser, error_new("This address has no symbol in %s, so there is no function "
					"to annotate. %s.",
					dso->label, remedy));
}

bool view_annotation_at(struct browser *browser, const struct location *location)
{
	const struct site *site = NULL;

	return dialog_check(browser,
			    annotation_find(browser->profile, browser->catalog, location, &site)) &&
	       site && view_annotation(browser, site->binary, site_function(site));
}

void view_annotation_of(struct browser *browser, const struct frame *frame)
{
	if (frame && frame->location && frame->location->symbol)
		view_annotation_at(browser, hottest_location(browser->profile, frame));
	else if (frame && frame->location)
		explain_missing_symbol(browser, frame->location->dso);
	else
		browser_say(browser, "There is no function here to annotate.");
}
