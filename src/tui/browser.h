/*
 * What the terminal views share. A view is a function with its own loop, which draws, takes a key,
 * and may call another view.
 *
 * Under `top` the profile is replaced while views are open. A view that has waited for a key, or
 * has called another, compares `generation` before it touches anything that came from the profile.
 */
#pragma once

#include "profile/live.h"
#include "profile/shape.h"
#include "render/annotation_text.h"
#include "render/color.h"
#include "render/heading.h"
#include "render/report_text.h"
#include "tui/terminal.h"

struct browser {
	/* The command fills in these. */
	struct profile *profile;
	struct catalog *catalog; /* of its binaries, for their code, types and lines */
	struct live *live; /* NULL for a file */
	struct query_options query;
	struct shape shape; /* that the profile has */
	struct report_style style;
	struct annotation_options annotating;
	struct annotation_style annotation_style;
	bool hide_arrows;
	event_range_vector events;
	const text_vector
		*script_words; /* the options with which `script` reads the same file, or NULL */

	/* And finds these afterwards. */
	struct error *error;
	char *next_file; /* the user wants to see this one instead */

	struct terminal terminal;
	size_t event; /* in `events` */
	struct filter zoom;
	u32 generation; /* of the profile, the event and the zoom */
	bool quitting, paused;
	unsigned readable_before; /* while all is shown raw */
	char *message; /* stands in place of the hints until the next key */
	struct notices *notices; /* diverted while it is open */
	text_vector notes, stray_notices;
};

/* Free it even after an error. Closing prints the notes on standard error. */
FALLIBLE struct error *browser_open(struct browser *browser, struct notices *notices);
void browser_close(struct browser *browser);

/* The next key, or PRESS_NOTHING after the profile has changed; PRESS_INTERRUPT once all views must
 * end. */
int browser_key(struct browser *browser);
/* For a dialog, which leaves the profile as it is. */
int browser_wait(struct browser *browser);

PRINTF(2, 3) void browser_say(struct browser *browser, const char *format, ...);
void browser_reject_key(struct browser *browser, int key);
void browser_draw_bar(struct browser *browser, int y, const char *text);
/* The first row: the name of a view, the event and the zoom. */
void browser_draw_title(struct browser *browser, const char *name);
/* The last row but one, if there are notes: the first of them, and the key that shows all. */
void browser_draw_notes(struct browser *browser, char key, const text_vector *notes);
/* The last row: the message, or else the hints. */
void browser_draw_hints(struct browser *browser, const char *hints);
/* ", Thread: make(12), DSO: libc.so.6" */
void browser_describe_zoom(const struct browser *browser, struct output *out);
void browser_select(const struct browser *browser, struct selection *selection);
/* Between readable names and stacks, and the raw ones. */
void browser_toggle_raw(struct browser *browser);
void browser_step_event(struct browser *browser, int key);
/* Writes a file in the current directory, and says so or why not. It replaces a link, and does not
 * follow it. */
void browser_save(struct browser *browser, const char *name, const struct output *text);

static inline const struct header *browser_header(const struct browser *browser)
{
	return &browser->profile->header;
}

static inline enum style heat_style(double percent)
{
	return percent >= HOT_PERCENT  ? STYLE_HOT :
	       percent >= WARM_PERCENT ? STYLE_WARM :
					 STYLE_PLAIN;
}

/* How many lines a key moves a cursor; 0 if it is not such a key. */
int key_distance(int key, int page);

/* A cursor in a list that may be longer than its window. */
struct scroll {
	size_t cursor, top;
};

bool scroll_by_key(struct scroll *scroll, int key, size_t count, int height);
/* Moves the window so that it shows the cursor. */
void scroll_settle(struct scroll *scroll, size_t count, int height);
