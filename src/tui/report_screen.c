#include "profile/short_names.h"
#include "tui/report_view.h"

#define GAP "  "
#define LEVEL_INDENT 3
#define LEAST_KEY_ROOM 24
#define LEAST_NAME_ROOM 16
#define ENOUGH_NAME_ROOM 30

static int heading_rows(const struct report_view *view)
{
	return 1 + !!view->browser->live + !view->hide_titles * (1 + view->query.has_breakdowns);
}

int report_view_height(const struct report_view *view)
{
	return MAX(view->browser->terminal.height - heading_rows(view) - 1 -
			   !!view->browser->notes.count,
		   1);
}

static bool crowds_out_names(const struct report_view *view)
{
	int room = view->browser->terminal.width;

	vector_foreach(shown, &view->columns)
		room -= (int)strlen(GAP) +
			(shown == vector_last(&view->columns) ? 0 : shown->full_width);
	return view->browser->shape.readable && room < ENOUGH_NAME_ROOM &&
	       vector_last(&view->columns)->column.key == &sort_keys[KEY_SYMBOL];
}

/* A key with very long names must leave room for the columns after it. */
static int column_width(const struct report_view *view, const struct shown_column *shown)
{
	const struct sort_key *key = shown->column.key;
	int room = MAX(view->browser->terminal.width / 2, LEAST_KEY_ROOM);

	if ((key == &sort_keys[KEY_COMM] || key == &sort_keys[KEY_DSO]) && crowds_out_names(view))
		room = MAX(view->browser->terminal.width / 6, (int)strlen(shown->header));
	return shown->column.key && !view->browser->style.cells.widths.count ?
		       MIN(shown->full_width, room) :
		       shown->full_width;
}

/* Draws with the pen if there is one, and else prints. */
static void put(struct pen *pen, struct output *out, enum style style, const char *text, int width)
{
	if (!pen)
		output_padded(out, text, -width);
	else if (width)
		pen_put_field(pen, style, text, width);
	else
		pen_put(pen, style, text);
}

/* Unless the user scrolls sideways to see all of it, a name gives up its namespaces. */
static void fit_name(const struct report_view *view, struct output *text, const struct frame *frame,
		     int room)
{
	const char *name = frame->name ? strstr(output_string(text), frame->name) : NULL;

	if (!name || view->shift || !view->browser->shape.readable)
		return;
	AUTO_FREE char *after = copy_text(name + strlen(frame->name));

	text->length = (size_t)(name - text->data);
	room -= (int)(text->length + strlen(after));
	name_print_fitted(text, frame->name, MAX(room, LEAST_NAME_ROOM));
	output_text(text, after);
}

static void put_row(const struct report_view *view, struct pen *pen, struct output *out,
		    const struct row_block *block, enum style style)
{
	const struct row *row = block->row;
	bool hierarchy = view->query.options.hierarchy;
	AUTO_OUTPUT struct output text = { 0 };

	output_printf(&text, "%*s%c ", LEVEL_INDENT * (int)row->level, "", block->sign);
	put(pen, out, style, output_string(&text), 0);
	vector_foreach(shown, &view->columns) {
		const struct measure *measure = shown->column.measure;
		bool ragged = !measure && (hierarchy || shown == vector_last(&view->columns));
		double percent = measure && measure->percent ?
					 percent_of(measure_value(measure, row->weights),
						    measure_total(measure, view->table.totals)) :
					 0;

		if (hierarchy && !measure && shown->column.level != row->level)
			continue;
		text.length = 0;
		cell_print(&text, &view->table, &view->browser->style.cells, shown, row);
		if (pen && shown->column.key == &sort_keys[KEY_SYMBOL])
			fit_name(view, &text, row->subject.frame,
				 ragged ? pen->right - pen->x : column_width(view, shown));
		put(pen, out, style ?: heat_style(percent), output_string(&text),
		    ragged ? 0 : column_width(view, shown));
		put(pen, out, style, shown == vector_last(&view->columns) ? "" : GAP, 0);
	}
}

static void put_line(const struct report_view *view, struct pen *pen, struct output *out,
		     struct place place, enum style style)
{
	const struct row_block *block = &view->outline.blocks.items[place.block];
	const struct twig *twig = outline_twig(&view->outline, place);

	if (!twig) {
		put_row(view, pen, out, block, style);
		return;
	}
	AUTO_FREE char *start = format_text(
		"%*s%c ", LEVEL_INDENT * (int)(block->row->level + twig->depth), "", twig->sign);
	AUTO_OUTPUT struct output text = { 0 };

