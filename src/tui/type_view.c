#include "render/type_text.h"
#include "tui/views.h"

static const char help[] = "e, +, Enter    fold or unfold this member\n"
			   "E              the same with all the members inside it\n"
			   "t              show percent, period or samples\n"
			   "p  b           percent of the type or of all; by period or hits\n"
			   "Left, Esc, q   leave\n"
			   "Cache lines are counted as if the type began with one.";

struct view {
	struct browser *browser;
	struct hot_type wanted;
	struct selection selection;
	hot_type_vector types;
	const struct hot_type *type;
	struct type_layout layout;
	bool *unfolded; /* by line */
	u32_vector shown;
	struct scroll scroll;
	u32 generation;
};

static void reload(struct view *view)
{
	view->generation = view->browser->generation;
	browser_select(view->browser, &view->selection);
	hot_types_free(&view->types);
	selection_types(&view->selection, view->browser->catalog, &view->types);
	view->type = &view->wanted;
	vector_foreach(type, &view->types)
		if (types_are_alike(type->type, view->wanted.type))
			view->wanted.tallies = type->tallies,
			view->wanted.estimated = type->estimated;
	type_layout_free(&view->layout);
	type_layout_make(&view->layout, &view->selection, view->type);
	view->wanted.tallies = (u32_vector){ 0 };
}

/* The line after a member and all that is inside it. */
static u32 end_of(const struct view *view, u32 index)
{
	const struct layout_line *lines = view->layout.lines.items;
	u32 end = index;

	while (lines[index].kind == LAYOUT_OPEN &&
	       !(lines[end].kind == LAYOUT_CLOSE && lines[end].depth == lines[index].depth))
		end++;
	return end + 1;
}

static void draw(struct view *view)
{
	struct browser *browser = view->browser;
	struct terminal *terminal = &browser->terminal;
	AUTO_OUTPUT struct output text = { 0 };

	terminal_clear(terminal);
	view->shown.count = 0;
	for (u32 i = 0; i < view->layout.lines.count;
	     i = view->unfolded[i] ? i + 1 : end_of(view, i))
		vector_add(&view->shown, i);
	scroll_settle(&view->scroll, view->shown.count, terminal->height - 4);
	type_print_name(&text, &view->layout, view->type, &view->selection);
	browser_draw_bar(browser, 0, output_string(&text));

	struct pen pen = pen_at(terminal, 1);
	text.length = 0;
	output_text(&text, "  ");
	type_print_titles(&text, &view->selection, &browser->annotation_style);
	pen_put(&pen, STYLE_BOLD, output_string(&text));
	for (size_t place = view->scroll.top;
	     place < view->shown.count && ++pen.y < terminal->height - 2; place++) {
		u32 index = view->shown.items[place];
		const struct layout_line *line = &view->layout.lines.items[index];
		double percent = type_line_percent(&view->layout, line, 0, &view->selection,
						   &browser->annotation_style);

		text.length = 0;
		output_text(&text, line->kind != LAYOUT_OPEN ? "  " :
				   view->unfolded[index]     ? "- " :
							       "+ ");
		type_print_line(&text, &view->layout, line, !view->unfolded[index],
				&view->selection, &browser->annotation_style);
		pen.x = 0;
		pen_put_field(&pen,
			      place == view->scroll.cursor ? STYLE_SELECTED :
			      line->kind >= LAYOUT_HOLE	   ? STYLE_ACCENT :
							     heat_style(percent),
			      output_string(&text), pen.right);
	}
	pen = pen_at(terminal, terminal->height - 2);
	pen_put_field(&pen, STYLE_FAINT, view->type->estimated ? ESTIMATE_NOTE : "", pen.right);
	browser_draw_hints(browser, "? help  e fold or unfold  E with all inside  q leave");
}

static void fold(struct view *view, bool inside)
{
	u32 index = view->shown.items[view->scroll.cursor],
	    end = inside ? end_of(view, index) : index + 1;
	bool unfolds = false;

	if (view->layout.lines.items[index].kind != LAYOUT_OPEN)
		browser_say(view->browser, "This has no members of its own.");
	for (u32 i = index; i < end; i++)
		unfolds |= view->layout.lines.items[i].kind == LAYOUT_OPEN && !view->unfolded[i];
	for (u32 i = index; i < end; i++)
		view->unfolded[i] = unfolds;
}

static void take_key(struct view *view, int key)
{
	struct annotation_style *style = &view->browser->annotation_style;

	if (key == 'e' || key == '+' || key == PRESS_ENTER || key == 'E')
		fold(view, key == 'E');
	else if (key == 't')
		style->value = (style->value + 1) % (SHOW_SAMPLES + 1);
	else if (key == 'p' || key == 'b')
		*(key == 'p' ? &style->global : &style->by_hits) ^= true;
	else if (key == '?' || key == 'h' || key == PRESS_HELP)
		dialog_text(view->browser, "Keys", help);
	else if (!scroll_by_key(&view->scroll, key, view->shown.count,
				view->browser->terminal.height - 4))
		browser_reject_key(view->browser, key);
}

bool view_type(struct browser *browser, struct binary *binary, struct data_type *type)
{
	struct view view = { browser, { type, binary } };
	int key = 0;

	binary->pins++;
	reload(&view);
	view.unfolded = NEW_ARRAY(bool, view.layout.lines.count);
	view.unfolded[0] = true;
	for (;; take_key(&view, key)) {
		if (view.generation != browser->generation)
			reload(&view);
		draw(&view);
		key = browser_key(browser);
		if (browser->quitting || key == 'q' || key == PRESS_LEFT || key == PRESS_ESCAPE)
			break;
	}
	binary->pins--;
	free(view.unfolded);
	vector_free(&view.shown);
	type_layout_free(&view.layout);
	hot_types_free(&view.types);
	selection_free(&view.selection);
	return key == 'q';
}
