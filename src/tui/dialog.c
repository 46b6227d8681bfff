#include "tui/dialog.h"

#include "base/text.h"

#define MAX_TYPED 4096

static void draw_edge(struct pen pen, const char *left, const char *text, const char *right)
{
	struct pen corner = pen;

	pen.right--;
	pen_put(&pen, STYLE_ACCENT, left);
	pen_put(&pen, STYLE_BOLD, text);
	while (pen.x < pen.right)
		pen_put(&pen, STYLE_ACCENT, "─");
	corner.x = pen.right;
	pen_put(&corner, STYLE_ACCENT, right);
}

/* Returns the number of lines that it has room for. */
static int draw_box(struct terminal *terminal, const char *title, const char *foot,
		    const text_vector *lines, struct scroll *scroll, bool selects)
{
	int height = (int)MIN(lines->count, (size_t)MAX(terminal->height - 3, 1));
	int width = MAX(terminal_measure(terminal, title), terminal_measure(terminal, foot));

	for (size_t i = 0; i < lines->count && width < terminal->width; i++) {
		int own = terminal_measure(terminal, lines->items[i]);

		width = MAX(width, own);
	}
	width = MIN(width + 4, terminal->width);
	scroll_settle(scroll, lines->count, selects ? height : 1);

	int left = (terminal->width - width) / 2;
	struct pen start = { terminal, MAX(terminal->height - height - 2, 0) / 2, left, left,
			     left + width };
	draw_edge(start, "┌─", title, "┐");
	for (size_t i = scroll->top; i < scroll->top + (size_t)height; i++) {
		start.y++;
		struct pen pen = start;

		pen_put(&pen, STYLE_ACCENT, "│ ");
		pen_put_field(&pen, selects && i == scroll->cursor ? STYLE_SELECTED : STYLE_PLAIN,
			      i < lines->count ? lines->items[i] : "", width - 4);
		pen_put(&pen, STYLE_ACCENT, " │");
	}
	start.y++;
	draw_edge(start, "└─", foot, "┘");
	return height;
}

int dialog_menu(struct browser *browser, const char *title, const text_vector *items)
{
	for (struct scroll scroll = { 0 };;) {
		int height = draw_box(&browser->terminal, title, "Enter chooses, Esc cancels",
				      items, &scroll, true);
		int key = browser_wait(browser);

		if (key == PRESS_RESIZE)
			terminal_clear(&browser->terminal);
		else if (key == PRESS_ENTER || key == PRESS_RIGHT)
			return items->count ? (int)scroll.cursor : DIALOG_CANCELLED;
		else if (key == PRESS_ESCAPE || key == PRESS_LEFT || key == 'q' ||
			 key == PRESS_INTERRUPT)
			return DIALOG_CANCELLED;
		else if (!scroll_by_key(&scroll, key, items->count, height))
			browser_say(browser,
				    "Unknown key. Up and Down move, Enter chooses, Esc cancels.");
		browser_draw_hints(browser, "");
	}
}

static void wrap(struct terminal *terminal, const char *text, text_vector *lines)
{
	AUTO_FREE char *copy = copy_text(text);

	text_vector_free(lines);
	for (char *rest = copy, *line; (line = text_next_line(&rest));) {
		do {
			size_t size = terminal_fit(terminal, line, terminal->width - 4);
			const char *blank = line[size] ? memrchr(line, ' ', size) : NULL;

			size = blank && blank > line + size / 2 ? (size_t)(blank - line) + 1 : size;
			vector_add(lines, copy_text_part(line, size));
			line += size;
		} while (*line);
	}
}

void dialog_text(struct browser *browser, const char *title, const char *text)
{
	SCOPED(text_vector_free) text_vector lines = { 0 };

	for (struct scroll scroll = { 0 };;) {
		wrap(&browser->terminal, text, &lines);

		bool scrolls = lines.count + 3 > (size_t)browser->terminal.height;
		int height = draw_box(&browser->terminal, title,
				      scrolls ? "Up and Down scroll; any other key closes" :
						"Press any key",
				      &lines, &scroll, false);
		int key = browser_wait(browser);

		if (key == PRESS_RESIZE)
			terminal_clear(&browser->terminal);
		else if (!scrolls ||
			 !scroll_by_key(&scroll, key, lines.count - (size_t)height + 1, height))
			return;
	}
}

bool dialog_check(struct browser *browser, struct error *error)
{
	if (!error)
		return true;
	dialog_text(browser, "Sorry", error->message);
	error_free(error);
	return false;
}

void dialog_notes(struct browser *browser, const text_vector *notes)
{
	AUTO_OUTPUT struct output text = { 0 };

	vector_foreach(note, notes)
		output_printf(&text, "%s\n", *note);
	dialog_text(browser, "Notes",
		    notes->count ? output_string(&text) : "Nothing is known to be wrong here.");
}

static void draw_prompt(struct terminal *terminal, const char *label, const char *typed)
{
	struct pen pen = pen_at(terminal, terminal->height - 1);

	pen_put(&pen, STYLE_BOLD, label);
	pen.left = pen.x;
	pen.x = MIN(pen.x, pen.right - 1 - terminal_measure(terminal, typed));
	pen_put(&pen, STYLE_PLAIN, typed);
	pen_put(&pen, STYLE_SELECTED, " ");
	pen_pad(&pen, STYLE_PLAIN, pen.right);
}

char *dialog_prompt(struct browser *browser, const char *label, const char *start)
{
	AUTO_OUTPUT struct output typed = { 0 };

	output_text(&typed, start ?: "");
	/* Typing replaces what is offered, and Backspace edits it. */
	for (bool offered = true;; offered = false) {
		draw_prompt(&browser->terminal, label, output_string(&typed));

		int key = browser_wait(browser);
		if (key == PRESS_ENTER)
			return copy_text(text_trim((char *)output_string(&typed)));
		if (key == PRESS_ESCAPE || key == PRESS_INTERRUPT)
			return NULL;
		if (key == PRESS_RESIZE)
			terminal_clear(&browser->terminal);
		if (key == 'U' - '@' || (offered && key >= ' ' && key < PRESS_NOTHING))
			typed.length = 0;
		while (key == PRESS_BACKSPACE && typed.length &&
		       (typed.data[--typed.length] & 0xc0) == 0x80)
			;
		if (key >= ' ' && key < PRESS_NOTHING && typed.length < MAX_TYPED)
			terminal_spell(&typed, key);
	}
}