	put(pen, out, style, start, 0);
	output_text(&text, twig->text);
	if (pen && twig->frame)
		fit_name(view, &text, twig->frame, pen->right - pen->x);
	put(pen, out, style, output_string(&text), 0);
}

void report_view_print(struct report_view *view, struct output *out, struct place place)
{
	put_line(view, NULL, out, place, STYLE_PLAIN);
	output_char(out, '\n');
}

static void draw_titles(const struct report_view *view, struct pen pen)
{
	const struct shown_column *last_key = NULL;

	pen_put(&pen, STYLE_BOLD, GAP);
	vector_foreach(shown, &view->columns) {
		AUTO_FREE char *title = format_text(
			"%*s", shown->column.key ? 0 : shown->full_width, shown->header);

		if (shown->column.key && view->query.options.hierarchy) {
			pen_put(&pen, STYLE_BOLD,
				!last_key				      ? "" :
				last_key->column.level == shown->column.level ? "+" :
										" / ");
			pen_put(&pen, STYLE_BOLD, title + strspn(title, " "));
			last_key = shown;
			continue;
		}
		pen_put_field(&pen, STYLE_BOLD, title, column_width(view, shown));
		pen_put(&pen, STYLE_BOLD, GAP);
	}
}

static void draw_heading(const struct report_view *view)
{
	struct browser *browser = view->browser;
	struct weight sum = weights_sum(view->table.totals, view->table.events.count);
	AUTO_OUTPUT struct output text = { 0 }, narrowing = { 0 };
	AUTO_FREE char *count = format_text(", Event count (approx.): %llu", sum.period);
	struct pen pen = pen_at(&browser->terminal, heading_rows(view) - 1);

	heading_print_samples(&text, browser_header(browser), view->table.events, sum.samples);
	browser_describe_zoom(browser, &narrowing);
	if (browser->style.symbol_part)
		output_printf(&narrowing, ", Search: %s", browser->style.symbol_part);
	/* What the rows are narrowed to matters more than the count. */
	if (text.length + strlen(count) + narrowing.length <= (size_t)pen.right)
		output_text(&text, count);
	output_text(&text, output_string(&narrowing));
	browser_draw_bar(browser, 0, output_string(&text));
	if (browser->live) {
		text.length = 0;
		output_text(&text, browser->paused     ? "[paused] " :
				   browser->live->zero ? "[z] " :
							 "");
		heading_print_live(&text, browser->live);
		browser_draw_bar(browser, 1, output_string(&text));
	}
	pen.x = -view->shift;
	if (view->hide_titles)
		return;
	draw_titles(view, pen);
	pen.y--;
	pen.x += (int)strlen(GAP);
	for (size_t i = 0; view->query.has_breakdowns && i < view->columns.count; i++) {
		text.length = 0;
		breakdown_print_title(&text, &view->columns.items[i]);
		pen_put_field(&pen, STYLE_BOLD, output_string(&text),
			      column_width(view, &view->columns.items[i]));
		pen_put(&pen, STYLE_BOLD, GAP);
	}
}

void report_view_draw(struct report_view *view)
{
	struct browser *browser = view->browser;
	struct outline *outline = &view->outline;
	struct place place = outline->cursor;

	terminal_clear(&browser->terminal);
	draw_heading(view);
	/* No room is left blank below while there are lines above. */
	int last = report_view_height(view) - 1,
	    least_y = last - outline_step(outline, &place, last);
	place = outline->cursor;
	view->cursor_y = -outline_step(outline, &place, -MAX(MIN(view->cursor_y, last), least_y));
	for (int y = 0; outline->blocks.count && y < report_view_height(view) &&
			(!y || outline_step(outline, &place, 1));
	     y++) {
		struct pen pen = pen_at(&browser->terminal, heading_rows(view) + y);
		enum style style = y == view->cursor_y ? STYLE_SELECTED : STYLE_PLAIN;

		pen.x = -view->shift;
		put_line(view, &pen, NULL, place, style);
		pen_pad(&pen, style, pen.right);
	}
	if (!outline->blocks.count) {
		struct pen pen = pen_at(&browser->terminal, heading_rows(view));

		pen_put(&pen, STYLE_PLAIN,
			view->zooms.count ? "  No row matches. Esc shows them all again." :
			browser->live	  ? "  Waiting for samples..." :
					    "  No row passes the filters.");
	}
	browser_draw_notes(browser, 'n', &browser->notes);
	browser_draw_hints(
		browser,
		view->zooms.count ?
			"Esc zoom out  ? help  Enter menu  + unfold  a annotate  f flame  q quit" :
			"? help  Enter menu  + unfold  a annotate  x callers  f flame  R raw  q "
			"quit");
}
