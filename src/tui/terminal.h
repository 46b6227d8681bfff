/*
 * The screen and the keyboard, through ncurses, which is loaded on demand. All text is UTF-8 and
 * reaches the screen through a pen, which replaces whatever the terminal cannot or must not show.
 */
#pragma once

#include "base/error.h"
#include "base/output.h"

enum style {
	STYLE_PLAIN,
	STYLE_BAR,
	STYLE_SELECTED,
	STYLE_BOLD,
	STYLE_FAINT,
	STYLE_WARM,
	STYLE_HOT,
	STYLE_ACCENT,
	STYLE_MATCH,
	STYLE_KERNEL_FLAME,
	STYLE_FLAME, /* and FLAME_STYLES - 1 more */
};

#define FLAME_STYLES 4

/* Any other key is its character. */
enum {
	PRESS_ENTER = '\n',
	PRESS_ESCAPE = 27,
	PRESS_NOTHING = 0x110000, /* the time ran out */
	PRESS_INTERRUPT, /* Ctrl-C, or the terminal has gone */
	PRESS_RESIZE,
	PRESS_UP,
	PRESS_DOWN,
	PRESS_LEFT,
	PRESS_RIGHT,
	PRESS_PAGE_UP,
	PRESS_PAGE_DOWN,
	PRESS_HOME,
	PRESS_END,
	PRESS_BACK_TAB,
	PRESS_BACKSPACE,
	PRESS_HELP,
	PRESS_OTHER,
};

/* The command's means of leaving the terminal as it was found, however the program ends. */
struct terminal_guard {
	void (*begin)(int fd);
	/* What to write to the screen if the program is killed. */
	void (*set_farewell)(const char *text);
	void (*end)(void);
	bool (*is_interrupted)(void); /* by Ctrl-C */
};

struct terminal {
	const struct terminal_guard *guard; /* set before it is opened */
	int height, width; /* as of the last terminal_clear() */
	struct curses *curses;
};

/* Writes along one row. What falls outside `left` and `right` is cut off. */
struct pen {
	struct terminal *terminal;
	int y, x;
	int left, right;
};

FALLIBLE struct error *terminal_open(struct terminal *terminal);
void terminal_close(struct terminal *terminal);
void terminal_clear(struct terminal *terminal);
/* Shows what has been drawn, and waits so long for a key. */
int terminal_key(struct terminal *terminal, int milliseconds);
/* The columns that a text takes. */
int terminal_measure(struct terminal *terminal, const char *text);
/* The bytes of as much of a text as fits in so many columns; at least one character. */
size_t terminal_fit(struct terminal *terminal, const char *text, int columns);
/* Appends a key's character, or its name. */
void terminal_spell(struct output *out, int key);

struct pen pen_at(struct terminal *terminal, int y);
void pen_put(struct pen *pen, enum style style, const char *text);
/* The same in a field of a width, which is filled up, or ends in a sign that the text goes on. */
void pen_put_field(struct pen *pen, enum style style, const char *text, int width);
/* Blanks up to a column. */
void pen_pad(struct pen *pen, enum style style, int x);
